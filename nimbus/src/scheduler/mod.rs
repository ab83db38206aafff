//! Decides which slots a topology gets and which tasks run in each. Placing does no I/O.

pub(crate) mod quota;
mod request;
mod slots;
mod spread;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jstorm_common::cluster::{TaskId, WorkerSlot};

pub use self::request::{Keep, Pin, Request};
use self::slots::Pool;
use crate::topology::tasks::{by_component, master};

/// A supervisor that the topology may use.
#[derive(Clone, Debug)]
pub struct Node {
    pub id: String,
    pub host: String,
    pub free_ports: BTreeSet<u16>,
    /// Workers of other topologies.
    pub used: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ScheduleError {
    #[error(
        "not enough free slots: {wanted} wanted, {free} free on {nodes} usable supervisors; add a supervisor or ports, or lower topology.workers"
    )]
    NotEnoughSlots { wanted: usize, free: usize, nodes: usize },
    #[error(
        "{component} sets task.on.differ.node and has {tasks} tasks, but the workers span {nodes} supervisors; add supervisors, raise topology.workers or lower its parallelism"
    )]
    NotEnoughNodes { component: String, tasks: usize, nodes: usize },
}

/// The seam for another placement policy, as `INimbus` is meant to be in stock.
/// Nimbus has applied the blacklist and isolation to `nodes`, and checks quotas afterwards.
pub trait Scheduler: Send + Sync {
    /// Places every task. The topology's own slots count as free.
    fn schedule(
        &self,
        request: &Request,
        nodes: Vec<Node>,
    ) -> Result<Vec<WorkerSlot>, ScheduleError>;

    /// Returns `request.previous` with the workers at the indices `evicted` in other slots.
    /// One for which there is no room stays where it is.
    fn relocate(&self, request: &Request, nodes: Vec<Node>, evicted: &[usize]) -> Vec<WorkerSlot>;
}

/// Spreads workers over supervisors and each component over workers, and moves as little as it can.
pub struct EvenScheduler;

impl Scheduler for EvenScheduler {
    fn schedule(
        &self,
        request: &Request,
        nodes: Vec<Node>,
    ) -> Result<Vec<WorkerSlot>, ScheduleError> {
        match place(request, request.keep, Pool::new(nodes.clone())) {
            // The slots it has may be on too few supervisors.
            Err(ScheduleError::NotEnoughNodes { .. }) if request.keep != Keep::Nothing => {
                place(request, Keep::Nothing, Pool::new(nodes))
            }
            outcome => outcome,
        }
    }

    fn relocate(&self, request: &Request, nodes: Vec<Node>, evicted: &[usize]) -> Vec<WorkerSlot> {
        let mut pool = Pool::new(nodes);
        let mut workers = request.previous.clone();
        workers.iter().for_each(|worker| pool.count(&worker.node_id));
        let components = |worker: &WorkerSlot| -> BTreeSet<&str> {
            worker
                .tasks
                .iter()
                .filter_map(|id| Some(request.tasks.get(id)?.component.as_str()))
                .collect()
        };
        for &index in evicted {
            let own = components(&workers[index]);
            let apart: Vec<_> = own.iter().filter(|id| request.apart.contains(**id)).collect();
            let clashes =
                |other| !apart.is_empty() && components(other).iter().any(|id| apart.contains(&id));
            let others =
                workers.iter().enumerate().filter(|(at, other)| *at != index && clashes(other));
            let taken: BTreeSet<_> = others.map(|(_, other)| other.node_id.as_str()).collect();
            let allowed = |node: &str| !taken.contains(node);
            let is_pin_of_worker = |pin: &&Pin| {
                pin.nodes.contains(&workers[index].node_id)
                    && pin.tasks.keys().all(|id| own.contains(id.as_str()))
            };
            let pinned = request.pins.iter().find(is_pin_of_worker);
            let slot = pinned
                .and_then(|pin| pool.take(None, |node| pin.nodes.contains(node) && allowed(node)));
            if let Some(WorkerSlot { node_id, hostname, port, .. }) =
                slot.or_else(|| pool.take(None, allowed))
            {
                workers[index] = WorkerSlot { node_id, hostname, port, ..workers[index].clone() };
            }
        }
        workers
    }
}

fn place(request: &Request, keep: Keep, mut pool: Pool) -> Result<Vec<WorkerSlot>, ScheduleError> {
    let wanted = request.workers + usize::from(request.lone_master);
    let too_few =
        || ScheduleError::NotEnoughSlots { wanted, free: pool.free(), nodes: pool.nodes() };
    if pool.free() < wanted {
        return Err(too_few());
    }
    let surviving = |worker: &WorkerSlot| {
        worker.tasks.iter().filter(|id| request.tasks.contains_key(id)).count()
    };
    let mut previous: Vec<_> =
        request.previous.iter().filter(|it| keep != Keep::Nothing && pool.is_free(it)).collect();
    previous.sort_by_key(|worker| std::cmp::Reverse(surviving(worker)));
    let fits_as_it_was = previous.len() == wanted
        && previous
            .iter()
            .all(|worker| !worker.tasks.is_empty() && surviving(worker) == worker.tasks.len())
        && previous.iter().map(|worker| worker.tasks.len()).sum::<usize>() == request.tasks.len();
    let sized = |slot| WorkerSlot { memory_bytes: request.memory_bytes, cpu: request.cpu, ..slot };
    let master_sized =
        |slot| WorkerSlot { memory_bytes: request.master_memory_bytes, ..sized(slot) };
    let lone: BTreeSet<_> =
        master(&request.tasks).filter(|_| request.lone_master).into_iter().collect();
    if keep == Keep::Everything
        && fits_as_it_was
        && request.pins.is_empty()
        && request.apart.is_empty()
    {
        let resized = |old: &&WorkerSlot| {
            if old.tasks == lone { master_sized((*old).clone()) } else { sized((*old).clone()) }
        };
        return Ok(previous.iter().map(resized).collect());
    }

    let mut unplaced = by_component(&request.tasks);
    unplaced.values_mut().for_each(|ids| ids.retain(|id| !lone.contains(id)));
    let mut workers = Vec::new();
    for pin in &request.pins {
        let tasks = take_pinned_tasks(pin, &mut unplaced);
        let suits = |node: &str| pin.nodes.is_empty() || pin.nodes.contains(node);
        let kept = previous.iter().find(|old| {
            pool.is_free(old)
                && suits(&old.node_id)
                && pin.port.is_none_or(|port| port == old.port)
                && tasks.is_subset(&old.tasks)
        });
        let slot = kept.and_then(|old| pool.retake(old)).or_else(|| pool.take(pin.port, suits));
        let slot = slot.unwrap_or_else(|| pool.take_any());
        let (memory_bytes, cpu) =
            (pin.memory_bytes.unwrap_or(request.memory_bytes), pin.cpu.unwrap_or(request.cpu));
        workers.push(WorkerSlot { memory_bytes, cpu, jvm: pin.jvm.clone(), tasks, ..slot });
    }
    let master_slot = previous
        .iter()
        .find(|old| request.lone_master && old.tasks == lone)
        .and_then(|old| pool.retake(old));
    for old in &previous {
        if workers.len() < request.workers {
            workers.extend(pool.retake(old).map(sized));
        }
    }
    while workers.len() < request.workers {
        workers.push(sized(pool.take_any()));
    }

    let index_of: HashMap<_, _> = workers
        .iter()
        .enumerate()
        .map(|(index, it)| ((it.node_id.clone(), it.port), index))
        .collect();
    let mut homes = HashMap::new();
    for old in &request.previous {
        let index = index_of.get(&(old.node_id.clone(), old.port));
        homes.extend(index.into_iter().flat_map(|index| old.tasks.iter().map(|id| (*id, *index))));
    }
    spread::spread(request, &mut workers, unplaced, &homes)?;
    workers.retain(|worker| !worker.tasks.is_empty());
    if request.lone_master {
        workers.push(WorkerSlot {
            tasks: lone.clone(),
            ..master_sized(master_slot.unwrap_or_else(|| pool.take_any()))
        });
    }
    Ok(workers)
}

/// The lowest ids, so that a pinned worker gets the same tasks each time.
fn take_pinned_tasks(pin: &Pin, unplaced: &mut BTreeMap<&str, Vec<TaskId>>) -> BTreeSet<TaskId> {
    let mut tasks = BTreeSet::new();
    for (component, count) in &pin.tasks {
        if let Some(ids) = unplaced.get_mut(component.as_str()) {
            tasks.extend(ids.drain(..ids.len().min(*count)));
        }
    }
    tasks
}

#[cfg(test)]
pub mod testing {
    use super::*;

    pub fn worker(node: &str, port: u16, tasks: &[TaskId]) -> WorkerSlot {
        WorkerSlot {
            node_id: node.to_owned(),
            port,
            tasks: tasks.iter().copied().collect(),
            ..WorkerSlot::default()
        }
    }
}

#[cfg(test)]
mod tests;
