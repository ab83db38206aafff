//! Sees one worker through its life: start, watch, stop, clean up.

mod handover;
mod silence;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::{ErrorKind, WorkerSlot, now_secs};
use jstorm_common::conf::Conf;
use jstorm_common::launch::{Launch, Runtime};
use jstorm_common::local::files;
use log::{info, warn};
use nix::sys::signal::Signal;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::silence::{Limits, silence};
use crate::code::check_files;
use crate::context::Context;
use crate::launcher::{Exit, RunningWorker, WorkerSpec};
use crate::logs::WorkerLogs;
use crate::report::Failure;

const CLEANUP_TIMEOUT_KEY: &str = "task.cleanup.timeout.sec";

pub enum Ending {
    Stopped,
    /// With status 0, as a worker does that learns before us that it has been moved.
    Quit(Failure),
    /// By SIGKILL from elsewhere, which is no sign that the next one will fail.
    Killed(Failure),
    Failed(Failure),
    /// The topology's files must be downloaded again.
    FilesDamaged(Failure),
}

pub struct Timeouts {
    silence: Limits,
    cleanup: Duration,
}

impl Timeouts {
    pub fn from_conf(conf: &Conf) -> Result<Timeouts> {
        Ok(Timeouts {
            silence: Limits::from_conf(conf)?,
            cleanup: conf.secs_or(CLEANUP_TIMEOUT_KEY, 10)?,
        })
    }
}

pub struct Keeper {
    context: Arc<Context>,
    worker_id: String,
    topology_id: String,
    port: u16,
    stop: CancellationToken,
    /// Tells that a stopping worker has let go of its slot, if that is before its exit.
    vacated: Option<oneshot::Sender<()>>,
    logs: WorkerLogs,
    started_secs: i32,
}

impl Keeper {
    pub fn new(
        context: Arc<Context>,
        worker_id: &str,
        topology_id: &str,
        port: u16,
        stop: CancellationToken,
        vacated: oneshot::Sender<()>,
    ) -> Keeper {
        let logs = WorkerLogs::from_now(&context.log_dir, topology_id, port);
        let (worker_id, topology_id) = (worker_id.to_owned(), topology_id.to_owned());
        let (vacated, started_secs) = (Some(vacated), now_secs());
        Keeper { context, worker_id, topology_id, port, stop, vacated, logs, started_secs }
    }

    pub async fn launch(mut self, slot: WorkerSlot) -> Ending {
        let failure =
            |cause| Failure::new(ErrorKind::LaunchFailed, format!("cannot start: {cause:#}"));
        let directory = self.context.local.topology(&self.topology_id);
        let topology_conf = match blocking(move || check_files(&directory)).await {
            Ok(conf) => conf,
            Err(cause) => return Ending::FilesDamaged(failure(cause)),
        };
        let runtime = runtime_of(&topology_conf);
        let ending = match self.start(slot, topology_conf).await {
            Ok(worker) => self.watch(worker, runtime).await,
            Err(cause) => Ending::Failed(failure(cause)),
        };
        clean_up(&self.context, &self.worker_id).await;
        ending
    }

    pub async fn adopt(mut self, worker: Box<dyn RunningWorker>) -> Ending {
        let conf = self.context.local.topology(&self.topology_id).read_conf().unwrap_or_default();
        let ending = self.watch(worker, runtime_of(&conf)).await;
        clean_up(&self.context, &self.worker_id).await;
        ending
    }

    async fn start(&self, slot: WorkerSlot, topology_conf: Conf) -> Result<Box<dyn RunningWorker>> {
        let context = self.context.clone();
        let launch = Launch {
            version: Launch::VERSION,
            topology_id: self.topology_id.clone(),
            supervisor_id: context.id.clone(),
            worker_id: self.worker_id.clone(),
            port: self.port,
            host: context.options.host.clone(),
            local_dir: context.local.root().to_owned(),
            log_dir: context.log_dir.clone(),
            home: context.home.clone(),
            conf: context.conf.clone(),
        };
        let output = self.logs.output().to_owned();
        blocking(move || {
            files::create_dir(&launch.worker_dir().pids())?;
            let conf = launch.conf.overlaid(&topology_conf);
            let cgroups = context.cgroups.as_ref();
            let cgroup =
                cgroups.map(|it| it.create(&launch.worker_id, &slot, &conf)).transpose()?;
            context.launcher.launch(&WorkerSpec { launch, slot, topology_conf, output, cgroup })
        })
        .await
    }

    async fn watch(&mut self, mut worker: Box<dyn RunningWorker>, runtime: Runtime) -> Ending {
        let (context, directory) =
            (self.context.clone(), self.context.local.worker(&self.worker_id));
        let failure = tokio::select! {
            biased;
            () = self.stop.cancelled() => None,
            exit = worker.exited() => {
                // Its children must not outlive it.
                worker.kill();
                let ending = match exit {
                    Exit::Status(0) => Ending::Quit,
                    _ if self.ran_out_of_memory() => Ending::Failed,
                    Exit::Signal(number) if number == Signal::SIGKILL as i32 => Ending::Killed,
                    _ => Ending::Failed,
                };
                return ending(self.explain(exit));
            }
            silence = silence(&context, &directory, runtime, self.port, &mut self.logs) => {
                if runtime == Runtime::Native {
                    // The thread that would handle TERM is the one that beats.
                    worker.kill();
                }
                let what = format!("wrote no heartbeat for {} s, and was killed", silence.as_secs());
                Some(Failure::new(ErrorKind::WorkerTimedOut, what))
            }
        };
        let lingers = runtime == Runtime::Jstorm && failure.is_none();
        let open_port = if lingers { handover::open_port(&context, self.port).await } else { None };
        worker.terminate();
        let exit = async {
            if let (Some(address), Some(vacated)) = (open_port, self.vacated.take()) {
                tokio::select! {
                    exit = worker.exited() => return exit,
                    () = handover::closed(&context, address) => {}
                }
                let _ = vacated.send(());
            }
            worker.exited().await
        };
        let grace = cleanup_timeout(&context, &self.topology_id);
        let in_time = timeout(grace, exit).await.is_ok();
        worker.kill();
        if !in_time {
            info!("the worker on port {} did not end within {grace:?}; killed it", self.port);
            worker.exited().await;
        }
        match failure {
            Some(failure) => Ending::Failed(Failure { detail: self.logs.tail(), ..failure }),
            None => Ending::Stopped,
        }
    }

    fn ran_out_of_memory(&self) -> bool {
        self.context.cgroups.as_ref().is_some_and(|it| it.ran_out_of_memory(&self.worker_id))
    }

    fn explain(&self, exit: Exit) -> Failure {
        let mut what = exit.to_string();
        if self.ran_out_of_memory() {
            what += " at its memory limit; raise worker.memory.upper.limit";
        }
        Failure {
            kind: ErrorKind::WorkerDead,
            what,
            detail: self.logs.tail(),
            may_have_reported_since: (!matches!(exit, Exit::Signal(_)))
                .then_some(self.started_secs),
        }
    }
}

/// An unreadable key counts as stock's runtime, which has the longer timeouts.
fn runtime_of(topology_conf: &Conf) -> Runtime {
    Runtime::of(topology_conf).unwrap_or(Runtime::Jstorm)
}

/// How long a worker has between TERM and KILL. The topology's value comes first.
pub fn cleanup_timeout(context: &Context, topology_id: &str) -> Duration {
    let conf = context.local.topology(topology_id).read_conf().unwrap_or_default();
    conf.secs(CLEANUP_TIMEOUT_KEY).ok().flatten().unwrap_or(context.timeouts.cleanup)
}

/// Removes what a worker that has gone leaves behind.
pub async fn clean_up(context: &Context, worker_id: &str) {
    if let Some(cgroups) = &context.cgroups {
        cgroups.remove(worker_id).await;
    }
    let directory = context.local.worker(worker_id);
    if let Err(cause) = blocking(move || Ok(files::remove(directory.path())?)).await {
        warn!("cannot remove {cause}");
    }
}
