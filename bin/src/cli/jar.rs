//! `jar`: runs a class with stock's client library, which uploads and submits by itself.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use indicatif::ProgressBar;
use jstorm_common::cluster::{self, ClusterState, ROOT_KEY};
use jstorm_common::conf::Conf;
use jstorm_common::java_home::{ApiJars, Java, write_jvm_conf};
use jstorm_common::nimbus_client::is_stock_version;
use jstorm_common::signals;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::jar_output::{Event, Failure, JarOutput};
use super::{Exit, flowing, session, terminal};

const TICK: Duration = Duration::from_millis(100);
/// A stack trace is taken as complete after this long without a line.
const SILENCE: Duration = Duration::from_secs(3);
/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Submit {
    /// Wait until the topology is flowing or has failed, for at most this long
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "240")]
    pub wait: Option<u32>,
    /// The jar, its main class, and the class's own arguments
    #[arg(value_names = ["JAR", "CLASS"], num_args = 2.., required = true, trailing_var_arg = true)]
    pub program: Vec<String>,
}

pub async fn run(submit: &Submit, arguments: &Arguments, conf: &Conf) -> Result<()> {
    let jar = std::path::absolute(&submit.program[0])?;
    ensure_is_jar(&jar)?;
    let java = Java::find(conf)?;
    let conf_dir = conf.require("jstorm.conf.dir", Conf::path)?;
    let class_path = class_path(vec![jar.clone(), conf_dir], arguments, conf)?;
    let (jvm_conf, no_zookeeper) = with_root_in_effect(conf).await?;

    // The JVM lays these over its file, so they carry the values in effect.
    let given = Conf::from_options(&arguments.options)?;
    let in_effect = |key| Some(format!("{key}={}", jvm_conf.get(key)?.to_json()));
    let mut options: Vec<_> = given.as_map().keys().filter_map(|key| in_effect(key)).collect();
    let tag = flowing::Tag::new();
    options.extend(submit.wait.map(|_| tag.option()));
    options.extend(upgrade_option(&given, conf).await?);
    let options: Vec<_> = options.iter().map(|option| url_encoded(option)).collect();
    // Caught, so that the JVM and its private settings file do not outlive us.
    let stop = signals::cancelled_by(signals::STOP)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let logback = scratch.path().join("logback.xml");
    fs::write(&logback, include_str!("client_logback.xml"))?;

    let mut command = Command::new(&java.program);
    command.args(write_jvm_conf(&jvm_conf, scratch.path())?);
    command.arg(format!("-Dstorm.jar={}", jar.display()));
    command.arg(format!("-Dstorm.options={}", options.join(",")));
    command.arg(format!("-Dlogback.configurationFile={}", logback.display()));
    command.arg(format!("-Djava.library.path={}", conf.string_or("java.library.path", "")?));
    if !arguments.exclude_jars.is_empty() {
        command.arg(format!("-Dexclude.jars={}", arguments.exclude_jars.join(",")));
    }
    command.args(std::env::var("STORM_JAR_JVM_OPTS").unwrap_or_default().split_whitespace());
    command.arg("-cp").arg(class_path).args(&submit.program[1..]);
    let child = command.stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", java.program.display()))?;

    match relay_output(&mut child, &stop).await?.end() {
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
    let Some(seconds) = submit.wait else { return Ok(()) };
    let waiting = flowing::wait(&tag, Duration::from_secs(seconds.into()), conf);
    stop.run_until_cancelled(waiting).await.unwrap_or(Err(Exit(INTERRUPTED).into()))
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
            let root = conf.string_or(ROOT_KEY, "/storm")?;
            let conf = conf.clone().with(ROOT_KEY, root).with("storm.zookeeper.retry.times", 0);
            Ok((conf.with("storm.zookeeper.connection.timeout", 2000), Some(error.into())))
        }
        Err(error) => Err(error.into()),
    }
}

/// A 2.2 client submits under a name in use only for a hot deploy. Our nimbus lets the upgrade
/// win, but stock's would kill the topology.
async fn upgrade_option(given: &Conf, conf: &Conf) -> Result<Option<String>> {
    if !given.bool_or("topology.upgrade", false)? {
        return Ok(None);
    }
    let is_stock = is_stock_version(&session::leader(conf).await?.get_version().await?);
    Ok((!is_stock).then(|| "topology.hot.deploy.enable=true".to_owned()))
}

/// Shows the JVM's standard error until it exits, and ends it on `stop`.
async fn relay_output(child: &mut Child, stop: &CancellationToken) -> Result<JarOutput> {
    let pid = child.id().context("the JVM has no pid")?;
    let mut stderr = BufReader::new(child.stderr.take().context("the JVM has no stderr")?);
    let (mut output, mut line, mut upload) = (JarOutput::default(), Vec::new(), None::<Upload>);
    let (mut last_line, mut signalled, mut exited) = (Instant::now(), false, false);
    loop {
        if stop.is_cancelled() && !signalled && !exited {
            signalled = true;
            kill(Pid::from_raw(pid as i32), Signal::SIGTERM)?;
        }
        match timeout(TICK, stderr.read_until(b'\n', &mut line)).await {
            Ok(Ok(0)) if line.is_empty() => break,
            Ok(read) => {
                read?;
                last_line = Instant::now();
                show(output.read(&String::from_utf8_lossy(&line)), pid, &mut upload)?;
                line.clear();
            }
            // A process that the JVM left behind may hold the pipe open.
            Err(_) if exited => break,
            Err(_) => {
                exited = child.try_wait()?.is_some();
                upload.iter().for_each(Upload::refresh);
                if last_line.elapsed() > SILENCE {
                    show(output.pause(), pid, &mut upload)?;
                }
            }
        }
    }
    show(output.pause(), pid, &mut upload)?;
    Ok(output)
}

fn show(event: Option<Event>, pid: u32, upload: &mut Option<Upload>) -> Result<()> {
    match event {
        None => {}
        Some(Event::Show(text)) => _ = std::io::stderr().write_all(text.as_bytes()),
        Some(Event::UploadStarted(jar)) => *upload = Upload::start(pid, &jar),
        Some(Event::UploadEnded) => *upload = None,
        Some(Event::Submitted(name)) => {
            terminal::print(format_args!("Finished submitting topology: {name}"))?;
        }
    }
    Ok(())
}

/// Stock's client reports no progress, so the bar follows how much the JVM has read.
struct Upload {
    pid: u32,
    read_before: u64,
    bar: ProgressBar,
}

impl Upload {
    fn start(pid: u32, jar: &str) -> Option<Upload> {
        let bar = terminal::upload_bar(fs::metadata(jar).ok()?.len());
        bar.tick();
        Some(Upload { pid, read_before: bytes_read(pid)?, bar })
    }

    fn refresh(&self) {
        let read = bytes_read(self.pid).unwrap_or(0).saturating_sub(self.read_before);
        self.bar.set_position(read.min(self.bar.length().unwrap_or(0)));
    }
}

fn bytes_read(pid: u32) -> Option<u64> {
    let counters = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    counters.lines().find_map(|line| line.strip_prefix("rchar: "))?.parse().ok()
}

pub fn ensure_is_jar(jar: &Path) -> Result<()> {
    let file = File::open(jar).with_context(|| format!("cannot read {}", jar.display()))?;
    let archive = zip::ZipArchive::new(std::io::BufReader::new(file));
    archive.map(drop).map_err(|_| anyhow!("{} is not a jar; build or copy it again", jar.display()))
}

/// `entries`, then JStorm's jars less `--exclude-jars`, then `--include-jars`.
pub fn class_path(mut entries: Vec<PathBuf>, arguments: &Arguments, conf: &Conf) -> Result<String> {
    let is_excluded = |jar: &PathBuf| {
        let name = jar.file_name().unwrap_or_default().to_string_lossy();
        arguments.exclude_jars.iter().any(|word| !word.is_empty() && name.contains(word))
    };
    entries.extend(ApiJars::find(conf)?.jars.into_iter().filter(|jar| !is_excluded(jar)));
    entries.extend(arguments.include_jars.iter().cloned());
    let joined =
        std::env::join_paths(entries).context("a class path cannot hold a path with `:`")?;
    Ok(joined.to_string_lossy().into_owned())
}

fn url_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'.' | b'-' | b'_' => char::from(byte).into(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
