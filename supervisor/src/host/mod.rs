//! The supervisor's main loop: it compares what is wanted with what is here, and carries out the
//! [`plan`]. Slow work runs as a task and comes back as an [`Event`], so the loop never waits.

mod backoff;
mod downloads;
mod plan;
mod workers;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use jstorm_common::cluster::TaskId;
use jstorm_common::local::files;
use log::warn;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::plan::{Action, Actual, Edition};
use crate::assignments::{Upgraded, Wanted};
use crate::code::Sources;
use crate::context::Context;
use crate::health::{Health, Severity};
use crate::keeper::Ending;
use crate::report::{self, Failure};
use crate::saved_state::SavedState;

enum Event {
    Ended {
        worker_id: String,
        ending: Ending,
    },
    /// A stopping worker has let go of its port.
    Vacated {
        worker_id: String,
    },
    Downloaded {
        topology_id: String,
        edition: Edition,
        outcome: Result<Sources>,
    },
    /// A task has ended that leaves nothing to do.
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
            host.inherit_code(id);
        }
        for worker_id in files::names(&context.local.workers())? {
            host.adopt(worker_id);
        }
        Ok(host)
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
                    let edition = Edition::wanted_by(&wanted.topologies[&topology_id]);
                    self.download(edition, topology_id);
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

    fn report(&mut self, id: &str, port: u16, failure: Failure) {
        let slot = self.wanted.as_ref().and_then(|it| it.topologies.get(id)?.slots.get(&port));
        let tasks: Vec<TaskId> = slot.iter().flat_map(|slot| slot.tasks.iter().copied()).collect();
        let storing = report::store(self.context.clone(), id.to_owned(), port, tasks, failure);
        let storing = AbortOnDropHandle::new(tokio::spawn(storing));
        self.reports.insert((id.to_owned(), port), storing);
    }

    fn save(&mut self, wanted: &Wanted) {
        let state = SavedState::new(wanted, self.cleanup_timeout_secs.clone());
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
