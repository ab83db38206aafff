//! Makes one host match its assignments.
//!
//! The supervisor registers its slots, follows the assignments, downloads code, and keeps a worker
//! running on every assigned port. Workers outlive it: the next supervisor adopts them.
//!
//! An assignment passes through the modules in this order. `assignments` reads it, `host` plans
//! what to change, `code` fetches the files, and a `keeper` sees each worker through its life,
//! starting it with a `launcher`. Meanwhile `heartbeat` offers the `slots` that `health` allows.
//!
//! ```
//! use std::sync::Arc;
//!
//! use jstorm_common::cluster::{ClusterState, MemoryStore};
//! use jstorm_common::conf::Conf;
//! use jstorm_supervisor::{Supervisor, SupervisorOptions, TaskLauncher};
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! # let directory = tempfile::tempdir()?;
//! let conf = Conf::new().with("storm.local.dir", directory.path());
//! let cluster = ClusterState::in_memory(&MemoryStore::new());
//! let launcher = Arc::new(TaskLauncher::new(|_launch, shutdown| async move {
//!     shutdown.cancelled().await;
//!     Ok(())
//! }));
//! let options = SupervisorOptions::default();
//! let _supervisor = Supervisor::start(conf, cluster.clone(), launcher, options).await?;
//! assert_eq!(cluster.supervisor_ids().await?.len(), 1);
//! # anyhow::Ok(()) })?; anyhow::Ok(())
//! ```

mod assignments;
mod code;
mod context;
mod daemon;
mod health;
mod heartbeat;
mod host;
mod http;
mod keeper;
mod launcher;
mod logs;
mod report;
mod saved_state;
mod slots;

pub use daemon::{Supervisor, SupervisorOptions};
pub use launcher::{
    Adopted, Exit, Launcher, ProcessLauncher, RunningWorker, TaskLauncher, WorkerSpec,
};
pub use slots::slot_ports;
