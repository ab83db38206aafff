//! Activate, deactivate and kill.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::StormBase;
use jstorm_http::timeline::Kind;
use tokio::time::timeout;

use super::submit::Staged;
use crate::leader::Leader;
use crate::leader::running::{Pending, Running, Successor, Timer};
use crate::leader::status::Event;

const WAIT_DEFAULT: Duration = Duration::from_secs(30);

impl Leader {
    pub async fn set_active(&self, name: &str, active: bool) -> Result<()> {
        let topology = self.hold(name).await?;
        self.apply(&topology, if active { Event::Activate } else { Event::Deactivate }, 0).await
    }

    pub async fn set_monitored(&self, name: &str, enable_monitor: bool) -> Result<()> {
        let topology = self.hold(name).await?;
        self.set_base(&topology, StormBase { enable_monitor, ..topology.state().base }).await
    }

    /// Spouts stop at once, and the workers after the wait. A second kill can only shorten it.
    pub async fn kill(self: &Arc<Self>, name: &str, wait_secs: Option<i32>) -> Result<()> {
        let topology = self.hold(name).await?;
        let mut timer = Timer::after(wait(&topology, wait_secs));
        if let Some(Pending::Kill { timer: earlier, .. }) = topology.state().pending
            && earlier.due_ms < timer.due_ms
        {
            timer = earlier;
        }
        self.record_kill(&topology, timer, None).await?;
        match timer.left() {
            Some(_) => Ok(()),
            None => self.remove(&topology, None, None).await,
        }
    }

    pub(in crate::leader) async fn record_kill(
        &self,
        topology: &Running,
        timer: Timer,
        successor: Option<Successor>,
    ) -> Result<()> {
        self.set_pending(topology, Some(Pending::Kill { timer, successor })).await?;
        self.apply(topology, Event::Kill, timer.wait_secs).await
    }

    /// Ends a killed topology, and starts the one that replaces it. Every step may be repeated.
    pub(in crate::leader) async fn remove(
        self: &Arc<Self>,
        topology: &Running,
        successor: Option<&Successor>,
        staged: Option<Staged>,
    ) -> Result<()> {
        if let Some(successor) = successor.filter(|successor| self.by_id(&successor.id).is_err()) {
            self.cluster.remove_assignment(&topology.id).await?;
            if let (false, Ok(profile)) = (topology.is_native(), topology.profile()) {
                // Old spouts save their places as they close, and new ones may open on other hosts.
                let _ = timeout(profile.cleanup_timeout, topology.stopped.notified()).await;
            }
            self.launch(&topology.name, successor, staged).await?;
        }
        self.erase(&topology.id).await?;
        self.data.timeline.record(Kind::Status, &topology.id, format!("removed {}", topology.id));
        Ok(())
    }
}

/// Without a wait of the caller's, long enough for every tuple in flight to finish or time out.
pub fn wait(topology: &Running, wait_secs: Option<i32>) -> Duration {
    match wait_secs {
        Some(secs) => u64::try_from(secs).map_or(WAIT_DEFAULT, Duration::from_secs),
        None => topology.profile().map_or(WAIT_DEFAULT, |profile| profile.message_timeout),
    }
}
