//! `check`: finds what would stop this host's daemons, before they start, and tells how far
//! the cluster has come on its way from stock's daemons to ours.

mod host;
pub mod keys;
mod migration;
mod obstacles;
mod succession;
mod survey;

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use jstorm_common::address::AllowedNetworks;
use jstorm_common::conf::Layers;
use jstorm_common::java_home::ApiJars;
use jstorm_nimbus::Quotas;

use self::survey::Survey;
use super::daemons::Daemon;
use super::{jars, session, terminal};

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
    let in_jar = jars::defaults(conf).unwrap_or_default();
    report.add_all(keys::examine(layers, &in_jar))?;
    for key in ["storm.local.dir", "jstorm.log.dir"] {
        report.outcome(host::writable_folder(conf, key))?;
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
        match host::start_of(*daemon, &survey, conf) {
            Ok((level, text)) => report.add(level, text)?,
            Err(error) => report.outcome(Err(error))?,
        }
    }
    if daemons.contains(&Daemon::Supervisor) {
        report.outcome(host::java(conf))?;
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
