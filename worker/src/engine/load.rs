//! What the engine knows of a task's load, read for each metrics report.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use jstorm_thrift::types::TaskLoad;

use super::batch::Batch;
use super::credit::{Charge, Creditor};
use super::task::Task;

impl Task {
    pub(crate) fn load(&self) -> TaskLoad {
        let spent = self.time_use().read(Instant::now());
        let [execute_nanos, process_nanos, wait_nanos] = self.metrics().timing().take();
        let mut mail = self.inbox.mail.lock();
        let queued = mail.data.iter().chain(&mail.urgent);
        let queued_tuples = queued.map(|(batch, _)| i64::from(batch.count)).sum();
        let [data, urgent] = [&mail.data, &mail.urgent].map(by_sender);
        let trees = mail.ledger.as_mut().map(|it| (it.open_trees() as i64, it.latencies.take()));
        drop(mail);
        TaskLoad {
            busy_micros: spent.busy.as_micros() as i64,
            blocked_micros: spent.blocked.as_micros() as i64,
            throttled_micros: spent.throttled.as_micros() as i64,
            queue_fill: fill(&data).into(),
            control_queue_fill: fill(&urgent).into(),
            queued_tuples,
            open_trees: trees.as_ref().map(|(open, _)| *open),
            execute_nanos,
            process_nanos: trees.map_or(process_nanos, |(_, latencies)| latencies),
            wait_nanos,
        }
    }
}

/// The credit that each sending worker has in a queue.
fn by_sender(queue: &VecDeque<(Batch, Charge)>) -> Vec<(Arc<dyn Creditor>, usize)> {
    let mut senders = Vec::new();
    for (_, charge) in queue {
        match senders.iter_mut().find(|(sender, _)| Arc::ptr_eq(sender, charge.creditor())) {
            Some((_, amount)) => *amount += charge.amount(),
            None => senders.push((charge.creditor().clone(), charge.amount())),
        }
    }
    senders
}

/// A queue is full when any sender has to wait for it.
fn fill(senders: &[(Arc<dyn Creditor>, usize)]) -> f64 {
    let shares = senders.iter().map(|(sender, amount)| *amount as f64 / sender.window() as f64);
    shares.fold(0.0, f64::max).min(1.0)
}
