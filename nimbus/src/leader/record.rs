//! Records a topology's status, its pending request and its errors: in ZooKeeper, then in memory.

use anyhow::Result;
use jstorm_common::cluster::{self, ErrorKind, StormBase, TaskError};
use jstorm_http::timeline::Kind;

use super::Leader;
use super::running::{Pending, Running};
use super::status::Event;
use crate::topology::tasks;

impl Leader {
    /// The only way that a status changes.
    pub(super) async fn apply(
        &self,
        topology: &Running,
        event: Event,
        delay_secs: i32,
    ) -> Result<()> {
        let status = topology.after(event)?;
        self.set_base(topology, StormBase { status, delay_secs, ..topology.state().base }).await?;
        let wait =
            if delay_secs > 0 { format!(", with a wait of {delay_secs} s") } else { String::new() };
        let text = format!("{} is {}{wait}", topology.id, status.as_str());
        self.data.timeline.record(Kind::Status, &topology.id, text);
        Ok(())
    }

    pub(super) async fn set_base(&self, topology: &Running, base: StormBase) -> Result<()> {
        self.cluster.set_storm_base(&topology.id, &base).await?;
        topology.state.lock().base = base;
        Ok(())
    }

    pub(super) async fn set_pending(
        &self,
        topology: &Running,
        pending: Option<Pending>,
    ) -> Result<()> {
        match &pending {
            Some(pending) => self.cluster.set_pending_request(&topology.id, pending).await?,
            None => self.cluster.remove_pending_request(&topology.id).await?,
        }
        topology.state.lock().pending = pending;
        Ok(())
    }

    /// Stores an error about the topology as a whole, where `list` shows it.
    pub(super) async fn report(&self, topology: &Running, message: String) -> Result<()> {
        let task = tasks::master(&topology.state().tasks).unwrap_or(1);
        let error = TaskError::new(ErrorKind::Reported, message);
        Ok(self.cluster.report_task_error(&topology.id, task, &error).await?)
    }

    /// Whether some task has a recent error.
    pub async fn has_errors(&self, topology: &Running) -> Result<bool> {
        match self.cluster.has_recent_errors(&topology.id).await {
            Err(cluster::Error::Unreadable { .. }) => Ok(true),
            has_errors => Ok(has_errors?),
        }
    }
}
