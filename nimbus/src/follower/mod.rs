//! The election: follow until `/nimbus_master` is free, lead until it is lost, and follow again.

mod lookout;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jstorm_common::cluster::{Follower, Leadership, Watch};
use jstorm_http::timeline::{About, Kind};
use log::{info, warn};
use tokio::time::{sleep, timeout};

use self::lookout::Lookout;
pub use self::lookout::Predecessor;
use crate::data::NimbusData;
use crate::leader::Leader;

/// How often a follower refreshes its uptime and its count of missing blobs, as stock's does.
const REFRESH_PERIOD: Duration = Duration::from_secs(5);
/// How long a nimbus that lacks blobs leaves the election to a better-stocked one.
const DEFERENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
/// Stopping must not hang on a ZooKeeper that is away.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Election {
    data: Arc<NimbusData>,
    term: Option<(Leadership, Arc<Leader>)>,
    /// The leader that was last logged.
    followed: Option<String>,
    vacant_since: Option<Instant>,
    lookout: Lookout,
}

impl Election {
    pub fn new(data: Arc<NimbusData>) -> Self {
        Self {
            lookout: Lookout::start(data.clone()),
            data,
            term: None,
            followed: None,
            vacant_since: None,
        }
    }

    /// Never returns. After cancelling it, call [`Self::leave`].
    pub async fn run(&mut self) {
        let cluster = self.data.cluster.clone();
        let mut changes = Watch::any([cluster.watch_leader(), cluster.watch_connection()]);
        loop {
            if let Some((leadership, _)) = &self.term {
                leadership.lost().await;
                let text = format!("the nimbus at {} has lost the leadership", self.data.address);
                self.data.timeline.record(Kind::Leadership, About::CLUSTER, text);
                self.step_down().await;
            }
            match self.stand().await {
                Ok(()) if self.term.is_some() => {}
                Ok(()) => {
                    let pause = if self.vacant_since.is_some() { RETRY } else { REFRESH_PERIOD };
                    let _ = timeout(pause, changes.changed()).await;
                }
                Err(error) => {
                    warn!("cannot take part in the election: {error:#}");
                    self.step_down().await;
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// One round: becomes the leader if the place is free, or else registers as a follower.
    pub async fn stand(&mut self) -> Result<()> {
        let data = self.data.clone();
        let (cluster, address) = (&data.cluster, &data.address);
        let leader = cluster.leader().await?;
        // Our own address is a node that an earlier session or a failed takeover left.
        let vacant = leader.as_ref().is_none_or(|leader| leader == address);
        let outdated = if vacant { data.blobs.outdated().await? } else { 0 };
        let missing = (data.blobs.missing().await? + outdated) as i32;
        self.vacant_since = vacant.then(|| self.vacant_since.unwrap_or_else(Instant::now));
        if vacant && !self.defers(missing).await? {
            cluster.evict_leader(address).await?;
            if let Some(leadership) = cluster.claim_leadership(address).await? {
                return self.take_over(leadership).await;
            }
        }
        if let Some(leader) =
            leader.filter(|leader| !vacant && self.followed.as_ref() != Some(leader))
        {
            info!("following the nimbus at {leader}");
            self.followed = Some(leader);
        }
        let follower = Follower {
            address: address.clone(),
            uptime_secs: data.uptime_secs(),
            missing_blobs: Some(missing),
            native: true,
        };
        Ok(cluster.register_follower(&follower).await?)
    }

    async fn defers(&self, missing: i32) -> Result<bool> {
        let followers = self.data.cluster.followers().await?;
        // Stock takes any leader on its own host for itself, and then two nimbuses would lead.
        if followers.iter().any(|other| is_stock_beside(other, &self.data.address)) {
            return Ok(true);
        }
        if missing == 0 || self.vacant_since.is_some_and(|since| since.elapsed() >= DEFERENCE) {
            return Ok(false);
        }
        let is_better = |other: &Follower| {
            other.address != self.data.address && other.missing_blobs.is_some_and(|it| it < missing)
        };
        Ok(followers.iter().any(is_better))
    }

    async fn take_over(&mut self, leadership: Leadership) -> Result<()> {
        let leader = Leader::new(
            self.data.clone(),
            leadership.cluster().clone(),
            self.lookout.predecessor(),
        );
        (self.term, self.followed, self.vacant_since) =
            (Some((leadership, leader.clone())), None, None);
        self.data.cluster.unregister_follower(&self.data.address).await?;
        leader.start().await?;
        let (address, count) = (&self.data.address, leader.topologies().len());
        let text =
            format!("the nimbus at {address} leads the cluster, which runs {count} topologies");
        self.data.timeline.record(Kind::Leadership, About::CLUSTER, text);
        self.data.term.send_replace(Some(leader));
        Ok(())
    }

    async fn step_down(&mut self) {
        self.data.term.send_replace(None);
        if let Some((leadership, leader)) = &self.term {
            leader.stop().await;
            // If this fails, the node goes with the session, or the next round finds it again.
            let _ = timeout(FAREWELL_TIMEOUT, leadership.resign()).await;
        }
        self.term = None;
    }

    /// Frees this nimbus's nodes, so that a standby need not wait for the session to end.
    pub async fn leave(&mut self) {
        self.step_down().await;
        let _ =
            timeout(FAREWELL_TIMEOUT, self.data.cluster.unregister_follower(&self.data.address))
                .await;
    }
}

/// Whether `other` is a stock nimbus on another port of the host in `address`.
fn is_stock_beside(other: &Follower, address: &str) -> bool {
    let hosts = [&other.address, address].map(|it| it.rsplit_once(':').map(|(host, _)| host));
    !other.native && other.address != address && hosts[0] == hosts[1]
}
