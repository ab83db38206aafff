//! `check`: finds what would stop this host's daemons, before they start.

pub mod keys;

use std::fmt::Display;
use std::net::{IpAddr, TcpListener};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jstorm_common::address::{self, AllowedNetworks};
use jstorm_common::conf::{Conf, Layers};
use jstorm_common::java_home::{ApiJars, Java};

use super::daemons::Daemon;
use super::{conf_value, session, terminal};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    Ok,
    Note,
    Warn,
    Fail,
}

#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    fn add(&mut self, level: Level, text: impl Display) -> Result<()> {
        self.failures += usize::from(level == Level::Fail);
        let level = format!("{level:?}").to_lowercase();
        terminal::print(terminal::harmless(&format!("{level:<5}{text}")))
    }

    fn outcome(&mut self, outcome: Result<String>) -> Result<()> {
        match outcome {
            Ok(finding) => self.add(Level::Ok, finding),
            Err(error) => self.add(Level::Fail, format_args!("{error:#}")),
        }
    }
}

pub async fn run(daemons: &[Daemon], layers: &Layers) -> Result<()> {
    let daemons = if daemons.is_empty() { Daemon::value_variants() } else { daemons };
    let (conf, mut report) = (&layers.conf, Report::default());
    match &layers.file {
        Some(file) => report.add(Level::Ok, format_args!("read {}", file.display()))?,
        None => {
            let folder = layers.conf_dir.display();
            report.add(
                Level::Warn,
                format_args!("there is no storm.yaml in {folder}; defaults apply"),
            )?
        }
    }
    let in_jar = conf_value::defaults_in_jar(conf).unwrap_or_default();
    for (level, text) in keys::examine(layers, &in_jar) {
        report.add(level, text)?;
    }
    for key in ["storm.local.dir", "jstorm.log.dir"] {
        report.outcome(writable_folder(conf, key))?;
    }
    if let Err(error) = AllowedNetworks::from_conf(conf) {
        report.add(Level::Fail, error)?;
    }
    report.outcome(zookeeper(conf).await)?;
    for daemon in daemons {
        report.outcome(ports(*daemon, conf))?;
    }
    if daemons.contains(&Daemon::Supervisor) {
        report.outcome(java(conf))?;
        report.outcome(
            ApiJars::find(conf).map(|jars| format!("the API is {}", jars.core.display())),
        )?;
    }
    ensure!(report.failures == 0, "{} of the checks failed", report.failures);
    Ok(())
}

/// Tries the nearest folder that exists, since a check should create nothing.
fn writable_folder(conf: &Conf, key: &str) -> Result<String> {
    let folder = conf.require(key, Conf::path)?;
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(nearest).with_context(|| {
        format!("cannot write in {}; allow it or change {key}", nearest.display())
    })?;
    Ok(format!("{key} is {}", folder.display()))
}

async fn zookeeper(conf: &Conf) -> Result<String> {
    session::with_cluster(conf, async |cluster| {
        let leader = cluster.leader().await?.unwrap_or_else(|| "no nimbus".to_owned());
        Ok(format!("ZooKeeper answers; {leader} leads at {}", cluster.root()))
    })
    .await
}

fn ports(daemon: Daemon, conf: &Conf) -> Result<String> {
    let keys = match daemon {
        Daemon::Nimbus => ["nimbus.thrift.port", "nimbus.deamon.logview.port"],
        Daemon::Supervisor => ["supervisor.slots.ports", "supervisor.deamon.logview.port"],
        Daemon::Drpc => ["drpc.port", "drpc.invocations.port"],
    };
    let host = address::advertised_by(daemon.name(), conf)?;
    let interface: IpAddr = address::bind(conf, &host)?;
    // Each stays bound to the end, so that a port given twice is found too.
    let (mut listeners, mut free) = (Vec::new(), Vec::new());
    for key in keys {
        let ports = match key {
            "supervisor.slots.ports" => Vec::from_iter(jstorm_supervisor::slot_ports(conf)?),
            _ => conf.ints(key)?,
        };
        for port in ports {
            listeners.push(TcpListener::bind((interface, port)).with_context(|| {
                format!("cannot listen on {interface}:{port}; stop what uses it or change {key}")
            })?);
            free.push(port.to_string());
        }
    }
    Ok(format!("{} will be {host}; its ports are free: {}", daemon.name(), free.join(", ")))
}

fn java(conf: &Conf) -> Result<String> {
    let java = Java::find(conf)?;
    ensure!(java.major >= 8, "Java {} is too old; set storm.java.home to 8 or later", java.major);
    java.libjvm()?;
    Ok(format!("Java {} is at {}", java.major, java.home.display()))
}
