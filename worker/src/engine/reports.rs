//! What tasks tell the engine: errors, and that their state has changed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jstorm_common::cluster::TaskId;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// Errors wait here for ZooKeeper. Beyond this they reach only the log.
const QUEUED_MAX: usize = 256;
/// A task stores at most this many errors in each `THROTTLE_PERIOD`.
const ERRORS_PER_PERIOD: u32 = 5;
const THROTTLE_PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, thiserror::Error)]
#[error("task {task}: {message}")]
pub struct TaskFault {
    pub task: TaskId,
    pub message: String,
    pub severity: Severity,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
    /// Stored as fatal, as stock does for `context.reportError`, though the worker goes on.
    Grave,
    /// The worker ends.
    Fatal,
}

#[derive(Default)]
pub(crate) struct Reports {
    faults: Mutex<VecDeque<TaskFault>>,
    pub changed: Notify,
}

impl Reports {
    pub fn add(&self, fault: TaskFault) {
        let mut faults = self.faults.lock();
        if faults.len() < QUEUED_MAX || fault.severity == Severity::Fatal {
            faults.push_back(fault);
        }
        self.changed.notify_one();
    }

    pub fn take(&self) -> Option<TaskFault> {
        self.faults.lock().pop_front()
    }
}

/// Thins out one task's flood of errors.
pub(super) struct Throttle {
    period_began: Instant,
    errors: u32,
}

impl Throttle {
    pub fn new(now: Instant) -> Self {
        Self { period_began: now, errors: 0 }
    }

    /// Whether to keep one more error, and how many were withheld in a period that has just ended.
    pub fn admit(&mut self, now: Instant) -> (bool, u32) {
        let mut withheld = 0;
        if now - self.period_began >= THROTTLE_PERIOD {
            withheld = self.errors.saturating_sub(ERRORS_PER_PERIOD);
            *self = Self::new(now);
        }
        self.errors = self.errors.saturating_add(1);
        (self.errors <= ERRORS_PER_PERIOD, withheld)
    }
}
