//! `check`: finds what would stop this host's daemons, before they start, and tells how far
//! the cluster has come on its way from stock's daemons to ours.

pub mod keys;
mod migration;
mod obstacles;
mod succession;
mod survey;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::{IpAddr, TcpListener};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jstorm_common::address::{self, AllowedNetworks};
use jstorm_common::conf::{Conf, Layers};
use jstorm_common::java_home::{ApiJars, Java};

use self::survey::Survey;
use jstorm_nimbus::Quotas;

use super::daemons::Daemon;
use super::{conf_value, session, terminal};

const NAMES_SHOWN_MAX: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Ok,
    Note,
    Warn,
    Fail,
    /// The next step of a migration.
    Next,
    /// A step of the way back.
    Back,
}

type Finding = (Level, String);

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = BTreeSet::new();
    let names: Vec<_> = names.into_iter().filter(|name| seen.insert(*name)).collect();
    match names.split_at_checked(NAMES_SHOWN_MAX) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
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

    fn add_all(&mut self, findings: impl IntoIterator<Item = Finding>) -> Result<()> {
        findings.into_iter().try_for_each(|(level, text)| self.add(level, text))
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
    report.add_all(keys::examine(layers, &in_jar))?;
    for key in ["storm.local.dir", "jstorm.log.dir"] {
        report.outcome(writable_folder(conf, key))?;
    }
    if daemons.contains(&Daemon::Nimbus)
        && let Ok(Some(file)) = conf.path("nimbus.groupfile.path")
    {
        report.outcome(Quotas::read(&file).map(|groups| format!("the groups are {groups}")))?;
    }
    if let Err(error) = AllowedNetworks::from_conf(conf) {
        report.add(Level::Fail, error)?;
    }
    let survey =
        session::with_cluster(conf, async |cluster| Survey::take(cluster, conf).await).await;
    match &survey {
        Ok(survey) => {
            let leader = survey.leader().map_or("no nimbus", |leader| &leader.address);
            report
                .add(Level::Ok, format!("ZooKeeper answers; {leader} leads at {}", survey.root))?;
        }
        Err(error) => report.add(Level::Fail, format_args!("{error:#}"))?,
    }
    let survey = survey.unwrap_or_default();
    for daemon in daemons {
        match start_of(*daemon, &survey, conf) {
            Ok((level, text)) => report.add(level, text)?,
            Err(error) => report.outcome(Err(error))?,
        }
    }
    if daemons.contains(&Daemon::Supervisor) {
        report.outcome(java(conf))?;
        report.outcome(
            ApiJars::find(conf).map(|jars| format!("the API is {}", jars.core.display())),
        )?;
    }
    let file = layers.document.conf.overlaid(&layers.options);
    report.add_all(migration::members(&survey))?;
    report.add_all(obstacles::examine(&survey, conf))?;
    report.add_all(migration::next_steps(&survey, &file))?;
    report.add_all(migration::way_back(&survey, &file))?;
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

/// A daemon that runs here already holds the ports, and hands them on when it is replaced.
fn start_of(daemon: Daemon, survey: &Survey, conf: &Conf) -> Result<Finding> {
    let host = address::advertised_by(daemon.name(), conf)?;
    match succession::examine(daemon, &host, survey, conf)? {
        Some(finding) => Ok(finding),
        None => Ok((Level::Ok, ports(daemon, &host, conf)?)),
    }
}

fn ports(daemon: Daemon, host: &str, conf: &Conf) -> Result<String> {
    let keys = match daemon {
        Daemon::Nimbus => ["nimbus.thrift.port", "nimbus.deamon.logview.port"],
        Daemon::Supervisor => ["supervisor.slots.ports", "supervisor.deamon.logview.port"],
        Daemon::Drpc => ["drpc.port", "drpc.invocations.port"],
    };
    let interface: IpAddr = address::bind(conf, host)?;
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
