//! The directory `storm.local.dir`, laid out as stock does it.
//!
//! Every error names its path.

mod container;
pub mod files;
mod pid_file;
mod state;
mod topology_dir;
mod worker_dir;

use std::path::{Path, PathBuf};

pub use container::ContainerHeartbeat;
pub use pid_file::PidFile;
pub use state::LocalState;
pub use topology_dir::TopologyDir;
pub use worker_dir::{LocalAssignment, WorkerClaim, WorkerDir, WorkerHeartbeat};

use crate::conf::Conf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalDir(PathBuf);

impl LocalDir {
    pub const SUPERVISOR_ID_KEY: &str = "supervisor-id";

    pub fn new(root: impl Into<PathBuf>) -> LocalDir {
        LocalDir(root.into())
    }

    pub fn from_conf(conf: &Conf) -> anyhow::Result<LocalDir> {
        Ok(LocalDir(std::path::absolute(conf.require("storm.local.dir", Conf::path)?)?))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn nimbus(&self) -> PathBuf {
        self.0.join("nimbus")
    }

    pub fn inbox(&self) -> PathBuf {
        self.nimbus().join("inbox")
    }

    pub fn nimbus_pids(&self) -> PathBuf {
        self.nimbus().join("pids")
    }

    pub fn nimbus_heartbeat(&self) -> PathBuf {
        self.nimbus().join("nimbus.heartbeat")
    }

    pub fn supervisor(&self) -> PathBuf {
        self.0.join("supervisor")
    }

    pub fn supervisor_pids(&self) -> PathBuf {
        self.supervisor().join("pids")
    }

    pub fn supervisor_heartbeat(&self) -> PathBuf {
        self.supervisor().join("supervisor.heartbeat")
    }

    pub fn supervisor_state(&self) -> LocalState {
        LocalState::durable(self.supervisor().join("localstate"))
    }

    /// The id that assignments know this directory's supervisor by, once one has run in it.
    pub fn supervisor_id(&self) -> std::io::Result<Option<String>> {
        self.supervisor_state().salvage(Self::SUPERVISOR_ID_KEY)
    }

    /// Downloads in progress.
    pub fn supervisor_tmp(&self) -> PathBuf {
        self.supervisor().join("tmp")
    }

    pub fn topologies(&self) -> PathBuf {
        self.supervisor().join("stormdist")
    }

    pub fn topology(&self, id: &str) -> TopologyDir {
        TopologyDir::new(self.topologies().join(id))
    }

    pub fn workers(&self) -> PathBuf {
        self.0.join("workers")
    }

    pub fn worker(&self, worker_id: &str) -> WorkerDir {
        WorkerDir::new(self.workers().join(worker_id))
    }
}
