//! Activate, deactivate, update and kill.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use jstorm_common::cluster::{AssignmentKind, StormBase};
use jstorm_common::conf::Conf;
use jstorm_http::timeline::Kind;
use tokio::time::timeout;

use super::Leader;
use super::running::{Pending, Running, Successor, Timer};
use super::submit::{FOLLOWER_WAIT, Staged};
use crate::blobs::keys;
use crate::inbox::Upload;
use crate::status::Event;
use crate::topology::conf::{self, Profile};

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

    async fn set_base(&self, topology: &Running, base: StormBase) -> Result<()> {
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

    /// Replaces the jar and libraries that were uploaded and merges the conf, for the running workers.
    pub async fn update(&self, name: &str, upload: Upload, changes: Conf) -> Result<()> {
        let topology = self.hold(name).await?;
        let (id, state) = (&topology.id, topology.state());
        topology.after(Event::Update)?;
        ensure!(
            !state.assignment.workers.is_empty(),
            "{name} has no workers yet; update it once it has"
        );
        self.refuse_stale(&topology).await?;
        let stored = self.data.blobs.read_conf(id).await?;
        let conf = conf::for_running_workers(&stored, conf::overlay(&stored, &changes))?;
        self.check_conf(&topology, &conf).await?;
        self.check_libs(id, &conf, &upload)?;
        self.set_pending(&topology, Some(Pending::Update)).await?;
        self.store_upload(id, &upload).await?;
        self.store_code(id, &conf, None, FOLLOWER_WAIT).await?;
        self.finish_update(&topology).await
    }

    /// After an interruption, all workers get whatever was stored by then.
    pub(super) async fn resume_update(&self, topology: &Running) -> Result<()> {
        let conf = self.data.blobs.read_conf(&topology.id).await?;
        self.publish(&keys::of_topology(&topology.id, &conf)?, FOLLOWER_WAIT).await?;
        self.finish_update(topology).await
    }

    async fn finish_update(&self, topology: &Running) -> Result<()> {
        let workers = topology.state().assignment.workers.clone();
        self.assign(topology, workers, Some(AssignmentKind::UpdateTopology)).await?;
        let text = format!("updated the code or conf of {}", topology.id);
        self.data.timeline.record(Kind::Status, &topology.id, text);
        self.set_pending(topology, None).await
    }

    /// Refuses a conf that nimbus would later fail on, when it has to move a worker.
    pub(super) async fn check_conf(&self, topology: &Running, conf: &Conf) -> Result<()> {
        Profile::read(&self.data.conf, conf)?;
        let (code, tasks) =
            (self.data.blobs.read_code(&topology.id).await?, topology.state().tasks);
        self.plan(conf, &code, (*tasks).clone()).await.map(drop)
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

    pub(super) async fn record_kill(
        &self,
        topology: &Running,
        timer: Timer,
        successor: Option<Successor>,
    ) -> Result<()> {
        self.set_pending(topology, Some(Pending::Kill { timer, successor })).await?;
        self.apply(topology, Event::Kill, timer.wait_secs).await
    }

    /// Ends a killed topology, and starts the one that replaces it. Every step may be repeated.
    pub(super) async fn remove(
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

    /// The topologies, running or being submitted, that the blob may belong to.
    async fn users_of_blob<'a>(&self, key: &'a str) -> Vec<&'a str> {
        let claims = self.claims.lock().await;
        keys::owners(key).into_iter().filter(|id| claims.contains_key(*id)).collect()
    }

    /// Workers would end up on different code, as each host fetches the blob at another time.
    pub async fn refuse_blob_in_use(&self, key: &str) -> Result<()> {
        ensure!(
            self.users_of_blob(key).await.is_empty(),
            "{key} belongs to a running topology; change it with update_topology, or kill that"
        );
        Ok(())
    }

    /// Deletes all that the cluster has of an id, except its backup assignment.
    pub(super) async fn erase(&self, id: &str) -> Result<()> {
        self.cluster.remove_assignment(id).await?;
        for key in self.cluster.known_blob_keys().await? {
            if key.starts_with(id)
                && keys::owners(&key).contains(&id)
                && self.users_of_blob(&key).await.iter().all(|user| *user == id)
            {
                self.data.blobs.remove(&self.cluster, &key).await?;
            }
        }
        self.cluster.remove_topology(id).await?;
        self.topologies.lock().remove(id);
        self.metrics.retain(|id| self.by_id(id).is_ok());
        self.claims.lock().await.remove(id);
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
