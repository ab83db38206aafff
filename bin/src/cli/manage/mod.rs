//! The verbs that ask nimbus for a change. Scripts match their success lines, which are stock's.
//!
//! `blobstore` and `zktool` repair state directly.

pub mod blobstore;
mod conf_file;
pub mod zktool;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, Subcommand};
use jstorm_common::conf::Conf;
use jstorm_common::launch::RUNTIME_KEY;
use jstorm_common::nimbus_client;
use jstorm_thrift::NimbusClient;
use jstorm_thrift::types::{KillOptions, MonitorOptions, RebalanceOptions};

use super::{jars, session, terminal};

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub enum Request {
    /// Pause a topology's spouts, wait, and remove it
    Kill {
        name: String,
        /// The wait [default: the topology's message timeout]
        #[arg(allow_negative_numbers = true)]
        seconds: Option<i32>,
        /// The wait, as Apache Storm spells it
        #[arg(short, value_name = "SECONDS", conflicts_with = "seconds")]
        wait: Option<i32>,
    },
    /// Let a topology's spouts run
    Activate { name: String },
    /// Pause a topology's spouts
    Deactivate { name: String },
    /// Spread a topology out again, or change its workers and parallelism
    Rebalance(Rebalance),
    /// Stop a topology and start it again, with changed settings if given
    Restart {
        name: String,
        /// Settings to lay over the topology's, as YAML or Java properties
        file: Option<PathBuf>,
        /// Run it on our workers or on stock's from now on
        #[arg(long, value_parser = ["native", "jstorm"])]
        runtime: Option<String>,
    },
    /// Replace a running topology's jar, or change its settings
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    UpdateTopology {
        name: String,
        /// The new jar; also written -jar
        #[arg(long, group = "change")]
        jar: Option<PathBuf>,
        /// Settings to lay over the topology's; also written -conf
        #[arg(long, group = "change", value_name = "FILE")]
        conf: Option<PathBuf>,
    },
    /// Switch a topology's metrics on or off
    #[command(visible_alias = "metricsMonitor")]
    MetricsMonitor {
        name: String,
        #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
        enable: bool,
    },
    /// Move the next workers of a gray upgrade to the new code
    GrayUpgrade {
        name: String,
        /// Any this many workers
        #[arg(short = 'n', value_parser = clap::value_parser!(i32).range(0..))]
        count: Option<i32>,
        /// The workers of this component
        #[arg(short = 'p')]
        component: Option<String>,
        /// These workers
        #[arg(short = 'w', value_name = "HOST:PORT,...", value_delimiter = ',')]
        workers: Option<Vec<String>>,
    },
    /// Undo a gray upgrade
    Rollback { name: String },
    /// End a gray upgrade or a rollback now
    CompleteUpgrade { name: String },
    /// Keep new workers off a host, or allow them again
    Blacklist {
        #[arg(value_parser = ["add", "remove"])]
        action: String,
        host: String,
    },
    /// Blacklist a host and move its workers elsewhere
    Drain { host: String },
}

#[derive(Args)]
pub struct Rebalance {
    /// Place every task afresh
    #[arg(short = 'r', short_alias = 'R')]
    reassign: bool,
    /// The topology
    name: String,
    /// The wait in seconds [default: the message timeout], and a settings file, in any order
    #[arg(value_name = "SECONDS|FILE", num_args = 0..=2, allow_negative_numbers = true)]
    rest: Vec<String>,
    /// The wait, as Apache Storm spells it
    #[arg(short, value_name = "SECONDS")]
    wait: Option<i32>,
    /// The new number of workers
    #[arg(short = 'n', value_name = "COUNT")]
    workers: Option<i32>,
    /// The new number of tasks of a component
    #[arg(short = 'e', value_name = "COMPONENT=COUNT", value_parser = component_and_count)]
    parallelism: Vec<(String, i32)>,
}

fn component_and_count(text: &str) -> Result<(String, i32)> {
    let (component, count) = text.rsplit_once('=').context("write COMPONENT=COUNT")?;
    Ok((component.to_owned(), count.parse()?))
}

pub async fn run(request: &Request, conf: &Conf) -> Result<()> {
    let nimbus = &mut session::leader(conf).await?;
    let done = match request {
        Request::Kill { name, seconds, wait } => {
            let options = KillOptions { wait_secs: seconds.or(*wait) };
            match options.wait_secs {
                Some(_) => nimbus.kill_topology_with_opts(name, Some(&options)).await?,
                None => nimbus.kill_topology(name).await?,
            }
            format!("kill {name}")
        }
        Request::Activate { name } => {
            nimbus.activate(name).await?;
            format!("activate {name}")
        }
        Request::Deactivate { name } => {
            nimbus.deactivate(name).await?;
            format!("deactivate {name}")
        }
        Request::Rebalance(request) => rebalance(nimbus, request).await?,
        Request::Restart { name, file, runtime } => {
            let mut changes = read_changes(file.as_deref())?;
            if let Some(runtime) = runtime {
                changes.set(RUNTIME_KEY, runtime);
            }
            nimbus_client::ensure_suits(nimbus, &changes).await?;
            announce(&changes)?;
            nimbus.restart(name, json_if_any(&changes).as_deref()).await?;
            format!("restart {name}")
        }
        Request::UpdateTopology { name, jar, conf: file } => {
            let changes = read_changes(file.as_deref())?;
            // A wrong name should not cost an upload.
            nimbus.get_topology_id(name).await?;
            let location = match jar {
                Some(jar) => Some(upload(nimbus, jar, &conf.overlaid(&changes)).await?),
                None => None,
            };
            announce(&changes)?;
            nimbus.update_topology(name, location.as_deref(), Some(&changes.to_json())).await?;
            format!("update {name}")
        }
        Request::MetricsMonitor { name, enable } => {
            nimbus.metric_monitor(name, &MonitorOptions { is_enable: Some(*enable) }).await?;
            format!("to {} the monitor of {name}", if *enable { "enable" } else { "disable" })
        }
        Request::GrayUpgrade { name, count, component, workers } => {
            let workers: Option<Vec<_>> =
                workers.as_ref().map(|list| list.iter().map(|slot| slot.trim().into()).collect());
            let count = Some(count.unwrap_or(0));
            nimbus.gray_upgrade(name, component.as_deref(), workers.as_deref(), count).await?;
            format!("gray_upgrade {name}")
        }
        Request::Rollback { name } => {
            nimbus.rollback_topology(name).await?;
            format!("rollback_topology {name}")
        }
        Request::CompleteUpgrade { name } => {
            nimbus.complete_upgrade(name).await?;
            format!("complete_upgrade {name}")
        }
        Request::Blacklist { action, host } => {
            match action.as_str() {
                "add" => nimbus.set_host_in_black_list(host).await?,
                _ => nimbus.remove_host_out_black_list(host).await?,
            }
            format!("blacklist with action:{action} and hostname :{host}")
        }
        Request::Drain { host } => {
            for id in nimbus.drain_host(host).await? {
                terminal::print(format_args!("Moved {id}"))?;
            }
            terminal::note(format_args!("To use the host again: jstorm blacklist remove {host}"));
            format!("drain {host}")
        }
    };
    terminal::print(format_args!("Successfully submit command {done}"))
}

async fn rebalance(nimbus: &mut NimbusClient, request: &Rebalance) -> Result<String> {
    let Rebalance { name, reassign, .. } = request;
    let (mut wait_secs, mut changes) = (request.wait, Conf::new());
    for word in &request.rest {
        match word.parse() {
            Ok(seconds) => wait_secs = Some(seconds),
            Err(_) => changes.overlay(&conf_file::read(Path::new(word))?),
        }
    }
    if let Some(workers) = request.workers {
        changes.set("topology.workers", workers);
    }
    if !request.parallelism.is_empty() {
        let components = nimbus.get_topology_info_by_name(name).await?.components;
        for (id, count) in &request.parallelism {
            let Some(component) = components.iter().find(|component| component.name == *id) else {
                bail!("{name} has no component {id}; `jstorm list {name}` shows them");
            };
            let key = format!("topology.{}.parallelism", component.type_);
            let counts = Conf::from(changes.map(&key)?.cloned().unwrap_or_default());
            changes.set(key, counts.with(id, *count));
        }
    }
    let conf = json_if_any(&changes);
    nimbus
        .rebalance(name, Some(&RebalanceOptions { wait_secs, reassign: Some(*reassign), conf }))
        .await?;
    Ok(format!(
        "rebalance {name}, delaySecs={}, reassignFlag={reassign}, newConfiguration={}",
        wait_secs.unwrap_or(0),
        json_if_any(&changes.masked()).as_deref().unwrap_or("null")
    ))
}

/// Uploads a jar and the libraries that `topology.lib.name` lists.
async fn upload(nimbus: &mut NimbusClient, jar: &Path, conf: &Conf) -> Result<String> {
    jars::ensure_is_jar(jar)?;
    let paths = Conf::from(conf.map("topology.lib.path")?.cloned().unwrap_or_default());
    let mut libraries = Vec::new();
    let file = tokio::fs::File::open(jar).await?;
    let mut bytes = file.metadata().await?.len();
    for name in conf.strings("topology.lib.name")? {
        let path = paths.path(&name)?.with_context(|| format!("topology.lib.path lacks {name}"))?;
        bytes += path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
        libraries.push((name, path));
    }
    let bar = terminal::upload_bar(bytes);
    nimbus_client::upload(nimbus, file, &libraries, |sent| bar.inc(sent)).await
}

fn read_changes(file: Option<&Path>) -> Result<Conf> {
    Ok(file.map(conf_file::read).transpose()?.unwrap_or_default())
}

fn json_if_any(changes: &Conf) -> Option<String> {
    (!changes.is_empty()).then(|| changes.to_json())
}

fn announce(changes: &Conf) -> Result<()> {
    let json = json_if_any(&changes.masked());
    json.map_or(Ok(()), |json| terminal::print(format_args!("New configuration:\n{json}")))
}
