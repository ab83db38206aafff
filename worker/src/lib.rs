//! The native worker: runs the tasks of one slot.

pub mod engine;
pub mod metrics;
mod transport;
