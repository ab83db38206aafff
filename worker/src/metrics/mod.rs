//! What tasks measure, and its way to nimbus.
//!
//! Each task has a [`Registry`]. Its host takes handles from it once and keeps them. Tuples are
//! counted in plain integers and added to the handles at each flush, so the tuple path pays for no
//! atomic. A host that counts elsewhere copies its figures in `Executor::refresh_metrics`.

mod instruments;
#[cfg(feature = "java")]
mod java;
pub(crate) mod process;
mod registry;
mod reporter;
mod time_use;
mod timing;

pub use self::instruments::{Counter, Gauge, Histogram};
pub use self::registry::{NAME_BYTES_MAX, Registry, USER_GROUP, USER_METRICS_MAX};
pub(crate) use self::reporter::Reporter;
pub(crate) use self::time_use::{TimeUse, Wait};
pub use self::timing::{Draw, Sample, Timing};
