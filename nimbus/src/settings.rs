//! The keys of `storm.yaml` that nimbus reads for itself, checked once at start.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jstorm_common::conf::Conf;
use jstorm_common::nimbus_client;
use jstorm_thrift::ClientOptions;

/// Three beats of a native worker, and a pause that a worker is meant to survive.
const ABANDONED_TIMEOUT_RANGE: (Duration, Duration) =
    (Duration::from_secs(6), Duration::from_secs(15));
/// A pass reads only memory, so there is no reason to let a lost host wait for a slow one.
const MONITOR_PERIOD_RANGE: (Duration, Duration) =
    (Duration::from_millis(100), Duration::from_secs(1));
const PERIOD_MIN: Duration = Duration::from_secs(1);

pub struct Settings {
    pub thrift: ClientOptions,
    pub monitor_period: Duration,
    pub launch_timeout: Duration,
    /// How long a worker whose supervisor has gone may be silent.
    pub abandoned_timeout: Duration,
    pub supervisor_timeout: Duration,
    pub cleaner_period: Duration,
    pub inbox_expiry: Duration,
    pub session_expiry: Duration,
    pub reserved_slots: usize,
    pub group_file: Option<PathBuf>,
    pub replicas_min: usize,
    /// `None` waits for ever.
    pub replication_wait: Option<Duration>,
}

impl Settings {
    pub fn read(conf: &Conf) -> Result<Self> {
        let mode = conf.string_or("storm.cluster.mode", "distributed")?;
        ensure!(
            mode == "distributed",
            "storm.cluster.mode is {mode:?}, but nimbus needs \"distributed\"; \
             for a cluster on one machine, run `jstorm local`"
        );
        let within = |value: Duration, (low, high)| value.clamp(low, high);
        let session_timeout = conf.millis_or("storm.zookeeper.session.timeout", 20_000)?;
        let replication_wait: i64 = conf.int_or("topology.max.replication.wait.time.sec", 60)?;
        Ok(Self {
            thrift: nimbus_client::options(conf)?,
            monitor_period: within(
                conf.secs_or("nimbus.monitor.freq.secs", 10)?,
                MONITOR_PERIOD_RANGE,
            ),
            launch_timeout: conf.secs_or("nimbus.task.launch.secs", 240)?,
            abandoned_timeout: within(session_timeout, ABANDONED_TIMEOUT_RANGE),
            supervisor_timeout: conf.secs_or("nimbus.supervisor.timeout.secs", 180)?,
            cleaner_period: conf.secs_or("nimbus.cleanup.inbox.freq.secs", 600)?.max(PERIOD_MIN),
            inbox_expiry: conf.secs_or("nimbus.inbox.jar.expiration.secs", 3600)?,
            session_expiry: conf.secs_or("nimbus.file.copy.expiration.secs", 120)?.max(PERIOD_MIN),
            reserved_slots: conf.int_or("jstorm.reserve.workers", 0)?,
            group_file: conf.path("nimbus.groupfile.path")?,
            replicas_min: conf.int_or("topology.min.replication.count", 1)?,
            replication_wait: u64::try_from(replication_wait).ok().map(Duration::from_secs),
        })
    }
}
