//! Workers as tasks of the supervisor's own process, for `LocalCluster`.

use std::net::SocketAddr;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use jstorm_common::launch::Launch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Exit, Launcher, RunningWorker, WorkerSpec};

type Run = dyn Fn(Launch, CancellationToken) -> BoxFuture<'static, Result<()>> + Send + Sync;

pub struct TaskLauncher(Box<Run>);

impl TaskLauncher {
    /// `run` is the worker. It should return once its token is cancelled.
    pub fn new<Running>(
        run: impl Fn(Launch, CancellationToken) -> Running + Send + Sync + 'static,
    ) -> TaskLauncher
    where
        Running: Future<Output = Result<()>> + Send + 'static,
    {
        TaskLauncher(Box::new(move |launch, shutdown| run(launch, shutdown).boxed()))
    }
}

impl Launcher for TaskLauncher {
    fn launch(&self, spec: &WorkerSpec) -> Result<Box<dyn RunningWorker>> {
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(self.0(spec.launch.clone(), shutdown.clone()));
        Ok(Box::new(Task { task, shutdown }))
    }

    /// A task cannot be frozen without us.
    fn knock(&self, _address: SocketAddr) -> BoxFuture<'static, bool> {
        Box::pin(async { true })
    }
}

struct Task {
    task: JoinHandle<Result<()>>,
    shutdown: CancellationToken,
}

impl RunningWorker for Task {
    fn exited(&mut self) -> BoxFuture<'_, Exit> {
        let exit = |ended| match ended {
            Ok(Ok(())) => Exit::Status(0),
            Ok(Err(cause)) => Exit::Error(format!("{cause:#}")),
            Err(cause) => Exit::Error(format!("{cause}")),
        };
        (&mut self.task).map(exit).boxed()
    }

    fn terminate(&mut self) {
        self.shutdown.cancel();
    }

    fn kill(&mut self) {
        self.shutdown.cancel();
        self.task.abort();
    }
}
