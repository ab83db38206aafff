//! Flow control: how much this worker has sent to one task that the task has not yet taken.
//!
//! Sending never blocks; it may overdraw the window. The sender waits afterwards, holding no
//! lock, so each sender adds at most one batch per lane beyond the window.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::window::{Pace, Stopwatch, WINDOW_MIN, Window};

pub(crate) struct Credit {
    state: Mutex<State>,
    repaid: Condvar,
}

struct State {
    window: Window,
    used: usize,
    /// All that was ever repaid.
    repaid: u64,
    /// All that had been charged when the longest waiter began to wait.
    awaited: Option<u64>,
    closed: bool,
}

/// The credit in use, beside the window.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    used: usize,
    pub window: Window,
}

/// What comes back with a repayment.
#[derive(Clone, Copy)]
pub(crate) enum Advice {
    None,
    /// From the task's own worker.
    Pace(Pace),
    /// From a peer, which has worked out the window.
    Window(Option<usize>),
}

/// Whoever is told when a task has taken a batch.
pub(crate) trait Creditor: Send + Sync {
    fn repay(&self, amount: usize, advice: Advice);
    /// The size of the window that the charges count against.
    fn window(&self) -> usize;
}

/// Credit held by a queued batch. Dropping it repays, so no path can leak any.
pub(crate) struct Charge {
    creditor: Arc<dyn Creditor>,
    amount: usize,
    since: Instant,
    advice: Advice,
}

impl Credit {
    pub fn new(window_max: usize) -> Arc<Self> {
        let window = Window::new(WINDOW_MIN, window_max);
        let state = State { window, used: 0, repaid: 0, awaited: None, closed: false };
        Arc::new(Self { state: Mutex::new(state), repaid: Condvar::new() })
    }

    /// Takes credit, and tells how much is then in use.
    pub fn charge(self: &Arc<Self>, amount: usize) -> (Charge, Usage) {
        let charge = Charge::new(self.clone(), amount);
        let mut state = self.state.lock();
        state.used += amount;
        (charge, state.usage())
    }

    /// The share of the window in use.
    pub fn load(&self) -> f64 {
        self.state.lock().usage().load()
    }

    /// Waits until no more than half a window is left of what is outstanding now. The half spares
    /// a wake-up for every batch. Later charges do not count, or other senders could starve this one.
    pub fn wait(&self, give_up: &AtomicBool) {
        let mut state = self.state.lock();
        let charged = state.repaid + state.used as u64;
        while !state.has_drained(charged) && !state.closed && !give_up.load(Ordering::Acquire) {
            state.awaited = Some(state.awaited.map_or(charged, |other| other.min(charged)));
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

impl State {
    fn usage(&self) -> Usage {
        Usage { used: self.used, window: self.window }
    }

    fn has_drained(&self, charged: u64) -> bool {
        self.repaid + self.window.size() as u64 / 2 >= charged
    }
}

impl Usage {
    /// The share of the present window in use.
    pub fn load(self) -> f64 {
        self.used as f64 / self.window.size() as f64
    }

    /// How many windows of the greatest size are in use.
    pub fn full_windows(self) -> f64 {
        self.used as f64 / self.window.max() as f64
    }
}

impl Creditor for Credit {
    fn window(&self) -> usize {
        self.state.lock().window.size()
    }

    fn repay(&self, amount: usize, advice: Advice) {
        let mut state = self.state.lock();
        state.used -= amount;
        state.repaid += amount as u64;
        match advice {
            Advice::None => {}
            Advice::Pace(pace) => state.window.adapt(amount, pace),
            Advice::Window(size) => state.window.follow(size),
        }
        if state.awaited.is_some_and(|charged| state.has_drained(charged)) {
            state.awaited = None;
            self.repaid.notify_all();
        }
    }
}

impl Charge {
    pub fn new(creditor: Arc<dyn Creditor>, amount: usize) -> Self {
        Self { creditor, amount, since: Instant::now(), advice: Advice::None }
    }

    pub fn creditor(&self) -> &Arc<dyn Creditor> {
        &self.creditor
    }

    /// How long its batch has been in this worker.
    pub fn age(&self, now: Instant) -> Duration {
        now - self.since
    }

    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Notes that the task takes the batch now.
    pub fn taken(&mut self, now: Instant, stopwatch: &mut Stopwatch) {
        self.advice = Advice::Pace(stopwatch.start(self.amount, self.age(now), now));
    }

    /// Repays as much as `funds` covers, and takes that from them. Tells whether it was all.
    pub fn repay_from(&mut self, funds: &mut usize, window: Option<usize>) -> bool {
        let part = self.amount.min(*funds);
        self.creditor.repay(part, Advice::Window(window));
        self.amount -= part;
        *funds -= part;
        self.amount == 0
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.creditor.repay(self.amount, self.advice);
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
            while credit.state.lock().awaited.is_none() {
                std::thread::yield_now();
            }
            std::mem::forget(credit.charge(80));
            drop(overdraft);
        });
        assert_eq!(credit.load(), 0.8);
    }
}
