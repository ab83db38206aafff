#![doc = include_str!("../../docs/rust.md")]
#![deny(missing_docs)]

mod blocking;
pub mod bolt;
pub mod drpc;
#[cfg(feature = "local")]
mod local_cluster;
pub mod spout;
mod topology;
mod window;

/// Any error. Components return it, so `?` works on every error type.
#[doc(no_inline)]
pub use anyhow::{Error, Result};
pub use jstorm_worker::rust::{
    Bolt, Clock, Config, EmitError, Held, Next, Output, Spout, SpoutOutput, TopologyContext,
};
pub use jstorm_worker::tuple::{OwnedTuple, Tuple};

#[cfg(feature = "local")]
pub use self::local_cluster::{LocalCluster, LocalTopology};
pub use self::topology::{
    BoltDeclarer, SpoutDeclarer, StreamId, Topology, TopologyBuilder, WiringError,
};
pub use self::window::{Window, WindowedBolt, Windows};

/// The id of a task, unique in its topology.
pub type TaskId = i32;

/// What a tuple's fields can be written from and read as.
pub mod value {
    pub use jstorm_worker::tuple::{
        Field, FieldError, FromValue, FromValues, List, Map, ToValue, TypeMismatch, Value, Values,
    };
}

/// A task's own metrics, from its [`TopologyContext`]. Take each handle once and keep it.
pub mod metrics {
    pub use jstorm_worker::metrics::{Counter, Gauge, Histogram};
}

/// Tests of a component or a topology, with no threads and no waiting.
///
/// Start with [`Topology::simulate`] or [`Topology::simulate_only`].
pub mod testing {
    pub use jstorm_worker::rust::Simulation;
}
