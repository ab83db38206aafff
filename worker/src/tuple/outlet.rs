//! Where an emitter's batches go.

use jstorm_common::cluster::TaskId;

use crate::engine::{AckRecord, Payload, Root, Task};

/// The part of [`Task`] that an emitter uses, so that a test can stand in for the engine.
pub trait Outlet: Send + Sync {
    /// Never blocks. Tells whether the caller must then call `await_credit`.
    fn ship(&self, target: TaskId, count: u32, bytes: Vec<u8>) -> bool;
    fn ship_acks(&self, records: &mut Vec<AckRecord>);
    fn await_credit(&self);
    fn lease_roots(&self, count: usize, roots: &mut Vec<Root>);
    fn shuffle_picks(&self, table: &[TaskId], picks: &mut Vec<usize>);
}

impl Outlet for Task {
    fn ship(&self, target: TaskId, count: u32, bytes: Vec<u8>) -> bool {
        Task::ship(self, target, count, false, Payload::Bytes(bytes))
    }

    fn ship_acks(&self, records: &mut Vec<AckRecord>) {
        Task::ship_acks(self, records);
    }

    fn await_credit(&self) {
        Task::await_credit(self);
    }

    fn lease_roots(&self, count: usize, roots: &mut Vec<Root>) {
        Task::lease_roots(self, count, roots);
    }

    fn shuffle_picks(&self, table: &[TaskId], picks: &mut Vec<usize>) {
        Task::shuffle_picks(self, table, picks);
    }
}
