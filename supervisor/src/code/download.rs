//! Fetches a topology's blobs from a nimbus that holds them.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::{self, BlobHolder, UpgradeStage, blob_key};
use jstorm_common::local::TopologyDir;
use jstorm_common::local::files::{self, At};
use jstorm_common::nimbus_client::{connect_to, receive_blob};
use tokio_util::sync::CancellationToken;

use super::install;
use crate::context::Context;

/// A holder that takes this long to answer is frozen, and the next is tried.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// For each blob key, which copy our file came from: its holder, and the version there.
pub type Sources = HashMap<String, (BlobHolder, i64)>;

/// Brings the topology's directory up to date. Large blobs that are `known` to be unchanged are
/// not fetched again. A download that fails leaves the files in use as they were.
pub async fn refresh(
    context: &Context,
    id: &str,
    timestamp_ms: i64,
    known: Sources,
    stop: &CancellationToken,
) -> Result<Sources> {
    let tmp = context.local.supervisor_tmp();
    files::create_dir(&tmp)?;
    let staging = tempfile::tempdir_in(&tmp).at(&tmp)?;
    let staged = TopologyDir::new(staging.path().join(id));
    let mut download = Download { context, id, sources: known };
    stop.run_until_cancelled(download.topology(&staged)).await.context("cancelled")??;
    let target = context.local.topology(id);
    blocking(move || {
        let _removed_afterwards = staging;
        install::install(&staged, &target, timestamp_ms)
    })
    .await?;
    Ok(download.sources)
}

struct Download<'a> {
    context: &'a Context,
    id: &'a str,
    sources: Sources,
}

impl Download<'_> {
    async fn topology(&mut self, staged: &TopologyDir) -> Result<()> {
        let id = self.id;
        files::create_dir(staged.path())?;
        for (key, path) in
            [(blob_key::conf(id), staged.conf()), (blob_key::code(id), staged.code())]
        {
            self.sources.remove(&key);
            self.blob(key, &path).await?;
        }
        staged.read_code()?;
        for name in TopologyDir::lib_names(&staged.read_conf()?)? {
            files::create_dir(&staged.libs())?;
            self.blob(blob_key::lib(id, &name), &staged.lib(&name)).await?;
        }
        self.blob(blob_key::jar(id), &staged.jar()).await
    }

    async fn blob(&mut self, key: String, path: &Path) -> Result<()> {
        let mut failure = anyhow!("no nimbus holds {key}; start one");
        for holder in self.holders(&key).await? {
            match self.fetch(&holder, &key, path).await {
                Ok(version) => {
                    self.sources.insert(key, (holder, version));
                    return Ok(());
                }
                Err(cause) => failure = cause.context(format!("{key} from {}", holder.address)),
            }
            files::remove(path)?;
        }
        Err(failure)
    }

    /// Those with the current version. The leader comes first among them, because stock can update
    /// a blob without raising its number. It is also the last resort.
    async fn holders(&self, key: &str) -> Result<Vec<BlobHolder>> {
        let cluster = &self.context.cluster;
        let (mut holders, leader) = tokio::try_join!(cluster.blob_holders(key), cluster.leader())?;
        let versions = match cluster.blob_versions(key).await {
            Err(cluster::Error::Unreadable { .. }) => None,
            versions => versions?,
        };
        let sequence = holders.first().map_or(0, |holder| holder.sequence);
        holders.retain(|holder| holder.sequence == sequence);
        if !holders.is_empty() && versions.is_some_and(|it| it.confirmed > sequence) {
            // Their copies are outdated. The leader's may do, since it has us fetch again once it
            // has the newest. But that restarts no worker, so an upgrade must wait.
            holders.clear();
            ensure!(
                cluster.upgrade_workers(self.id, UpgradeStage::Upgrading).await?.is_empty(),
                "no running nimbus holds the newest {key}; start the one that has it"
            );
        }
        if let Some(leader) = leader.map(|address| BlobHolder { address, sequence }) {
            match holders.iter().position(|holder| *holder == leader) {
                Some(index) => holders.swap(0, index),
                None => holders.push(leader),
            }
        }
        Ok(holders)
    }

    /// Returns the holder's version. Writes no file if that is the one we have.
    async fn fetch(&self, holder: &BlobHolder, key: &str, path: &Path) -> Result<i64> {
        let mut nimbus = connect_to(&holder.address, &self.context.conf).await?;
        nimbus.options_mut().call_timeout = CALL_TIMEOUT;
        let version = nimbus.get_blob_meta(key).await?.version;
        if self.sources.get(key) != Some(&(holder.clone(), version)) {
            let file = tokio::fs::File::from_std(files::create_private(path)?);
            receive_blob(&mut nimbus, key, path).await?;
            // After a power failure, the timestamp file must not mark half a blob as installed.
            file.sync_all().await.at(path)?;
        }
        Ok(version)
    }
}
