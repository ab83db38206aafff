//! The leader and its followers.

use std::time::Duration;

use futures::future::try_join_all;
use log::warn;

use super::paths::{self, ELECTION, FOLLOWER_DETAILS, FOLLOWERS, LEADER};
use super::root::{self, DEFAULT_ROOT, Occupant, STOCK_ROOT};
use super::{ClusterState, Error, Node, Result, Store, Watch};
use crate::conf::Conf;
use crate::java_serial;

const MISSING_BLOBS_KEY: &str = "nimbus.differ.count.zk";
/// Ours alone. Stock reads only the key above.
const NATIVE_KEY: &str = "nimbus.native";
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Follower {
    /// `host:port`
    pub address: String,
    pub uptime_secs: i32,
    /// How many blobs it lacks, once it has counted.
    pub missing_blobs: Option<i32>,
    /// Whether it is one of ours, and not a stock nimbus.
    pub native: bool,
}

/// Ownership of `/nimbus_master`. ZooKeeper removes the node only when the session ends, and
/// refuses that session's writes from then on, so the session is the fence.
pub struct Leadership {
    cluster: ClusterState,
}

impl Leadership {
    /// Writes through this fail with [`Error::Fenced`] once the session is over.
    pub fn cluster(&self) -> &ClusterState {
        &self.cluster
    }

    /// Resolves when the node is known to be gone or another's. An outage alone decides nothing.
    pub async fn lost(&self) {
        let store = &self.cluster.store;
        let mut watch = self.cluster.watch_leader();
        loop {
            match store.get(LEADER).await {
                Ok(Some(node)) if store.owns(&node) => watch.changed().await,
                Ok(_) | Err(Error::Fenced) => return,
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    /// Frees the node at once. Stop writing first: the session stays valid.
    pub async fn resign(&self) -> Result<()> {
        for store in self.cluster.signpost().iter().chain([&self.cluster.store]) {
            match store.delete_if(LEADER, &|node| store.owns(node)).await {
                Ok(()) | Err(Error::Fenced) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl ClusterState {
    /// The leader's `host:port`.
    pub async fn leader(&self) -> Result<Option<String>> {
        let Some(node) = self.store.get(LEADER).await? else { return Ok(None) };
        String::from_utf8(node.data).map(Some).map_err(|cause| self.unreadable(LEADER, cause))
    }

    pub fn watch_leader(&self) -> Watch {
        self.store.watch_node(LEADER)
    }

    /// Stands for election. `None` means that another nimbus leads, or is standing just now.
    pub async fn claim_leadership(&self, address: &str) -> Result<Option<Leadership>> {
        let cluster = ClusterState { store: self.store.fenced(), ..self.clone() };
        match cluster.in_turn(cluster.store.claim(LEADER, address.as_bytes())).await {
            Ok(Some(true)) => {}
            Ok(_) => return Ok(None),
            Err(Error::Fenced) => return Box::pin(self.claim_leadership(address)).await,
            Err(error) => return Err(error),
        }
        if let Some(signpost) = cluster.signpost()
            && let Err(error) = sign(&signpost, address).await
        {
            warn!("stock clients need storm.zookeeper.root: {DEFAULT_ROOT} to find us: {error}");
        }
        Ok(Some(Leadership { cluster }))
    }

    /// Removes the node that a killed predecessor left, so that a restart need not wait for its
    /// session to time out. The caller must be listening on `address`: that proves it dead.
    pub async fn evict_leader(&self, address: &str) -> Result<()> {
        let cluster = ClusterState { store: self.store.fenced(), ..self.clone() };
        let is_left_over = |node: &Node| node.data == address.as_bytes() && !self.store.owns(node);
        for store in cluster.signpost().iter().chain([&cluster.store]) {
            if store.get(LEADER).await?.is_some_and(|node| is_left_over(&node)) {
                cluster.in_turn(store.delete_if(LEADER, &is_left_over)).await?;
            }
        }
        Ok(())
    }

    /// Runs `step` on this fenced session unless another nimbus is in the middle of one. ZooKeeper
    /// cannot delete by owner, so an eviction could otherwise hit the node of a newer leader.
    async fn in_turn<T>(&self, step: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        if !self.store.claim(ELECTION, &[]).await? {
            return Ok(None);
        }
        let outcome = step.await;
        self.store.delete_if(ELECTION, &|node| self.store.owns(node)).await?;
        outcome.map(Some)
    }

    /// Where stock clients that share our `storm.yaml` look for the leader, if not in our root.
    fn signpost(&self) -> Option<Store> {
        (self.root_is_implied && self.root() == DEFAULT_ROOT)
            .then(|| self.store.rooted_at(STOCK_ROOT))
    }

    pub async fn followers(&self) -> Result<Vec<Follower>> {
        let addresses = self.store.children(FOLLOWERS).await?;
        let followers = try_join_all(addresses.into_iter().map(|address| self.follower(address)));
        Ok(followers.await?.into_iter().flatten().collect())
    }

    async fn follower(&self, address: String) -> Result<Option<Follower>> {
        let Some(node) = self.store.get(&paths::child(FOLLOWERS, &address)?).await? else {
            return Ok(None);
        };
        // One whose detail is damaged counts as a stock nimbus, which promises the least.
        let path = paths::child(FOLLOWER_DETAILS, &address)?;
        let detail = match self.read::<Option<Conf>>(&path).await {
            Err(Error::Unreadable { .. }) => Conf::new(),
            detail => detail?.flatten().unwrap_or_default(),
        };
        Ok(Some(Follower {
            address,
            uptime_secs: String::from_utf8_lossy(&node.data).parse().unwrap_or(0),
            missing_blobs: detail.int(MISSING_BLOBS_KEY).unwrap_or(None),
            native: detail.bool_or(NATIVE_KEY, false).unwrap_or(false),
        }))
    }

    /// Watches the list of followers.
    pub fn watch_followers(&self) -> Watch {
        self.store.watch_children(FOLLOWERS)
    }

    pub async fn register_follower(&self, follower: &Follower) -> Result<()> {
        let mut detail = Conf::new().with(NATIVE_KEY, follower.native);
        if let Some(count) = follower.missing_blobs {
            detail.set(MISSING_BLOBS_KEY, count);
        }
        // The detail goes first, so that nobody takes us for a stock nimbus in between.
        self.hold(FOLLOWER_DETAILS, &follower.address, &java_serial::to_bytes(&detail)).await?;
        self.hold(FOLLOWERS, &follower.address, follower.uptime_secs.to_string().as_bytes()).await
    }

    pub async fn unregister_follower(&self, address: &str) -> Result<()> {
        self.remove(FOLLOWERS, address).await?;
        self.remove(FOLLOWER_DETAILS, address).await
    }
}

/// Puts our address where stock clients look, unless a cluster lives there.
async fn sign(signpost: &Store, address: &str) -> Result<()> {
    if matches!(root::survey(signpost).await?, Occupant::Nothing | Occupant::StoppedCluster) {
        signpost.claim(LEADER, address.as_bytes()).await?;
    }
    Ok(())
}
