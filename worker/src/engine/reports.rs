//! What tasks tell the engine: errors, and that their state has changed.

use std::collections::VecDeque;

use jstorm_common::cluster::TaskId;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// Errors wait here for ZooKeeper. Beyond this they reach only the log.
const QUEUED_MAX: usize = 256;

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
