//! Nimbus decides what runs where: it takes topologies in over Thrift, stores their code, and
//! writes to ZooKeeper the assignments that supervisors act on. The DRPC server lives here too.
//!
//! `server` starts it all, and `follower` stands for election. Requests come in through `service`
//! (Thrift) and `http`, and `leader` carries them out. It keeps code in `blobs` and figures in
//! `metrics`, and leaves the decisions that need no I/O to `topology` and [`scheduler`].
//!
//! ```no_run
//! # async fn run(conf: jstorm_common::conf::Conf) -> anyhow::Result<()> {
//! use jstorm_common::cluster::ClusterState;
//! use jstorm_nimbus::NimbusServer;
//! use tokio_util::sync::CancellationToken;
//!
//! let cluster = ClusterState::connect_waiting(&conf).await?;
//! NimbusServer::start(conf, cluster).await?.run(CancellationToken::new()).await
//! # }
//! ```

mod blobs;
mod data;
mod drpc;
mod errors;
mod follower;
mod http;
mod keyed_lock;
mod leader;
mod listen;
mod metrics;
pub mod scheduler;
mod server;
mod service;
mod settings;
mod timeline;
mod topology;

pub use drpc::DrpcServer;
pub use http::http_address_of;
pub use scheduler::quota::Quotas;
pub use server::NimbusServer;
pub use topology::runtime::stock_feature;

/// What `getVersion` answers. Stock clients only log a version that is not theirs.
pub const VERSION: &str = concat!("jstorm-rs ", env!("CARGO_PKG_VERSION"));
