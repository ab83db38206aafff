//! Which nimbus holds which version of each blob.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::paths::{self, BLOB_SEQUENCES, BLOBS};
use super::{ClusterState, Result, Watch};

/// The keys of a topology's blobs.
pub mod blob_key {
    pub fn jar(id: &str) -> String {
        format!("{id}-stormjar.jar")
    }

    pub fn code(id: &str) -> String {
        format!("{id}-stormcode.ser")
    }

    pub fn conf(id: &str) -> String {
        format!("{id}-stormconf.ser")
    }

    pub fn lib(id: &str, name: &str) -> String {
        format!("{id}-lib-{name}")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlobHolder {
    /// `host:port`
    pub address: String,
    /// The holders with the highest number have the current version.
    pub sequence: i32,
}

/// The numbers of a blob's versions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlobVersions {
    /// The highest ever given out.
    pub issued: i32,
    /// The highest whose write was completed. It is lower than `issued` while a change is under
    /// way, or after one was interrupted.
    pub confirmed: i32,
}

impl BlobHolder {
    fn node_name(&self) -> String {
        format!("{}-{}", self.address, self.sequence)
    }

    fn parse(node_name: &str) -> Option<BlobHolder> {
        let (address, sequence) = node_name.rsplit_once('-')?;
        Some(BlobHolder { address: address.to_owned(), sequence: sequence.parse().ok()? })
    }
}

impl ClusterState {
    pub async fn blob_keys(&self) -> Result<Vec<String>> {
        self.store.children(BLOBS).await
    }

    /// The listed keys, and those that an interrupted write has only numbered.
    pub async fn known_blob_keys(&self) -> Result<BTreeSet<String>> {
        let numbered = self.store.children(BLOB_SEQUENCES);
        let (listed, numbered) = tokio::try_join!(self.blob_keys(), numbered)?;
        Ok(listed.into_iter().chain(numbered).collect())
    }

    pub fn watch_blob_keys(&self) -> Watch {
        self.store.watch_children(BLOBS)
    }

    /// The live holders, highest sequence number first.
    pub async fn blob_holders(&self, key: &str) -> Result<Vec<BlobHolder>> {
        let names = self.store.children(&paths::child(BLOBS, key)?).await?;
        let mut holders: Vec<_> = names.iter().filter_map(|name| BlobHolder::parse(name)).collect();
        holders.sort_by_key(|holder| Reverse(holder.sequence));
        Ok(holders)
    }

    pub fn watch_blob_holders(&self, key: &str) -> Watch {
        Watch::any(paths::child(BLOBS, key).map(|path| self.store.watch_children(&path)))
    }

    pub async fn blob_versions(&self, key: &str) -> Result<Option<BlobVersions>> {
        let path = paths::child(BLOB_SEQUENCES, key)?;
        let Some(node) = self.store.get(&path).await? else { return Ok(None) };
        let mut numbers = node.data.as_chunks().0.iter().copied().map(i32::from_be_bytes);
        let issued = numbers.next().ok_or_else(|| self.unreadable(&path, "it is no number"))?;
        Ok(Some(BlobVersions { issued, confirmed: numbers.next().unwrap_or(issued) }))
    }

    /// Stock reads the first number alone.
    pub async fn set_blob_versions(&self, key: &str, versions: BlobVersions) -> Result<()> {
        let mut numbers = vec![versions.issued.to_be_bytes(), versions.confirmed.to_be_bytes()];
        numbers.dedup();
        self.store.put(&paths::child(BLOB_SEQUENCES, key)?, numbers.as_flattened()).await
    }

    /// Also lists the key, since stock fails on one of the two nodes without the other.
    pub async fn set_blob_sequence(&self, key: &str, sequence: i32) -> Result<()> {
        self.set_blob_versions(key, BlobVersions { issued: sequence, confirmed: sequence }).await?;
        self.store.make_directory(&paths::child(BLOBS, key)?).await
    }

    /// Replaces the holder's older entry. False if the key is not listed: a follower that is late
    /// must not bring a removed blob back.
    pub async fn register_blob_holder(&self, key: &str, holder: &BlobHolder) -> Result<bool> {
        let directory = paths::child(BLOBS, key)?;
        let listed = self.store.hold(&paths::child(&directory, &holder.node_name())?, &[]).await?;
        for other in self.blob_holders(key).await? {
            if other.address == holder.address && other != *holder {
                self.remove(&directory, &other.node_name()).await?;
            }
        }
        Ok(listed)
    }

    pub async fn remove_blob(&self, key: &str) -> Result<()> {
        // In this order, an interrupted removal leaves the key listed and is tried again.
        self.remove(BLOB_SEQUENCES, key).await?;
        self.remove(BLOBS, key).await
    }
}
