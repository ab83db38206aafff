//! One topology at one moment: what nimbus has assigned, joined with what its workers report.

use std::collections::{BTreeMap, BTreeSet};

use jstorm_common::cluster::{TaskId, WorkerSlot, now_ms, now_secs};
use serde::Serialize;

use super::figures::Figures;
use crate::leader::{Leader, Running, State, Vitals};
use crate::metrics::Live;

pub struct Measured {
    pub id: String,
    pub state: State,
    pub live: Option<Live>,
    vitals: BTreeMap<TaskId, Vitals>,
    /// The tasks of the workers from which no figures come any more.
    silent: BTreeSet<TaskId>,
}

/// From best to worst. A worker is as well as its worst task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Up,
    Starting,
    /// Its figures have stopped coming, but nimbus has not given it up yet.
    Silent,
    Down,
}

#[derive(Serialize)]
pub struct Summary {
    id: String,
    pub name: String,
    status: &'static str,
    runtime: Option<&'static str>,
    runtime_reason: Option<String>,
    uptime_secs: i32,
    worker_count: usize,
    workers_down: usize,
    task_count: usize,
    has_errors: bool,
    complaint: Option<String>,
    figures: Option<Figures>,
    bottleneck: Option<Bottleneck>,
}

#[derive(Serialize)]
struct Bottleneck {
    component: String,
    task: TaskId,
    explanation: String,
}

impl Measured {
    pub fn take(leader: &Leader, topology: &Running) -> Measured {
        let state = topology.state();
        let (live, vitals) =
            (leader.metrics.live(&topology.id, now_ms()), leader.vitals(topology, &state));
        // A large worker reports its tasks in parts, so some that are late prove nothing.
        let is_silent = |worker: &&WorkerSlot| {
            let reported = worker.tasks.iter().filter_map(|id| live.as_ref()?.tasks.get(id));
            reported.map(|task| task.figures.stale).min() == Some(true)
        };
        let silent = state.assignment.workers.iter().filter(is_silent);
        let silent = silent.flat_map(|worker| worker.tasks.iter().copied()).collect();
        Measured { id: topology.id.clone(), state, live, vitals, silent }
    }

    pub fn health(&self, task: TaskId) -> Health {
        match self.vitals.get(&task) {
            Some(Vitals { is_dead: true, .. }) => Health::Down,
            None | Some(Vitals { uptime_secs: None, .. }) => Health::Starting,
            _ if self.silent.contains(&task) => Health::Silent,
            _ => Health::Up,
        }
    }

    pub fn health_of_worker(&self, worker: &WorkerSlot) -> Health {
        worker.tasks.iter().map(|task| self.health(*task)).max().unwrap_or(Health::Starting)
    }

    pub fn uptime_secs(&self, task: TaskId) -> Option<i32> {
        self.vitals.get(&task)?.uptime_secs.filter(|_| self.health(task) == Health::Up)
    }

    pub fn summary(&self, has_errors: bool) -> Summary {
        let State { base, profile, assignment, .. } = &self.state;
        let is_down = |worker: &&WorkerSlot| self.health_of_worker(worker) >= Health::Silent;
        let bottleneck = self.live.as_ref().and_then(|live| live.bottleneck.clone());
        Summary {
            id: self.id.clone(),
            name: base.name.clone(),
            status: base.status.as_str(),
            runtime: profile.as_ref().map(|profile| profile.runtime.as_str()),
            runtime_reason: profile.as_ref().and_then(|profile| profile.runtime_reason.clone()),
            uptime_secs: (now_secs() - base.launch_secs).max(0),
            worker_count: assignment.workers.len(),
            workers_down: assignment.workers.iter().filter(is_down).count(),
            task_count: self.state.tasks.len(),
            has_errors,
            complaint: self.state.complaint.clone(),
            figures: self.live.as_ref().map(|live| Figures::of_topology(&live.total)),
            bottleneck: bottleneck.map(|it| Bottleneck {
                component: it.component,
                task: it.task,
                explanation: it.explanation,
            }),
        }
    }
}
