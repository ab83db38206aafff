//! The daemons of a local cluster, as tasks of its runtime.

use std::sync::Arc;

use anyhow::Result;
use jstorm_common::cluster::{ClusterState, topology_name};
use jstorm_common::conf::Conf;
use jstorm_common::launch::Launch;
use jstorm_nimbus::{DrpcServer, NimbusServer};
use jstorm_supervisor::{Supervisor, SupervisorOptions, TaskLauncher};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{LOOPBACK, Program, Programs};

pub struct Daemons {
    pub web_ui_url: String,
    /// Each with what stops it. The supervisor is first, since its workers need the others.
    running: Vec<(CancellationToken, JoinHandle<Result<()>>)>,
}

impl Daemons {
    /// Adds the ports that DRPC was given to `conf`.
    pub async fn start(conf: &mut Conf, state: &ClusterState, programs: Programs) -> Result<Self> {
        let drpc = DrpcServer::bind(conf)?;
        conf.set("drpc.port", drpc.port());
        conf.set("drpc.invocations.port", drpc.invocations_port());
        let launcher = Arc::new(launcher(state.clone(), programs));
        let options =
            SupervisorOptions { host: LOOPBACK.to_owned(), stop_workers: true, java_bridge: false };
        let supervisor = Supervisor::start(conf.clone(), state.clone(), launcher, options).await?;
        let nimbus = NimbusServer::start(conf.clone(), state.clone()).await?;
        let web_ui_url = nimbus.web_ui_url();
        let stops: [CancellationToken; 3] = Default::default();
        let answering = drpc.run(stops[2].clone());
        let tasks = [
            tokio::spawn(supervisor.run(stops[0].clone())),
            tokio::spawn(nimbus.run(stops[1].clone())),
            tokio::spawn(async move {
                answering.await;
                Ok(())
            }),
        ];
        Ok(Self { web_ui_url, running: stops.into_iter().zip(tasks).collect() })
    }

    pub async fn stop(&mut self) {
        for (stop, daemon) in self.running.drain(..) {
            stop.cancel();
            if let Ok(Err(error)) = daemon.await {
                log::warn!("{error:#}");
            }
        }
    }
}

/// Runs each worker in this process, with the components that its topology was submitted with.
fn launcher(state: ClusterState, programs: Programs) -> TaskLauncher {
    TaskLauncher::new(move |launch: Launch, stop| {
        let program = programs.lock().get(topology_name(&launch.topology_id)).cloned();
        let state = state.clone();
        async move {
            let Some(Program { components, progress, workers }) = program else { return Ok(()) };
            let ended =
                workers.track_future(jstorm_worker::run(launch, state, components, stop)).await;
            ended.inspect_err(|error| progress.fail(format!("{error:#}")))
        }
    })
}
