//! Sends every task's metrics to the leading nimbus, apart from the heartbeat.

use std::sync::Arc;
use std::time::Duration;

use jstorm_common::cluster::ClusterState;
use jstorm_common::launch::Launch;
use jstorm_common::nimbus_client;
use jstorm_thrift::NimbusClient;
use jstorm_thrift::types::{ProcessLoad, TaskSamples, WorkerReport};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::process::ProcessMeter;
use super::{NAME_BYTES_MAX, USER_METRICS_MAX};
use crate::engine::{Severity, Task};

const PERIOD: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// A worker that is told to stop does not wait longer than this for nimbus.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// Tasks share a call up to this many samples, which keeps it well inside a frame.
const CALL_SAMPLES_MAX: usize = 1000;
/// A task's latencies count as this many samples toward that limit.
const LOAD_SAMPLES: usize = 3;

pub(crate) struct Reporter {
    joining: Arc<Mutex<Vec<Arc<Task>>>>,
    stop: CancellationToken,
    running: AbortOnDropHandle<()>,
}

struct Sender {
    launch: Launch,
    cluster: ClusterState,
    nimbus: Option<NimbusClient>,
    /// `None` while a blocking thread reads it.
    meter: Option<ProcessMeter>,
    /// A task that has left the worker stays here until nimbus has its last counts.
    tasks: Vec<Reported>,
}

struct Reported {
    task: Arc<Task>,
    warned: bool,
}

impl Reporter {
    pub fn spawn(launch: &Launch, cluster: &ClusterState) -> Self {
        let (joining, stop) = (Arc::new(Mutex::default()), CancellationToken::new());
        let sender = Sender {
            launch: launch.clone(),
            cluster: cluster.clone(),
            nimbus: None,
            meter: None,
            tasks: Vec::new(),
        };
        let running =
            AbortOnDropHandle::new(tokio::spawn(sender.run(joining.clone(), stop.clone())));
        Self { joining, stop, running }
    }

    /// Call whenever the worker may have new tasks.
    pub fn track<'a>(&self, tasks: impl Iterator<Item = &'a Arc<Task>>) {
        self.joining.lock().extend(tasks.cloned());
    }

    /// Reports once more. Call it after the tasks have cleaned up.
    pub async fn finish(self) {
        self.stop.cancel();
        let _ = timeout(LAST_REPORT_TIMEOUT, self.running).await;
    }
}

impl Sender {
    async fn run(mut self, joining: Arc<Mutex<Vec<Arc<Task>>>>, stop: CancellationToken) {
        let host = self.launch.host.clone();
        self.meter = spawn_blocking(move || ProcessMeter::new(&host)).await.ok();
        let mut failing = false;
        loop {
            let is_last = stop.run_until_cancelled(sleep(PERIOD)).await.is_none();
            for task in std::mem::take(&mut *joining.lock()) {
                if !self.tasks.iter().any(|known| Arc::ptr_eq(&known.task, &task)) {
                    self.tasks.push(Reported { task, warned: false });
                }
            }
            let outcome = self.report().await;
            if let Err(error) = &outcome {
                self.nimbus = None;
                if !failing {
                    log::warn!(
                        "metrics are not reaching nimbus, and will catch up when they do: {error:#}"
                    );
                }
            }
            failing = outcome.is_err();
            if is_last {
                return;
            }
        }
    }

    async fn report(&mut self) -> anyhow::Result<()> {
        let tasks: Vec<_> = self.tasks.iter().map(|reported| reported.task.clone()).collect();
        let mut meter = self.meter.take();
        // A host may have to wait for its JVM.
        let measured = spawn_blocking(move || {
            let tasks = tasks.iter().map(|task| measure(task)).unzip::<_, _, Vec<_>, Vec<_>>();
            (tasks, meter.as_mut().map(ProcessMeter::read), meter)
        });
        let ((finished, samples), mut process, meter) = measured.await?;
        self.meter = meter;
        self.tasks.iter_mut().for_each(Reported::warn_of_refusal);

        let (mut unsent, mut first) = (samples.into_iter().peekable(), 0);
        // A worker that has only system tasks still reports its process.
        while unsent.peek().is_some() || process.is_some() {
            let (mut size, mut call) = (0, Vec::new());
            while let Some(task) =
                unsent.next_if(|task| size == 0 || size + task.samples.len() <= CALL_SAMPLES_MAX)
            {
                size += task.samples.len() + LOAD_SAMPLES;
                call.push(task);
            }
            let in_call = first..first + call.len();
            first = in_call.end;
            if self.send(call, process.take()).await? > 0 {
                let advice =
                    "nimbus has no room for more metrics of this topology; use fewer metric names";
                self.tasks[in_call]
                    .iter_mut()
                    .for_each(|reported| reported.warn(|| advice.to_owned()));
            }
        }
        let mut finished = finished.into_iter();
        self.tasks.retain(|_| finished.next() != Some(true));
        Ok(())
    }

    /// Returns how many samples nimbus left out.
    async fn send(
        &mut self,
        tasks: Vec<TaskSamples>,
        process: Option<ProcessLoad>,
    ) -> anyhow::Result<i32> {
        let Launch { topology_id, host, port, conf, .. } = &self.launch;
        let nimbus = match &mut self.nimbus {
            Some(nimbus) => nimbus,
            none => none.insert(nimbus_client::connect(&self.cluster, conf).await?),
        };
        nimbus.options_mut().call_timeout = CALL_TIMEOUT;
        let report = WorkerReport {
            topology_id: topology_id.clone(),
            host: host.clone(),
            port: (*port).into(),
            tasks,
            process,
        };
        Ok(nimbus.report_worker_metrics(&report).await?)
    }
}

/// Whether these are the task's last samples, and the samples.
fn measure(task: &Task) -> (bool, TaskSamples) {
    let finished = task.is_finished();
    task.refresh_metrics();
    let samples = task.metrics().report(task.id(), task.component());
    (finished, TaskSamples { load: Some(task.load()), ..samples })
}

impl Reported {
    fn warn_of_refusal(&mut self) {
        if let Some(name) = self.task.metrics().refused() {
            let limits =
                format!("{USER_METRICS_MAX} metrics with names of up to {NAME_BYTES_MAX} bytes");
            self.warn(|| format!("the metric {name:?} is not reported: a task has at most {limits}; use fewer names"));
        }
    }

    fn warn(&mut self, message: impl FnOnce() -> String) {
        if !std::mem::replace(&mut self.warned, true) {
            self.task.report(Severity::Warning, message());
        }
    }
}
