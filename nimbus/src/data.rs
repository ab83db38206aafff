//! What the parts of one nimbus share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use jstorm_common::cluster::{self, ClusterState, now_secs};
use jstorm_common::conf::Conf;
use jstorm_common::local::LocalDir;
use jstorm_http::timeline::Timeline;
use jstorm_thrift::Relay;
use tokio::sync::watch;

use crate::blobs::{BlobStore, Inbox, Transfers};
use crate::http::Token;
use crate::leader::Leader;
use crate::scheduler::Scheduler;
use crate::settings::Settings;

/// What a nimbus has for life, whether it leads or follows.
pub struct NimbusData {
    pub conf: Conf,
    pub settings: Settings,
    /// `host:port`, as others dial it.
    pub address: String,
    /// `host:port` of its HTTP server.
    pub http_address: String,
    pub token: Token,
    pub timeline: Timeline,
    pub local: LocalDir,
    pub cluster: ClusterState,
    pub scheduler: Box<dyn Scheduler>,
    pub blobs: Arc<BlobStore>,
    pub transfers: Transfers,
    pub inbox: Inbox,
    /// To the leader, while this nimbus follows.
    pub relay: Relay,
    /// Set while this nimbus leads and has taken over the cluster's state.
    pub term: watch::Sender<Option<Arc<Leader>>>,
    pub started: Instant,
    pub submitted: AtomicU32,
}

impl NimbusData {
    /// `None` while this nimbus follows.
    pub fn leader(&self) -> Option<Arc<Leader>> {
        self.term.borrow().clone()
    }

    /// The address of the leader, unless there is none or it is this nimbus's own.
    pub async fn other_leader(&self) -> cluster::Result<Option<String>> {
        Ok(self.cluster.leader().await?.filter(|leader| *leader != self.address))
    }

    pub fn uptime_secs(&self) -> i32 {
        self.started.elapsed().as_secs() as i32
    }

    pub fn next_id(&self, name: &str) -> String {
        format!("{name}-{}-{}", self.submitted.fetch_add(1, Ordering::Relaxed) + 1, now_secs())
    }
}
