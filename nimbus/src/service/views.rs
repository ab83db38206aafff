//! The cluster, its supervisors and its topologies, as Thrift clients see them. Secrets are masked.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::try_join_all;
use jstorm_common::cluster::{ErrorKind, TaskError, TaskId, now_ms, now_secs};
use jstorm_thrift::types::*;

use crate::VERSION;
use crate::data::NimbusData;
use crate::errors::no_supervisor;
use crate::leader::host_names::{matching, supervisors_on};
use crate::leader::{Leader, Running, Supervisor};
use crate::topology::tasks::{by_component, master};
use crate::topology::workers::by_task;
use crate::topology::{conf, graph, system};

pub async fn cluster(leader: &Leader) -> Result<ClusterSummary> {
    let running = leader.topologies();
    let summaries = try_join_all(
        running.iter().map(|topology| topology_summary(leader, topology)).collect::<Vec<_>>(),
    );
    let followers = async { Ok(leader.cluster.followers().await?) };
    let (topologies, supervisors, followers) =
        tokio::try_join!(summaries, leader.listed_supervisors(), followers)?;

    let used = leader.slots_used();
    let used_on = |id: &str| used.get(id).copied().unwrap_or(0);
    let mut supervisors: Vec<_> =
        supervisors.iter().map(|(id, it)| supervisor_summary(it, used_on(id))).collect();
    supervisors.sort_by(|a, b| a.host.cmp(&b.host));

    let total = supervisors.iter().map(|supervisor| supervisor.num_workers).sum();
    let used = supervisors.iter().map(|supervisor| supervisor.num_used_workers).sum();
    let followers =
        followers.into_iter().filter(|follower| follower.address != leader.data.address);
    let nimbus = NimbusSummary {
        nimbus_master: NimbusStat::new(
            leader.data.address.clone(),
            leader.data.uptime_secs().to_string(),
        ),
        nimbus_slaves: followers
            .map(|it| NimbusStat::new(it.address, it.uptime_secs.to_string()))
            .collect(),
        supervisor_num: supervisors.len() as i32,
        total_port_num: total,
        used_port_num: used,
        free_port_num: total - used,
        version: VERSION.to_owned(),
    };
    Ok(ClusterSummary { nimbus, supervisors, topologies })
}

async fn topology_summary(leader: &Leader, topology: &Running) -> Result<TopologySummary> {
    let has_errors = leader.has_errors(topology).await?;
    let state = topology.state();
    let workers = &state.assignment.workers;
    Ok(TopologySummary {
        id: topology.id.clone(),
        name: topology.name.clone(),
        status: state.base.status.as_str().to_uppercase(),
        uptime_secs: (now_secs() - state.base.launch_secs).max(0),
        num_tasks: workers.iter().map(|worker| worker.tasks.len() as i32).sum(),
        num_workers: workers.len() as i32,
        error_info: Some(if has_errors || state.complaint.is_some() { "Y" } else { "" }.to_owned()),
        runtime: state.profile.as_ref().map(|profile| profile.runtime.as_str().to_owned()),
        runtime_reason: state.profile.and_then(|profile| profile.runtime_reason),
    })
}

pub async fn topology(leader: &Leader, id: &str) -> Result<TopologyInfo> {
    let topology = &*leader.by_id(id)?;
    let summary = topology_summary(leader, topology).await?;
    let mut errors = match summary.error_info.as_deref() {
        Some("Y") => leader.cluster.task_errors(&topology.id).await?,
        _ => BTreeMap::new(),
    };
    let state = topology.state();
    if let (Some(complaint), Some(task)) = (&state.complaint, master(&state.tasks)) {
        errors.entry(task).or_default().push(TaskError::new(ErrorKind::Reported, complaint));
    }
    let errors_of = |tasks: &[TaskId]| {
        let found: Vec<_> =
            tasks.iter().filter_map(|id| errors.get(id)).flatten().map(error_info).collect();
        (!found.is_empty()).then_some(found)
    };
    let metrics = leader.metrics.summary(&topology.id, now_ms());
    let components = by_component(&state.tasks).into_iter().map(|(name, ids)| ComponentSummary {
        name: name.to_owned(),
        parallel: ids.len() as i32,
        type_: state.tasks[&ids[0]].kind.as_str().to_owned(),
        errors: errors_of(&ids),
        task_ids: ids,
    });

    let homes = by_task(&state.assignment.workers);
    let vitals = leader.vitals(topology, &state);
    let tasks = vitals.iter().map(|(id, vitals)| {
        let (status, uptime) = match vitals.uptime_secs {
            None => ("Starting", 0),
            Some(uptime) => (if vitals.is_dead { "INACTIVE" } else { "ACTIVE" }, uptime),
        };
        let (host, port) = homes
            .get(id)
            .map(|worker| (worker.hostname.clone(), worker.port.into()))
            .unwrap_or_default();
        TaskSummary {
            task_id: *id,
            uptime,
            status: status.to_owned(),
            host,
            port,
            errors: errors_of(&[*id]),
        }
    });
    Ok(TopologyInfo {
        topology: summary,
        components: components.collect(),
        tasks: tasks.collect(),
        metrics,
    })
}

pub async fn workers_on_host(leader: &Leader, host: &str) -> Result<SupervisorWorkers> {
    let id =
        supervisors_on(&[host], &leader.supervisors.alive().await?).await?.remove(0).pop_first();
    workers_of_supervisor(leader, &id.ok_or_else(|| no_supervisor(host))?).await
}

pub async fn workers_of_supervisor(leader: &Leader, id: &str) -> Result<SupervisorWorkers> {
    let supervisor =
        leader.supervisors.alive().await?.remove(id).ok_or_else(|| no_supervisor(id))?;
    let (mut workers, mut metrics, now) = (Vec::new(), BTreeMap::new(), now_secs());
    for topology in leader.topologies() {
        let state = topology.state();
        for worker in state.assignment.workers.iter().filter(|worker| worker.node_id == id) {
            let uploads = leader.metrics.of_workers(&topology.id, worker.port, now_ms());
            let addresses: Vec<_> = uploads.keys().map(String::as_str).collect();
            for host in matching(&worker.hostname, addresses.into_iter()).await {
                metrics.insert(format!("{host}:{}", worker.port), uploads[host].clone());
            }
            let started =
                worker.tasks.iter().filter_map(|id| state.assignment.task_start_secs.get(id)).min();
            let tasks = worker.tasks.iter().filter_map(|id| {
                Some(TaskComponent::new(*id, state.tasks.get(id)?.component.clone()))
            });
            let uptime = started.map_or(0, |started| (now - started).max(0));
            workers.push(WorkerSummary::new(
                worker.port.into(),
                uptime,
                topology.id.clone(),
                tasks.collect(),
            ));
        }
    }
    workers.sort_by_key(|worker| worker.port);
    Ok(SupervisorWorkers::new(supervisor_summary(&supervisor, workers.len()), workers, metrics))
}

pub fn supervisors_by_task(topology: &Running) -> BTreeMap<TaskId, String> {
    let assignment = topology.state().assignment;
    by_task(&assignment.workers).into_iter().map(|(id, it)| (id, it.node_id.clone())).collect()
}

pub fn supervisors_by_host_and_port(
    topology: &Running,
) -> BTreeMap<String, BTreeMap<String, String>> {
    let mut hosts = BTreeMap::<_, BTreeMap<_, _>>::new();
    for worker in &topology.state().assignment.workers {
        hosts
            .entry(worker.hostname.clone())
            .or_default()
            .insert(worker.port.to_string(), worker.node_id.clone());
    }
    hosts
}

pub async fn supervisor_conf(data: &NimbusData, id: &str) -> Result<String> {
    let supervisor = data.cluster.supervisor(id).await?.ok_or_else(|| no_supervisor(id))?;
    Ok(data.conf.overlaid(&supervisor.conf).masked().to_json())
}

pub async fn topology_conf(leader: &Leader, id: &str) -> Result<String> {
    Ok(leader.data.blobs.read_conf(&leader.by_id(id)?.id).await?.masked().to_json())
}

pub async fn user_graph(leader: &Leader, id: &str) -> Result<StormTopology> {
    graph::masked(leader.data.blobs.read_code(&leader.by_id(id)?.id).await?)
}

pub async fn whole_graph(leader: &Leader, id: &str) -> Result<StormTopology> {
    let code = user_graph(leader, id).await?;
    let ackers = conf::ackers(&leader.data.blobs.read_conf(id).await?)?;
    Ok(system::with_system_components(code, ackers))
}

fn supervisor_summary(supervisor: &Supervisor, used: usize) -> SupervisorSummary {
    let info = &supervisor.info;
    SupervisorSummary {
        host: info.host.clone(),
        supervisor_id: info.id.clone(),
        uptime_secs: supervisor.uptime_secs(),
        num_workers: info.ports.len() as i32,
        num_used_workers: used as i32,
        version: info.version.clone(),
        build_ts: info.build_time.clone(),
        port: Some(info.http_port.unwrap_or(0).into()),
        error_message: info.error_message.clone(),
    }
}

fn error_info(error: &TaskError) -> ErrorInfo {
    ErrorInfo::new(error.message.clone(), error.time_secs, error.level.clone(), error.code)
}
