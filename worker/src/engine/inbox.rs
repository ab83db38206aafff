//! Everything that waits for one task, and the means to wake it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::batch::Batch;
use super::credit::Charge;
use super::ledger::{AckRecord, Ledger};
use super::plan::Plan;

/// After a loss, trees whose opening record is still in a host's lane must be failed too.
const DOOM_DELAY: Duration = Duration::from_millis(20);

pub(crate) struct Inbox {
    pub mail: Mutex<Mail>,
    /// Wakes the task's own thread.
    pub main: Condvar,
    /// Wakes the second thread of a spout that has one.
    pub acker: Condvar,
    /// Asks the host to come back between two tuples. Hosts read it without any lock.
    pub attention: Arc<AtomicBool>,
    pub stopping: AtomicBool,
}

/// Bounded by credit, except for outcomes, which the open trees bound.
#[derive(Default)]
pub(crate) struct Mail {
    pub data: VecDeque<(Batch, Charge)>,
    pub urgent: VecDeque<(Batch, Charge)>,
    pub new_plan: Option<Arc<Plan>>,
    /// The topology's status lets spouts run.
    pub active: bool,
    /// Every worker is ready for the current layout.
    pub released: bool,
    /// The spout has something to emit, whatever its back-off says.
    pub woken: bool,
    /// The host has asked for an `Event::Flush`.
    pub flush_wanted: bool,
    pub two_threads: bool,
    pub ledger: Option<Ledger>,
    pub doom_at: Option<Instant>,
}

impl Inbox {
    pub fn new(ledger: Option<Ledger>) -> Arc<Self> {
        Arc::new(Self {
            mail: Mutex::new(Mail { ledger, ..Mail::default() }),
            main: Condvar::new(),
            acker: Condvar::new(),
            attention: Arc::default(),
            stopping: AtomicBool::new(false),
        })
    }

    pub fn push(&self, batch: Batch, charge: Charge) {
        let mut mail = self.mail.lock();
        if batch.urgent {
            mail.urgent.push_back((batch, charge));
            self.attention.store(true, Ordering::Relaxed);
        } else {
            mail.data.push_back((batch, charge));
        }
        drop(mail);
        self.main.notify_one();
    }

    /// Runs on the acking thread, so acks wait in no queue and wake the spout only for outcomes.
    pub fn apply_acks(&self, records: &[AckRecord]) {
        let mut mail = self.mail.lock();
        let Some(ledger) = &mut mail.ledger else { return };
        ledger.apply(records, Instant::now());
        if ledger.has_outcomes() {
            let waiter = if mail.two_threads { &self.acker } else { &self.main };
            drop(mail);
            waiter.notify_one();
        }
    }

    pub fn fail_open_trees_soon(&self) {
        self.signal(|mail| {
            mail.doom_at.get_or_insert_with(|| Instant::now() + DOOM_DELAY);
        });
    }

    pub fn stop(&self) {
        self.signal(|_| self.stopping.store(true, Ordering::Release));
    }

    /// Changes the mail and makes every thread of the task look at it.
    pub fn signal(&self, change: impl FnOnce(&mut Mail)) {
        change(&mut self.mail.lock());
        self.attention.store(true, Ordering::Relaxed);
        self.main.notify_one();
        self.acker.notify_one();
    }
}
