//! Which worker runs which tasks.

use std::collections::{BTreeMap, BTreeSet};

use super::paths::{self, ASSIGNMENT_BACKUPS, ASSIGNMENTS};
use super::{ClusterState, Result, TaskId, Watch};
use crate::java_serial::{self, FromJava, Java, ToJava, classes};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assignment {
    pub kind: AssignmentKind,
    pub timestamp_ms: i64,
    /// The leader's local directory. Nothing reads it.
    pub master_code_dir: String,
    /// The host to dial for each supervisor id.
    pub node_host: BTreeMap<String, String>,
    pub task_start_secs: BTreeMap<TaskId, i32>,
    pub workers: Vec<WorkerSlot>,
}

/// Why the assignment was written. All but `Assign` make supervisors download the code again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AssignmentKind {
    #[default]
    Assign,
    UpdateTopology,
    ScaleTopology,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkerSlot {
    /// The supervisor's id.
    pub node_id: String,
    pub port: u16,
    pub hostname: String,
    pub memory_bytes: i64,
    pub cpu: i32,
    /// JVM options of this worker alone.
    pub jvm: Option<String>,
    pub tasks: BTreeSet<TaskId>,
}

/// The last assignment under a topology name. It outlives the topology.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AssignmentBackup {
    pub assignment: Assignment,
    pub component_tasks: BTreeMap<String, Vec<TaskId>>,
}

impl Assignment {
    pub fn worker(&self, node_id: &str, port: u16) -> Option<&WorkerSlot> {
        self.workers.iter().find(|worker| worker.port == port && worker.node_id == node_id)
    }
}

impl ClusterState {
    pub async fn assignment_ids(&self) -> Result<Vec<String>> {
        self.store.children(ASSIGNMENTS).await
    }

    /// Its workers are sorted by supervisor id and port.
    pub async fn assignment(&self, id: &str) -> Result<Option<Assignment>> {
        self.read(&paths::child(ASSIGNMENTS, id)?).await
    }

    pub async fn set_assignment(&self, id: &str, assignment: &Assignment) -> Result<()> {
        self.write(&paths::child(ASSIGNMENTS, id)?, assignment).await
    }

    pub async fn remove_assignment(&self, id: &str) -> Result<()> {
        self.remove(ASSIGNMENTS, id).await
    }

    /// Watches the list of ids.
    pub fn watch_assignments(&self) -> Watch {
        self.store.watch_children(ASSIGNMENTS)
    }

    pub fn watch_assignment(&self, id: &str) -> Watch {
        self.watch_child(ASSIGNMENTS, id)
    }

    pub async fn assignment_backup(&self, name: &str) -> Result<Option<AssignmentBackup>> {
        self.read(&paths::child(ASSIGNMENT_BACKUPS, name)?).await
    }

    pub async fn set_assignment_backup(&self, name: &str, backup: &AssignmentBackup) -> Result<()> {
        self.write(&paths::child(ASSIGNMENT_BACKUPS, name)?, backup).await
    }

    pub async fn remove_assignment_backup(&self, name: &str) -> Result<()> {
        self.remove(ASSIGNMENT_BACKUPS, name).await
    }
}

impl AssignmentKind {
    fn as_str(self) -> &'static str {
        match self {
            AssignmentKind::Assign => "Assign",
            AssignmentKind::UpdateTopology => "UpdateTopology",
            AssignmentKind::ScaleTopology => "ScaleTopology",
        }
    }
}

impl FromJava for AssignmentKind {
    fn from_java(java: &Java) -> java_serial::Result<AssignmentKind> {
        java.as_constant(&[Self::Assign, Self::UpdateTopology, Self::ScaleTopology], Self::as_str)
    }
}

impl ToJava for Assignment {
    fn to_java(&self) -> Java {
        let fields = [
            ("timeStamp", self.timestamp_ms.to_java()),
            ("masterCodeDir", self.master_code_dir.to_java()),
            ("nodeHost", self.node_host.to_java()),
            ("taskStartTimeSecs", Java::tree_map(&self.task_start_secs)),
            ("type", Java::Enum(&classes::ASSIGNMENT_TYPE, self.kind.as_str().into())),
            ("workers", Java::Set(self.workers.iter().map(ToJava::to_java).collect())),
        ];
        Java::object(&classes::ASSIGNMENT, fields)
    }
}

impl FromJava for Assignment {
    fn from_java(java: &Java) -> java_serial::Result<Assignment> {
        let object = java.as_object(&classes::ASSIGNMENT)?;
        let mut workers: Vec<WorkerSlot> = object.get("workers")?;
        workers.sort_by(|a, b| (&a.node_id, a.port).cmp(&(&b.node_id, b.port)));
        Ok(Assignment {
            kind: object.get_or_default("type")?,
            timestamp_ms: object.get("timeStamp")?,
            master_code_dir: object.get_or_default("masterCodeDir")?,
            node_host: object.get("nodeHost")?,
            task_start_secs: object.get("taskStartTimeSecs")?,
            workers,
        })
    }
}

impl ToJava for WorkerSlot {
    fn to_java(&self) -> Java {
        let fields = [
            ("port", self.port.to_java()),
            ("nodeId", self.node_id.to_java()),
            ("cpu", self.cpu.to_java()),
            ("memSize", self.memory_bytes.to_java()),
            ("hostname", self.hostname.to_java()),
            ("jvm", self.jvm.to_java()),
            ("tasks", self.tasks.to_java()),
        ];
        Java::object(&classes::RESOURCE_WORKER_SLOT, fields)
    }
}

impl FromJava for WorkerSlot {
    fn from_java(java: &Java) -> java_serial::Result<WorkerSlot> {
        let object = java.as_object(&classes::RESOURCE_WORKER_SLOT)?;
        Ok(WorkerSlot {
            node_id: object.get("nodeId")?,
            port: object.get("port")?,
            hostname: object.get_or_default("hostname")?,
            memory_bytes: object.get("memSize")?,
            cpu: object.get("cpu")?,
            jvm: object.get("jvm")?,
            tasks: object.get_or_default("tasks")?,
        })
    }
}

impl ToJava for AssignmentBackup {
    fn to_java(&self) -> Java {
        let fields = [
            ("assignment", self.assignment.to_java()),
            ("componentTasks", self.component_tasks.to_java()),
        ];
        Java::object(&classes::ASSIGNMENT_BAK, fields)
    }
}

impl FromJava for AssignmentBackup {
    fn from_java(java: &Java) -> java_serial::Result<AssignmentBackup> {
        let object = java.as_object(&classes::ASSIGNMENT_BAK)?;
        Ok(AssignmentBackup {
            assignment: object.get("assignment")?,
            component_tasks: object.get("componentTasks")?,
        })
    }
}
