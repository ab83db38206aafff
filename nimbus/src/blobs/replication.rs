//! Keeps this nimbus's copies equal to the newest that any running nimbus holds.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use jstorm_common::cluster::{BlobHolder, Watch};
use jstorm_common::nimbus_client::receive_blob;
use jstorm_thrift::NimbusClient;
use log::{info, warn};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{BlobStore, Source, keys, versions};
use crate::settings::Settings;

const RETRY: Duration = Duration::from_secs(2);
const RESYNC_PERIOD: Duration = Duration::from_secs(60);

impl BlobStore {
    /// Runs for as long as the nimbus does, leader or not, with one task for each blob.
    pub async fn replicate(self: &Arc<Self>) {
        let mut listing = self.cluster.watch_blob_keys();
        let mut followed = HashMap::new();
        loop {
            if let Err(error) = self.follow_listed(&mut followed).await {
                warn!("cannot bring the blob store up to date: {error:#}");
                sleep(RETRY).await;
                continue;
            }
            let _ = timeout(RESYNC_PERIOD, listing.changed()).await;
        }
    }

    async fn follow_listed(
        self: &Arc<Self>,
        followed: &mut HashMap<String, AbortOnDropHandle<()>>,
    ) -> Result<()> {
        // A blob is listed before it is stored, so one stored after this line is not judged.
        let mut unlisted = BTreeSet::from_iter(self.disk.keys());
        let listed = BTreeSet::from_iter(self.cluster.blob_keys().await?);
        unlisted.retain(|key| !listed.contains(key));
        unlisted.extend(followed.extract_if(|key, _| !listed.contains(key)).map(|(key, _)| key));
        for key in listed {
            followed.entry(key).or_insert_with_key(|key| {
                AbortOnDropHandle::new(tokio::spawn(self.clone().follow(key.clone())))
            });
        }
        for key in unlisted {
            let _guard = self.locks.lock(&key).await;
            // Unless it has just been made again.
            if self.disk.holds(&key) && self.cluster.blob_holders(&key).await?.is_empty() {
                self.disk.remove(&key).with_context(|| format!("cannot delete {key}"))?;
            }
        }
        Ok(())
    }

    async fn follow(self: Arc<Self>, key: String) {
        if let Err(error) = keys::check(&key) {
            return warn!("ignoring a node under /blobstore: {error}");
        }
        let mut holders = self.cluster.watch_blob_holders(&key);
        loop {
            match self.sync(&key).await {
                Ok(_) => holders.changed().await,
                Err(error) => {
                    warn!("{error:#}");
                    let _ = timeout(RETRY, holders.changed()).await;
                }
            }
        }
    }

    /// Fetches the blob if another nimbus has a newer one, and registers as its holder.
    /// Returns whether the blob exists and is held.
    pub(super) async fn sync(&self, key: &str) -> Result<bool> {
        let _guard = self.locks.lock(key).await;
        let (own, others): (Vec<_>, Vec<_>) = self
            .cluster
            .blob_holders(key)
            .await?
            .into_iter()
            .partition(|holder| holder.address == self.address);
        let registered = own.first().map(|holder| holder.sequence);
        // A user's blob or a backup may have been deleted and made again, and then numbers repeat.
        let is_made_once = !keys::owners(key).is_empty() && !keys::is_backup(key);
        let known = self.disk.sequence(key).filter(|_| registered.is_some() || is_made_once);
        let mut newest = others.first().map(|holder| holder.sequence);
        if newest.is_some() && self.disk.holds(key) && known.is_none() {
            // Stock's copy or a user's blob, which may be what a lagging follower is yet to get.
            let current = versions(&self.cluster, key).await?.map(|it| it.confirmed);
            newest = newest.filter(|_| newest >= current);
        }
        let sequence = match (newest.filter(|_| newest > known), self.disk.sequence(key)) {
            (Some(newest), _) => {
                self.fetch(key, others.iter().filter(|holder| holder.sequence == newest)).await?;
                newest
            }
            (None, Some(sequence)) => {
                // A number that was never given out is that of the deleted blob.
                if known.is_none()
                    && versions(&self.cluster, key).await?.is_some_and(|it| it.issued < sequence)
                {
                    return Ok(false);
                }
                sequence
            }
            (None, None) if self.disk.holds(key) => {
                // Left by a stock nimbus, and nobody has a current copy to offer.
                let sequence = versions(&self.cluster, key).await?.map_or(1, |it| it.issued);
                self.disk.set_sequence(key, sequence)?;
                sequence
            }
            (None, None) => return Ok(false),
        };
        let holder = BlobHolder { address: self.address.clone(), sequence };
        if registered == Some(sequence) || self.cluster.register_blob_holder(key, &holder).await? {
            return Ok(true);
        }
        self.disk.remove(key)?;
        Ok(false)
    }

    async fn fetch(&self, key: &str, holders: impl Iterator<Item = &BlobHolder>) -> Result<()> {
        let _permit = self.downloads.acquire().await?;
        let mut outcome = Ok(());
        for holder in holders {
            outcome = self.fetch_from(key, holder).await;
            if outcome.is_ok() {
                info!("copied {key} from {}", holder.address);
                break;
            }
        }
        outcome.with_context(|| format!("cannot copy {key} from another nimbus"))
    }

    async fn fetch_from(&self, key: &str, holder: &BlobHolder) -> Result<()> {
        let mut source = NimbusClient::connect(&holder.address, self.thrift).await?;
        let scratch = self.disk.scratch()?;
        receive_blob(&mut source, key, &scratch).await?;
        let meta = source.get_blob_meta(key).await?.settable;
        let staged = self.disk.stage(Source::Move(scratch.to_path_buf())).await?;
        Ok(self.disk.install(key, staged, holder.sequence, Some(meta))?)
    }

    /// How many listed blobs this nimbus lacks.
    pub async fn missing(&self) -> Result<usize> {
        Ok(self.cluster.blob_keys().await?.iter().filter(|key| !self.disk.holds(key)).count())
    }

    /// How many it holds in an old version. This costs a read for each blob.
    pub async fn outdated(&self) -> Result<usize> {
        let keys = self.disk.keys();
        let behind = try_join_all(keys.iter().map(|key| self.is_behind(key))).await?;
        Ok(behind.into_iter().filter(|behind| *behind).count())
    }

    /// Whether a newer version than ours was ever confirmed.
    async fn is_behind(&self, key: &str) -> Result<bool> {
        let Some(own) = self.disk.sequence(key) else { return Ok(false) };
        Ok(versions(&self.cluster, key).await?.is_some_and(|it| it.confirmed > own))
    }

    /// Whether that is still so after asking the running nimbuses.
    pub async fn stays_behind(&self, key: &str) -> Result<bool> {
        Ok(self.is_behind(key).await? && self.sync(key).await? && self.is_behind(key).await?)
    }

    /// Waits up to `follower_wait` until every live follower holds `keys`, and for a bounded time
    /// until there are at least `topology.min.replication.count` copies.
    pub async fn await_copies(
        &self,
        keys: &[String],
        settings: &Settings,
        follower_wait: Duration,
    ) -> Result<()> {
        let started = Instant::now();
        let mut changes = None;
        loop {
            let followers = self.cluster.followers().await?;
            if followers.is_empty() && settings.replicas_min <= 1 {
                return Ok(());
            }
            let (mut too_few, mut lagging) = (false, BTreeSet::new());
            for (key, mut holders) in keys
                .iter()
                .zip(try_join_all(keys.iter().map(|key| self.cluster.blob_holders(key))).await?)
            {
                holders.retain(|holder| Some(holder.sequence) >= self.disk.sequence(key));
                too_few |= holders.len() < settings.replicas_min;
                let addresses = followers.iter().map(|follower| &follower.address);
                lagging
                    .extend(addresses.filter(|address| {
                        holders.iter().all(|holder| holder.address != **address)
                    }));
            }
            let limit = settings.replication_wait.unwrap_or(Duration::MAX);
            let limit = match (too_few, lagging.is_empty()) {
                (false, true) => return Ok(()),
                (false, false) => limit.min(follower_wait),
                (true, _) => limit,
            };
            let Some(left) = limit.checked_sub(started.elapsed()) else {
                warn!(
                    "going on although {keys:?} have too few copies; followers without them: {lagging:?}"
                );
                return Ok(());
            };
            match &mut changes {
                None => {
                    let holders = keys.iter().map(|key| self.cluster.watch_blob_holders(key));
                    changes = Some(Watch::any(holders.chain([self.cluster.watch_followers()])));
                }
                Some(changes) => drop(timeout(left.min(RETRY), changes.changed()).await),
            }
        }
    }
}
