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

    /// Waits until half the window is free, so that sender and receiver do not wake each other
    /// for every batch.
    pub fn wait(&self, give_up: &AtomicBool) {
        let mut state = self.state.lock();
        while self.is_scarce(&state) && !state.closed && !give_up.load(Ordering::Acquire) {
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

    fn is_scarce(&self, state: &State) -> bool {
        state.used > self.window / 2
    }
}

impl Creditor for Credit {
    fn repay(&self, amount: usize) {
        let mut state = self.state.lock();
        state.used -= amount;
        if !self.is_scarce(&state) {
            self.repaid.notify_all();
        }
    }
}

impl Charge {
    pub fn new(creditor: Arc<dyn Creditor>, amount: usize) -> Self {
        Self { creditor, amount }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.creditor.repay(self.amount);
    }
}
