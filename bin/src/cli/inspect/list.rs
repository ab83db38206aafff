//! `list`: tables for people, stock's JSON for scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;

use anyhow::Result;
use clap::Args;
use jstorm_common::cluster::now_secs;
use jstorm_common::conf::Conf;
use jstorm_thrift::types::{ClusterSummary, ErrorInfo, TopologyInfo, TopologySummary};

use super::list_json;
use crate::cli::session;
use crate::cli::terminal::{self, age, harmless, table};

#[derive(Args)]
pub struct List {
    /// The topology to show [default: the whole cluster]
    name: Option<String>,
    /// Print only JSON, without stock's heading line
    #[arg(long, conflicts_with = "table")]
    json: bool,
    /// Print tables even when piped
    #[arg(long)]
    table: bool,
}

pub async fn run(list: &List, conf: &Conf) -> Result<()> {
    let mut nimbus = session::leader(conf).await?;
    let as_tables = list.table || (!list.json && std::io::stdout().is_terminal());
    let (subject, json) = match list.name.as_deref().filter(|name| !name.trim().is_empty()) {
        Some(name) => match nimbus.get_topology_info_by_name(name).await? {
            info if as_tables => return terminal::print(topology_tables(&info)),
            info => ("topology", list_json::topology(&info)),
        },
        None => match nimbus.get_cluster_info().await? {
            cluster if as_tables => return terminal::print(cluster_tables(&cluster)),
            cluster => ("cluster", list_json::cluster(&cluster)),
        },
    };
    if !list.json {
        terminal::print(format_args!("Successfully get {subject} info "))?;
    }
    terminal::print(format_args!("{json:#}"))
}

fn cluster_tables(cluster: &ClusterSummary) -> String {
    let summary = &cluster.nimbus;
    let followers = summary.nimbus_slaves.iter().map(|nimbus| (nimbus, "follower"));
    let nimbuses = [(&summary.nimbus_master, "leader")].into_iter().chain(followers);
    let nimbuses = nimbuses.map(|(nimbus, role)| {
        [nimbus.host.clone(), role.into(), age(nimbus.uptime_secs.parse().unwrap_or(0))]
    });
    let supervisors = cluster.supervisors.iter().map(|supervisor| {
        [
            supervisor.host.clone(),
            format!("{} of {}", supervisor.num_used_workers, supervisor.num_workers),
            age(supervisor.uptime_secs),
            supervisor.version.clone().unwrap_or_default(),
            supervisor.error_message.clone().unwrap_or_default(),
        ]
    });
    [
        table(["NIMBUS", "ROLE", "UP"], nimbuses),
        table(["SUPERVISOR", "SLOTS USED", "UP", "VERSION", "HEALTH"], supervisors),
        topology_table(&cluster.topologies),
    ]
    .join("\n\n")
}

fn topology_table(topologies: &[TopologySummary]) -> String {
    let rows = topologies.iter().map(|topology| {
        let has_errors = topology.error_info.as_deref() == Some("Y");
        [
            topology.name.clone(),
            topology.status.clone(),
            age(topology.uptime_secs),
            topology.num_workers.to_string(),
            topology.num_tasks.to_string(),
            if has_errors { "yes" } else { "no" }.into(),
            topology.id.clone(),
            runtime(topology),
        ]
    });
    table(["TOPOLOGY", "STATUS", "UP", "WORKERS", "TASKS", "ERRORS", "ID", "RUNTIME"], rows)
}

/// A stock nimbus names no runtime, and has only its own.
pub fn runtime(topology: &TopologySummary) -> String {
    let runtime = topology.runtime.as_deref().unwrap_or("jstorm");
    match topology.runtime_reason.as_deref() {
        Some(reason) if !reason.is_empty() => format!("{runtime} ({reason})"),
        _ => runtime.to_owned(),
    }
}

fn topology_tables(info: &TopologyInfo) -> String {
    let components = component_of_each_task(info);
    let tasks = info.tasks.iter().map(|task| {
        [
            task.task_id.to_string(),
            components.get(&task.task_id).unwrap_or(&"").to_string(),
            task.status.clone(),
            age(task.uptime),
            format!("{}:{}", task.host, task.port),
        ]
    });
    let tables = [
        topology_table(std::slice::from_ref(&info.topology)),
        table(["TASK", "COMPONENT", "STATUS", "UP", "WORKER"], tasks),
    ];
    [tables.to_vec(), errors(info, |_| true)].concat().join("\n\n")
}

/// A paragraph for each distinct error that is `wanted`, oldest first, naming where it happened.
pub fn errors(info: &TopologyInfo, wanted: impl Fn(&ErrorInfo) -> bool) -> Vec<String> {
    let components = component_of_each_task(info);
    let mut distinct: BTreeMap<&str, (&ErrorInfo, BTreeSet<&str>)> = BTreeMap::new();
    for task in &info.tasks {
        for error in task.errors.iter().flatten().filter(|error| wanted(error)) {
            let (latest, places) = distinct.entry(&error.error).or_insert((error, BTreeSet::new()));
            *latest = std::cmp::max_by_key(*latest, error, |error| error.error_time_secs);
            places.extend(components.get(&task.task_id));
        }
    }
    let mut distinct: Vec<_> = distinct.into_values().collect();
    distinct.sort_by_key(|(error, _)| error.error_time_secs);
    let describe = |(error, places): (&ErrorInfo, BTreeSet<&str>)| {
        let places = Vec::from_iter(places).join(", ");
        let age = age(now_secs().saturating_sub(error.error_time_secs));
        let text = error.error.trim_end().replace('\n', "\n  ");
        harmless(&format!("{} in {places}, {age} ago:\n  {text}", error.error_level))
    };
    distinct.into_iter().map(describe).collect()
}

fn component_of_each_task(info: &TopologyInfo) -> BTreeMap<i32, &str> {
    let components = info.components.iter();
    components
        .flat_map(|each| each.task_ids.iter().map(|task| (*task, each.name.as_str())))
        .collect()
}
