//! Flow control: how much this worker has sent to one task that the task has not yet taken.
//!
//! Sending never blocks; it may overdraw the window. The sender waits afterwards, holding no
//! lock, so each sender adds at most one batch per lane beyond the window.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

pub(crate) struct Credit {
    window: usize,
    state: Mutex<State>,
    repaid: Condvar,
}

#[derive(Default)]
struct State {
    used: usize,
    /// All that was ever repaid, and the least such total that a waiter waits for.
    repaid: u64,
    wake_at: Option<u64>,
    closed: bool,
}

/// Whoever is told when a task has taken a batch.
pub(crate) trait Creditor: Send + Sync {
    fn repay(&self, amount: usize);
}

/// Credit held by a queued batch. Dropping it repays, so no path can leak any.
pub(crate) struct Charge {
    creditor: Arc<dyn Creditor>,
    amount: usize,
}

impl Credit {
    pub fn new(window: usize) -> Arc<Self> {
        Arc::new(Self { window, state: Mutex::default(), repaid: Condvar::new() })
    }

    /// Takes credit, and tells how many windows are then in use.
    pub fn charge(self: &Arc<Self>, amount: usize) -> (Charge, f64) {
        let mut state = self.state.lock();
        state.used += amount;
        (Charge::new(self.clone(), amount), state.used as f64 / self.window as f64)
    }

    /// The share of the window in use.
    pub fn load(&self) -> f64 {
        self.state.lock().used as f64 / self.window as f64
    }

    /// Waits until no more than half a window is left of what is outstanding now. The half spares
    /// a wake-up for every batch. Later charges do not count, or other senders could starve this one.
    pub fn wait(&self, give_up: &AtomicBool) {
        let mut state = self.state.lock();
        let goal = state.repaid + state.used.saturating_sub(self.window / 2) as u64;
        while state.repaid < goal && !state.closed && !give_up.load(Ordering::Acquire) {
            state.wake_at = Some(state.wake_at.map_or(goal, |other| other.min(goal)));
            self.repaid.wait(&mut state);
        }
    }

    /// Makes waiters look at their reason to give up.
    pub fn interrupt(&self) {
        let _state = self.state.lock();
        self.repaid.notify_all();
    }

    /// Ends all waiting, for a task that moved or went away.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.repaid.notify_all();
    }
}

impl Creditor for Credit {
    fn repay(&self, amount: usize) {
        let mut state = self.state.lock();
        state.used -= amount;
        state.repaid += amount as u64;
        let repaid = state.repaid;
        if state.wake_at.take_if(|goal| repaid >= *goal).is_some() {
            self.repaid.notify_all();
        }
    }
}

impl Charge {
    pub fn new(creditor: Arc<dyn Creditor>, amount: usize) -> Self {
        Self { creditor, amount }
    }

    /// Repays as much as `funds` covers, and takes that from them. Tells whether it was all.
    pub fn repay_from(&mut self, funds: &mut usize) -> bool {
        let part = self.amount.min(*funds);
        self.creditor.repay(part);
        self.amount -= part;
        *funds -= part;
        self.amount == 0
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.creditor.repay(self.amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_that_keeps_the_window_busy_does_not_starve_a_waiter() {
        let credit = Credit::new(100);
        let overdraft = credit.charge(110).0;
        std::thread::scope(|scope| {
            scope.spawn(|| credit.wait(&AtomicBool::new(false)));
            while credit.state.lock().wake_at.is_none() {
                std::thread::yield_now();
            }
            std::mem::forget(credit.charge(80));
            drop(overdraft);
        });
        assert_eq!(credit.load(), 0.8);
    }
}
