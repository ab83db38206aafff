//! `local`: ZooKeeper, nimbus, a supervisor and DRPC on loopback, with state that is thrown away.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, bail};
use clap::Args;
use jstorm::LocalCluster;
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::{Conf, Layers};
use jstorm_common::java_home::Java;
use jstorm_common::{logging, signals};
use jstorm_nimbus::{DrpcServer, NimbusServer};
use jstorm_supervisor::{ProcessLauncher, Supervisor, SupervisorOptions};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::signal::unix::SignalKind;
use tokio_util::sync::CancellationToken;

use super::supervisor_options;
use crate::cli::arguments::Arguments;
use crate::cli::submit::jar::{self, Jar};
use crate::cli::submit::topology_file;
use crate::cli::{jars, terminal};

const LOOPBACK: &str = "127.0.0.1";
const SLOTS: usize = 16;
const ZOOKEEPER_PORT_KEY: &str = "storm.zookeeper.port";
const PORT_KEYS: [&str; 6] = [
    ZOOKEEPER_PORT_KEY,
    "nimbus.thrift.port",
    "nimbus.deamon.logview.port",
    "supervisor.deamon.logview.port",
    "drpc.port",
    "drpc.invocations.port",
];

#[derive(Args)]
pub struct Local {
    /// A jar to submit, its main class and the class's own arguments; or a topology.yaml
    #[arg(value_name = "PROGRAM", num_args = 1.., trailing_var_arg = true)]
    program: Vec<String>,
}

pub async fn run(local: &Local, arguments: &Arguments, layers: &Layers) -> Result<()> {
    let stop = signals::cancelled_by(signals::STOP.into_iter().chain([SignalKind::hangup()]))?;
    match &local.program[..] {
        [file] if topology_file::is_one(Path::new(file)) => {
            return run_in_process(Path::new(file), &layers.options, stop).await;
        }
        [jar] => {
            bail!("name the class of {jar} that submits the topology, or give a topology.yaml")
        }
        _ => {}
    }
    let state = tempfile::Builder::new().prefix("jstorm-local-").tempdir()?;
    let conf = on_loopback(&layers.conf, state.path())?;
    let mut zookeeper = start_zookeeper(arguments, &conf, state.path())?;
    let log_dir = conf.require("jstorm.log.dir", Conf::path)?;
    logging::to_file(&log_dir.join("local.log"), false)?;

    let cluster = tokio::select! {
        cluster = ClusterState::connect_waiting(&conf) => cluster?,
        () = stop.cancelled() => return Ok(()),
        _ = zookeeper.wait() => {
            let output = fs::read_to_string(state.path().join("zookeeper.out")).unwrap_or_default();
            bail!("the ZooKeeper inside jstorm-core did not start: {}", output.trim());
        }
    };
    let servers_stop = CancellationToken::new();
    let drpc = DrpcServer::bind(&conf)?;
    let nimbus = NimbusServer::start(conf.clone(), cluster.clone()).await?;
    let launcher = Arc::new(ProcessLauncher::new(std::env::current_exe()?).with_terminal_output());
    let options = SupervisorOptions { stop_workers: true, ..supervisor_options(&conf)? };
    let supervisor = Supervisor::start(conf.clone(), cluster.clone(), launcher, options).await?;
    announce(&conf, &Conf::defaults().overlaid(&layers.document.conf), &log_dir)?;
    terminal::note(format_args!("The web UI is at {}", nimbus.web_ui_url()));

    // Whichever part ends takes the rest with it. Workers go first, while they can still be served.
    let (supervised, led, (), submitted) = tokio::join!(
        cancelling(&servers_stop, supervisor.run(stop.clone())),
        cancelling(&stop, nimbus.run(servers_stop.clone())),
        cancelling(&stop, drpc.run(servers_stop.clone())),
        cancelling(&stop, async {
            let jar = Jar { wait: Default::default(), program: local.program.clone() };
            let session = async {
                if !jar.program.is_empty() {
                    jar::run(&jar, arguments, &conf).await?;
                }
                bail!("ZooKeeper has ended: {}", zookeeper.wait().await?)
            };
            stop.run_until_cancelled(session).await.unwrap_or(Ok(()))
        }),
    );
    cluster.close().await;
    let _ = zookeeper.kill().await;
    submitted.and(supervised).and(led)
}

/// A topology file needs no JVM, so its workers are threads and there is no ZooKeeper. Runs until
/// `stop`, or until a component cannot start.
async fn run_in_process(file: &Path, options: &Conf, stop: CancellationToken) -> Result<()> {
    let mut submission = topology_file::load(file)?;
    submission.conf.overlay(options);
    logging::children_to_stderr();
    let runtime = Handle::current();
    let work = tokio::task::spawn_blocking(move || {
        let cluster = LocalCluster::start()?;
        let running = cluster.submit_packaged(&submission)?;
        terminal::note(format_args!("{} runs on this machine. Ctrl-C stops it.", submission.name));
        thread::scope(|scope| {
            scope.spawn(|| {
                runtime.block_on(stop.cancelled());
                running.interrupt();
            });
            let _when_done = stop.clone().drop_guard();
            running.wait().or_else(|error| if stop.is_cancelled() { Ok(()) } else { Err(error) })
        })
    });
    work.await?
}

async fn cancelling<T>(token: &CancellationToken, work: impl Future<Output = T>) -> T {
    let _when_done = token.clone().drop_guard();
    work.await
}

/// Keeps the configured ports where they are free, so that other terminals find the cluster.
fn on_loopback(configured: &Conf, state: &Path) -> Result<Conf> {
    // The log folder may be a real cluster's, whose topologies this one would take for dead.
    let mut conf = configured.clone().with("logviewer.cleanup.age.mins", 0);
    let mut taken = Vec::new();
    let mut take = |wanted: u16| -> Result<u16> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = bind(wanted).or_else(|_| bind(0))?;
        let port = listener.local_addr()?.port();
        taken.push(listener);
        Ok(port)
    };
    for key in PORT_KEYS {
        conf.set(key, take(configured.int_or(key, 0)?)?);
    }
    let slots = (0..SLOTS).map(|_| take(0)).collect::<Result<Vec<_>>>()?;
    conf.set("supervisor.slots.ports", slots);
    for key in ["storm.zookeeper.servers", "drpc.servers"] {
        conf.set(key, vec![LOOPBACK]);
    }
    for key in ["storm.local.hostname", "storm.bind.address"] {
        conf.set(key, LOOPBACK);
    }
    conf.set("storm.local.dir", state.join("data").as_path());
    // The file may describe a real cluster, whose state must stay out of reach.
    for key in ["blobstore.dir", "transactional.zookeeper.servers", "transactional.zookeeper.port"]
    {
        conf.remove(key);
    }
    Ok(conf.with("supervisor.enable.cgroup", false).with("topology.min.replication.count", 1))
}

fn start_zookeeper(arguments: &Arguments, conf: &Conf, state: &Path) -> Result<Child> {
    let port: u16 = conf.require(ZOOKEEPER_PORT_KEY, Conf::int)?;
    let settings = format!(
        "clientPort={port}\nclientPortAddress={LOOPBACK}\ndataDir=zookeeper\ntickTime=2000\n\
         maxClientCnxns=0\nforceSync=no\npreAllocSize=1024\n"
    );
    fs::write(state.join("zoo.cfg"), settings)?;
    fs::write(state.join("logback.xml"), jars::LOGBACK_XML)?;
    let output = File::create(state.join("zookeeper.out"))?;
    Command::new(Java::find(conf)?.program)
        .args(["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"])
        .args(["-Dzookeeper.jmx.log4j.disable=true", "-Dlogback.configurationFile=logback.xml"])
        .arg("-cp")
        .arg(jars::class_path(Vec::new(), arguments, conf)?)
        .args(["shade.storm.org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"])
        .current_dir(state)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        // Out of reach of Ctrl-C, since it must outlast the workers.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .context("cannot start ZooKeeper")
}

fn announce(conf: &Conf, configured: &Conf, log_dir: &Path) -> Result<()> {
    let port = |conf: &Conf, key| conf.require(key, Conf::int::<u16>);
    let (zookeeper, drpc) = (port(conf, ZOOKEEPER_PORT_KEY)?, port(conf, "drpc.port")?);
    let servers = configured.strings("storm.zookeeper.servers")?;
    let mut flags = String::new();
    if servers != ["localhost"] && servers != [LOOPBACK] {
        flags += &format!(" -c storm.zookeeper.servers={LOOPBACK}");
    }
    if zookeeper != port(configured, ZOOKEEPER_PORT_KEY)? {
        flags += &format!(" -c {ZOOKEEPER_PORT_KEY}={zookeeper}");
    }
    terminal::note(format_args!(
        "The local cluster is up: ZooKeeper on {LOOPBACK}:{zookeeper}, DRPC on {LOOPBACK}:{drpc}, \
         logs in {}\nTry `jstorm list{flags}` in another terminal. Ctrl-C stops everything.",
        log_dir.display()
    ));
    Ok(())
}
