//! How workers come to run: as processes, or as tasks of this process.

mod adoption;
mod cgroup;
mod java_worker;
mod process;
mod task;

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use futures::future::BoxFuture;
use jstorm_common::cluster::WorkerSlot;
use jstorm_common::conf::Conf;
use jstorm_common::launch::Launch;
use jstorm_common::local::WorkerDir;
use nix::sys::signal::Signal;

use self::cgroup::Cgroup;
pub use self::cgroup::Cgroups;
pub use self::process::ProcessLauncher;
pub use self::task::TaskLauncher;

/// `launch` and `adopt` may block, and are called within the Tokio runtime.
pub trait Launcher: Send + Sync {
    /// The worker's directory exists, and the topology's files are in place.
    fn launch(&self, spec: &WorkerSpec) -> anyhow::Result<Box<dyn RunningWorker>>;

    /// The worker of a directory that an earlier supervisor left, if it still runs.
    fn adopt(&self, _worker_id: &str, _directory: &WorkerDir) -> Option<Adopted> {
        None
    }

    /// Whether the worker that listens there shows that it runs. This may never resolve.
    fn knock(&self, _address: SocketAddr) -> BoxFuture<'static, bool> {
        Box::pin(async { false })
    }

    /// Whether a worker listens there. The worker does not notice the question.
    fn is_taken(&self, _address: SocketAddr) -> bool {
        false
    }
}

/// Dropping it leaves the worker running.
pub trait RunningWorker: Send {
    /// Cancel-safe. It is not called again once it has resolved.
    fn exited(&mut self) -> BoxFuture<'_, Exit>;
    /// Asks the worker to shut down.
    fn terminate(&mut self);
    /// Ends whatever is left of the worker and its children.
    fn kill(&mut self);
}

pub struct WorkerSpec {
    pub launch: Launch,
    pub slot: WorkerSlot,
    /// The topology's own conf.
    pub topology_conf: Conf,
    /// Where its standard output and error are appended.
    pub output: PathBuf,
    pub(crate) cgroup: Option<Cgroup>,
}

pub struct Adopted {
    /// The id it was started under, if that can be told.
    pub supervisor_id: Option<String>,
    pub topology_id: String,
    pub port: u16,
    pub worker: Box<dyn RunningWorker>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    Signal(i32),
    Error(String),
    /// Only a parent learns how a process ended.
    Unknown,
}

/// Completes "the worker ...".
impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Status(status) => write!(out, "exited with status {status}"),
            Exit::Signal(number) => match Signal::try_from(*number) {
                Ok(signal) => write!(out, "was ended by {signal}"),
                Err(_) => write!(out, "was ended by signal {number}"),
            },
            Exit::Error(cause) => write!(out, "failed: {cause}"),
            Exit::Unknown => out.write_str("exited"),
        }
    }
}
