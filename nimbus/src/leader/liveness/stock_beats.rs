//! `/taskbeats`, which is all that a new stock leader knows of a topology's health, and where a
//! stock leader leaves what it knew.

use std::time::Instant;

use anyhow::Result;
use jstorm_common::cluster::{self, Assignment, Tasks, now_secs};
use jstorm_common::launch::Runtime;
use jstorm_thrift::types::{TaskHeartbeat, TopologyTaskHbInfo};
use log::warn;

use crate::leader::{Leader, Running};
use crate::topology::tasks;

/// A stock nimbus that takes over declares a task dead unless it finds a beat for it. These have
/// the uptime zero, which no task reports, so we never take them for real ones.
pub fn stand_ins(id: &str, tasks: &Tasks, assignment: &Assignment) -> TopologyTaskHbInfo {
    let beat = TaskHeartbeat::new(now_secs(), 0);
    let beats = assignment.task_start_secs.keys().map(|task| (*task, beat.clone()));
    TopologyTaskHbInfo::new(id.to_owned(), tasks::master(tasks).unwrap_or(0), Some(beats.collect()))
}

impl Leader {
    /// Takes up the beats that a stock leader heard, so that running tasks do not count as
    /// starting, and fills the gaps that would make the next stock leader move healthy workers.
    pub(in crate::leader) async fn inherit_beats(&self, topology: &Running) -> Result<()> {
        let (id, state) = (&topology.id, topology.state());
        let is_stocks = state.profile.as_ref().is_some_and(|it| it.runtime == Runtime::Jstorm);
        if !is_stocks || state.damaged || state.assignment.workers.is_empty() {
            return Ok(());
        }
        let stored = match self.cluster.task_beats(id).await {
            Err(error @ cluster::Error::Unreadable { .. }) => {
                warn!("{error}; the tasks of {id} count as starting until they report");
                return Ok(());
            }
            stored => stored?.and_then(|stored| stored.task_hbs).unwrap_or_default(),
        };
        let started = &state.assignment.task_start_secs;
        let mut heard = stored.clone();
        // An older beat is from the worker that the task was moved from.
        heard.retain(|task, beat| {
            beat.uptime > 0 && started.get(task).is_some_and(|start| beat.time >= *start)
        });
        topology.beats.lock().record(heard, Instant::now());
        if started.keys().any(|task| !stored.contains_key(task)) {
            let mut filled = stand_ins(id, &state.tasks, &state.assignment);
            filled.task_hbs.get_or_insert_default().extend(stored);
            self.cluster.set_task_beats(id, &filled).await?;
        }
        Ok(())
    }
}
