//! `nimbus`, `supervisor` and `drpc`: each runs in the foreground until a signal.

pub mod init;
pub mod local;

use std::backtrace::Backtrace;
use std::sync::Arc;

use anyhow::Result;
use clap::ValueEnum;
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::{Conf, Layers};
use jstorm_common::{address, logging, signals};
use jstorm_nimbus::{DrpcServer, NimbusServer};
use jstorm_supervisor::{ProcessLauncher, Supervisor, SupervisorOptions};
use tokio::signal::unix::SignalKind;
use tokio_util::sync::CancellationToken;

use super::{Exit, manual};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Daemon {
    Nimbus,
    Supervisor,
    Drpc,
}

impl Daemon {
    pub fn name(self) -> &'static str {
        match self {
            Daemon::Nimbus => "nimbus",
            Daemon::Supervisor => "supervisor",
            Daemon::Drpc => "drpc",
        }
    }
}

pub async fn run(daemon: Daemon, layers: &Layers) -> Result<()> {
    let (name, conf) = (daemon.name(), &layers.conf);
    let log_dir = conf.require("jstorm.log.dir", Conf::path)?;
    logging::to_file(&log_dir.join(format!("{name}.log")), true)?;
    // Standard error may lead nowhere.
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}\n{}", Backtrace::force_capture())));
    let source = layers.file.as_ref().map_or("the defaults".into(), |file| file.to_string_lossy());
    log::info!("jstorm {} starts {name} with {source}", manual::version());
    layers.document.warnings.iter().for_each(|warning| log::warn!("{warning}"));

    // A daemon outlives the terminal that it was started from.
    signals::cancelled_by([SignalKind::hangup()])?;
    let shutdown = signals::cancelled_by(signals::STOP)?;
    match serve(daemon, conf, shutdown).await {
        Ok(()) => log::info!("{name} has stopped"),
        Err(error) => {
            log::error!("{error:#}");
            return Err(Exit(1).into());
        }
    }
    Ok(())
}

async fn serve(daemon: Daemon, conf: &Conf, shutdown: CancellationToken) -> Result<()> {
    if daemon == Daemon::Drpc {
        DrpcServer::bind(conf)?.run(shutdown).await;
        return Ok(());
    }
    // Read before any wait, since an upgrade may replace the file meanwhile.
    let program = std::env::current_exe()?;
    let Some(cluster) = shutdown.run_until_cancelled(ClusterState::connect_waiting(conf)).await
    else {
        return Ok(());
    };
    let cluster = cluster?;
    // A start can wait for ZooKeeper too, so a signal must be able to end it.
    let serving = async {
        if daemon == Daemon::Nimbus {
            let starting = NimbusServer::start(conf.clone(), cluster.clone());
            let Some(nimbus) = shutdown.run_until_cancelled(starting).await else { return Ok(()) };
            return nimbus?.run(shutdown).await;
        }
        let launcher = Arc::new(ProcessLauncher::new(program));
        let starting =
            Supervisor::start(conf.clone(), cluster.clone(), launcher, supervisor_options(conf)?);
        let Some(supervisor) = shutdown.run_until_cancelled(starting).await else { return Ok(()) };
        supervisor?.run(shutdown).await
    };
    let outcome = serving.await;
    cluster.close().await;
    outcome
}

fn supervisor_options(conf: &Conf) -> Result<SupervisorOptions> {
    Ok(SupervisorOptions {
        host: address::advertised_by("supervisor", conf)?,
        java_bridge: jstorm_worker::HAS_JAVA_BRIDGE,
        ..SupervisorOptions::default()
    })
}
