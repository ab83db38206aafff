//! What a worker and its supervisor tell each other: `workers/<worker id>/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::LocalState;
use super::files::{self, At};
use crate::cluster::{TaskId, topology_name};
use crate::java_serial::{self, FromJava, Java, ToJava, classes};

const HEARTBEAT_KEY: &str = "worker-heartbeat";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerDir(PathBuf);

/// Shows that the worker lives. The kernel releases it however the process ends.
#[derive(Debug)]
pub struct WorkerClaim {
    _lock: File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerHeartbeat {
    pub topology_id: String,
    pub port: u16,
    pub tasks: BTreeSet<TaskId>,
    pub time_secs: i32,
}

/// The part of an assignment that falls on one port of this host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalAssignment {
    pub topology_id: String,
    pub tasks: BTreeSet<TaskId>,
    pub memory_bytes: i64,
    pub cpu: i32,
    pub jvm: Option<String>,
    pub timestamp_ms: i64,
}

impl WorkerDir {
    pub fn new(path: PathBuf) -> WorkerDir {
        WorkerDir(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Holds an empty file named by each pid. Only the worker may write here: a stock worker kills
    /// every process it finds listed.
    pub fn pids(&self) -> PathBuf {
        self.0.join("pids")
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn launch_file(&self) -> PathBuf {
        self.0.join("launch.json")
    }

    /// Takes the lock and records this process's pid.
    pub fn claim(&self) -> io::Result<WorkerClaim> {
        files::create_dir(&self.pids())?;
        let lock = File::create(self.lock()).at(&self.lock())?;
        if !files::try_lock(&lock).at(&self.lock())? {
            return Err(io::Error::other("this worker is running already")).at(&self.0);
        }
        let pid_file = self.pids().join(std::process::id().to_string());
        File::create(&pid_file).at(&pid_file)?;
        Ok(WorkerClaim { _lock: lock })
    }

    pub fn write_heartbeat(&self, heartbeat: &WorkerHeartbeat) -> io::Result<()> {
        self.heartbeats().write(&BTreeMap::from([(HEARTBEAT_KEY.to_owned(), heartbeat.to_java())]))
    }

    pub fn read_heartbeat(&self) -> io::Result<Option<WorkerHeartbeat>> {
        self.heartbeats().get(HEARTBEAT_KEY)
    }

    fn heartbeats(&self) -> LocalState {
        LocalState::volatile(self.0.join("heartbeats"))
    }
}

impl ToJava for WorkerHeartbeat {
    fn to_java(&self) -> Java {
        let fields = [
            ("timeSecs", self.time_secs.to_java()),
            ("port", self.port.to_java()),
            ("taskIds", self.tasks.to_java()),
            ("topologyId", self.topology_id.to_java()),
        ];
        Java::object(&classes::WORKER_HEARTBEAT, fields)
    }
}

impl FromJava for WorkerHeartbeat {
    fn from_java(java: &Java) -> java_serial::Result<WorkerHeartbeat> {
        let object = java.as_object(&classes::WORKER_HEARTBEAT)?;
        Ok(WorkerHeartbeat {
            topology_id: object.get("topologyId")?,
            port: object.get("port")?,
            tasks: object.get_or_default("taskIds")?,
            time_secs: object.get("timeSecs")?,
        })
    }
}

impl ToJava for LocalAssignment {
    fn to_java(&self) -> Java {
        let fields = [
            ("cpu", self.cpu.to_java()),
            ("mem", self.memory_bytes.to_java()),
            ("timeStamp", self.timestamp_ms.to_java()),
            ("jvm", self.jvm.to_java()),
            ("taskIds", self.tasks.to_java()),
            ("topologyId", self.topology_id.to_java()),
            ("topologyName", topology_name(&self.topology_id).to_java()),
        ];
        Java::object(&classes::LOCAL_ASSIGNMENT, fields)
    }
}

impl FromJava for LocalAssignment {
    fn from_java(java: &Java) -> java_serial::Result<LocalAssignment> {
        let object = java.as_object(&classes::LOCAL_ASSIGNMENT)?;
        Ok(LocalAssignment {
            topology_id: object.get("topologyId")?,
            tasks: object.get_or_default("taskIds")?,
            memory_bytes: object.get("mem")?,
            cpu: object.get("cpu")?,
            jvm: object.get("jvm")?,
            timestamp_ms: object.get("timeStamp")?,
        })
    }
}
