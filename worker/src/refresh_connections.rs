//! Follows the topology's assignment and status in the cluster state.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::cluster::{Assignment, AssignmentKind, ClusterState, Status, Tasks, WorkerSlot};
use jstorm_common::launch::Launch;
use jstorm_common::local::TopologyDir;
use jstorm_thrift::types::StormTopology;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::engine::{Placement, Plan, Slot};

/// A watch is only a hint, so look again this often anyway.
const RESYNC_PERIOD: Duration = Duration::from_secs(10);
/// No watch tells when the supervisor has refreshed the topology's files.
const RETRY_MIN: Duration = Duration::from_millis(10);

/// What this worker should be doing.
pub enum Wanted {
    /// With a plan only when that has changed.
    Run { status: Status, change: Option<Box<(Plan, WorkerSlot)>> },
    /// The topology is gone, or this slot is no longer part of it.
    Leave { status: Option<Status> },
}

/// The topology's code as it was read for another purpose, which saves decoding it again.
pub struct Code {
    timestamp_ms: Option<i64>,
    pub topology: StormTopology,
}

impl Code {
    pub fn read(files: &TopologyDir) -> io::Result<Self> {
        Ok(Self { timestamp_ms: files.read_timestamp()?, topology: files.read_code()? })
    }
}

pub struct RefreshConnections {
    launch: Launch,
    cluster: ClusterState,
    code: Option<Code>,
    planned: Option<Assignment>,
    conf_version: i64,
}

impl RefreshConnections {
    pub fn new(launch: Launch, cluster: ClusterState, code: Option<Code>) -> Self {
        Self { launch, cluster, code, planned: None, conf_version: 0 }
    }

    /// Unreadable state changes nothing once the worker runs. Until then, bad files end it.
    pub async fn run(mut self, updates: mpsc::Sender<Result<Wanted>>) {
        let mut watch = self.cluster.watch_topology(&self.launch.topology_id);
        let mut retry = RETRY_MIN;
        loop {
            let settled = match self.look(&updates).await {
                Ok(settled) => settled,
                Err(error)
                    if self.planned.is_none() && !error.is::<jstorm_common::cluster::Error>() =>
                {
                    return drop(updates.send(Err(error)).await);
                }
                Err(error) => {
                    log::warn!(
                        "cannot follow the assignment, so nothing changes for now: {error:#}"
                    );
                    retry = retry.max(Duration::from_secs(1));
                    false
                }
            };
            retry = if settled { RETRY_MIN } else { (retry * 5 / 4).min(RESYNC_PERIOD) };
            let _ = timeout(if settled { RESYNC_PERIOD } else { retry }, watch.changed()).await;
        }
    }

    /// Returns false while nimbus or the supervisor is in the middle of a change.
    async fn look(&mut self, updates: &mpsc::Sender<Result<Wanted>>) -> Result<bool> {
        let id = &self.launch.topology_id;
        // The status is read first: nimbus resumes a topology only after it has written the assignment.
        let status = self.cluster.storm_base(id).await?.map(|base| base.status);
        let assignment = self.cluster.assignment(id).await?;
        let own = assignment
            .as_ref()
            .and_then(|it| it.worker(&self.launch.supervisor_id, self.launch.port))
            .cloned();
        let (Some(assignment), Some(own)) = (assignment, own) else {
            let _ = updates.send(Ok(Wanted::Leave { status })).await;
            return Ok(true);
        };
        let Some(status) = status else { return Ok(false) };
        let mut change = None;
        if self.planned.as_ref() != Some(&assignment) {
            match self.plan(&assignment).await? {
                Some(plan) => change = Some(Box::new((plan, own))),
                None if status.runs_tasks() || self.planned.is_none() => return Ok(false),
                None => {}
            }
        }
        if change.is_some() {
            self.planned = Some(assignment.clone());
        }
        let _ = updates.send(Ok(Wanted::Run { status, change })).await;
        Ok(self.planned == Some(assignment))
    }

    async fn plan(&mut self, assignment: &Assignment) -> Result<Option<Plan>> {
        let Launch { topology_id, supervisor_id, port, conf, .. } = &self.launch;
        let files = self.launch.topology_dir();
        let tasks = self.cluster.tasks(topology_id).await?.unwrap_or_default();
        let timestamp_ms = files.read_timestamp()?;
        let files_are_current = timestamp_ms.is_none_or(|stamp| stamp >= assignment.timestamp_ms);
        let Some(placements) = place(assignment, &tasks).filter(|_| files_are_current) else {
            return Ok(None);
        };
        let slot = Slot { node: supervisor_id.clone(), port: *port };
        let code = self.code.take().filter(|code| code.timestamp_ms == timestamp_ms);
        let mut plan = Plan::new(
            topology_id.clone(),
            code.map_or_else(|| files.read_code(), |code| Ok(code.topology))?,
            conf,
            files.read_conf()?,
            slot,
            placements,
        )
        .with_context(|| format!("cannot run {topology_id}"))?;
        if assignment.kind == AssignmentKind::UpdateTopology {
            self.conf_version = assignment.timestamp_ms;
        }
        plan.conf_version = self.conf_version;
        Ok(Some(plan))
    }
}

/// Nothing if the assignment names a task that the task list does not.
fn place(assignment: &Assignment, tasks: &Tasks) -> Option<BTreeMap<i32, Placement>> {
    let mut placements = BTreeMap::new();
    for worker in &assignment.workers {
        let slot = Slot { node: worker.node_id.clone(), port: worker.port };
        let host = assignment.node_host.get(&worker.node_id).unwrap_or(&worker.hostname);
        for task in &worker.tasks {
            let component = tasks.get(task)?.component.clone();
            placements
                .insert(*task, Placement { component, slot: slot.clone(), host: host.clone() });
        }
    }
    Some(placements)
}
