//! Reads a topology from ZooKeeper and the blob store into the leader's copy of it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use jstorm_common::cluster::{self, AssignmentBackup, WorkerSlot};

use super::Leader;
use super::placement::Claim;
use super::running::{Pending, Running, State};
use crate::blobs::keys;
use crate::topology::conf::Profile;

pub struct Loaded {
    pub exists: bool,
    /// Why nimbus must leave the topology alone until an operator acts.
    pub trouble: Option<anyhow::Error>,
}

impl Leader {
    pub(super) async fn reload(&self, topology: &Running) -> Result<Loaded> {
        let mut loaded = self.reload_nodes(topology).await?;
        if let Err(trouble) = self.load_profile(topology).await {
            let kept = "it is kept as it runs; start the nimbus that has its blobs, or kill it";
            loaded.trouble = loaded.trouble.or(Some(anyhow::anyhow!("{trouble:#}; {kept}")));
        }
        Ok(loaded)
    }

    /// Reads the topology's nodes again. One that is unreadable keeps its last good value.
    pub(super) async fn reload_nodes(&self, topology: &Running) -> Result<Loaded> {
        let (id, cluster) = (&topology.id, &self.cluster);
        let (base, assignment, tasks, pending) = tokio::join!(
            cluster.storm_base(id),
            cluster.assignment(id),
            cluster.tasks(id),
            cluster.pending_request(id)
        );
        let (mut state, mut loaded) = (topology.state(), Loaded { exists: true, trouble: None });
        match loaded.readable(base)? {
            Some(Some(base)) => state.base = base,
            Some(None) => loaded.exists = false,
            None => {}
        }
        state.assignment = loaded
            .readable(assignment)?
            .map_or(state.assignment, |read| Arc::new(read.unwrap_or_default()));
        state.tasks = loaded.readable(tasks)?.flatten().map_or(state.tasks, Arc::new);
        state.pending = loaded.readable(pending)?.unwrap_or(state.pending);
        state.damaged = loaded.trouble.is_some();

        let claim = Claim::new(
            state.base.group.clone(),
            &self.slots_to_claim(&topology.name, &state).await?,
        );
        self.claims.lock().await.insert(id.clone(), claim);
        topology.beats.lock().track(state.tasks.keys().copied(), Instant::now());
        *topology.state.lock() = state;
        Ok(loaded)
    }

    pub(super) async fn load_profile(&self, topology: &Running) -> Result<()> {
        let conf = self.data.blobs.read_conf(&topology.id).await?;
        topology.state.lock().profile = Some(Profile::read(&self.data.conf, &conf)?);
        for key in keys::of_topology(&topology.id, &conf)? {
            if !self.data.blobs.holds(&key) {
                self.data.blobs.path(&key).await?;
            }
        }
        Ok(())
    }

    /// Without a readable assignment, as in the middle of a restart, the last known slots are kept:
    /// workers may still be in them, and the successor needs them.
    async fn slots_to_claim(&self, name: &str, state: &State) -> Result<Vec<WorkerSlot>> {
        if !state.assignment.workers.is_empty() {
            return Ok(state.assignment.workers.clone());
        }
        if let Some(Pending::Kill { successor: Some(successor), .. }) = &state.pending
            && let Ok(Some(assignment)) = self.cluster.assignment(&successor.id).await
        {
            return Ok(assignment.workers);
        }
        Ok(self
            .readable_backup(name)
            .await?
            .map(|backup| backup.assignment.workers)
            .unwrap_or_default())
    }

    pub(super) async fn readable_backup(&self, name: &str) -> Result<Option<AssignmentBackup>> {
        readable(self.cluster.assignment_backup(name).await)
    }
}

impl Loaded {
    fn readable<T>(&mut self, read: cluster::Result<T>) -> Result<Option<T>> {
        match read {
            Err(error @ cluster::Error::Unreadable { .. }) => {
                self.trouble = Some(error.into());
                Ok(None)
            }
            read => Ok(Some(read?)),
        }
    }
}

/// For a node that is only a hint.
pub fn readable<T>(read: cluster::Result<Option<T>>) -> Result<Option<T>> {
    match read {
        Err(cluster::Error::Unreadable { .. }) => Ok(None),
        read => Ok(read?),
    }
}
