//! Takes over the topologies in ZooKeeper, and sweeps away what unfinished submits and kills left.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use jstorm_common::cluster::{self, Status, StormBase, now_secs, topology_name};
use log::{info, warn};
use tokio::time::timeout;

use super::Leader;
use super::assign::Claim;
use super::driver::readable;
use super::running::{Pending, Running, State};
use crate::blobs::keys;

const RETRY: Duration = Duration::from_secs(5);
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
    pub(super) async fn adopt(&self, id: &str, start_driver: bool) -> Result<()> {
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

    /// Leaves an id to the sweep. Its slots stay claimed until then.
    pub(super) async fn abandon(&self, id: &str) {
        if let Some(claim) = self.claims.lock().await.get_mut(id) {
            claim.abandoned = true;
            self.sweep_wanted.notify_one();
        }
    }

    pub(super) async fn abandoned_ids(&self) -> Vec<String> {
        let claims = self.claims.lock().await;
        claims.iter().filter(|(_, claim)| claim.abandoned).map(|(id, _)| id.clone()).collect()
    }

    pub(super) async fn clean(self: Arc<Self>) {
        loop {
            let pause = match self.sweep().await {
                Ok(()) => self.data.settings.cleaner_period,
                Err(error) => {
                    warn!("cannot sweep the cluster: {error:#}");
                    RETRY
                }
            };
            let _ = timeout(pause, self.sweep_wanted.notified()).await;
        }
    }

    /// Once no upgrade is under way, there is no way back to keep. The caller holds the name lock
    /// and has just read the status.
    pub(super) async fn drop_backups(
        &self,
        topology: &Running,
        keys: impl Iterator<Item = &String>,
    ) -> Result<()> {
        let (id, state, blobs) = (&topology.id, topology.state(), &self.data.blobs);
        let backups: Vec<_> =
            keys.filter(|key| keys::is_backup(key) && keys::owners(key) == [id]).collect();
        let is_settled = matches!(state.base.status, Status::Active | Status::Inactive);
        if backups.is_empty() || !is_settled || state.damaged {
            return Ok(());
        }
        // The name of a library may end like that of a backup.
        let in_use = keys::of_topology(id, &blobs.read_conf(id).await?)?;
        for key in backups.into_iter().filter(|key| !in_use.contains(key)) {
            blobs.remove(&self.cluster, key).await?;
        }
        Ok(())
    }

    /// A submit claims slots before it writes, and a successor is named in a pending request until
    /// it has a base. Looking in that order, nothing in progress is taken for an orphan.
    async fn sweep(self: &Arc<Self>) -> Result<()> {
        self.adopt_unknown(true).await?;
        let (mut nodes, blobs) =
            (self.cluster.known_ids().await?, self.cluster.known_blob_keys().await?);
        let mut wanted = BTreeSet::new();
        for (id, claim) in self.claims.lock().await.iter() {
            if claim.abandoned { &mut nodes } else { &mut wanted }.insert(id.clone());
        }
        let orphans = |wanted: &BTreeSet<String>| -> BTreeSet<String> {
            let unowned = blobs
                .iter()
                .map(|key| keys::owners(key))
                .filter(|owners| !owners.iter().any(|id| wanted.contains(*id)));
            unowned.flatten().map(str::to_owned).chain(nodes.difference(wanted).cloned()).collect()
        };
        let backed_up = blobs.iter().filter(|key| keys::is_backup(key));
        for id in backed_up.flat_map(|key| keys::owners(key)).collect::<BTreeSet<_>>() {
            // Its driver drops only those that this nimbus holds.
            let Ok(topology) = self.by_id(id) else { continue };
            let _name = self.names.lock(&topology.name).await;
            if self.by_id(id).is_ok()
                && self.reload_nodes(&topology).await?.exists
                && let Err(error) = self.drop_backups(&topology, blobs.iter()).await
            {
                warn!("cannot remove the backups of {id}: {error:#}");
            }
        }
        if orphans(&wanted).is_empty() {
            return Ok(());
        }
        for topology in self.topologies() {
            match self.cluster.pending_request(&topology.id).await {
                Ok(Some(Pending::Kill { successor: Some(successor), .. })) => {
                    wanted.insert(successor.id);
                }
                Ok(_) => {}
                // Any of these may be the successor.
                Err(cluster::Error::Unreadable { .. }) => {
                    wanted.extend(
                        nodes.iter().filter(|id| topology_name(id) == topology.name).cloned(),
                    );
                }
                Err(error) => return Err(error.into()),
            }
        }
        wanted.extend(self.cluster.topology_ids().await?);
        for id in orphans(&wanted) {
            info!("removing what is left of {id}");
            self.erase(&id).await?;
        }
        Ok(())
    }
}
