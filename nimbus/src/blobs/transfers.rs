//! The chunked blob calls of the Thrift API.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::cluster::ClusterState;
use jstorm_common::nimbus_client::chunk_bytes;
use jstorm_thrift::Exception;
use jstorm_thrift::types::{
    BeginDownloadResult, ListBlobsResult, ReadableBlobMeta, SettableBlobMeta,
};
use tempfile::TempPath;

use super::sessions::Sessions;
use super::{BlobStore, Source, chunks, disk, keys};

const KEYS_PER_PAGE: usize = 100;

pub struct Transfers {
    store: Arc<BlobStore>,
    uploads: Sessions<BlobUpload>,
    downloads: Sessions<Arc<File>>,
    listings: Sessions<std::vec::IntoIter<String>>,
}

struct BlobUpload {
    key: String,
    file: TempPath,
    /// Set when the blob is being created.
    meta: Option<SettableBlobMeta>,
}

impl Transfers {
    pub fn new(store: Arc<BlobStore>) -> Self {
        Self {
            store,
            uploads: Sessions::default(),
            downloads: Sessions::default(),
            listings: Sessions::default(),
        }
    }

    pub async fn begin_create(&self, key: String, meta: SettableBlobMeta) -> Result<String> {
        keys::check(&key)?;
        self.refuse_existing(&key).await?;
        self.uploads.open(BlobUpload { key, file: self.store.disk.scratch()?, meta: Some(meta) })
    }

    pub async fn begin_update(&self, key: String) -> Result<String> {
        self.store.path(&key).await?;
        self.uploads.open(BlobUpload { key, file: self.store.disk.scratch()?, meta: None })
    }

    pub async fn append(&self, session: &str, chunk: Vec<u8>) -> Result<()> {
        let upload = self.uploads.resume(session).await?;
        // A blob that lacks a chunk must not be finished.
        chunks::append(&upload.file, chunk).await.inspect_err(|_| drop(self.cancel(session)))
    }

    pub async fn finish(&self, fenced: &ClusterState, session: &str) -> Result<()> {
        let BlobUpload { key, file, meta } = self.uploads.close(session)?;
        if meta.is_some() {
            self.refuse_existing(&key).await?;
        }
        self.store.put(fenced, &key, Source::Move(file.to_path_buf()), meta).await?;
        self.store.confirm(fenced, &key).await
    }

    pub async fn key_of_upload(&self, session: &str) -> Result<String> {
        Ok(self.uploads.resume(session).await?.key.clone())
    }

    pub fn cancel(&self, session: &str) -> Result<()> {
        self.uploads.close(session).map(drop)
    }

    /// A blob that no running nimbus holds can still be deleted.
    pub async fn delete(&self, fenced: &ClusterState, key: &str) -> Result<()> {
        if !self.is_listed(key).await? {
            return Err(Exception::KeyNotFound.with(format!("there is no blob {key}")).into());
        }
        self.store.remove(fenced, key).await
    }

    async fn is_listed(&self, key: &str) -> Result<bool> {
        Ok(self.store.cluster.blob_keys().await?.iter().any(|listed| listed == key))
    }

    async fn refuse_existing(&self, key: &str) -> Result<()> {
        if self.is_listed(key).await? {
            let message = format!("the blob {key} exists; update or delete it");
            return Err(Exception::KeyAlreadyExists.with(message).into());
        }
        Ok(())
    }

    pub async fn meta(&self, key: &str) -> Result<ReadableBlobMeta> {
        self.store.path(key).await?;
        self.store.disk.meta(key).with_context(|| format!("cannot read the metadata of {key}"))
    }

    /// Makes a new version, so that followers copy the change.
    pub async fn set_meta(
        &self,
        fenced: &ClusterState,
        key: &str,
        meta: SettableBlobMeta,
    ) -> Result<()> {
        self.store.put(fenced, key, Source::Copy(self.store.path(key).await?), Some(meta)).await?;
        self.store.confirm(fenced, key).await
    }

    /// How many nimbuses hold the newest version.
    pub async fn copies(&self, key: &str) -> Result<i32> {
        self.store.path(key).await?;
        let holders = self.store.cluster.blob_holders(key).await?;
        Ok(holders.iter().filter(|holder| holder.sequence == holders[0].sequence).count() as i32)
    }

    pub async fn begin_download(&self, key: &str) -> Result<BeginDownloadResult> {
        let file = File::open(self.store.path(key).await?)
            .with_context(|| format!("cannot read {key}"))?;
        let metadata = file.metadata()?;
        let session = self.begin_sending(file)?;
        Ok(BeginDownloadResult {
            version: disk::version(&metadata),
            session,
            data_size: Some(metadata.len() as i64),
        })
    }

    pub fn begin_sending(&self, file: File) -> Result<String> {
        self.downloads.open(Arc::new(file))
    }

    /// An empty chunk ends the download.
    pub async fn next_chunk(&self, session: &str) -> Result<Vec<u8>> {
        let chunk =
            chunks::read(&*self.downloads.resume(session).await?, chunk_bytes(&self.store.thrift))
                .await?;
        if chunk.is_empty() {
            self.end_download(session);
        }
        Ok(chunk)
    }

    pub fn end_download(&self, session: &str) {
        let _ = self.downloads.close(session);
    }

    /// A blank session starts a listing, and an empty page ends it.
    pub async fn list(&self, session: Option<String>) -> Result<ListBlobsResult> {
        let session = match session.filter(|session| !session.trim().is_empty()) {
            Some(session) => session,
            None => self.listings.open(self.store.disk.keys().into_iter())?,
        };
        let keys: Vec<_> =
            self.listings.resume(&session).await?.by_ref().take(KEYS_PER_PAGE).collect();
        if keys.is_empty() {
            let _ = self.listings.close(&session);
        }
        Ok(ListBlobsResult { keys, session })
    }

    pub fn expire(&self, idle: Duration) {
        self.uploads.expire(idle);
        self.downloads.expire(idle);
        self.listings.expire(idle);
    }
}
