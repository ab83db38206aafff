//! The blob store: code and conf on each nimbus's disk, kept alike through ZooKeeper.
//!
//! `/blobstore/<key>` says that a blob exists, and its children say who holds which version of it.
//! The leader writes a blob; every nimbus copies what it lacks and drops what is no longer listed.
//! A jar comes in through the `inbox`, and any other blob through `transfers`.

mod chunks;
mod disk;
mod inbox;
pub mod keys;
mod replication;
mod sessions;
mod transfers;

use std::path::PathBuf;

use anyhow::{Context, Result};
use jstorm_common::cluster::{self, BlobHolder, BlobVersions, ClusterState, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::java_serial;
use jstorm_thrift::types::{SettableBlobMeta, StormTopology};
use jstorm_thrift::{ClientOptions, Exception};
use tokio::sync::Semaphore;

use self::disk::Disk;
pub use self::disk::Source;
pub use self::inbox::{Inbox, Upload};
pub use self::transfers::Transfers;
use crate::keyed_lock::KeyedLock;

/// A new follower has every blob to copy, and must not take all of the leader's bandwidth.
const DOWNLOADS_MAX: usize = 4;

pub struct BlobStore {
    disk: Disk,
    cluster: ClusterState,
    address: String,
    thrift: ClientOptions,
    locks: KeyedLock,
    downloads: Semaphore,
}

impl BlobStore {
    pub fn open(
        folder: PathBuf,
        cluster: ClusterState,
        address: String,
        thrift: ClientOptions,
    ) -> Result<Self> {
        let disk = Disk::open(folder.clone())
            .with_context(|| format!("cannot open the blob store in {}", folder.display()))?;
        let downloads = Semaphore::new(DOWNLOADS_MAX);
        Ok(Self { disk, cluster, address, thrift, locks: KeyedLock::default(), downloads })
    }

    /// Creates or replaces a blob. ZooKeeper is written first and through the leader's `fenced`
    /// session, so a deposed leader changes nothing. A replacement counts once it is confirmed.
    pub async fn put(
        &self,
        fenced: &ClusterState,
        key: &str,
        source: Source,
        meta: Option<SettableBlobMeta>,
    ) -> Result<()> {
        self.put_numbered(fenced, key, source, meta, 1).await
    }

    async fn put_numbered(
        &self,
        fenced: &ClusterState,
        key: &str,
        source: Source,
        meta: Option<SettableBlobMeta>,
        sequence_min: i32,
    ) -> Result<()> {
        keys::check(key)?;
        let staged =
            self.disk.stage(source).await.with_context(|| format!("cannot store {key}"))?;
        let _guard = self.locks.lock(key).await;
        let before = versions(fenced, key).await?;
        let sequence = before.map(|it| it.issued).max(self.disk.sequence(key)).unwrap_or(0) + 1;
        let sequence = sequence.max(sequence_min);
        match before.filter(|_| self.disk.holds(key)) {
            Some(before) => {
                fenced.set_blob_versions(key, BlobVersions { issued: sequence, ..before }).await?
            }
            None => fenced.set_blob_sequence(key, sequence).await?,
        }
        self.disk
            .install(key, staged, sequence, meta)
            .with_context(|| format!("cannot store {key}"))?;
        fenced
            .register_blob_holder(key, &BlobHolder { address: self.address.clone(), sequence })
            .await?;
        Ok(())
    }

    /// From now on, a nimbus with an older version than this one's knows that it has missed a change.
    pub async fn confirm(&self, fenced: &ClusterState, key: &str) -> Result<()> {
        let _guard = self.locks.lock(key).await;
        if let Some(BlobVersions { issued, confirmed }) = versions(fenced, key).await?
            && confirmed < issued
            && self.disk.sequence(key) == Some(issued)
        {
            fenced.set_blob_versions(key, BlobVersions { issued, confirmed: issued }).await?;
        }
        Ok(())
    }

    /// Outnumbers what an interrupted change left on a nimbus that is away, which would otherwise
    /// spread when that returns.
    pub async fn outnumber_lost_change(&self, fenced: &ClusterState, key: &str) -> Result<()> {
        if let Some(BlobVersions { issued, confirmed }) = versions(fenced, key).await?
            && confirmed < issued
            && self.sync(key).await?
            && self.disk.sequence(key).is_some_and(|own| (confirmed..issued).contains(&own))
        {
            self.copy(fenced, key, key).await?;
        }
        Ok(())
    }

    /// The copy is numbered no lower than its source. So a backup outnumbers any deleted backup of
    /// an older version, which a nimbus that was away may still hold.
    pub async fn copy(&self, fenced: &ClusterState, from: &str, to: &str) -> Result<()> {
        let source = Source::Copy(self.path(from).await?);
        self.put_numbered(fenced, to, source, None, self.disk.sequence(from).unwrap_or(1)).await
    }

    pub async fn remove(&self, fenced: &ClusterState, key: &str) -> Result<()> {
        let _guard = self.locks.lock(key).await;
        fenced.remove_blob(key).await?;
        self.disk.remove(key).with_context(|| format!("cannot delete {key}"))
    }

    /// The file of the newest version, fetched from another nimbus if need be.
    pub async fn path(&self, key: &str) -> Result<PathBuf> {
        if keys::check(key).is_ok() && self.sync(key).await? {
            return Ok(self.disk.data_path(key));
        }
        Err(Exception::KeyNotFound.with(format!("no running nimbus holds the blob {key}")).into())
    }

    pub async fn read_conf(&self, id: &str) -> Result<Conf> {
        let key = blob_key::conf(id);
        java_serial::from_bytes(&self.read(&key).await?)
            .with_context(|| format!("{key} is damaged"))
    }

    pub async fn read_code(&self, id: &str) -> Result<StormTopology> {
        let key = blob_key::code(id);
        java_serial::from_bytes(&self.read(&key).await?)
            .with_context(|| format!("{key} is damaged"))
    }

    pub async fn read_topology(&self, id: &str) -> Result<(Conf, StormTopology)> {
        Ok((self.read_conf(id).await?, self.read_code(id).await?))
    }

    pub async fn write_conf(&self, fenced: &ClusterState, id: &str, conf: &Conf) -> Result<()> {
        self.put(fenced, &blob_key::conf(id), Source::Bytes(java_serial::to_bytes(conf)), None)
            .await
    }

    pub async fn write_code(
        &self,
        fenced: &ClusterState,
        id: &str,
        code: &StormTopology,
    ) -> Result<()> {
        self.put(fenced, &blob_key::code(id), Source::Bytes(java_serial::to_bytes(code)), None)
            .await
    }

    async fn read(&self, key: &str) -> Result<Vec<u8>> {
        tokio::fs::read(self.path(key).await?).await.with_context(|| format!("cannot read {key}"))
    }

    /// Of the blobs that this nimbus holds.
    pub fn keys_starting_with(&self, prefix: &str) -> Vec<String> {
        self.disk.keys_starting_with(prefix)
    }

    pub fn holds(&self, key: &str) -> bool {
        self.disk.holds(key)
    }
}

/// A damaged node says nothing, and the next change replaces it.
async fn versions(cluster: &ClusterState, key: &str) -> Result<Option<BlobVersions>> {
    match cluster.blob_versions(key).await {
        Err(cluster::Error::Unreadable { .. }) => Ok(None),
        versions => Ok(versions?),
    }
}

#[cfg(test)]
mod tests {
    use jstorm_common::cluster::MemoryStore;

    use super::*;

    #[tokio::test]
    async fn a_backup_outnumbers_the_deleted_backup_of_an_older_version() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let cluster = ClusterState::in_memory(&MemoryStore::new());
        let (address, thrift) = ("127.0.0.1:1".to_owned(), ClientOptions::default());
        let store = BlobStore::open(folder.path().into(), cluster.clone(), address, thrift)?;
        let jar = blob_key::jar("words-1-1");
        let (backup, mut numbers) = (keys::backup(&jar), Vec::new());
        for version in [b"v1", b"v2"] {
            store.put(&cluster, &jar, Source::Bytes(version.into()), None).await?;
            store.copy(&cluster, &jar, &backup).await?;
            numbers.extend(versions(&cluster, &backup).await?.map(|it| it.confirmed));
            store.remove(&cluster, &backup).await?;
        }
        assert_eq!(numbers, [1, 2]);
        Ok(())
    }
}
