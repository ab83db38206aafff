//! Keeps this supervisor's node, which tells nimbus that it is up and what it offers.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::{self, SupervisorInfo, now_secs};
use jstorm_http::timeline::{About, Kind};
use log::{info, warn};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::assignments::Wanted;
use crate::context::{Context, period};
use crate::health::{Health, Severity};
use crate::http;
use crate::slots::Slots;

/// Also bounds how fast two supervisors with one id and one host can take the node from each other.
const RETRY_DELAY: Duration = Duration::from_millis(200);
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Heartbeat {
    context: Arc<Context>,
    info: SupervisorInfo,
    slots: Slots,
    period: Duration,
    started: Instant,
}

impl Heartbeat {
    /// Returns once the node is there, however long ZooKeeper takes.
    pub async fn register(context: Arc<Context>) -> Result<Heartbeat> {
        let conf = &context.conf;
        let slots = Slots::from_conf(conf)?;
        let mut info = SupervisorInfo {
            id: context.id.clone(),
            host: context.options.host.clone(),
            ports: slots.ports.clone(),
            http_port: conf.int(http::PORT_KEY)?,
            version: Some(format!("jstorm-rs {}", env!("CARGO_PKG_VERSION"))),
            // Stock's nimbus puts this into a Thrift reply.
            build_time: Some(String::new()),
            conf: conf.masked(),
            ..SupervisorInfo::default()
        };
        // The native worker has no sandbox, so such a host runs Java in stock's worker only.
        let sandboxed = conf.bool_or("java.sandbox.enable", false)?;
        info.advertise_native(context.options.java_bridge && !sandboxed);
        let period = period(conf, "supervisor.heartbeat.frequency.secs", 60)?;
        let mut heartbeat = Heartbeat { context, info, slots, period, started: Instant::now() };
        let mut node = heartbeat.context.cluster.watch_supervisor(&heartbeat.info.id);
        loop {
            heartbeat.stamp();
            match heartbeat.write().await {
                Ok(true) => break,
                Ok(false) => node.changed().await,
                Err(cause @ cluster::Error::Unavailable { .. }) => {
                    warn!("cannot register: {cause}");
                    sleep(RETRY_DELAY).await;
                }
                Err(cause) => return Err(cause.into()),
            }
        }
        let SupervisorInfo { id, host, ports, .. } = &heartbeat.info;
        info!("supervisor {id} is up on {host}, with the slots {:?}", Vec::from_iter(ports));
        Ok(heartbeat)
    }

    pub async fn run(
        &mut self,
        mut wanted: watch::Receiver<Option<Wanted>>,
        mut health: watch::Receiver<Health>,
    ) -> Infallible {
        let mut node = self.context.cluster.watch_supervisor(&self.info.id);
        let (mut next_beat, mut spare) = (Instant::now() + self.period, usize::MAX);
        loop {
            if Instant::now() >= next_beat {
                (next_beat, spare) = (Instant::now() + self.period, self.slots.spare());
                self.stamp();
            }
            let used = wanted.borrow_and_update().as_ref().map(Wanted::ports).unwrap_or_default();
            self.offer(&used, spare, &health.borrow_and_update());
            // This writes only if the node is missing or differs.
            let written = self.write().await;
            sleep(RETRY_DELAY).await;
            if let Err(cause) = written {
                warn!("cannot write this supervisor's heartbeat: {cause}");
                if matches!(cause, cluster::Error::Unavailable { .. }) {
                    continue;
                }
            }
            tokio::select! {
                () = sleep_until(next_beat) => {}
                () = node.changed() => {}
                Ok(()) = wanted.changed() => {}
                Ok(()) = health.changed() => {}
            }
        }
    }

    pub async fn unregister(&self) {
        let cluster = &self.context.cluster;
        let removing = async {
            if cluster.is_connected() && self.rival().await?.is_none() {
                cluster.unregister_supervisor(&self.info.id).await?;
            }
            cluster::Result::Ok(())
        };
        // Failing that, the node goes with the session.
        let _ = timeout(UNREGISTER_TIMEOUT, removing).await;
    }

    fn stamp(&mut self) {
        self.info.time_secs = now_secs();
        self.info.uptime_secs = self.started.elapsed().as_secs() as i32;
    }

    fn offer(&mut self, used: &BTreeSet<u16>, spare: usize, health: &Health) {
        let ports = match health.severity {
            Severity::Healthy => self.slots.offer(used, spare),
            Severity::Warning => self.slots.offer(used, 0),
            Severity::Error | Severity::Panic => BTreeSet::new(),
        };
        let (offered, all) = (ports.len(), self.slots.ports.len());
        let cause = match health.severity {
            Severity::Healthy => (offered < all).then_some("the host is under load"),
            _ => Some(health.cause.as_str()),
        };
        let message =
            cause.map(|cause| format!("offering {offered} of {all} slots, because {cause}"));
        if message.is_some() != self.info.error_message.is_some() {
            let kind = if message.is_some() { Kind::Warning } else { Kind::Note };
            let what = message.as_deref().unwrap_or("offering all its slots again");
            let text = format!("the supervisor on {} is {what}", self.info.host);
            self.context.timeline.record(kind, About::supervisor(&self.info.id), text);
        }
        self.info.error_message = message;
        self.info.ports = ports;
    }

    /// False while another host is registered under our id.
    async fn write(&self) -> cluster::Result<bool> {
        if let Some(host) = self.rival().await? {
            warn!(
                "{host} is registered under this supervisor's id {}; waiting for it to go. If \
                 storm.local.dir was copied from there, stop, remove supervisor/localstate and \
                 start again",
                self.info.id
            );
            return Ok(false);
        }
        self.context.cluster.register_supervisor(&self.info).await.map(|()| true)
    }

    async fn rival(&self) -> cluster::Result<Option<String>> {
        match self.context.cluster.supervisor(&self.info.id).await {
            Err(cluster::Error::Unreadable { .. }) => Ok(None),
            read => Ok(read?.map(|other| other.host).filter(|host| *host != self.info.host)),
        }
    }
}
