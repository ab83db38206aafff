//! A worker as a process of its own.

use anyhow::Result;
use jstorm_common::cluster::ClusterState;
use jstorm_common::launch::Launch;
use jstorm_common::logging;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::engine::{Graph, Language, TaskFault};
#[cfg(feature = "java")]
use crate::java::exit;
use crate::run::run_claimed;
use crate::rust::Components;

/// Runs the worker that the supervisor describes in the environment, then ends the process.
pub fn run_process(components: Components) -> ! {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = match &runtime {
        Ok(runtime) => runtime.block_on(serve(components)),
        Err(error) => Err(anyhow::anyhow!("cannot start a runtime: {error}")),
    };
    match result {
        Ok(()) => exit(0, true),
        // A task's fault is in the log already. Anything else the supervisor reads from our output.
        Err(error) if error.is::<TaskFault>() => exit(1, false),
        Err(error) => {
            eprintln!("jstorm: {error:#}");
            exit(1, false)
        }
    }
}

async fn serve(components: Components) -> Result<()> {
    let shutdown = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signals.recv().await;
            shutdown.cancel();
        });
    }
    let launch = Launch::from_env()?;
    // The supervisor takes a free lock for a dead worker, so it is held until the process is gone.
    std::mem::forget(launch.worker_dir().claim()?);
    start_log(&launch)?;
    let Some(cluster) =
        shutdown.run_until_cancelled(ClusterState::connect_waiting(&launch.conf)).await
    else {
        return Ok(());
    };
    run_claimed(&launch, &cluster?, components, shutdown).await
}

/// Where there is a JVM, logback owns and rotates the log file, and our lines go with the output.
fn start_log(launch: &Launch) -> Result<()> {
    let graph = Graph::new(&launch.topology_dir().read_code()?, &launch.conf)?;
    if graph.components.values().any(|component| component.language == Language::Java) {
        logging::to_stderr();
        return Ok(());
    }
    logging::to_file(&launch.log_file(".log"), false)
}

#[cfg(not(feature = "java"))]
fn exit(status: i32, _orderly: bool) -> ! {
    std::process::exit(status)
}
