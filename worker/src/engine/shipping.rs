//! The sending side of a task: batches, acks, and the waits for credit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jstorm_common::cluster::{TaskId, now_ms};

use super::batch::{Batch, Payload};
use super::ledger::{AckRecord, Root};
use super::reports::Severity;
use super::settings::TaskSettings;
use super::task::Task;
use crate::metrics::Wait;

/// Control tuples pass a full window, up to this many windows.
const URGENT_WINDOWS: f64 = 4.0;
/// An edge that closes a cycle never waits, or the cycle could deadlock. A cycle that has queued
/// this many windows creates tuples faster than it ends them.
const CYCLE_WINDOWS_MAX: f64 = 1024.0;
/// Keeps a thread that emits for a finished task from spinning.
const AFTERLIFE_PAUSE: Duration = Duration::from_millis(10);

impl Task {
    /// Sends `count` tuples without blocking. If this returns true, the emitting thread must call
    /// [`Task::await_credit`] as soon as it holds no lock.
    pub fn ship(&self, target: TaskId, count: u32, urgent: bool, payload: Payload) -> bool {
        // A thread of the user's may outlive its task.
        if self.is_finished() {
            return true;
        }
        let batch = Batch { source: self.id(), count, sent_ms: now_ms(), urgent, payload };
        let tuple_cost = batch.cost() / count.max(1) as usize;
        let Some(sent) = self.shared.router.send(target, batch) else { return false };
        let window = sent.usage.window;
        if window.size() < window.max() && sent.usage.load() > 0.5 {
            self.turns.lock().shorten_stride(window.size() / 2 / tuple_cost);
        }
        if sent.usage.load() <= 1.0 || (urgent && sent.usage.full_windows() <= URGENT_WINDOWS) {
            return false;
        }
        if sent.rank <= self.plan().graph.components[self.component()].rank {
            if sent.usage.full_windows() > CYCLE_WINDOWS_MAX {
                let cause = format!(
                    "the cycle from {} back to task {target} makes tuples faster than it ends them",
                    self.component()
                );
                self.report(
                    Severity::Fatal,
                    format!("{cause}; bound the loop or set topology.max.spout.pending"),
                );
            } else {
                return false;
            }
        }
        let mut overdrawn = self.overdrawn.lock();
        if !overdrawn.iter().any(|credit| Arc::ptr_eq(credit, &sent.credit)) {
            overdrawn.push(sent.credit);
        }
        true
    }

    /// Sends and empties `records`. Never blocks.
    pub fn ship_acks(&self, records: &mut Vec<AckRecord>) {
        self.shared.router.send_acks(records);
    }

    /// Waits until every target whose window this task overdrew has room again.
    pub fn await_credit(&self) {
        if self.is_finished() {
            return std::thread::sleep(AFTERLIFE_PAUSE);
        }
        while let Some(credit) = { self.overdrawn.lock().last().cloned() } {
            self.time_use().enter(Wait::Blocked, Instant::now());
            credit.wait(&self.inbox.stopping);
            self.time_use().leave(Wait::Blocked, Instant::now());
            self.overdrawn.lock().retain(|other| !Arc::ptr_eq(other, &credit));
        }
    }

    /// Adds up to `count` unused roots to `roots`, for a spout's next trees.
    pub fn lease_roots(&self, count: usize, roots: &mut Vec<Root>) {
        if let Some(ledger) = &mut self.inbox.mail.lock().ledger {
            roots.extend(std::iter::from_fn(|| ledger.lease()).take(count));
        }
    }

    /// Replaces `picks` with the positions in a shuffle route's table to use now. Ask again after
    /// each flush and every few hundred tuples.
    pub fn shuffle_picks(&self, table: &[TaskId], picks: &mut Vec<usize>) {
        let TaskSettings { shuffle_load_mark, neighbours, .. } = self.settings();
        self.shared.router.shuffle_picks(table, shuffle_load_mark, &neighbours, picks);
    }
}
