//! A worker as a process of its own.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::Conf;
use jstorm_common::launch::Launch;
use jstorm_common::{logging, signals};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpid;

use crate::engine::{Graph, Language, TaskFault};
#[cfg(feature = "java")]
use crate::java::exit;
use crate::refresh_connections::Code;
use crate::run::run_claimed;
use crate::rust::Components;
use crate::stacks;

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
            let _ = writeln!(io::stderr(), "jstorm: {error:#}");
            exit(1, false)
        }
    }
}

async fn serve(components: Components) -> Result<()> {
    let shutdown = signals::cancelled_by(signals::STOP)?;
    let launch = Launch::from_env()?;
    // The supervisor takes a free lock for a dead worker, so it is held until the process is gone.
    std::mem::forget(launch.worker_dir().claim()?);
    let files = launch.topology_dir();
    let (code, conf) = (Code::read(&files)?, launch.conf.overlaid(&files.read_conf()?));
    start_diagnostics(&launch, &code, &conf)?;
    let hooks_limit = conf.secs_or("task.cleanup.timeout.sec", 10)?;
    let connecting = ClusterState::connect_waiting(&launch.conf);
    run_claimed(&launch, connecting, Some(code), components, shutdown).await?;
    kill_group_after(hooks_limit.max(Duration::from_secs(1)));
    Ok(())
}

/// Where there is a JVM, logback owns and rotates the log file, and our lines go with the output.
fn start_diagnostics(launch: &Launch, code: &Code, conf: &Conf) -> Result<()> {
    let graph = Graph::new(&code.topology, conf)?;
    if graph.components.values().any(|component| component.language == Language::Java) {
        logging::to_stderr();
        return Ok(());
    }
    logging::to_file(&launch.log_file(".log"), false)?;
    // A JVM dumps its own threads, and would not take kindly to our unwinder.
    if let Err(cause) = stacks::serve() {
        log::warn!("thread dumps will have no stacks: {cause}");
    }
    Ok(())
}

/// A shutdown hook can hang, and there may be no supervisor to end us and our children.
fn kill_group_after(limit: Duration) {
    let _ = thread::Builder::new().name("exit-limit".into()).spawn(move || {
        thread::sleep(limit);
        log::error!("the shutdown hooks did not end within {limit:?}");
        // This names a group only if we lead one, as under a supervisor.
        let _ = killpg(getpid(), Signal::SIGKILL);
        exit(1, false)
    });
}

#[cfg(not(feature = "java"))]
fn exit(status: i32, _orderly: bool) -> ! {
    std::process::exit(status)
}
