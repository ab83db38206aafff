//! Everything that only the leader does, for the length of one term.
//!
//! ZooKeeper holds the truth and memory a copy of it. A request takes its topology's name lock,
//! records its intent and goes as far as it can; the topology's driver finishes what is left. So
//! a new leader, which starts every driver, needs no recovery code of its own.
//!
//! [`requests`] come from users, and [`driver`], [`liveness`] and [`cleaner`] work unasked. All of
//! them find slots through [`placement`] and store blobs through [`code`].

mod adoption;
mod cleaner;
mod code;
mod driver;
mod liveness;
mod placement;
mod protection;
mod record;
mod reload;
mod requests;
mod running;
mod status;

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::Result;
use jstorm_common::cluster::{ClusterState, Status};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Notify, RwLock};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::liveness::Vitals;
use self::placement::{Claim, Supervisors};
pub use self::placement::{Supervisor, host_names};
pub use self::requests::{Batch, Submission};
pub use self::running::{Running, State};
pub use self::status::Refused;
use crate::data::NimbusData;
use crate::errors::not_alive;
use crate::follower::Predecessor;
use crate::keyed_lock::{KeyGuard, KeyedLock};
use crate::metrics::Metrics;

pub struct Leader {
    me: Weak<Leader>,
    pub data: Arc<NimbusData>,
    /// Writes through this fail once another nimbus may lead.
    pub cluster: ClusterState,
    pub metrics: Metrics,
    pub supervisors: Supervisors,
    topologies: Mutex<BTreeMap<String, Arc<Running>>>,
    /// The slots of every topology, those still being submitted included, by id.
    claims: AsyncMutex<HashMap<String, Claim>>,
    names: KeyedLock,
    /// Readers share it, so that a slow read cannot overwrite what an edit has remembered.
    blacklist_edit: RwLock<()>,
    /// As last read or written.
    last_blacklist: Mutex<Option<Vec<String>>>,
    /// Workers are not blamed for silence before this.
    listening_since: Mutex<Instant>,
    predecessor: Mutex<Option<Predecessor>>,
    sweep_wanted: Notify,
    term: CancellationToken,
    work: TaskTracker,
}

/// A topology under its name lock. Letting go wakes its driver, to finish what was begun.
pub struct Held {
    topology: Arc<Running>,
    _name: KeyGuard,
}

impl Deref for Held {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.topology
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.topology.wake.notify_one();
    }
}

impl Leader {
    pub fn new(
        data: Arc<NimbusData>,
        fenced: ClusterState,
        predecessor: Option<Predecessor>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            supervisors: Supervisors::new(fenced.clone(), data.settings.supervisor_timeout),
            listening_since: Mutex::new(Instant::now() + data.settings.abandoned_timeout),
            predecessor: Mutex::new(predecessor),
            data,
            cluster: fenced,
            metrics: Metrics::default(),
            topologies: Mutex::default(),
            claims: AsyncMutex::default(),
            names: KeyedLock::default(),
            blacklist_edit: RwLock::default(),
            last_blacklist: Mutex::default(),
            sweep_wanted: Notify::new(),
            term: CancellationToken::new(),
            work: TaskTracker::new(),
        })
    }

    /// Takes over the topologies in ZooKeeper, and starts the monitor and the cleaner.
    pub async fn start(self: &Arc<Self>) -> Result<()> {
        self.adopt_unknown(false).await?;
        self.claim_for_orphans().await?;
        // Only now are all the slots in use known.
        self.topologies().into_iter().for_each(|topology| self.spawn_driver(topology));
        self.spawn(self.clone().monitor());
        self.spawn(self.clone().clean());
        self.spawn(self.clone().protect_nodes());
        Ok(())
    }

    /// Ends the term. Once this returns, nothing more is written in its name.
    pub async fn stop(&self) {
        self.term.cancel();
        self.work.close();
        self.work.wait().await;
    }

    /// Runs `work` unless the term ends first.
    pub async fn during_term<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.work.track_future(self.term.run_until_cancelled(work)).await
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.work.spawn(self.term.clone().run_until_cancelled_owned(work));
    }

    pub fn topologies(&self) -> Vec<Arc<Running>> {
        self.topologies.lock().values().cloned().collect()
    }

    pub fn by_id(&self, id: &str) -> Result<Arc<Running>> {
        self.topologies.lock().get(id).cloned().ok_or_else(|| not_alive(id))
    }

    /// A topology and the one that replaces it share their name for a moment.
    pub fn by_name(&self, name: &str) -> Result<Arc<Running>> {
        let topologies = self.topologies.lock();
        let named = topologies.values().filter(|topology| topology.name == name);
        named
            .min_by_key(|topology| topology.status() == Status::Killed)
            .cloned()
            .ok_or_else(|| not_alive(name))
    }

    async fn hold(&self, name: &str) -> Result<Held> {
        let guard = self.lock_name(name).await?;
        let held = Held { topology: self.by_name(name)?, _name: guard };
        // A write that failed may have landed, and the driver not have looked yet.
        if self.reload_nodes(&held).await?.exists { Ok(held) } else { Err(not_alive(name)) }
    }
}
