//! The cluster as a whole, and each supervisor.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State as Shared};
use futures::future::try_join_all;
use jstorm_common::cluster::now_ms;
use jstorm_http::Failure;
use serde::Serialize;

use super::leading::Leading;
use super::measured::{Measured, Summary};
use super::workers::Worker;
use super::{Api, Reply};
use crate::VERSION;
use crate::errors::no_supervisor;
use crate::leader::Leader;

#[derive(Serialize)]
pub struct Cluster {
    time_ms: i64,
    name: Option<String>,
    version: &'static str,
    nimbuses: Vec<Nimbus>,
    supervisors: Vec<Supervisor>,
    topologies: Vec<Summary>,
}

#[derive(Serialize)]
struct Nimbus {
    address: String,
    leader: bool,
    native: bool,
    uptime_secs: i32,
}

#[derive(Serialize)]
struct Supervisor {
    id: String,
    host: String,
    version: Option<String>,
    native: bool,
    blacklisted: bool,
    uptime_secs: i32,
    ports: BTreeSet<u16>,
    slots_used: usize,
    error: Option<String>,
}

#[derive(Serialize)]
pub struct SupervisorWithWorkers {
    #[serde(flatten)]
    supervisor: Supervisor,
    workers: Vec<Worker>,
}

pub async fn show(Leading(leader): Leading) -> Reply<Cluster> {
    let (data, running) = (&leader.data, leader.topologies());
    let marks: Vec<_> = running.iter().map(|topology| leader.has_errors(topology)).collect();
    let followers = async { Ok(leader.cluster.followers().await?) };
    let (marks, supervisors, followers) =
        tokio::try_join!(try_join_all(marks), supervisors(&leader), followers)?;

    let (address, uptime_secs) = (data.address.clone(), data.uptime_secs());
    let mut nimbuses = vec![Nimbus { address, leader: true, native: true, uptime_secs }];
    nimbuses.extend(followers.into_iter().filter(|it| it.address != data.address).map(|it| {
        Nimbus {
            address: it.address,
            leader: false,
            native: it.native,
            uptime_secs: it.uptime_secs,
        }
    }));
    let mut topologies: Vec<_> = std::iter::zip(&running, marks)
        .map(|(topology, has_errors)| Measured::take(&leader, topology).summary(has_errors))
        .collect();
    topologies.sort_by(|a, b| a.name.cmp(&b.name));
    let name = data.conf.string("cluster.name").unwrap_or_default();
    Ok(Json(Cluster {
        time_ms: now_ms(),
        name,
        version: VERSION,
        nimbuses,
        supervisors,
        topologies,
    }))
}

pub async fn supervisor(
    Shared(api): Shared<Arc<Api>>,
    Leading(leader): Leading,
    Path(id): Path<String>,
) -> Reply<SupervisorWithWorkers> {
    let supervisor = supervisors(&leader).await?.into_iter().find(|it| it.id == id);
    let supervisor =
        supervisor.ok_or_else(|| Failure::not_found(no_supervisor(&id).to_string()))?;
    let mut workers = Vec::new();
    for running in leader.topologies() {
        if running.state().assignment.workers.iter().any(|slot| slot.node_id == id) {
            let topology = Measured::take(&leader, &running);
            for slot in &topology.state.assignment.workers {
                if slot.node_id == id {
                    workers.push(Worker::of(&api, &topology, slot));
                }
            }
        }
    }
    workers.sort_by_key(|worker| worker.port);
    Ok(Json(SupervisorWithWorkers { supervisor, workers }))
}

async fn supervisors(leader: &Arc<Leader>) -> anyhow::Result<Vec<Supervisor>> {
    let ((alive, blacklist), used) =
        (leader.supervisors_and_blacklist().await?, leader.slots_used());
    let described = alive.values().map(|supervisor| {
        let info = &supervisor.info;
        Supervisor {
            id: info.id.clone(),
            host: info.host.clone(),
            version: info.version.clone(),
            native: supervisor.native,
            blacklisted: blacklist.contains(&info.host),
            uptime_secs: supervisor.uptime_secs(),
            ports: info.ports.clone(),
            slots_used: used.get(&info.id).copied().unwrap_or(0),
            error: info.error_message.clone().filter(|message| !message.is_empty()),
        }
    });
    let mut supervisors: Vec<_> = described.collect();
    supervisors.sort_by(|a, b| a.host.cmp(&b.host));
    Ok(supervisors)
}
