//! What every part of one supervisor shares.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::address;
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::Conf;
use jstorm_common::local::LocalDir;
use jstorm_http::timeline::{About, Kind, Timeline};

use crate::SupervisorOptions;
use crate::keeper::Timeouts;
use crate::launcher::{Cgroups, Launcher};

/// Keeps a period of zero in the conf from becoming a busy loop.
const PERIOD_MIN: Duration = Duration::from_millis(50);

pub struct Context {
    pub id: String,
    pub options: SupervisorOptions,
    pub conf: Conf,
    pub cluster: ClusterState,
    pub local: LocalDir,
    pub home: Option<PathBuf>,
    pub log_dir: PathBuf,
    pub timeline: Timeline,
    pub launcher: Arc<dyn Launcher>,
    pub cgroups: Option<Cgroups>,
    /// How often things are looked at again without a hint that they changed.
    pub monitor_period: Duration,
    pub timeouts: Timeouts,
}

impl Context {
    /// Adds to the timeline. `what` completes "the worker ...".
    pub fn record(&self, kind: Kind, topology_id: &str, port: u16, what: &str) {
        let host = &self.options.host;
        let text = format!("the worker of {topology_id} on {host}:{port} {what}");
        self.timeline.record(kind, About::worker(topology_id, &self.id, port), text);
    }

    /// The address that this host's workers listen on.
    pub async fn worker_ip(&self) -> Result<IpAddr> {
        let (conf, host) = (self.conf.clone(), self.options.host.clone());
        blocking(move || address::bind(&conf, &host)).await
    }
}

pub fn period(conf: &Conf, key: &str, default_secs: u64) -> Result<Duration> {
    Ok(conf.secs_or(key, default_secs)?.max(PERIOD_MIN))
}
