//! The workers of a topology.

use std::collections::{BTreeMap, BTreeSet};

use jstorm_common::cluster::{TaskId, WorkerSlot};
use serde::Serialize;

use super::figures::{Figures, Process};
use super::measured::{Health, Measured};
use crate::leader::{State, matching};
use crate::metrics::WorkerFigures;
use crate::topology::is_system;

#[derive(Serialize)]
pub struct Worker {
    topology: String,
    address: String,
    host: String,
    pub port: u16,
    supervisor: String,
    status: Health,
    uptime_secs: Option<i32>,
    task_count: usize,
    components: BTreeSet<String>,
    figures: Option<Figures>,
    process: Option<Process>,
}

impl Worker {
    pub async fn of(topology: &Measured, slot: &WorkerSlot) -> Worker {
        let tasks = slot.tasks.iter().filter_map(|id| topology.state.tasks.get(id));
        let components = tasks.map(|task| &task.component).filter(|name| !is_system(name));
        let components = components.cloned().collect();
        let reported = reported_by(topology, slot).await;
        let current = reported.filter(|worker| !worker.figures.stale);
        Worker {
            topology: topology.state.base.name.clone(),
            address: address(slot),
            host: slot.hostname.clone(),
            port: slot.port,
            supervisor: slot.node_id.clone(),
            status: topology.health_of_worker(slot),
            uptime_secs: slot.tasks.iter().filter_map(|id| topology.uptime_secs(*id)).max(),
            task_count: slot.tasks.len(),
            components,
            figures: reported.map(|worker| Figures::of(&worker.figures)),
            process: current.and_then(|worker| worker.process.as_ref()).map(Process::of),
        }
    }
}

pub fn address(slot: &WorkerSlot) -> String {
    format!("{}:{}", slot.hostname, slot.port)
}

pub fn by_task(state: &State) -> BTreeMap<TaskId, &WorkerSlot> {
    let slots = state.assignment.workers.iter();
    slots.flat_map(|slot| slot.tasks.iter().map(move |task| (*task, slot))).collect()
}

/// Stock's workers report under their IP address, whatever the assignment calls their host.
pub async fn reported_by<'a>(
    topology: &'a Measured,
    slot: &WorkerSlot,
) -> Option<&'a WorkerFigures> {
    let workers = topology.live.iter().flat_map(|live| &live.workers);
    let on_port: Vec<_> = workers.filter(|worker| worker.port == slot.port).collect();
    let hosts: Vec<_> = on_port.iter().map(|worker| worker.host.as_str()).collect();
    let host = match hosts[..] {
        [] => return None,
        _ if hosts.contains(&slot.hostname.as_str()) => slot.hostname.as_str(),
        _ => matching(&slot.hostname, hosts.into_iter()).await.pop_first()?,
    };
    on_port.into_iter().find(|worker| worker.host == host)
}
