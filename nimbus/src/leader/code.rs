//! A topology's jar, libraries, graph and conf in the blob store: storing them, and the way back.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use jstorm_common::cluster::{Status, blob_key};
use jstorm_common::conf::Conf;
use jstorm_thrift::types::StormTopology;

use super::Leader;
use super::running::{Pending, Running};
use crate::blobs::{Source, Upload, keys};
use crate::errors::invalid;

/// A frozen follower stays registered for a ZooKeeper session, and must not hold requests longer.
pub const FOLLOWER_WAIT: Duration = Duration::from_secs(20);

impl Leader {
    /// A supervisor downloads every library that the conf names.
    pub(super) fn check_libs(&self, id: &str, conf: &Conf, upload: &Upload) -> Result<()> {
        let is_there = |lib: &String| {
            upload.libs.iter().any(|(name, _)| name == lib)
                || self.data.blobs.holds(&blob_key::lib(id, lib))
        };
        match conf.strings(keys::LIB_NAMES_KEY)?.iter().find(|lib| !is_there(lib)) {
            Some(lib) => {
                Err(invalid(format!("{} names {lib}, which was not uploaded", keys::LIB_NAMES_KEY)))
            }
            None => Ok(()),
        }
    }

    pub(super) async fn store_upload(&self, id: &str, upload: &Upload) -> Result<()> {
        let libs = upload.libs.iter().map(|(name, path)| (blob_key::lib(id, name), path));
        let files: Vec<_> =
            libs.chain(upload.jar.iter().map(|path| (blob_key::jar(id), path))).collect();
        for (key, path) in files {
            self.data.blobs.put(&self.cluster, &key, Source::Move(path.clone()), None).await?;
        }
        Ok(())
    }

    /// Also waits for the followers to hold all of the topology's blobs.
    pub(super) async fn store_code(
        &self,
        id: &str,
        conf: &Conf,
        code: Option<&StormTopology>,
        follower_wait: Duration,
    ) -> Result<()> {
        self.data.blobs.write_conf(&self.cluster, id, conf).await?;
        if let Some(code) = code {
            self.data.blobs.write_code(&self.cluster, id, code).await?;
        }
        self.publish(&keys::of_topology(id, conf)?, follower_wait).await
    }

    /// Makes this nimbus's versions of the blobs the ones that count.
    pub(super) async fn publish(&self, keys: &[String], follower_wait: Duration) -> Result<()> {
        let (blobs, fenced) = (&self.data.blobs, &self.cluster);
        try_join_all(keys.iter().map(|key| blobs.outnumber_lost_change(fenced, key))).await?;
        blobs.await_copies(keys, &self.data.settings, follower_wait).await?;
        try_join_all(keys.iter().map(|key| blobs.confirm(fenced, key))).await.map(drop)
    }

    /// Copies the blobs that go with the stored `conf`, for [`Self::restore_blobs`].
    pub(super) async fn back_up_blobs(&self, id: &str, conf: &Conf) -> Result<()> {
        let in_use = keys::of_topology(id, conf)?;
        let backups = Vec::from_iter(in_use.iter().map(|key| keys::backup(key)));
        if let Some(taken) = backups.iter().find(|backup| in_use.contains(backup)) {
            return Err(invalid(format!(
                "a backup would replace the library {taken}; deploy the topology again without it"
            )));
        }
        for (key, backup) in in_use.iter().zip(&backups) {
            self.data.blobs.copy(&self.cluster, key, backup).await?;
        }
        self.publish(&backups, FOLLOWER_WAIT).await
    }

    pub(super) async fn restore_blobs(&self, id: &str) -> Result<()> {
        let blobs = &self.data.blobs;
        let mut restored = keys::of_topology(id, &blobs.read_conf(id).await?)?;
        // A stock nimbus backs up only the jar and the code, and a new library has no old version.
        let listed = self.cluster.blob_keys().await?;
        restored.retain(|key| listed.contains(&keys::backup(key)));
        for key in &restored {
            let backup = keys::backup(key);
            ensure!(
                !blobs.stays_behind(&backup).await?,
                "no running nimbus holds the last change to {backup}; start the nimbus that has it"
            );
            blobs.copy(&self.cluster, &backup, key).await?;
        }
        self.publish(&restored, FOLLOWER_WAIT).await
    }

    /// Once no upgrade or update is under way, there is no way back to keep. The caller holds the
    /// name lock and has just read the topology's nodes.
    pub(super) async fn drop_backups(
        &self,
        topology: &Running,
        keys: impl Iterator<Item = &String>,
    ) -> Result<()> {
        let (id, state, blobs) = (&topology.id, topology.state(), &self.data.blobs);
        let backups: Vec<_> =
            keys.filter(|key| keys::is_backup(key) && keys::owners(key) == [id]).collect();
        let is_settled = matches!(state.base.status, Status::Active | Status::Inactive)
            && state.pending != Some(Pending::UndoUpdate);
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

    /// A change built on an old version would be numbered above the newest, and so replace it.
    pub(super) async fn refuse_stale(&self, topology: &Running) -> Result<()> {
        self.stale_blob(topology).await?.map_or(Ok(()), |notice| Err(anyhow::anyhow!(notice)))
    }

    /// The newer version may have died with its nimbus, so the topology runs on regardless.
    pub(super) async fn stale_blob(&self, topology: &Running) -> Result<Option<String>> {
        let id = &topology.id;
        for key in [blob_key::jar(id), blob_key::conf(id), blob_key::code(id)] {
            if self.data.blobs.stays_behind(&key).await? {
                return Ok(Some(format!(
                    "no running nimbus holds the last change to {key}, so an older version is served; \
                     start the nimbus that has it, or deploy the topology again"
                )));
            }
        }
        Ok(None)
    }

    /// Workers would end up on different code, as each host fetches the blob at another time.
    pub async fn refuse_blob_in_use(&self, key: &str) -> Result<()> {
        ensure!(
            self.users_of_blob(key).await.is_empty(),
            "{key} belongs to a running topology; change it with update_topology, or kill that"
        );
        Ok(())
    }

    /// The topologies, running or being submitted, that the blob may belong to.
    pub(super) async fn users_of_blob<'a>(&self, key: &'a str) -> Vec<&'a str> {
        let claims = self.claims.lock().await;
        keys::owners(key).into_iter().filter(|id| claims.contains_key(*id)).collect()
    }
}
