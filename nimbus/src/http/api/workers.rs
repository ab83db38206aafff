//! The workers of a topology.

use std::collections::BTreeSet;

use jstorm_common::cluster::WorkerSlot;
use jstorm_common::launch::Runtime;
use serde::Serialize;

use super::Api;
use super::figures::{Figures, Process};
use super::measured::{Health, Measured};
use crate::metrics::WorkerFigures;
use crate::topology::is_system;
use crate::topology::workers::address;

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
    pub fn of(api: &Api, topology: &Measured, slot: &WorkerSlot) -> Worker {
        let tasks = slot.tasks.iter().filter_map(|id| topology.state.tasks.get(id));
        let components = tasks.map(|task| &task.component).filter(|name| !is_system(name));
        let components = components.cloned().collect();
        let reported = reported_by(api, topology, slot);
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

pub fn reported_by<'a>(
    api: &Api,
    topology: &'a Measured,
    slot: &WorkerSlot,
) -> Option<&'a WorkerFigures> {
    let workers = topology.live.iter().flat_map(|live| &live.workers);
    let on_port = workers.filter(|worker| worker.port == slot.port);
    on_port.clone().find(|worker| worker.host == slot.hostname).or_else(|| {
        let profile = topology.state.profile.as_ref();
        let is_stock = profile.is_some_and(|profile| profile.runtime == Runtime::Jstorm);
        let address = is_stock.then(|| api.addresses.of(&slot.hostname))?;
        let slots = topology.state.assignment.workers.iter();
        // A host may have several addresses, but a port that only this worker has is proof enough.
        let is_alone = slots.filter(|other| other.port == slot.port).count() == 1;
        let fitting = on_port.filter(|it| is_alone || it.host.parse().ok() == address);
        fitting.min_by_key(|worker| worker.figures.age_ms)
    })
}
