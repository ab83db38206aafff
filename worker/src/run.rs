//! The life of one worker: start the engine, keep it in step with the cluster, stop it.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::address;
use jstorm_common::cluster::{self, ClusterState, ErrorKind, Status, TaskError, WorkerSlot};
use jstorm_common::launch::Launch;
use jstorm_common::local::{ContainerHeartbeat, LocalDir};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::engine::{Engine, Plan, Report, Severity, TaskFault};
use crate::heartbeats::{self, Roll};
use crate::hosts::Hosts;
use crate::metrics::Reporter;
use crate::refresh_connections::{Code, RefreshConnections, Wanted};
use crate::rust::Components;

/// Errors on their way to ZooKeeper. While it is away, further ones reach only the log.
const FAULTS_QUEUED_MAX: usize = 64;
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs the tasks of the launch's slot until `shutdown`, or until the slot is taken away.
///
/// A fatal error of a task is stored in the cluster state and then returned.
pub async fn run(
    launch: Launch,
    cluster: ClusterState,
    components: Components,
    shutdown: CancellationToken,
) -> Result<()> {
    let _claim = launch.worker_dir().claim()?;
    run_claimed(&launch, async { Ok(cluster) }, None, components, shutdown).await
}

/// Beats for the supervisor from the start, since `connecting` lasts as long as ZooKeeper is away.
pub(crate) async fn run_claimed(
    launch: &Launch,
    connecting: impl Future<Output = cluster::Result<ClusterState>>,
    code: Option<Code>,
    components: Components,
    shutdown: CancellationToken,
) -> Result<()> {
    let (roll, roll_reader) = watch::channel(Roll::default());
    let working = async {
        let Some(cluster) = shutdown.run_until_cancelled(connecting).await else { return Ok(()) };
        work(launch, &cluster?, code, components, roll, shutdown).await
    };
    tokio::select! {
        Err(error) = heartbeats::beat_for_supervisor(launch, roll_reader) => Err(error),
        outcome = working => outcome,
    }
}

async fn work(
    launch: &Launch,
    cluster: &ClusterState,
    code: Option<Code>,
    components: Components,
    roll: watch::Sender<Roll>,
    shutdown: CancellationToken,
) -> Result<()> {
    let (update_sender, mut updates) = mpsc::channel(1);
    let (faults, mut fault_reader) = mpsc::channel(FAULTS_QUEUED_MAX);
    let mut chores = JoinSet::new();
    chores.spawn(RefreshConnections::new(launch.clone(), cluster.clone(), code).run(update_sender));

    let first = shutdown.run_until_cancelled(updates.recv()).await.flatten().transpose()?;
    let Some(Wanted::Run { status, change: Some(change) }) = first else { return Ok(()) };
    let (plan, slot) = *change;
    if let Some(heartbeat) =
        ContainerHeartbeat::for_worker(&plan.conf, &LocalDir::new(launch.local_dir.clone()))?
    {
        let shutdown = shutdown.clone();
        chores.spawn(async move {
            log::error!("{:#}", heartbeat.run().await);
            shutdown.cancel();
        });
    }
    let mut engine = start_engine(launch, plan, status, &slot, components)?;
    chores.spawn(heartbeats::beat_for_nimbus(launch.clone(), cluster.clone(), roll.subscribe()));
    let (id, state) = (launch.topology_id.clone(), cluster.clone());
    chores.spawn(async move {
        while let Some(fault) = fault_reader.recv().await {
            store(&state, &id, &fault).await;
        }
    });

    let reporter = Reporter::spawn(launch, cluster);
    reporter.track(engine.tasks());
    roll.send_modify(|roll| roll.update(&engine));
    loop {
        tokio::select! {
            () = shutdown.cancelled() => break,
            Some(update) = updates.recv() => match update? {
                Wanted::Run { status, change } => {
                    if let Some(change) = change {
                        engine.replan(change.0)?;
                        reporter.track(engine.tasks());
                        roll.send_modify(|roll| roll.update(&engine));
                    }
                    engine.set_status(Some(status));
                }
                Wanted::Leave { status } => {
                    log::info!("this slot is no longer assigned");
                    engine.set_status(status);
                    break;
                }
            },
            report = engine.next_report() => match report {
                Report::Prepared => roll.send_modify(|roll| roll.update(&engine)),
                Report::Fault(fault) if fault.severity == Severity::Fatal => {
                    let _ = tokio::time::timeout(LAST_WORDS_TIMEOUT, store(cluster, &launch.topology_id, &fault)).await;
                    return Err(fault.into());
                }
                Report::Fault(fault) => drop(faults.try_send(fault)),
            },
        }
    }
    log::info!("stopping the tasks");
    engine.stop().await;
    reporter.finish().await;
    Ok(())
}

fn start_engine(
    launch: &Launch,
    plan: Plan,
    status: Status,
    slot: &WorkerSlot,
    components: Components,
) -> Result<Engine> {
    let address = (address::bind(&launch.conf, &launch.host)?, launch.port);
    let listener = TcpListener::bind(address).with_context(|| {
        format!(
            "the worker cannot listen on port {}; free it, or change supervisor.slots.ports",
            launch.port
        )
    })?;
    log::info!("running tasks {:?} of {} on port {}", slot.tasks, launch.topology_id, launch.port);
    Engine::start(plan, status, listener, Arc::new(Hosts::new(launch, slot, components)?))
}

async fn store(cluster: &ClusterState, topology_id: &str, fault: &TaskFault) {
    let kind = if matches!(fault.severity, Severity::Grave | Severity::Fatal) {
        ErrorKind::User
    } else {
        ErrorKind::Reported
    };
    let mut error = TaskError::new(kind, fault.message.trim_end());
    if fault.severity == Severity::Warning {
        error.level = "warn".into();
    }
    if let Err(cause) = cluster.report_task_error(topology_id, fault.task, &error).await {
        log::warn!("cannot store an error of task {}: {cause}", fault.task);
    }
}
