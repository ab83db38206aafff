//! Tells when a topology whose tasks all run in this process has nothing left to do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Instant;

use jstorm_common::cluster::TaskId;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::engine::{Language, Plan, Task};

/// A task that has panicked this often has a bug that no replay will mend.
const PANICS_MAX: u32 = 10;
/// Each round of last ticks takes results one ticking bolt further. A cycle could go on for ever.
const TICK_ROUNDS_MAX: u32 = 32;

/// A tuple counts from before it is shipped until its bolt has let go of it and has shipped what
/// came of it, so the count is zero only when none is on its way anywhere.
#[derive(Default)]
pub struct Progress {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    in_flight: i64,
    exhausted: BTreeSet<TaskId>,
    all_exhausted: bool,
    failure: Option<String>,
    panics: BTreeMap<TaskId, u32>,
    /// The bolts that have had input since their last tick, and so may have a result to give.
    owing_tick: BTreeMap<TaskId, Weak<Task>>,
    /// Those of them that have been asked for it.
    asked: BTreeSet<TaskId>,
    tick_rounds: u32,
}

impl Progress {
    /// Waits until every spout has ended and every tuple is processed, or something has failed.
    /// Gives `None` at the deadline.
    pub fn wait(&self, deadline: Option<Instant>) -> Option<Result<(), String>> {
        let mut state = self.state.lock();
        loop {
            let busy = |state: &mut State| !state.is_still();
            match deadline {
                Some(deadline) => _ = self.changed.wait_while_until(&mut state, busy, deadline),
                None => self.changed.wait_while(&mut state, busy),
            }
            if !state.is_still() {
                return None;
            }
            let owing: Vec<_> = state.owing_tick.values().filter_map(Weak::upgrade).collect();
            if state.failure.is_some() || owing.is_empty() || state.tick_rounds == TICK_ROUNDS_MAX {
                return Some(state.failure.clone().map_or(Ok(()), Err));
            }
            state.tick_rounds += 1;
            state.asked = owing.iter().map(|task| task.id()).collect();
            MutexGuard::unlocked(&mut state, || owing.into_iter().for_each(|task| task.tick_now()));
        }
    }

    /// Ends the wait. The first cause is kept.
    pub fn fail(&self, cause: String) {
        self.change(|state| _ = state.failure.get_or_insert(cause));
    }

    pub(super) fn note_panic(&self, task: TaskId, panic: &str) {
        self.change(|state| {
            let panics = state.panics.entry(task).or_default();
            *panics += 1;
            if *panics == PANICS_MAX {
                state.failure.get_or_insert(format!("gave up after {PANICS_MAX} panics: {panic}"));
            }
        });
    }

    pub(super) fn note_ticks(&self, task: &Arc<Task>, ticked: bool, owes_tick: bool) {
        self.change(|state| {
            if owes_tick {
                state.owing_tick.insert(task.id(), Arc::downgrade(task));
            } else {
                state.owing_tick.remove(&task.id());
            }
            if ticked {
                state.asked.remove(&task.id());
            }
        });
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
        if state.is_still() {
            self.changed.notify_all();
        }
    }
}

impl State {
    fn is_still(&self) -> bool {
        self.failure.is_some()
            || (self.all_exhausted && self.in_flight == 0 && self.asked.is_empty())
    }
}
