//! Takes over the topologies that ZooKeeper has and this leader does not know of yet.

use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use jstorm_common::cluster::{self, Status, StormBase, now_secs, topology_name};
use tokio::time::timeout;

use super::Leader;
use super::placement::Claim;
use super::reload::readable;
use super::running::{Pending, Running, State};
use crate::keyed_lock::KeyGuard;

const LOADS_AT_ONCE: usize = 32;

impl Leader {
    pub(super) async fn adopt_unknown(&self, start_drivers: bool) -> Result<()> {
        let mut ids = self.cluster.topology_ids().await?;
        ids.retain(|id| self.by_id(id).is_err());
        let adoptions = stream::iter(ids).map(|id| async move {
            // A submit in progress holds this until its topology is known.
            let _name = self.names.lock(topology_name(&id)).await;
            self.adopt(&id, start_drivers).await
        });
        adoptions.buffer_unordered(LOADS_AT_ONCE).try_collect().await
    }

    /// Under the name lock.
    async fn adopt(&self, id: &str, start_driver: bool) -> Result<()> {
        if self.by_id(id).is_ok() {
            return Ok(());
        }
        let name = topology_name(id).to_owned();
        // Stands in for a base that is unreadable, so that the topology can be seen and killed.
        let base = StormBase {
            name,
            launch_secs: now_secs(),
            status: Status::Inactive,
            delay_secs: 0,
            enable_monitor: true,
            group: None,
        };
        let topology = Running::new(id, State::new(base));
        if !self.reload_nodes(&topology).await?.exists {
            self.abandon(id).await;
            return Ok(());
        }
        self.topologies.lock().insert(id.to_owned(), topology.clone());
        if let Some(leader) = self.me.upgrade().filter(|_| start_driver) {
            leader.spawn_driver(topology.clone());
        }
        // Fetching could wait on a dead nimbus. That, and reporting a failure, is left to the driver.
        if self.data.blobs.holds(&cluster::blob_key::conf(id)) {
            let _ = timeout(Duration::from_secs(1), self.load_profile(&topology)).await;
        }
        self.inherit_beats(&topology).await
    }

    /// A submit that lost its leader may have workers already, though it never got a base.
    pub(super) async fn claim_for_orphans(&self) -> Result<()> {
        for id in self.cluster.assignment_ids().await? {
            if self.by_id(&id).is_err()
                && let Some(assignment) = readable(self.cluster.assignment(&id).await)?
            {
                self.claims.lock().await.insert(id.clone(), Claim::new(None, &assignment.workers));
                self.abandon(&id).await;
            }
        }
        Ok(())
    }

    /// Puts a name in order before a request acts on it, since an interrupted submit or restart may
    /// have left a topology that this leader does not know of, or two under the name.
    ///
    /// Afterwards the name has at most one topology, and if it has none, no worker either.
    pub(super) async fn lock_name(&self, name: &str) -> Result<KeyGuard> {
        let guard = self.names.lock(name).await;
        let ids = self.cluster.topology_ids().await?;
        for id in ids.iter().filter(|id| topology_name(id) == name) {
            self.adopt(id, true).await?;
        }
        for topology in self.topologies().iter().filter(|topology| topology.name == name) {
            // Left there, it would start its successor again after a kill of that.
            if self.has_been_replaced(topology) || !ids.contains(&topology.id) {
                self.erase(&topology.id).await?;
                topology.wake.notify_one();
            }
        }
        if self.by_name(name).is_err() {
            for id in self.abandoned_ids().await.iter().filter(|id| topology_name(id) == name) {
                self.erase(id).await?;
            }
        }
        Ok(guard)
    }

    fn has_been_replaced(&self, topology: &Running) -> bool {
        match topology.state().pending {
            Some(Pending::Kill { successor: Some(successor), .. }) => {
                self.by_id(&successor.id).is_ok()
            }
            _ => false,
        }
    }
}
