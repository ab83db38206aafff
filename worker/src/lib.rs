//! The native worker: runs the tasks of one slot.
//!
//! [`run`] follows the cluster state and drives the [`engine`], which hands each task to the host
//! of its language and reaches other workers through the transport.

pub mod engine;
#[doc(hidden)]
pub mod fuzzing;
mod heartbeats;
mod hosts;
#[cfg(feature = "java")]
mod java;
pub mod metrics;
pub mod multilang;
mod process;
mod refresh_connections;
mod run;
pub mod rust;
pub mod spelling;
mod stacks;
mod transport;
pub mod tuple;
pub mod wiring;

pub use self::process::run_process;
pub use self::run::run;

/// Whether this build can run Java components.
#[cfg(feature = "java")]
pub const HAS_JAVA_BRIDGE: bool = !java::BRIDGE_CLASSES.is_empty();
/// Whether this build can run Java components.
#[cfg(not(feature = "java"))]
pub const HAS_JAVA_BRIDGE: bool = false;
