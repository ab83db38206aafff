//! Takes the tasks' beats, and moves the workers that have fallen silent.

mod beats;
pub mod stock_beats;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jstorm_common::cluster::{ErrorKind, Status, TaskError, TaskId, WorkerSlot};
use jstorm_common::launch::Runtime;
use jstorm_http::timeline::{About, Kind};
use jstorm_thrift::types::TopologyTaskHbInfo;
use log::debug;
use tokio::time::{sleep, timeout};

pub use self::beats::Beats;
use self::beats::Timeouts;
use super::{Leader, Running, State, Supervisor};
use crate::topology::tasks;
use crate::topology::workers::address;

/// A pass this much overdue means that nimbus itself was stopped, and heard nothing.
const STALL: Duration = Duration::from_secs(3);
/// Keeps a whole cluster that registers from causing a pass for each host.
const PAUSE_MIN: Duration = Duration::from_millis(100);
const STOCK_BEATS_MISSED: u32 = 3;

/// What a task's heartbeats say.
pub struct Vitals {
    /// `None` until its first beat.
    pub uptime_secs: Option<i32>,
    pub is_dead: bool,
}

impl Leader {
    /// A beat that arrives after its topology's end is no fault of the sender's.
    pub fn record_beats(&self, report: TopologyTaskHbInfo) -> Result<()> {
        // Another nimbus may lead by now, and workers look for it only after a failure.
        ensure!(
            self.cluster.is_connected(),
            "this nimbus is cut off from ZooKeeper and may no longer lead"
        );
        if let (Ok(topology), Some(mut beats)) = (self.by_id(&report.topology_id), report.task_hbs)
        {
            if !topology.is_native() {
                // Stock's master starts by sending back the stand-ins that it finds in ZooKeeper.
                beats.retain(|_, beat| beat.uptime > 0);
            }
            topology.beats.lock().record(beats, Instant::now());
        }
        Ok(())
    }

    pub fn note_tasks_stopped(&self, id: &str) {
        if let Ok(topology) = self.by_id(id) {
            topology.stopped.notify_one();
        }
    }

    pub(super) async fn monitor(self: Arc<Self>) {
        let settings = &self.data.settings;
        let mut connection = self.cluster.watch_connection();
        let mut registrations = self.cluster.watch_supervisors();
        self.predecessor.lock().iter_mut().for_each(|it| it.start_listening(Instant::now()));
        loop {
            let due = Instant::now() + settings.monitor_period;
            // A lost host's workers are overdue by the time that its node goes.
            let _ = tokio::join!(
                timeout(settings.monitor_period, registrations.changed()),
                sleep(PAUSE_MIN)
            );
            let supervisors = self
                .supervisors
                .alive()
                .await
                .inspect_err(|error| debug!("the monitor skips a pass: {error:#}"));
            match supervisors {
                Ok(supervisors) if !connection.take_change() && due.elapsed() < STALL => {
                    for topology in self.topologies() {
                        let mut suspected = topology.suspected.lock();
                        *suspected = self.dead_workers(&topology, &supervisors);
                        if !suspected.is_empty() {
                            topology.wake.notify_one();
                        }
                    }
                }
                // Supervisors have to register again, and workers to find us.
                _ => {
                    *self.listening_since.lock() = Instant::now() + settings.abandoned_timeout;
                    *self.predecessor.lock() = None;
                }
            }
        }
    }

    pub fn vitals(&self, topology: &Running, state: &State) -> BTreeMap<TaskId, Vitals> {
        let (timeouts, now, beats) = (self.timeouts(state), Instant::now(), topology.beats.lock());
        let vitals = |id| Vitals {
            uptime_secs: beats.last(id).map(|beat| beat.uptime),
            is_dead: timeouts.as_ref().is_some_and(|it| beats.is_task_dead(id, it, now)),
        };
        state.tasks.keys().map(|id| (*id, vitals(*id))).collect()
    }

    fn timeouts(&self, state: &State) -> Option<Timeouts> {
        let (profile, settings) = (state.profile.as_ref()?, &self.data.settings);
        let is_stock = profile.runtime == Runtime::Jstorm;
        let missed_beats =
            if is_stock { profile.beat_period * STOCK_BEATS_MISSED } else { Duration::ZERO };
        Some(Timeouts {
            launch: settings.launch_timeout,
            task: profile.task_timeout,
            abandoned: settings.abandoned_timeout.max(missed_beats),
            listening_since: *self.listening_since.lock(),
            relay: is_stock.then(|| tasks::master(&state.tasks)).flatten(),
        })
    }

    /// As indices into the assignment.
    fn dead_workers(
        &self,
        topology: &Running,
        supervisors: &BTreeMap<String, Arc<Supervisor>>,
    ) -> Vec<usize> {
        let state = topology.state();
        let judged = !state.damaged && state.base.status != Status::Killed;
        let Some(timeouts) = self.timeouts(&state).filter(|_| judged) else { return Vec::new() };
        let (workers, beats, now) =
            (&state.assignment.workers, topology.beats.lock(), Instant::now());
        let is_dead = |index: &usize| {
            let worker = &workers[*index];
            let mut abandoned = !supervisors.contains_key(&worker.node_id);
            if abandoned && !beats.has_heard(worker) {
                if timeouts.relay.is_none() && self.went_with_predecessor(worker, &timeouts) {
                    return true;
                }
                // It was silent before, as one that is slow to start is.
                abandoned = !self.supervisors.has_left_within(&worker.node_id, timeouts.abandoned);
            }
            beats.is_worker_dead(worker, abandoned, &timeouts, now)
        };
        (0..workers.len()).filter(is_dead).collect()
    }

    fn went_with_predecessor(&self, worker: &WorkerSlot, timeouts: &Timeouts) -> bool {
        let (predecessor, now) = (self.predecessor.lock(), Instant::now());
        predecessor.iter().any(|it| it.has_vanished_from(&worker.hostname, timeouts.abandoned, now))
    }

    /// Only those that the monitor has seen too, since a driver may be the first to wake after a stall.
    pub(super) async fn confirmed_dead_workers(&self, topology: &Running) -> Result<Vec<usize>> {
        let suspected = topology.suspected.lock().clone();
        if suspected.is_empty() {
            return Ok(suspected);
        }
        let mut dead = self.dead_workers(topology, &self.supervisors.alive().await?);
        dead.retain(|index| suspected.binary_search(index).is_ok());
        Ok(dead)
    }

    pub(super) async fn move_dead_workers(&self, topology: &Running) -> Result<()> {
        let dead = self.confirmed_dead_workers(topology).await?;
        if dead.is_empty() {
            return Ok(());
        }
        let supervisors = self.supervisors.alive().await?;
        let moved = self.relocate(topology, &dead).await?;
        for (old, new) in &moved {
            let cause = if supervisors.contains_key(&old.node_id) {
                "its supervisor did not bring it back"
            } else {
                "its supervisor is gone too"
            };
            let message = format!(
                "the worker on {} stopped reporting and was moved to {}, because {cause}",
                address(old),
                address(new)
            );
            let about = About::worker(&topology.id, &old.node_id, old.port);
            self.data.timeline.record(Kind::Moved, about, message.clone());
            if let Some(task) = old.tasks.first() {
                self.cluster
                    .report_task_error(
                        &topology.id,
                        *task,
                        &TaskError::new(ErrorKind::TaskDead, message),
                    )
                    .await?;
            }
        }
        let stuck = dead.len() - moved.len();
        ensure!(
            stuck == 0,
            "{stuck} workers have stopped reporting, and no other slot suits them; add a supervisor or ports"
        );
        Ok(())
    }
}
