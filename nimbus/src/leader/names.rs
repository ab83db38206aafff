//! Puts a name in order before a request acts on it. An interrupted submit or restart may have
//! left a topology that this leader does not know of, or two under the name.

use anyhow::Result;
use jstorm_common::cluster::topology_name;

use super::Leader;
use super::running::{Pending, Running};
use crate::keyed_lock::KeyGuard;

impl Leader {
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
