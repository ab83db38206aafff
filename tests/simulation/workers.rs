//! Stand-ins for workers: they follow their assignment, load their files and beat as real ones do.

use std::collections::BTreeSet;
use std::fs;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jstorm_common::cluster::{Assignment, ClusterState, TaskId, Tasks, now_secs};
use jstorm_common::conf::Conf;
use jstorm_common::launch::Launch;
use jstorm_common::local::{WorkerDir, WorkerHeartbeat};
use jstorm_common::nimbus_client;
use jstorm_supervisor::{Adopted, Exit, Launcher, RunningWorker, WorkerSpec};
use jstorm_thrift::types::{TaskHeartbeat, TopologyTaskHbInfo};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::tuples::{self, Spout};
use crate::world::kernel::{self, Process};
use crate::world::{Host, Plant, dice, is_planted, store};

const BEAT_PERIOD: Duration = Duration::from_secs(2);
const BEAT_TIMEOUT: Duration = Duration::from_secs(5);
const RESYNC_PERIOD: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(500);

static WORKERS: Mutex<Vec<(Arc<Worker>, Arc<Process>)>> = Mutex::new(Vec::new());

pub struct Worker {
    pub launch: Launch,
    pub plan: Mutex<Option<Arc<Plan>>>,
    pub spout: Mutex<Option<Spout>>,
    stop: CancellationToken,
}

#[derive(Clone)]
pub struct Plan {
    pub assignment: Assignment,
    pub tasks: Tasks,
    pub own: BTreeSet<TaskId>,
    pub is_active: bool,
    pub code: Code,
}

/// The versions that the operator has marked a topology's files with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code {
    pub jar: u32,
    pub conf: u32,
}

pub fn alive() -> Vec<(Arc<Worker>, Arc<Process>)> {
    let mut workers = WORKERS.lock();
    workers.retain(|(_, process)| process.is_alive());
    workers.clone()
}

pub fn at(host: Host, port: u16) -> Option<(Arc<Worker>, Arc<Process>)> {
    let workers = WORKERS.lock();
    workers
        .iter()
        .find(|(it, process)| it.launch.port == port && process.host == host && process.is_alive())
        .cloned()
}

pub struct StandIns;

impl Launcher for StandIns {
    fn launch(&self, spec: &WorkerSpec) -> Result<Box<dyn RunningWorker>> {
        let (launch, host) = (spec.launch.clone(), Host::of(&spec.launch.host));
        let name = format!("worker-{}:{}", host.0, launch.port);
        assert!(at(host, launch.port).is_none(), "slot given twice: {name} is running already");
        let stop = CancellationToken::new();
        let worker = Arc::new(Worker { launch, plan: None.into(), spout: None.into(), stop });
        let process = kernel::spawn(name, host, worker.clone().run());
        WORKERS.lock().push((worker.clone(), process.clone()));
        Ok(Box::new(Child(worker, process)))
    }

    fn adopt(&self, worker_id: &str, _: &WorkerDir) -> Option<Adopted> {
        let (worker, process) =
            alive().into_iter().find(|(it, _)| it.launch.worker_id == worker_id)?;
        let Launch { supervisor_id, topology_id, port, .. } = worker.launch.clone();
        let worker = Box::new(Child(worker, process));
        let adopted = Adopted { supervisor_id: Some(supervisor_id), topology_id, port, worker };
        Some(adopted).filter(|_| !is_planted(Plant::NoAdoption))
    }
}

struct Child(Arc<Worker>, Arc<Process>);

impl RunningWorker for Child {
    fn exited(&mut self) -> Pin<Box<dyn Future<Output = Exit> + Send + '_>> {
        Box::pin(async {
            self.1.ended().await;
            if self.0.stop.is_cancelled() { Exit::Status(0) } else { Exit::Signal(9) }
        })
    }

    fn terminate(&mut self) {
        self.0.stop.cancel();
    }

    fn kill(&mut self) {
        self.1.kill();
    }
}

impl Worker {
    async fn run(self: Arc<Self>) {
        let work = async {
            let cluster = store::connect(&self.launch.conf).await;
            tokio::select! {
                () = self.follow(&cluster) => {}
                () = self.beat_for_nimbus(&cluster) => {}
                () = tuples::run_spout(&self) => {}
            }
        };
        tokio::select! {
            () = work => self.stop.cancel(),
            () = self.beat_for_supervisor() => {}
            () = self.stop.cancelled() => {}
        }
        sleep(Duration::from_millis(dice(|it| it.u64(..500)))).await;
        store::expire_sessions_of(&kernel::current());
    }

    pub fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.lock().clone()
    }

    /// As it is on the host's disk now.
    pub fn read_code(&self) -> Result<Code> {
        let files = self.launch.topology_dir();
        let jar = fs::read_to_string(files.resources().join("version"))?.parse()?;
        Ok(Code { jar, conf: files.read_conf()?.require("version", Conf::int)? })
    }

    /// Returns when the slot is no longer assigned.
    async fn follow(&self, cluster: &ClusterState) {
        let mut watch = cluster.watch_topology(&self.launch.topology_id);
        loop {
            let pause = match self.look(cluster).await {
                Ok(true) => RESYNC_PERIOD,
                Ok(false) => return,
                Err(_) => RETRY,
            };
            let _ = timeout(pause, watch.changed()).await;
        }
    }

    async fn look(&self, cluster: &ClusterState) -> Result<bool> {
        let Launch { topology_id: id, supervisor_id, port, .. } = &self.launch;
        let base = cluster.storm_base(id).await?;
        let assignment = cluster.assignment(id).await?.unwrap_or_default();
        let Some(slot) = assignment.worker(supervisor_id, *port) else { return Ok(false) };
        let (own, is_active) = (slot.tasks.clone(), base.context("no base")?.status.runs_tasks());
        let old = self.plan();
        let plan = match old.as_ref().filter(|old| old.assignment == assignment) {
            Some(old) => Plan { is_active, ..Plan::clone(old) },
            None => {
                let tasks = cluster.tasks(id).await?.context("no tasks")?;
                anyhow::ensure!(assignment.task_start_secs.keys().all(|it| tasks.contains_key(it)));
                let stamp = self.launch.topology_dir().read_timestamp()?;
                anyhow::ensure!(stamp >= Some(assignment.timestamp_ms), "old files");
                // Only a new timestamp makes a worker read its files again.
                let code = match old {
                    Some(old) if old.assignment.timestamp_ms == assignment.timestamp_ms => old.code,
                    _ => self.read_code()?,
                };
                log::info!("runs the tasks {own:?} of {id} with {code:?}");
                Plan { assignment, tasks, own, is_active, code }
            }
        };
        *self.plan.lock() = Some(Arc::new(plan));
        Ok(true)
    }

    async fn beat_for_supervisor(&self) {
        let Launch { topology_id, port, .. } = self.launch.clone();
        let mut beat = WorkerHeartbeat { topology_id, port, tasks: [].into(), time_secs: 0 };
        loop {
            beat.time_secs = now_secs();
            let _ = self.launch.worker_dir().write_heartbeat(&beat);
            sleep(BEAT_PERIOD).await;
        }
    }

    async fn beat_for_nimbus(&self, cluster: &ClusterState) {
        let (started, mut leader) = (Instant::now(), None);
        loop {
            sleep(if self.plan().is_some() { BEAT_PERIOD } else { RETRY }).await;
            let Some(plan) = self.plan() else { continue };
            let beat = TaskHeartbeat::new(now_secs(), started.elapsed().as_secs() as i32);
            let beats = Some(plan.own.iter().map(|task| (*task, beat.clone())).collect());
            let report = TopologyTaskHbInfo::new(self.launch.topology_id.clone(), 1, beats);
            let send = async {
                if cluster.is_connected() {
                    leader = cluster.leader().await?;
                }
                let address = leader.as_ref().context("no leader")?;
                let mut nimbus = nimbus_client::connect_to(address, &self.launch.conf).await?;
                anyhow::Ok(nimbus.update_task_heartbeat(&report).await?)
            };
            let _ = timeout(BEAT_TIMEOUT, send).await;
        }
    }
}
