//! Starting and stopping the supervisor.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use jstorm_common::cluster::{ClusterState, ROOT_KEY};
use jstorm_common::conf::Conf;
use jstorm_common::local::{ContainerHeartbeat, LocalDir, PidFile, files};
use jstorm_http::timeline::Timeline;
use log::info;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::assignments::Feed;
use crate::context::{Context, period};
use crate::health::{Health, HealthChecks};
use crate::heartbeat::Heartbeat;
use crate::host::Host;
use crate::keeper::Timeouts;
use crate::launcher::{Cgroups, Launcher};
use crate::logs::LogExpiry;
use crate::{http, saved_state};

#[derive(Clone, Debug)]
pub struct SupervisorOptions {
    /// The address that others dial.
    pub host: String,
    /// Ends the workers with the supervisor, where normally they stay for its successor.
    pub stop_workers: bool,
    /// Whether this build's native worker can host Java components.
    pub java_bridge: bool,
}

impl Default for SupervisorOptions {
    fn default() -> SupervisorOptions {
        SupervisorOptions { host: "127.0.0.1".to_owned(), stop_workers: false, java_bridge: true }
    }
}

pub struct Supervisor {
    context: Arc<Context>,
    heartbeat: Heartbeat,
    http: jstorm_http::Server,
    routes: axum::Router,
    log_expiry: LogExpiry,
    health_checks: Option<HealthChecks>,
    container: ContainerHeartbeat,
    _pid_file: PidFile,
}

impl Supervisor {
    /// Checks the conf, takes the local directory and registers in the cluster.
    pub async fn start(
        conf: Conf,
        cluster: ClusterState,
        launcher: Arc<dyn Launcher>,
        options: SupervisorOptions,
    ) -> Result<Supervisor> {
        let local = LocalDir::from_conf(&conf)?;
        let pid_file = PidFile::acquire(local.supervisor_pids())?;
        // The folder stays, since a full disk may have no room to make it again.
        for name in files::names(&local.supervisor_tmp())? {
            files::remove(&local.supervisor_tmp().join(name))?;
        }
        for directory in [local.supervisor_tmp(), local.topologies(), local.workers()] {
            files::create_dir(&directory)?;
        }
        let home = conf.path("jstorm.home")?;
        let conf = conf.with(ROOT_KEY, cluster.root()).with("storm.local.dir", local.root());
        let http = jstorm_http::Server::bind(&conf, &options.host, http::PORT_KEY, 8622).await?;
        // The heartbeat gives this port out.
        let conf = conf.with(http::PORT_KEY, http.port());
        let id = saved_state::supervisor_id(&local)?;
        let container = ContainerHeartbeat::for_supervisor(&conf, &local)?;
        let health_checks = HealthChecks::from_conf(&conf)?;
        let context = Arc::new(Context {
            timeline: Timeline::open(
                local.supervisor().join("timeline.jsonl"),
                format!("supervisor {id}"),
            ),
            id,
            cgroups: Cgroups::from_conf(&conf).context("supervisor.enable.cgroup is on")?,
            monitor_period: period(&conf, "supervisor.monitor.frequency.secs", 10)?,
            timeouts: Timeouts::from_conf(&conf)?,
            log_dir: jstorm_http::logs::directory(&conf)?,
            options,
            conf,
            cluster,
            local,
            home,
            launcher,
        });
        let routes = http::routes(&context)?;
        let log_expiry = LogExpiry::from_conf(&context.conf)?;
        let heartbeat = Heartbeat::register(context.clone()).await?;
        Ok(Supervisor {
            context,
            heartbeat,
            http,
            routes,
            log_expiry,
            health_checks,
            container,
            _pid_file: pid_file,
        })
    }

    /// Runs until `shutdown`, or fails when a health check or the container demands an exit.
    pub async fn run(self, shutdown: CancellationToken) -> Result<()> {
        let Supervisor {
            context,
            mut heartbeat,
            http,
            routes,
            log_expiry,
            health_checks,
            container,
            _pid_file,
        } = self;
        let (wanted_sender, wanted) = watch::channel(None);
        let (health_sender, health) = watch::channel(Health::default());
        let (upgraded_sender, upgraded) = mpsc::unbounded_channel();
        let mut host = Host::recover(context.clone(), upgraded_sender)?;
        let outcome = tokio::select! {
            () = shutdown.cancelled() => Ok(()),
            error = host.run(wanted.clone(), health.clone()) => Err(error),
            error = container.run() => Err(error),
            never = Feed::new(context.clone()).run(wanted_sender, upgraded) => match never {},
            never = http.serve(routes) => match never {},
            never = log_expiry.run(&context) => match never {},
            never = heartbeat.run(wanted, health) => match never {},
            never = HealthChecks::run(health_checks, health_sender) => match never {},
        };
        heartbeat.unregister().await;
        host.leave().await;
        info!("supervisor {} has stopped", context.id);
        outcome
    }
}
