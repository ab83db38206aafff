//! The host for Rust components, and the API that they are written against.
//!
//! The `jstorm` library re-exports the API. A [`driver::Driver`] runs one task's component; the
//! host feeds it from the engine and the [`Simulation`] from a test.

mod bolt;
mod bolt_runner;
mod clock;
mod components;
mod config;
mod context;
mod driver;
mod held;
mod host;
mod output;
mod panics;
mod progress;
mod sender;
mod simulation;
mod site;
mod spout;
mod spout_output;
mod spout_runner;

pub use bolt::Bolt;
pub use clock::Clock;
pub use components::{Components, Factory};
pub use config::Config;
pub use context::TopologyContext;
pub use held::Held;
pub use host::RustHost;
pub use output::{Output, StreamOutput, attempt};
pub use progress::Progress;
pub use sender::EmitError;
pub use simulation::Simulation;
pub use spout::{Next, Spout};
pub use spout_output::{SpoutOutput, SpoutStreamOutput};
