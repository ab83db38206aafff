//! Tells when a topology whose tasks all run in this process has nothing left to do.

use std::collections::BTreeSet;

use jstorm_common::cluster::TaskId;
use parking_lot::{Condvar, Mutex};

use crate::engine::{Language, Plan};

/// A tuple counts from before it is shipped until its bolt has let go of it and has shipped what
/// came of it, so the count is zero only when none is on its way anywhere.
#[derive(Debug, Default)]
pub struct Progress {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    in_flight: i64,
    exhausted: BTreeSet<TaskId>,
    all_exhausted: bool,
    failure: Option<String>,
}

impl Progress {
    /// Waits until every spout has ended and every tuple is processed, or something has failed.
    pub fn wait(&self) -> Result<(), String> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| !state.has_ended());
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// Ends the wait. The first cause is kept.
    pub fn fail(&self, cause: String) {
        self.change(|state| _ = state.failure.get_or_insert(cause));
    }

    pub(super) fn add(&self, tuples: i64) {
        self.change(|state| state.in_flight += tuples);
    }

    pub(super) fn exhaust(&self, task: TaskId, plan: &Plan) {
        self.change(|state| {
            state.exhausted.insert(task);
            let spouts = plan.graph.components.values().filter(|component| component.is_spout);
            let mut tasks = spouts.flat_map(|spout| plan.tasks_of(&spout.name));
            // Tuples inside other hosts are not counted.
            let all_rust = plan.graph.components.values().all(|c| c.language == Language::Rust);
            state.all_exhausted = all_rust && tasks.all(|task| state.exhausted.contains(task));
        });
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if state.has_ended() {
            self.changed.notify_all();
        }
    }
}

impl State {
    fn has_ended(&self) -> bool {
        self.failure.is_some() || (self.all_exhausted && self.in_flight == 0)
    }
}
