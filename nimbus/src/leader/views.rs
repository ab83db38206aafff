//! The cluster, its supervisors and its topologies, as Thrift clients see them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;
use jstorm_common::cluster::{self, ErrorKind, TaskError, TaskId, now_ms, now_secs};
use jstorm_thrift::types::*;

use super::Leader;
use super::hosts::{matching, supervisors_on};
use super::running::{Running, State};
use super::supervisors::Supervisor;
use crate::VERSION;
use crate::errors::no_supervisor;
use crate::topology::tasks::{by_component, master};

/// What a task's heartbeats say.
pub struct Vitals {
    /// `None` until its first beat.
    pub uptime_secs: Option<i32>,
    pub is_dead: bool,
}

impl Leader {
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

    /// Whether some task has a recent error.
    pub async fn has_errors(&self, topology: &Running) -> Result<bool> {
        match self.cluster.has_recent_errors(&topology.id).await {
            Err(cluster::Error::Unreadable { .. }) => Ok(true),
            has_errors => Ok(has_errors?),
        }
    }

    pub fn vitals(&self, topology: &Running, state: &State) -> BTreeMap<TaskId, Vitals> {
        let (timeouts, now, beats) = (self.timeouts(state), Instant::now(), topology.beats.lock());
        let vitals = |id| Vitals {
            uptime_secs: beats.last(id).map(|beat| beat.uptime),
            is_dead: timeouts.as_ref().is_some_and(|it| beats.is_task_dead(id, it, now)),
        };
        state.tasks.keys().map(|id| (*id, vitals(*id))).collect()
    }

    /// By id.
    pub async fn alive_supervisors(&self) -> Result<BTreeMap<String, Arc<Supervisor>>> {
        self.supervisors.alive().await
    }

    pub async fn cluster_summary(&self) -> Result<ClusterSummary> {
        let running = self.topologies();
        let summaries = try_join_all(
            running.iter().map(|topology| self.topology_summary(topology)).collect::<Vec<_>>(),
        );
        let followers = async { Ok(self.cluster.followers().await?) };
        let (topologies, supervisors, followers) =
            tokio::try_join!(summaries, self.listed_supervisors(), followers)?;

        let used = self.slots_used();
        let used_on = |id: &str| used.get(id).copied().unwrap_or(0);
        let mut supervisors: Vec<_> =
            supervisors.iter().map(|(id, it)| supervisor_summary(it, used_on(id))).collect();
        supervisors.sort_by(|a, b| a.host.cmp(&b.host));

        let total = supervisors.iter().map(|supervisor| supervisor.num_workers).sum();
        let used = supervisors.iter().map(|supervisor| supervisor.num_used_workers).sum();
        let followers =
            followers.into_iter().filter(|follower| follower.address != self.data.address);
        let nimbus = NimbusSummary {
            nimbus_master: NimbusStat::new(
                self.data.address.clone(),
                self.data.uptime_secs().to_string(),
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

    async fn topology_summary(&self, topology: &Running) -> Result<TopologySummary> {
        let has_errors = self.has_errors(topology).await?;
        let state = topology.state();
        let workers = &state.assignment.workers;
        Ok(TopologySummary {
            id: topology.id.clone(),
            name: topology.name.clone(),
            status: state.base.status.as_str().to_uppercase(),
            uptime_secs: (now_secs() - state.base.launch_secs).max(0),
            num_tasks: workers.iter().map(|worker| worker.tasks.len() as i32).sum(),
            num_workers: workers.len() as i32,
            error_info: Some(
                if has_errors || state.complaint.is_some() { "Y" } else { "" }.to_owned(),
            ),
            runtime: state.profile.as_ref().map(|profile| profile.runtime.as_str().to_owned()),
            runtime_reason: state.profile.and_then(|profile| profile.runtime_reason),
        })
    }

    pub async fn topology_info(&self, topology: &Running) -> Result<TopologyInfo> {
        let summary = self.topology_summary(topology).await?;
        let mut errors = match summary.error_info.as_deref() {
            Some("Y") => self.cluster.task_errors(&topology.id).await?,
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
        let metrics = self.metrics.summary(&topology.id, now_ms());
        let components =
            by_component(&state.tasks).into_iter().map(|(name, ids)| ComponentSummary {
                name: name.to_owned(),
                parallel: ids.len() as i32,
                type_: state.tasks[&ids[0]].kind.as_str().to_owned(),
                errors: errors_of(&ids),
                task_ids: ids,
            });

        let workers = state.assignment.workers.iter();
        let homes: HashMap<_, _> =
            workers.flat_map(|worker| worker.tasks.iter().map(move |id| (id, worker))).collect();
        let vitals = self.vitals(topology, &state);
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

    pub async fn workers_on_host(&self, host: &str) -> Result<SupervisorWorkers> {
        let id =
            supervisors_on(&[host], &self.supervisors.alive().await?).await?.remove(0).pop_first();
        self.workers_of_supervisor(&id.ok_or_else(|| no_supervisor(host))?).await
    }

    pub async fn workers_of_supervisor(&self, id: &str) -> Result<SupervisorWorkers> {
        let supervisor =
            self.supervisors.alive().await?.remove(id).ok_or_else(|| no_supervisor(id))?;
        let (mut workers, mut metrics, now) = (Vec::new(), BTreeMap::new(), now_secs());
        for topology in self.topologies() {
            let state = topology.state();
            for worker in state.assignment.workers.iter().filter(|worker| worker.node_id == id) {
                let uploads = self.metrics.of_workers(&topology.id, worker.port, now_ms());
                let addresses: Vec<_> = uploads.keys().map(String::as_str).collect();
                for host in matching(&worker.hostname, addresses.into_iter()).await {
                    metrics.insert(format!("{host}:{}", worker.port), uploads[host].clone());
                }
                let started = worker
                    .tasks
                    .iter()
                    .filter_map(|id| state.assignment.task_start_secs.get(id))
                    .min();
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
}

impl Running {
    pub fn supervisors_by_task(&self) -> BTreeMap<TaskId, String> {
        let assignment = self.state().assignment;
        assignment
            .workers
            .iter()
            .flat_map(|worker| worker.tasks.iter().map(|id| (*id, worker.node_id.clone())))
            .collect()
    }

    pub fn supervisors_by_host_and_port(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        let mut hosts = BTreeMap::<_, BTreeMap<_, _>>::new();
        for worker in &self.state().assignment.workers {
            hosts
                .entry(worker.hostname.clone())
                .or_default()
                .insert(worker.port.to_string(), worker.node_id.clone());
        }
        hosts
    }
}

impl Supervisor {
    pub fn uptime_secs(&self) -> i32 {
        self.info.uptime_secs.saturating_add(self.heard.elapsed().as_secs() as i32)
    }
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
