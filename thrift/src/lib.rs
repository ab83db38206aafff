//! JStorm's Thrift API: the structs of `storm.thrift`, and an async client and server for its
//! three services, over the framed binary protocol.
//!
//! ```no_run
//! # async fn list() -> jstorm_thrift::Result<()> {
//! use jstorm_thrift::{ClientOptions, NimbusClient};
//!
//! let mut nimbus = NimbusClient::connect("127.0.0.1:8627", ClientOptions::default()).await?;
//! for topology in nimbus.get_cluster_info().await?.topologies {
//!     println!("{} is {}", topology.name, topology.status);
//! }
//! # Ok(())
//! # }
//! ```

mod budget;
mod client;
pub mod codec;
#[doc(hidden)]
pub mod detour;
mod error;
mod frame;
mod message;
mod relay;
mod server;
mod services;
#[allow(clippy::all)]
#[rustfmt::skip]
pub mod types;
mod wire;

pub use client::ClientOptions;
pub use error::{Error, Exception, Result};
pub use message::Call;
pub use relay::Relay;
pub use server::{Server, Service};
pub use services::*;
pub use thrift::OrderedFloat;

/// Stock's default for `nimbus.thrift.max_buffer_size`.
pub const FRAME_BYTES_DEFAULT: usize = 16_384_000;
