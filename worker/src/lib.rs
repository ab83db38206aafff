//! The native worker: runs the tasks of one slot.

pub mod engine;
pub mod rust;
pub mod metrics;
pub mod multilang;
mod transport;
pub mod tuple;
pub mod wiring;
