//! Erases topologies, and sweeps away what unfinished submits and kills left.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::{self, topology_name};
use log::{info, warn};
use tokio::time::timeout;

use super::Leader;
use super::running::Pending;
use crate::blobs::keys;

const RETRY: Duration = Duration::from_secs(5);

impl Leader {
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

    /// Undoes a submit that failed. What cannot be undone now is left to the cleaner.
    pub(super) async fn discard(&self, id: &str) {
        // Nothing is written before the slots are claimed.
        let claimed = self.claims.lock().await.contains_key(id);
        if claimed && let Err(error) = self.erase(id).await {
            warn!("cannot yet remove what the failed submit of {id} left: {error:#}");
            self.abandon(id).await;
        }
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
