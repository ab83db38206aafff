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
use super::running::{Pending, Running, State};
use crate::blobs::keys;

const RETRY: Duration = Duration::from_secs(5);
const LOADS_AT_ONCE: usize = 32;

impl Leader {
    /// Returns the topologies that were new to this leader. Their drivers are yet to be started.
    pub(super) async fn adopt_unknown(&self) -> Result<Vec<Arc<Running>>> {
        let loads = stream::iter(self.cluster.topology_ids().await?).map(|id| self.adopt(id));
        let adopted: Vec<_> = loads.buffer_unordered(LOADS_AT_ONCE).try_collect().await?;
        let adopted: Vec<_> = adopted.into_iter().flatten().collect();
        self.topologies
            .lock()
            .extend(adopted.iter().map(|topology| (topology.id.clone(), topology.clone())));
        Ok(adopted)
    }

    async fn adopt(&self, id: String) -> Result<Option<Arc<Running>>> {
        if self.by_id(&id).is_ok() {
            return Ok(None);
        }
        let name = topology_name(&id).to_owned();
        // A submit in progress holds this until its topology is known.
        let _name = self.names.lock(&name).await;
        if self.by_id(&id).is_ok() {
            return Ok(None);
        }
        // Stands in for a base that is unreadable, so that the topology can be seen and killed.
        let base = StormBase {
            name,
            launch_secs: now_secs(),
            status: Status::Inactive,
            delay_secs: 0,
            enable_monitor: true,
            group: None,
        };
        let topology = Running::new(&id, State::new(base));
        if !self.reload_nodes(&topology).await?.exists {
            self.claims.lock().await.remove(&id);
            return Ok(None);
        }
        // Fetching could wait on a dead nimbus. That, and reporting a failure, is left to the driver.
        if self.data.blobs.holds(&cluster::blob_key::conf(&id)) {
            let _ = timeout(Duration::from_secs(1), self.load_profile(&topology)).await;
        }
        self.inherit_beats(&topology).await?;
        Ok(Some(topology))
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
        for topology in self.adopt_unknown().await? {
            self.spawn_driver(topology);
        }
        let (nodes, blobs) = (self.cluster.known_ids().await?, self.cluster.blob_keys().await?);
        let mut wanted: BTreeSet<_> = self.claims.lock().await.keys().cloned().collect();
        let orphans = |wanted: &BTreeSet<String>| -> BTreeSet<String> {
            let unowned = blobs
                .iter()
                .map(|key| keys::owners(key))
                .filter(|owners| !owners.iter().any(|id| wanted.contains(*id)));
            unowned.flatten().map(str::to_owned).chain(nodes.difference(wanted).cloned()).collect()
        };
        let backed_up = blobs.iter().filter(|key| keys::is_backup(key));
        for id in backed_up.flat_map(|key| keys::owners(key)).collect::<BTreeSet<_>>() {
            // Its driver drops them, unless this nimbus had not copied them by then.
            let _ = self.by_id(id).map(|topology| topology.wake.notify_one());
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
