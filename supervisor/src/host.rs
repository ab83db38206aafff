//! Carries out the plan. Whatever can wait runs as a task, so the loop never does.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use jstorm_common::cluster::{ErrorKind, TaskId};
use jstorm_common::local::{LocalAssignment, files};
use jstorm_http::timeline::{About, Kind};
use log::{info, warn};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::assignments::{Share, Upgraded, Wanted};
use crate::daemon::{Context, blocking};
use crate::download::{self, Sources};
use crate::health::{Health, Severity};
use crate::install;
use crate::keeper::{self, Ending, Keeper};
use crate::plan::{Action, Actual, Code, Edition, Worker};
use crate::report::{self, Failure};
use crate::saved_state::SavedState;

/// A download can fail once or twice while a leader changes, which is not worth an error.
const DOWNLOAD_FAILURES_REPORTED: u32 = 4;

enum Event {
    Ended { worker_id: String, ending: Ending },
    Vacated { worker_id: String },
    Downloaded { topology_id: String, edition: Edition, outcome: Result<Sources> },
    Tidied,
}

pub struct Host {
    context: Arc<Context>,
    wanted: Option<Wanted>,
    actual: Actual,
    /// By worker id.
    stops: HashMap<String, CancellationToken>,
    /// By topology id, as are the next two.
    download_stops: HashMap<String, CancellationToken>,
    sources: HashMap<String, Sources>,
    cleanup_timeout_secs: BTreeMap<String, i32>,
    saved: Option<SavedState>,
    events: JoinSet<Event>,
    /// By topology id and port. A report that still waits for ZooKeeper gives way to a newer one.
    reports: HashMap<(String, u16), AbortOnDropHandle<()>>,
    upgraded: mpsc::UnboundedSender<Upgraded>,
}

impl Host {
    /// Takes stock of the directory, and adopts the workers that are still running.
    pub fn recover(
        context: Arc<Context>,
        upgraded: mpsc::UnboundedSender<Upgraded>,
    ) -> Result<Host> {
        let mut host = Host {
            context: context.clone(),
            wanted: None,
            actual: Actual::default(),
            stops: HashMap::new(),
            download_stops: HashMap::new(),
            sources: HashMap::new(),
            cleanup_timeout_secs: BTreeMap::new(),
            saved: None,
            events: JoinSet::new(),
            reports: HashMap::new(),
            upgraded,
        };
        for id in files::names(&context.local.topologies())? {
            let directory = context.local.topology(&id);
            // A running worker reads these files again at the next assignment.
            let timestamp = keeper::check_files(&directory)
                .ok()
                .and_then(|_| directory.read_timestamp().ok()?);
            let installed = timestamp.map(|timestamp_ms| Edition { timestamp_ms, ticket: 0 });
            host.note_cleanup_timeout(&id);
            host.actual.code.insert(id, Code { installed, inherited: true, ..Code::default() });
        }
        for worker_id in files::names(&context.local.workers())? {
            host.adopt(worker_id);
        }
        Ok(host)
    }

    fn adopt(&mut self, worker_id: String) {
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

    /// Returns only when a health check demands that the supervisor exit.
    pub async fn run(
        &mut self,
        mut wanted: watch::Receiver<Option<Wanted>>,
        mut health: watch::Receiver<Health>,
    ) -> anyhow::Error {
        loop {
            let (now, Health { severity, cause }) = (Instant::now(), health.borrow().clone());
            if severity == Severity::Panic && self.actual.workers.is_empty() {
                return anyhow!("stopping, because {cause}");
            }
            self.reconcile(severity < Severity::Error, now);
            let look_again = now + self.context.monitor_period;
            let wake_at = self.actual.next_retry(now).map_or(look_again, |at| at.min(look_again));
            tokio::select! {
                // A worker that exits because its assignment is gone must not be launched again.
                biased;
                Ok(()) = wanted.changed() => self.wanted = wanted.borrow_and_update().clone(),
                Ok(()) = health.changed() => {}
                Some(event) = self.events.join_next() => match event {
                    Ok(event) => self.handle(event),
                    Err(bug) => return anyhow!("a task of the supervisor failed: {bug}"),
                },
                () = sleep_until(wake_at.into()) => {}
            }
        }
    }

    /// Ends the workers if the options say so. Otherwise they run on unwatched.
    pub async fn leave(mut self) {
        self.download_stops.values().for_each(CancellationToken::cancel);
        if self.context.options.stop_workers {
            self.stops.values().for_each(CancellationToken::cancel);
            while self.events.join_next().await.is_some() {}
        }
        self.events.shutdown().await;
    }

    fn reconcile(&mut self, healthy: bool, now: Instant) {
        // Until the assignments have been read, nothing is known to be unwanted.
        let Some(wanted) = self.wanted.take() else { return };
        for (id, stop) in &self.download_stops {
            if !wanted.topologies.contains_key(id) {
                stop.cancel();
            }
        }
        for action in self.actual.plan(&wanted, healthy, now) {
            match action {
                Action::Stop { worker_id, reason } => self.stop(&worker_id, reason),
                Action::Download { topology_id } => {
                    self.download(
                        Edition::wanted_by(&wanted.topologies[&topology_id]),
                        topology_id,
                    );
                }
                Action::Launch { topology_id, port } => {
                    self.launch(&topology_id, &wanted.topologies[&topology_id], port);
                }
                Action::RemoveCode { topology_id } => self.remove_code(&topology_id),
            }
        }
        self.save(&wanted);
        self.wanted = Some(wanted);
    }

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

    fn launch(&mut self, topology_id: &str, share: &Share, port: u16) {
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

    fn stop(&mut self, worker_id: &str, reason: &str) {
        if let Some(worker) = self.actual.workers.get_mut(worker_id) {
            let what = format!("is being stopped: {reason}");
            self.context.record(Kind::Note, &worker.topology_id, worker.port, &what);
            worker.stopping = true;
            self.stops[worker_id].cancel();
        }
    }

    fn download(&mut self, edition: Edition, topology_id: String) {
        self.actual.code.entry(topology_id.clone()).or_default().downloading = true;
        let stop = self.download_stops.entry(topology_id.clone()).or_default().clone();
        let known = self.sources.remove(&topology_id).unwrap_or_default();
        let context = self.context.clone();
        self.events.spawn(async move {
            let outcome =
                download::refresh(&context, &topology_id, edition.timestamp_ms, known, &stop).await;
            Event::Downloaded { topology_id, edition, outcome }
        });
    }

    fn remove_code(&mut self, id: &str) {
        info!("removing the files of {id}");
        self.actual.code.remove(id);
        self.sources.remove(id);
        self.cleanup_timeout_secs.remove(id);
        self.reports.retain(|(reported, _), _| reported != id);
        // The rename frees the name at once, for a topology that comes straight back.
        let directory = self.context.local.topology(id);
        let trash = self.context.local.supervisor_tmp().join(uuid::Uuid::new_v4().to_string());
        if let Err(cause) = files::if_present(std::fs::rename(directory.path(), &trash)) {
            return warn!("cannot remove {}: {cause}", directory.path().display());
        }
        self.events.spawn(async {
            if let Err(cause) = blocking(move || Ok(files::remove(&trash)?)).await {
                warn!("cannot remove {cause}");
            }
            Event::Tidied
        });
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Ended { worker_id, ending } => self.worker_ended(&worker_id, ending),
            Event::Vacated { worker_id } => {
                if let Some(worker) = self.actual.workers.get_mut(&worker_id) {
                    worker.holds_port = false;
                }
            }
            Event::Downloaded { topology_id, edition, outcome } => {
                self.download_ended(topology_id, edition, outcome);
            }
            Event::Tidied => {}
        }
    }

    fn worker_ended(&mut self, worker_id: &str, ending: Ending) {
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

    fn download_ended(&mut self, id: String, edition: Edition, outcome: Result<Sources>) {
        let cancelled = self.download_stops.remove(&id).is_some_and(|stop| stop.is_cancelled());
        let code = self.actual.code.entry(id.clone()).or_default();
        if outcome.as_ref().is_err_and(install::blames_jar) {
            code.jar_was_bad(edition, Instant::now());
        } else {
            code.download_ended(outcome.is_ok().then_some(edition), Instant::now());
        }
        let failures = code.downloads.failures;
        match outcome {
            Ok(sources) => {
                info!("the files of {id} are up to date");
                self.note_cleanup_timeout(&id);
                self.sources.insert(id, sources);
            }
            // Spaced out, so that a long outage fills neither the log nor ZooKeeper.
            Err(cause) if !cancelled && failures.is_power_of_two() => {
                let host = &self.context.options.host;
                let text = format!("{host} cannot download {id}, and will try again: {cause:#}");
                self.context.timeline.record(Kind::Warning, &id, text);
                let share = self.wanted.as_ref().and_then(|wanted| wanted.topologies.get(&id));
                let ports = share.into_iter().flat_map(|share| share.slots.keys().copied());
                for port in Vec::from_iter(ports.filter(|_| failures >= DOWNLOAD_FAILURES_REPORTED))
                {
                    let what = format!("cannot get its code: {cause:#}");
                    self.report(&id, port, Failure::new(ErrorKind::LaunchFailed, what));
                }
            }
            Err(_) => {}
        }
    }

    fn report(&mut self, id: &str, port: u16, failure: Failure) {
        let slot = self.wanted.as_ref().and_then(|it| it.topologies.get(id)?.slots.get(&port));
        let tasks: Vec<TaskId> = slot.iter().flat_map(|slot| slot.tasks.iter().copied()).collect();
        let storing = report::store(self.context.clone(), id.to_owned(), port, tasks, failure);
        let storing = AbortOnDropHandle::new(tokio::spawn(storing));
        self.reports.insert((id.to_owned(), port), storing);
    }

    fn note_cleanup_timeout(&mut self, id: &str) {
        let secs = keeper::cleanup_timeout(&self.context, id).as_secs();
        self.cleanup_timeout_secs.insert(id.to_owned(), secs.try_into().unwrap_or(i32::MAX));
    }

    fn save(&mut self, wanted: &Wanted) {
        let mut assignments = BTreeMap::new();
        for (id, share) in &wanted.topologies {
            for (port, slot) in &share.slots {
                let local = LocalAssignment {
                    topology_id: id.clone(),
                    tasks: slot.tasks.clone(),
                    memory_bytes: slot.memory_bytes,
                    cpu: slot.cpu,
                    jvm: slot.jvm.clone(),
                    timestamp_ms: share.timestamp_ms,
                };
                assignments.insert(*port, local);
            }
        }
        let cleanup_timeout_secs = self.cleanup_timeout_secs.clone();
        let state = SavedState { assignments, cleanup_timeout_secs };
        if self.saved.as_ref() == Some(&state) {
            return;
        }
        if state.assignments.len() < wanted.topologies.values().map(|it| it.slots.len()).sum() {
            warn!("two topologies are assigned to one port of this host; rebalance one of them");
        }
        match state.write(&self.context.local, &self.context.id) {
            Ok(()) => self.saved = Some(state),
            Err(cause) => warn!("cannot save the local state: {cause}"),
        }
    }
}
