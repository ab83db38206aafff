//! Stock's `TopologyAssign`: `plan` gathers the scheduler's input, `reserve` claims the slots that
//! it picks, and `assign` writes the assignment.

mod blacklist;
pub mod host_names;
mod supervisors;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jstorm_common::cluster::{
    Assignment, AssignmentBackup, AssignmentKind, NODE_BYTES_MAX, TaskId, Tasks, WorkerSlot,
    now_ms, now_secs,
};
use jstorm_common::conf::Conf;
use jstorm_common::java_serial;
use jstorm_common::launch::Runtime;
use jstorm_http::timeline::Kind;
use jstorm_thrift::types::StormTopology;
use log::warn;

use self::host_names::supervisors_on;
pub use self::supervisors::{Supervisor, Supervisors};
use super::liveness::stock_beats;
use super::{Leader, Running};
use crate::scheduler::quota::{Quotas, Usage};
use crate::scheduler::{Node, Pin, Request};
use crate::topology::conf::{GROUP, ISOLATION};
use crate::topology::workers::by_task;
use crate::topology::{runtime, tasks};

/// An assignment grows when its workers move to more hosts, or to hosts with longer names.
const MOVE_MARGIN_BYTES: usize = 50_000;

/// The slots that no other topology may be given. While a topology moves, it claims old and new.
#[derive(Default)]
pub struct Claim {
    pub slots: Vec<Slot>,
    group: Option<String>,
    usage: Usage,
    /// Its submit has failed or lost its leader. What it wrote may hold the slots until it is swept.
    pub abandoned: bool,
}

pub struct Slot {
    pub node_id: String,
    pub hostname: String,
    pub port: u16,
}

impl Claim {
    pub fn new(group: Option<String>, workers: &[WorkerSlot]) -> Self {
        let mut claim = Self { group, ..Self::default() };
        claim.add(workers);
        claim
    }

    fn add(&mut self, workers: &[WorkerSlot]) {
        let slot = |it: &WorkerSlot| Slot {
            node_id: it.node_id.clone(),
            hostname: it.hostname.clone(),
            port: it.port,
        };
        self.slots.extend(workers.iter().map(slot));
        self.usage = Usage::of(workers);
    }
}

/// A request, and the supervisors that could serve it.
pub struct Plan {
    pub request: Request,
    pub group: Option<String>,
    pub use_old: bool,
    supervisors: Vec<Arc<Supervisor>>,
}

impl Leader {
    pub(super) async fn plan(
        &self,
        stored: &Conf,
        code: &StormTopology,
        tasks: Tasks,
    ) -> Result<Plan> {
        let (conf, runtime) = (self.data.conf.overlaid(stored), Runtime::of(stored)?);
        let mut request = Request::new(&conf, code, tasks, runtime)?;
        let mut supervisors = self.usable_supervisors().await?;
        let isolation = conf.strings(ISOLATION)?;
        let wanted = Vec::from_iter(isolation.iter().map(String::as_str));
        let isolated = supervisors_on(&wanted, &supervisors).await.context(ISOLATION)?;
        let isolated: BTreeSet<_> = isolated.into_iter().flatten().collect();
        if !isolated.is_empty() {
            supervisors.retain(|id, _| isolated.contains(id));
        } else if !isolation.is_empty() {
            warn!("no usable supervisor is on {isolation:?}, so {ISOLATION} is ignored");
        }
        // After isolation, so that isolated stock hosts lead to the other runtime and not to other hosts.
        let needs_java = runtime::needs_java(code);
        supervisors.retain(|_, it| {
            runtime == Runtime::Jstorm || if needs_java { it.native_java } else { it.native }
        });
        for pin in &mut request.pins {
            pin.nodes.retain(|id| supervisors.contains_key(id));
        }
        let is_by_host = |pin: &&mut Pin| pin.nodes.is_empty() && pin.host.is_some();
        let pins: Vec<_> = request.pins.iter_mut().filter(is_by_host).collect();
        let wanted: Vec<_> = pins.iter().filter_map(|pin| pin.host.as_deref()).collect();
        // A described worker falls back to any host.
        let found = supervisors_on(&wanted, &supervisors).await.unwrap_or_default();
        pins.into_iter().zip(found).for_each(|(pin, nodes)| pin.nodes = nodes);
        let (group, use_old) = (conf.string(GROUP)?, conf.bool_or("use.old.assignment", false)?);
        Ok(Plan { request, group, use_old, supervisors: supervisors.into_values().collect() })
    }

    pub(super) async fn plan_as_stored(&self, id: &str, tasks: &Tasks) -> Result<Plan> {
        let (conf, code) = self.data.blobs.read_topology(id).await?;
        self.plan(&conf, &code, tasks.clone()).await
    }

    /// Places the topology without claiming anything.
    pub(super) async fn rehearse(&self, id: &str, plan: &Plan) -> Result<()> {
        self.schedule(&*self.claims.lock().await, id, plan).map(drop)
    }

    /// Places the topology `id` and claims its slots. Those of `successor_of` count as free.
    pub(super) async fn reserve(
        &self,
        id: &str,
        successor_of: Option<&str>,
        plan: &Plan,
    ) -> Result<Vec<WorkerSlot>> {
        let mut claims = self.claims.lock().await;
        let workers = self.schedule(&claims, successor_of.unwrap_or(id), plan)?;
        claims
            .entry(id.to_owned())
            .or_insert_with(|| Claim::new(plan.group.clone(), &[]))
            .add(&workers);
        Ok(workers)
    }

    /// By supervisor id.
    pub fn slots_used(&self) -> HashMap<String, usize> {
        let mut used = HashMap::new();
        for topology in self.topologies() {
            for worker in &topology.state().assignment.workers {
                *used.entry(worker.node_id.clone()).or_default() += 1;
            }
        }
        used
    }

    fn schedule(
        &self,
        claims: &HashMap<String, Claim>,
        own: &str,
        plan: &Plan,
    ) -> Result<Vec<WorkerSlot>> {
        let others = || claims.iter().filter(|(id, _)| *id != own).map(|(_, claim)| claim);
        let nodes = self.nodes(plan, others());
        let free: usize = nodes.iter().map(|node| node.free_ports.len()).sum();
        let workers = self.data.scheduler.schedule(&plan.request, nodes)?;
        check_size(&plan.request.tasks, &workers)?;

        let before = claims.get(own);
        let reserved = self.data.settings.reserved_slots;
        ensure!(
            free >= workers.len() + reserved
                || before.is_some_and(|before| workers.len() <= before.slots.len()),
            "not enough free slots: {} wanted and {free} free, of which jstorm.reserve.workers holds back {reserved}",
            workers.len()
        );
        if let Some(path) = &self.data.settings.group_file {
            let in_group = |claim: &&Claim| claim.group == plan.group;
            let before = before.filter(in_group).map(|claim| claim.usage).unwrap_or_default();
            let others = others().filter(in_group).map(|claim| claim.usage).sum();
            Quotas::read(path)?.check(
                plan.group.as_deref(),
                others,
                before,
                Usage::of(&workers),
            )?;
        }
        Ok(workers)
    }

    /// Called under the lock of the claims. A drain sets the blacklist and then reads those, so a
    /// plan that is older than the drain either avoids its host here or is seen by it.
    fn nodes<'a>(&self, plan: &Plan, claims: impl Iterator<Item = &'a Claim>) -> Vec<Node> {
        let mut nodes = nodes(&plan.supervisors, claims);
        if let Some(blacklist) = &*self.last_blacklist.lock() {
            nodes.retain(|node| !blacklist.contains(&node.host));
        }
        nodes
    }

    /// Moves the workers at these indices to other slots, reserved ones if need be.
    /// Returns those that found one, as they were and as they are.
    pub(super) async fn relocate(
        &self,
        topology: &Running,
        evicted: &[usize],
    ) -> Result<Vec<(WorkerSlot, WorkerSlot)>> {
        let (id, state) = (&topology.id, topology.state());
        let mut plan = self.plan_as_stored(id, &state.tasks).await?;
        plan.request.previous = state.assignment.workers.clone();
        let workers = {
            let mut claims = self.claims.lock().await;
            let workers = self.data.scheduler.relocate(
                &plan.request,
                self.nodes(&plan, claims.values()),
                evicted,
            );
            if workers == plan.request.previous {
                return Ok(Vec::new());
            }
            claims.entry(id.clone()).or_default().add(&workers);
            workers
        };
        let pairs =
            evicted.iter().map(|&at| (plan.request.previous[at].clone(), workers[at].clone()));
        let moved = pairs.filter(|(old, new)| old != new).collect();
        self.assign(topology, workers, None).await?;
        Ok(moved)
    }

    /// Writes the assignment. With a `change`, supervisors and workers load code and conf again.
    pub(super) async fn assign(
        &self,
        topology: &Running,
        workers: Vec<WorkerSlot>,
        change: Option<AssignmentKind>,
    ) -> Result<()> {
        let (id, state) = (&topology.id, topology.state());
        let old = &state.assignment;
        let old_homes = by_task(&old.workers);
        let stays = |task: &TaskId, home: &WorkerSlot| {
            old_homes
                .get(task)
                .is_some_and(|old| old.node_id == home.node_id && old.port == home.port)
        };
        let moved = by_task(&workers).into_iter().filter(|(task, home)| !stays(task, home));
        let moved: BTreeSet<_> = moved.map(|(task, _)| task).collect();
        let now = now_secs();
        let started = |task| {
            old.task_start_secs
                .get(&task)
                .filter(|_| !moved.contains(&task))
                .copied()
                .unwrap_or(now)
        };
        let assignment = Assignment {
            kind: change.unwrap_or(old.kind),
            timestamp_ms: if change.is_some() {
                now_ms().max(old.timestamp_ms + 1)
            } else {
                old.timestamp_ms
            },
            master_code_dir: self.data.local.root().display().to_string(),
            ..assignment_of(workers, started)
        };
        let beats = stock_beats::stand_ins(id, &state.tasks, &assignment);
        self.cluster.set_task_beats(id, &beats).await?;
        self.cluster.set_assignment(id, &assignment).await?;

        let (workers, changed) = (assignment.workers.len(), moved.len());
        let text = format!("assigned {id}: {workers} workers, {changed} tasks new or moved");
        self.data.timeline.record(Kind::Assigned, id, text);
        self.claims
            .lock()
            .await
            .insert(id.clone(), Claim::new(state.base.group, &assignment.workers));
        topology.state.lock().assignment = Arc::new(assignment.clone());
        {
            let (mut beats, now) = (topology.beats.lock(), Instant::now());
            beats.track(state.tasks.keys().copied(), now);
            moved
                .iter()
                .filter(|task| old_homes.contains_key(task))
                .for_each(|task| beats.moved(*task, now));
        }
        let backup = backup(assignment, &state.tasks);
        if let Err(error) = self.cluster.set_assignment_backup(&topology.name, &backup).await {
            warn!("use.old.assignment will not find the latest assignment of {id}: {error}");
        }
        Ok(())
    }
}

/// Found out only when writing, this would leave a rebalance half done.
fn check_size(tasks: &Tasks, workers: &[WorkerSlot]) -> Result<()> {
    let assignment = assignment_of(workers.to_vec(), |_| 0);
    let bytes = java_serial::to_bytes(tasks).len().max(java_serial::to_bytes(&assignment).len());
    ensure!(
        bytes <= NODE_BYTES_MAX - MOVE_MARGIN_BYTES,
        "{} tasks on {} workers do not fit in a ZooKeeper node; lower the parallelism",
        tasks.len(),
        workers.len()
    );
    Ok(())
}

fn assignment_of(workers: Vec<WorkerSlot>, started: impl Fn(TaskId) -> i32) -> Assignment {
    Assignment {
        node_host: workers
            .iter()
            .map(|worker| (worker.node_id.clone(), worker.hostname.clone()))
            .collect(),
        task_start_secs: by_task(&workers).into_keys().map(|task| (task, started(task))).collect(),
        workers,
        ..Assignment::default()
    }
}

pub fn backup(assignment: Assignment, tasks: &Tasks) -> AssignmentBackup {
    let component_tasks =
        tasks::by_component(tasks).into_iter().map(|(id, ids)| (id.to_owned(), ids)).collect();
    AssignmentBackup { assignment, component_tasks }
}

fn nodes<'a>(
    supervisors: &[Arc<Supervisor>],
    claims: impl Iterator<Item = &'a Claim>,
) -> Vec<Node> {
    let mut taken = HashMap::<_, BTreeSet<_>>::new();
    for slot in claims.flat_map(|claim| &claim.slots) {
        taken.entry(slot.node_id.as_str()).or_default().insert(slot.port);
    }
    let node = |supervisor: &Arc<Supervisor>| {
        let (info, taken) =
            (&supervisor.info, taken.remove(supervisor.info.id.as_str()).unwrap_or_default());
        Node {
            id: info.id.clone(),
            host: info.host.clone(),
            free_ports: &info.ports - &taken,
            used: taken.len(),
        }
    };
    supervisors.iter().map(node).collect()
}
