//! The unit that moves between tasks. `docs/worker-protocol.md` gives the layout of its bytes.

use std::any::Any;

use jstorm_common::cluster::TaskId;

/// A host ships a lane when it holds this many tuples. Larger batches gain nothing measurable.
pub const BATCH_TUPLES_MAX: usize = 512;
/// A host ships a lane when it holds this many bytes, so that large tuples do not pile up.
pub const BATCH_BYTES_MAX: usize = 32 << 10;
/// The largest encoded tuple.
pub const TUPLE_BYTES_MAX: usize = 128 << 20;

/// What a batch costs on top of its size, so that a queue of tiny ones is bounded too.
pub(super) const BATCH_COST: usize = 512;
const TUPLE_COST: usize = 32;

/// Tuples from one task to one task, in the order they were emitted.
pub struct Batch {
    pub source: TaskId,
    pub count: u32,
    /// When it left its task, in ms since the epoch.
    pub sent_ms: i64,
    /// Control tuples overtake data.
    pub urgent: bool,
    pub payload: Payload,
}

pub enum Payload {
    Bytes(Vec<u8>),
    /// Values that stay in their host's memory, with an estimate of their size in bytes.
    Heap {
        values: Box<dyn Any + Send>,
        bytes: usize,
    },
}

impl Batch {
    /// The credit that the batch holds until its target takes it.
    pub(crate) fn cost(&self) -> usize {
        let bytes = match &self.payload {
            Payload::Bytes(bytes) => bytes.len(),
            Payload::Heap { bytes, .. } => *bytes,
        };
        BATCH_COST + TUPLE_COST * self.count as usize + bytes
    }
}
