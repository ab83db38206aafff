//! `jar`: runs a class with stock's client library, which uploads and submits by itself.

mod output;
mod relay;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use jstorm_common::cluster::{self, ClusterState, DEFAULT_ROOT, ROOT_KEY};
use jstorm_common::conf::Conf;
use jstorm_common::java_home::{Java, write_jvm_conf};
use jstorm_common::nimbus_client::is_stock_version;
use jstorm_common::signals;
use tokio::process::Command;

use self::output::Failure;
use super::wait::Wait;
use crate::cli::arguments::Arguments;
use crate::cli::{Exit, jars, session, terminal};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Jar {
    #[command(flatten)]
    pub wait: Wait,
    /// The jar, its main class, and the class's own arguments
    #[arg(value_names = ["JAR", "CLASS"], num_args = 2.., required = true, trailing_var_arg = true)]
    pub program: Vec<String>,
}

pub async fn run(request: &Jar, arguments: &Arguments, conf: &Conf) -> Result<()> {
    let jar = std::path::absolute(&request.program[0])?;
    jars::ensure_is_jar(&jar)?;
    let java = Java::find(conf)?;
    let conf_dir = conf.require("jstorm.conf.dir", Conf::path)?;
    let class_path = jars::class_path(vec![jar.clone(), conf_dir], arguments, conf)?;
    let (jvm_conf, no_zookeeper) = with_root_in_effect(conf).await?;

    // The JVM lays these over its file, so they carry the values in effect.
    let given = Conf::from_options(&arguments.options)?;
    let in_effect = |key: &String| Some((key.clone(), jvm_conf.get(key)?.clone()));
    let mut options: Conf = given.as_map().keys().filter_map(in_effect).collect();
    options.overlay(&request.wait.marks());
    if needs_hot_deploy(&given, conf).await? {
        options.set("topology.hot.deploy.enable", true);
    }
    // Caught, so that the JVM and its private settings file do not outlive us.
    let stop = signals::cancelled_by(signals::STOP)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let logback = scratch.path().join("logback.xml");
    fs::write(&logback, jars::LOGBACK_XML)?;

    let mut command = Command::new(&java.program);
    command.args(write_jvm_conf(&jvm_conf, scratch.path())?);
    command.arg(format!("-Dstorm.jar={}", jar.display()));
    command.arg(format!("-Dstorm.options={}", storm_options(&options)));
    command.arg(format!("-Dlogback.configurationFile={}", logback.display()));
    command.arg(format!("-Djava.library.path={}", conf.string_or("java.library.path", "")?));
    if !arguments.exclude_jars.is_empty() {
        command.arg(format!("-Dexclude.jars={}", arguments.exclude_jars.join(",")));
    }
    command.args(std::env::var("STORM_JAR_JVM_OPTS").unwrap_or_default().split_whitespace());
    command.arg("-cp").arg(class_path).args(&request.program[1..]);
    let child = command.stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", java.program.display()))?;

    match relay::until_exit(&mut child, &stop).await?.end() {
        Ok(warning) => warning.iter().for_each(|warning| log::warn!("{warning}")),
        Err(Failure::Refused(reason)) => bail!(terminal::harmless(&reason)),
        Err(Failure::NoNimbus) => bail!(
            "no nimbus leads the cluster at {}; start `jstorm nimbus`, or check {ROOT_KEY}",
            jvm_conf.string_or(ROOT_KEY, "")?
        ),
        Err(Failure::NoZooKeeper) => {
            return Err(no_zookeeper.unwrap_or(anyhow!("ZooKeeper stopped answering; try again")));
        }
    }
    let status = child.wait().await?;
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    ensure!(status == 0, Exit(status as u8));
    tokio::select! {
        biased;
        outcome = request.wait.until_flowing(conf) => outcome,
        () = stop.cancelled() => Err(Exit(INTERRUPTED).into()),
    }
}

/// The JVM's settings. A class may never need ZooKeeper, as when it runs a `LocalCluster`, so
/// failing to reach it is only returned, and the JVM is told not to try for long.
async fn with_root_in_effect(conf: &Conf) -> Result<(Conf, Option<anyhow::Error>)> {
    match ClusterState::connect(conf).await {
        Ok(cluster) => {
            let conf = conf.clone().with(ROOT_KEY, cluster.root());
            cluster.close().await;
            Ok((conf, None))
        }
        Err(error @ cluster::Error::Unreachable { .. }) => {
            let root = conf.string_or(ROOT_KEY, DEFAULT_ROOT)?;
            let conf = conf.clone().with(ROOT_KEY, root).with("storm.zookeeper.retry.times", 0);
            Ok((conf.with("storm.zookeeper.connection.timeout", 2000), Some(error.into())))
        }
        Err(error) => Err(error.into()),
    }
}

/// A 2.2 client submits under a name in use only for a hot deploy. Our nimbus lets the upgrade
/// win, but stock's would kill the topology.
async fn needs_hot_deploy(given: &Conf, conf: &Conf) -> Result<bool> {
    Ok(given.bool_or("topology.upgrade", false)?
        && !is_stock_version(&session::leader(conf).await?.get_version().await?))
}

/// `Utils.readCommandLineOpts` splits this at commas, and URL-decodes each part.
fn storm_options(options: &Conf) -> String {
    let encoded = options.iter().map(|(key, value)| {
        form_urlencoded::byte_serialize(format!("{key}={}", value.to_json()).as_bytes()).collect()
    });
    encoded.collect::<Vec<String>>().join(",")
}
