//! Names the workers of an assignment, and finds the one that runs a task.

use std::collections::BTreeMap;

use jstorm_common::cluster::{TaskId, WorkerSlot};

/// `host:port`
pub fn address(worker: &WorkerSlot) -> String {
    format!("{}:{}", worker.hostname, worker.port)
}

pub fn by_task(workers: &[WorkerSlot]) -> BTreeMap<TaskId, &WorkerSlot> {
    workers.iter().flat_map(|worker| worker.tasks.iter().map(move |id| (*id, worker))).collect()
}
