//! The host's workers: adopting, launching and stopping them, and hearing of their ends.

use std::time::Instant;

use jstorm_http::timeline::{About, Kind};
use log::info;
use tokio::sync::oneshot;

use super::plan::Worker;
use super::{Event, Host};
use crate::assignments::{Share, Upgraded};
use crate::keeper::{self, Ending, Keeper};

impl Host {
    pub(super) fn adopt(&mut self, worker_id: String) {
        let context = self.context.clone();
        let Some(found) = context.launcher.adopt(&worker_id, &context.local.worker(&worker_id))
        else {
            self.events.spawn(async move {
                keeper::clean_up(&context, &worker_id).await;
                Event::Tidied
            });
            return;
        };
        let (id, port) = (&found.topology_id, found.port);
        let text = format!("adopting the worker of {id} on {}:{port}", context.options.host);
        context.timeline.record(Kind::Note, About::worker(id, &context.id, port), text);
        let taken = self.actual.workers.values().any(|it| it.port == found.port && !it.stopping);
        let keeper = self.enlist(&worker_id, &found.topology_id, found.port);
        if found.supervisor_id.is_some_and(|id| id != context.id) {
            self.stop(&worker_id, "it was started under another supervisor id");
        } else if taken {
            self.stop(&worker_id, "another worker has its port");
        }
        self.events
            .spawn(async { Event::Ended { ending: keeper.adopt(found.worker).await, worker_id } });
    }

    /// Enters a worker in the books, and makes its keeper.
    fn enlist(&mut self, worker_id: &str, topology_id: &str, port: u16) -> Keeper {
        let installed = self.actual.code.get(topology_id).and_then(|code| code.installed);
        let worker = Worker {
            topology_id: topology_id.to_owned(),
            port,
            started: Instant::now(),
            ticket: installed.unwrap_or_default().ticket,
            stopping: false,
            holds_port: true,
        };
        self.actual.workers.insert(worker_id.to_owned(), worker);
        let stop = self.stops.entry(worker_id.to_owned()).or_default().clone();
        let (vacated, heard) = oneshot::channel();
        let event = Event::Vacated { worker_id: worker_id.to_owned() };
        self.events.spawn(async { heard.await.map_or(Event::Tidied, |()| event) });
        Keeper::new(self.context.clone(), worker_id, topology_id, port, stop, vacated)
    }

    pub(super) fn launch(&mut self, topology_id: &str, share: &Share, port: u16) {
        let worker_id = uuid::Uuid::new_v4().to_string();
        let keeper = self.enlist(&worker_id, topology_id, port);
        let served = self.actual.workers[&worker_id].ticket;
        if let Some(ticket) = share.upgrades.get(&port).copied().filter(|ticket| *ticket <= served)
        {
            let _ = self.upgraded.send(Upgraded { topology_id: topology_id.to_owned(), ticket });
        }
        let has_failed = self.reports.contains_key(&(topology_id.to_owned(), port));
        let what = if has_failed { "is launched again" } else { "is launched" };
        self.context.record(Kind::WorkerStarted, topology_id, port, what);
        let slot = share.slots[&port].clone();
        self.events.spawn(async { Event::Ended { ending: keeper.launch(slot).await, worker_id } });
    }

    pub(super) fn stop(&mut self, worker_id: &str, reason: &str) {
        if let Some(worker) = self.actual.workers.get_mut(worker_id) {
            let what = format!("is being stopped: {reason}");
            self.context.record(Kind::Note, &worker.topology_id, worker.port, &what);
            worker.stopping = true;
            self.stops[worker_id].cancel();
        }
    }

    pub(super) fn worker_ended(&mut self, worker_id: &str, ending: Ending) {
        self.stops.remove(worker_id);
        let killed = matches!(ending, Ending::Killed(_));
        let Some(worker) = self.actual.worker_ended(worker_id, killed, Instant::now()) else {
            return;
        };
        let (id, port) = (&worker.topology_id, worker.port);
        let failure = match ending {
            Ending::Stopped => return info!("the worker of {id} on port {port} has stopped"),
            Ending::Quit(_) if !self.actual.is_crashing(id, port) => {
                return self.context.record(Kind::Note, id, port, "has quit");
            }
            Ending::Quit(failure) | Ending::Killed(failure) | Ending::Failed(failure) => failure,
            Ending::FilesDamaged(failure) => {
                self.sources.remove(id);
                self.actual.code.entry(id.clone()).or_default().installed = None;
                failure
            }
        };
        self.context.record(Kind::WorkerDied, id, port, &failure.what);
        self.report(id, port, failure);
    }
}
