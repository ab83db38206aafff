//! A topology's status, its tasks, and the other nodes kept under its id.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::future::try_join_all;
use jstorm_thrift::types::TopologyTaskHbInfo;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::paths::{self, PENDING_REQUESTS, TASK_BEATS, TASKS, TOPOLOGIES};
use super::{ClusterState, Error, Result, Watch};
use crate::java_serial::{self, FromJava, Java, ToJava, classes};

pub type TaskId = i32;
pub type Tasks = BTreeMap<TaskId, TaskInfo>;

/// Ids under which stock counts the metrics of its daemons.
const RESERVED_IDS: [&str; 3] = ["__NIMBUS__", "__CLUSTER__", "__SUPERVISOR__"];

/// The name within an id, which is `<name>-<counter>-<seconds>`.
pub fn topology_name(id: &str) -> &str {
    id.rsplitn(3, '-').nth(2).unwrap_or(id)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StormBase {
    pub name: String,
    pub launch_secs: i32,
    pub status: Status,
    /// The wait that came with a kill or a rebalance.
    pub delay_secs: i32,
    pub enable_monitor: bool,
    pub group: Option<String>,
}

/// JStorm 2.2.1 cannot read the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Active,
    Inactive,
    Rebalancing,
    Killed,
    Upgrading,
    Rollback,
}

impl Status {
    pub fn runs_tasks(self) -> bool {
        matches!(self, Status::Active | Status::Upgrading | Status::Rollback)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Status::Active => "active",
            Status::Inactive => "inactive",
            Status::Rebalancing => "rebalancing",
            Status::Killed => "killed",
            Status::Upgrading => "upgrading",
            Status::Rollback => "rollback",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskInfo {
    pub component: String,
    pub kind: ComponentKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComponentKind {
    Spout,
    Bolt,
}

impl ComponentKind {
    pub fn as_str(self) -> &'static str {
        match self {
            ComponentKind::Spout => "spout",
            ComponentKind::Bolt => "bolt",
        }
    }
}

impl ClusterState {
    pub async fn topology_ids(&self) -> Result<Vec<String>> {
        self.store.children(TOPOLOGIES).await
    }

    /// Every id that has a node of any kind, including what an unfinished submit or removal left.
    pub async fn known_ids(&self) -> Result<BTreeSet<String>> {
        let lists = try_join_all(paths::BY_TOPOLOGY.map(|path| self.store.children(path))).await?;
        Ok(lists.into_iter().flatten().filter(|id| !RESERVED_IDS.contains(&id.as_str())).collect())
    }

    /// Watches what a worker follows: the assignment, the base and the tasks.
    pub fn watch_topology(&self, id: &str) -> Watch {
        Watch::any([paths::ASSIGNMENTS, TOPOLOGIES, TASKS].map(|path| self.watch_child(path, id)))
    }

    pub async fn storm_base(&self, id: &str) -> Result<Option<StormBase>> {
        self.read(&paths::child(TOPOLOGIES, id)?).await
    }

    pub async fn set_storm_base(&self, id: &str, base: &StormBase) -> Result<()> {
        self.write(&paths::child(TOPOLOGIES, id)?, base).await
    }

    pub async fn tasks(&self, id: &str) -> Result<Option<Tasks>> {
        self.read(&paths::child(TASKS, id)?).await
    }

    pub async fn set_tasks(&self, id: &str, tasks: &Tasks) -> Result<()> {
        self.write(&paths::child(TASKS, id)?, &Java::tree_map(tasks)).await
    }

    pub async fn task_beats(&self, id: &str) -> Result<Option<TopologyTaskHbInfo>> {
        self.read(&paths::child(TASK_BEATS, id)?).await
    }

    pub async fn set_task_beats(&self, id: &str, beats: &TopologyTaskHbInfo) -> Result<()> {
        self.write(&paths::child(TASK_BEATS, id)?, beats).await
    }

    /// What the leader still has to do for a topology, kept for its successor.
    pub async fn pending_request<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        let path = paths::child(PENDING_REQUESTS, id)?;
        let node = self.store.get(&path).await?;
        let request = node.map(|node| serde_json::from_slice(&node.data)).transpose();
        request.map_err(|cause| self.unreadable(&path, cause))
    }

    pub async fn set_pending_request(&self, id: &str, request: &impl Serialize) -> Result<()> {
        let path = paths::child(PENDING_REQUESTS, id)?;
        match serde_json::to_vec(request) {
            Ok(json) => self.store.put(&path, &json).await,
            Err(cause) => Err(Error::Refused { path, cause: cause.to_string() }),
        }
    }

    pub async fn remove_pending_request(&self, id: &str) -> Result<()> {
        self.remove(PENDING_REQUESTS, id).await
    }

    /// Removes every node of the topology but its blobs and its backup assignment.
    pub async fn remove_topology(&self, id: &str) -> Result<()> {
        for directory in paths::BY_TOPOLOGY {
            self.remove(directory, id).await?;
        }
        Ok(())
    }
}

impl FromJava for Status {
    fn from_java(java: &Java) -> java_serial::Result<Status> {
        use Status::*;
        java.as_constant(
            &[Active, Inactive, Rebalancing, Killed, Upgrading, Rollback],
            Self::as_str,
        )
    }
}

impl ToJava for StormBase {
    fn to_java(&self) -> Java {
        let status = [
            ("delaySecs", self.delay_secs.to_java()),
            ("killTimeSecs", self.delay_secs.to_java()),
            ("type", Java::Enum(&classes::STATUS_TYPE, self.status.as_str().into())),
        ];
        let fields = [
            ("enableMonitor", self.enable_monitor.to_java()),
            ("lanchTimeSecs", self.launch_secs.to_java()),
            ("group", self.group.to_java()),
            ("status", Java::object(&classes::STORM_STATUS, status)),
            ("stormName", self.name.to_java()),
        ];
        Java::object(&classes::STORM_BASE, fields)
    }
}

impl FromJava for StormBase {
    fn from_java(java: &Java) -> java_serial::Result<StormBase> {
        let object = java.as_object(&classes::STORM_BASE)?;
        let status: Java = object.get("status")?;
        let status = status.as_object(&classes::STORM_STATUS)?;
        Ok(StormBase {
            name: object.get("stormName")?,
            launch_secs: object.get("lanchTimeSecs")?,
            status: status.get("type")?,
            delay_secs: status.get("delaySecs")?,
            enable_monitor: object.get("enableMonitor")?,
            group: object.get("group")?,
        })
    }
}

impl ToJava for TaskInfo {
    fn to_java(&self) -> Java {
        let fields = [
            ("componentId", self.component.to_java()),
            ("componentType", self.kind.as_str().to_java()),
        ];
        Java::object(&classes::TASK_INFO, fields)
    }
}

impl FromJava for TaskInfo {
    fn from_java(java: &Java) -> java_serial::Result<TaskInfo> {
        let object = java.as_object(&classes::TASK_INFO)?;
        let kind = match object.get_or_default::<String>("componentType")?.as_str() {
            "spout" => ComponentKind::Spout,
            _ => ComponentKind::Bolt,
        };
        Ok(TaskInfo { component: object.get("componentId")?, kind })
    }
}
