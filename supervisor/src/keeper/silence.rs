//! Decides when a worker that still runs has stopped working.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use jstorm_common::conf::Conf;
use jstorm_common::launch::Runtime;
use jstorm_common::local::WorkerDir;
use log::warn;
use tokio::time::{Instant, sleep, timeout};

use crate::context::Context;
use crate::logs::WorkerLogs;

const STOCK_KEY: &str = "supervisor.worker.timeout.secs";
const NATIVE_KEY: &str = "supervisor.native.worker.timeout.secs";
const POLL_PERIOD_MAX: Duration = Duration::from_secs(1);
const KNOCK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Limits {
    first_beat: Duration,
    /// A stock worker beats from its JVM, which the collector can stop for long.
    stock: Duration,
    native: Duration,
}

impl Limits {
    pub fn from_conf(conf: &Conf) -> Result<Limits> {
        Ok(Limits {
            first_beat: conf.secs_or("supervisor.worker.start.timeout.secs", 120)?,
            stock: conf.secs_or(STOCK_KEY, 240)?,
            native: conf.secs(NATIVE_KEY)?.map_or_else(|| conf.secs_or(STOCK_KEY, 20), Ok)?,
        })
    }
}

/// Resolves, with the limit that was passed, when the worker has stopped beating.
///
/// Only a change of the beat counts, so setting the time of day kills nobody. A native worker
/// whose disk is full or stuck cannot beat, so it is also asked at its port.
pub async fn silence(
    context: &Context,
    directory: &WorkerDir,
    runtime: Runtime,
    port: u16,
    logs: &mut WorkerLogs,
) -> Duration {
    let (limits, period) = (&context.timeouts.silence, context.monitor_period.min(POLL_PERIOD_MAX));
    let next_beat = if runtime == Runtime::Native { limits.native } else { limits.stock };
    let (mut last_beat, mut silent, mut limit) = (None, Duration::ZERO, limits.first_beat);
    let mut warned = false;
    while silent <= limit {
        let began = Instant::now();
        sleep(period).await;
        logs.rotate().await;
        let beat = directory.read_heartbeat().ok().flatten().map(|beat| beat.time_secs);
        let beats = beat.is_some() && beat != last_beat;
        // The lock file shows a native worker that has started. Without it, whatever answers at the
        // port is some other process.
        let answers = !beats
            && silent > next_beat / 2
            && directory.lock().exists()
            && timeout(KNOCK_TIMEOUT, knock(context, port)).await.unwrap_or(false);
        if answers && !std::mem::replace(&mut warned, true) {
            let folder = directory.path().display();
            warn!("the worker on port {port} runs, but writes no heartbeat to {folder}");
        }
        if beats || answers {
            (last_beat, silent, limit) = (beat.or(last_beat), Duration::ZERO, next_beat);
        } else {
            // While we were stopped ourselves, as with the whole machine, the worker was too.
            silent += began.elapsed().min(period + KNOCK_TIMEOUT);
        }
    }
    limit
}

async fn knock(context: &Context, port: u16) -> bool {
    let Ok(bound) = context.worker_ip().await else { return false };
    let ip = if bound.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { bound };
    context.launcher.knock(SocketAddr::new(ip, port)).await
}
