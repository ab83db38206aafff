//! Tells the supervisor that the worker lives, and nimbus that its tasks do.
//!
//! Neither waits for the other, for data or for a JVM.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jstorm_common::cluster::{ClusterState, TaskId, now_secs};
use jstorm_common::launch::{Launch, MASTER_COMPONENT};
use jstorm_common::local::WorkerHeartbeat;
use jstorm_common::nimbus_client;
use jstorm_thrift::NimbusClient;
use jstorm_thrift::types::{TaskHeartbeat, TopologyTaskHbInfo};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::engine::Engine;

const TASK_BEAT_PERIOD: Duration = Duration::from_secs(2);
/// A leader that takes longer has probably been replaced.
const TASK_BEAT_TIMEOUT: Duration = Duration::from_secs(5);

/// The worker's tasks, system tasks included.
#[derive(Default)]
pub struct Roll {
    master: TaskId,
    tasks: BTreeMap<TaskId, Attendance>,
}

struct Attendance {
    since: Instant,
    prepared: bool,
}

impl Roll {
    pub fn update(&mut self, engine: &Engine) {
        let plan = engine.plan();
        self.master = plan.tasks_of(MASTER_COMPONENT).first().copied().unwrap_or_default();
        let since = |task| self.tasks.get(&task).map_or_else(Instant::now, |known| known.since);
        self.tasks = plan
            .local_tasks()
            .map(|task| {
                (task, Attendance { since: since(task), prepared: engine.is_prepared(task) })
            })
            .collect();
    }

    fn beats(&self, topology_id: &str) -> TopologyTaskHbInfo {
        let beat = |task: &Attendance| {
            TaskHeartbeat::new(now_secs(), task.since.elapsed().as_secs() as i32)
        };
        let beats =
            self.tasks.iter().filter(|(_, task)| task.prepared).map(|(&id, task)| (id, beat(task)));
        TopologyTaskHbInfo::new(
            topology_id.to_owned(),
            self.master,
            beats.collect::<BTreeMap<_, _>>(),
        )
    }
}

/// Returns only if the conf is wrong.
pub async fn beat_for_supervisor(
    launch: &Launch,
    roll: watch::Receiver<Roll>,
) -> Result<Infallible> {
    let period =
        launch.conf.secs_or("worker.heartbeat.frequency.secs", 2)?.max(Duration::from_secs(1));
    let mut failing = false;
    loop {
        let tasks = roll.borrow().tasks.keys().copied().collect();
        let heartbeat = WorkerHeartbeat {
            topology_id: launch.topology_id.clone(),
            port: launch.port,
            tasks,
            time_secs: now_secs(),
        };
        let folder = launch.worker_dir();
        let written =
            tokio::task::spawn_blocking(move || folder.write_heartbeat(&heartbeat)).await?;
        if let (Err(error), false) = (&written, failing) {
            log::warn!("cannot write the worker's heartbeat; the tasks go on: {error}");
        }
        failing = written.is_err();
        tokio::time::sleep(period).await;
    }
}

pub async fn beat_for_nimbus(
    launch: Launch,
    cluster: ClusterState,
    mut roll: watch::Receiver<Roll>,
) {
    let mut elections = cluster.watch_leader();
    let mut leader = Leader::default();
    let mut failing = false;
    loop {
        let beats = roll.borrow_and_update().beats(&launch.topology_id);
        let round = async {
            let sent = timeout(TASK_BEAT_TIMEOUT, leader.send(&launch, &cluster, &beats)).await;
            match sent.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Err(error) if !std::mem::replace(&mut failing, true) => {
                    log::warn!("cannot reach nimbus; the tasks go on: {error:#}")
                }
                Ok(()) if std::mem::take(&mut failing) => log::info!("reached nimbus again"),
                _ => {}
            }
            timeout(TASK_BEAT_PERIOD, roll.changed()).await
        };
        tokio::select! {
            waited = round => if matches!(waited, Ok(Err(_))) { return },
            // A new leader hears from us at once, even if the old one has left a call hanging.
            () = elections.changed() => leader.connection = None,
        }
    }
}

#[derive(Default)]
struct Leader {
    /// Kept only after a success, so that a failure looks up the leader again.
    connection: Option<NimbusClient>,
    /// As last read. It serves while we cannot reach ZooKeeper, which nimbus may not know of.
    address: Option<String>,
}

impl Leader {
    async fn send(
        &mut self,
        launch: &Launch,
        cluster: &ClusterState,
        beats: &TopologyTaskHbInfo,
    ) -> Result<()> {
        let mut nimbus = match self.connection.take() {
            Some(nimbus) => nimbus,
            None => {
                if cluster.is_connected() || self.address.is_none() {
                    self.address = cluster.leader().await?;
                }
                let address = self.address.as_ref().context("no nimbus leads the cluster")?;
                nimbus_client::connect_to(address, &launch.conf).await?
            }
        };
        nimbus.update_task_heartbeat(beats).await?;
        self.connection = Some(nimbus);
        Ok(())
    }
}
