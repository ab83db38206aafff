//! A whole cluster inside this process: the real daemons, on state that is kept in memory.

use std::collections::HashMap;
use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jstorm_common::cluster::{ClusterState, MemoryStore, topology_name};
use jstorm_common::conf::Conf;
use jstorm_common::launch::{Launch, RUNTIME_KEY, Runtime};
use jstorm_common::submit::{self, Submission};
use jstorm_common::{logging, nimbus_client};
use jstorm_nimbus::{DrpcServer, NimbusServer};
use jstorm_supervisor::{Supervisor, SupervisorOptions, TaskLauncher};
use jstorm_thrift::NimbusClient;
use jstorm_thrift::types::KillOptions;
use jstorm_worker::rust::{Components, Progress};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::blocking::Blocking;
use crate::signals::Catcher;
use crate::{Topology, drpc};

const LOOPBACK: &str = "127.0.0.1";
const SLOTS: usize = 16;
const LOOK_FOR_SIGNALS_EVERY: Duration = Duration::from_millis(50);

/// Nimbus, a supervisor with 16 slots and a DRPC server, in this process and on loopback only.
///
/// Workers are threads that talk over TCP, as on a cluster. Dropping it stops them in good order
/// and removes its files. It logs through the `log` crate.
pub struct LocalCluster {
    conf: Conf,
    state: ClusterState,
    web_ui_url: String,
    programs: Programs,
    /// Each daemon with what stops it. The supervisor is first, since its workers need the others.
    daemons: Vec<(CancellationToken, JoinHandle<Result<()>>)>,
    runtime: Blocking,
    _files: TempDir,
}

/// A topology that was submitted to a [`LocalCluster`]. It goes on running if this is dropped.
pub struct LocalTopology<'a> {
    cluster: &'a LocalCluster,
    name: String,
    id: String,
    program: Program,
}

/// By the name of their topology.
type Programs = Arc<Mutex<HashMap<String, Program>>>;

#[derive(Clone)]
struct Program {
    components: Components,
    progress: Arc<Progress>,
    workers: TaskTracker,
}

impl LocalCluster {
    /// Starts the cluster, on free ports, and prints the address of its web UI to standard error.
    pub fn start() -> Result<Self> {
        Self::start_with(&Conf::new())
    }

    fn start_with(settings: &Conf) -> Result<Self> {
        let files = tempfile::Builder::new().prefix("jstorm-local-").tempdir();
        let files = files.context("cannot make a temporary folder; check TMPDIR")?;
        let mut conf = Conf::defaults()
            .with("storm.local.dir", files.path().join("data").as_path())
            .with("jstorm.log.dir", files.path().join("logs").as_path())
            .with("storm.local.hostname", LOOPBACK)
            .with("storm.bind.address", LOOPBACK)
            .with("drpc.servers", vec![LOOPBACK])
            .with("supervisor.slots.ports", vec![0; SLOTS]);
        let daemon_ports =
            ["nimbus.thrift.port", "nimbus.deamon.logview.port", "supervisor.deamon.logview.port"];
        for key in daemon_ports.into_iter().chain(["drpc.port", "drpc.invocations.port"]) {
            conf.set(key, 0);
        }
        conf.overlay(settings);
        let (runtime, programs) = (Blocking::with_threads(2)?, Programs::default());
        let (state, web_ui_url, daemons) =
            runtime.run(start_daemons(&mut conf, programs.clone()))?;
        eprintln!("The web UI is at {web_ui_url}");
        Ok(Self { conf, state, web_ui_url, programs, daemons, runtime, _files: files })
    }

    /// Submits a topology, whose workers then start in the background.
    pub fn submit(&self, topology: &Topology) -> Result<LocalTopology<'_>> {
        self.submit_program(topology.submission()?, topology.components.clone())
    }

    /// The address of the web UI, with the token that lets it make changes.
    pub fn web_ui_url(&self) -> &str {
        &self.web_ui_url
    }

    /// Connects to the cluster's DRPC server.
    pub fn drpc_client(&self) -> Result<drpc::Client> {
        drpc::Client::connect(&self.drpc_address()?)
    }

    /// Submits a topology without Rust components.
    #[doc(hidden)]
    pub fn submit_packaged(&self, submission: &Submission) -> Result<LocalTopology<'_>> {
        self.submit_program(submission.clone(), Components::default())
    }

    #[doc(hidden)]
    pub fn conf(&self) -> &Conf {
        &self.conf
    }

    fn drpc_address(&self) -> Result<String> {
        Ok(format!("{LOOPBACK}:{}", self.conf.require("drpc.port", Conf::int::<u16>)?))
    }

    fn submit_program(
        &self,
        mut submission: Submission,
        mut components: Components,
    ) -> Result<LocalTopology<'_>> {
        let progress = components.progress.insert(Arc::default()).clone();
        let program = Program { components, progress, workers: TaskTracker::new() };
        let name = submission.name.clone();
        let is_new = !self.programs.lock().contains_key(&name);
        anyhow::ensure!(is_new, "{name} is already running; kill it first");
        self.programs.lock().insert(name.clone(), program.clone());
        submission.conf.set(RUNTIME_KEY, Runtime::Native.as_str());
        let id = self.runtime.run(submit::submit(&self.state, &self.conf, &submission));
        let id = id.inspect_err(|_| _ = self.programs.lock().remove(&name))?;
        Ok(LocalTopology { cluster: self, name, id, program })
    }

    async fn nimbus(&self) -> Result<NimbusClient> {
        nimbus_client::connect(&self.state, &self.conf).await
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        self.runtime.run(async {
            for (stop, daemon) in self.daemons.drain(..) {
                stop.cancel();
                if let Ok(Err(error)) = daemon.await {
                    log::warn!("{error:#}");
                }
            }
        });
    }
}

impl LocalTopology<'_> {
    /// Blocks until every spout is [done](crate::Next::Done) and every tuple is processed. Fails
    /// if a component cannot start, a task has panicked ten times, or a worker ends with an error.
    /// The end of a topology that has multilang components is never seen.
    pub fn wait(&self) -> Result<()> {
        self.wait_timeout(Duration::MAX)
    }

    /// As [`wait`](Self::wait), but fails after `timeout`, with the task errors so far.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        self.end_within(timeout).unwrap_or_else(|| {
            let errors = self.errors()?;
            Err(anyhow!("{} has not ended in {timeout:?}; its errors are {errors:?}", self.name))
        })
    }

    fn end_within(&self, timeout: Duration) -> Option<Result<()>> {
        let ended = self.program.progress.wait(Instant::now().checked_add(timeout))?;
        Some(ended.map_err(|cause| anyhow!(cause)))
    }

    /// Ends [`LocalTopology::wait`] with an error, from another thread.
    #[doc(hidden)]
    pub fn interrupt(&self) {
        self.program.progress.fail("interrupted".to_owned());
    }

    /// The task errors stored so far, as `jstorm list` shows them.
    pub fn errors(&self) -> Result<Vec<String>> {
        let errors = self.cluster.runtime.run(self.cluster.state.task_errors(&self.id))?;
        Ok(errors.into_values().flatten().map(|error| error.message).collect())
    }

    /// Resumes the spouts.
    pub fn activate(&self) -> Result<()> {
        self.cluster
            .runtime
            .run(async { Ok(self.cluster.nimbus().await?.activate(&self.name).await?) })
    }

    /// Pauses the spouts.
    pub fn deactivate(&self) -> Result<()> {
        self.cluster
            .runtime
            .run(async { Ok(self.cluster.nimbus().await?.deactivate(&self.name).await?) })
    }

    /// Stops the topology at once, and blocks until its components have cleaned up.
    pub fn kill(self) -> Result<()> {
        self.cluster.runtime.run(async {
            let at_once = KillOptions::new(0);
            self.cluster
                .nimbus()
                .await?
                .kill_topology_with_opts(&self.name, Some(&at_once))
                .await?;
            self.cluster.programs.lock().remove(&self.name);
            self.program.workers.close();
            self.program.workers.wait().await;
            Ok(())
        })
    }
}

async fn start_daemons(
    conf: &mut Conf,
    programs: Programs,
) -> Result<(ClusterState, String, Vec<(CancellationToken, JoinHandle<Result<()>>)>)> {
    let state = ClusterState::in_memory(&MemoryStore::new());
    let drpc = DrpcServer::bind(conf)?;
    conf.set("drpc.port", drpc.port());
    conf.set("drpc.invocations.port", drpc.invocations_port());
    let workers_state = state.clone();
    let launcher = TaskLauncher::new(move |launch: Launch, stop| {
        let program = programs.lock().get(topology_name(&launch.topology_id)).cloned();
        let state = workers_state.clone();
        async move {
            let Some(Program { components, progress, workers }) = program else { return Ok(()) };
            let ended =
                workers.track_future(jstorm_worker::run(launch, state, components, stop)).await;
            ended.inspect_err(|error| progress.fail(format!("{error:#}")))
        }
    });
    let options =
        SupervisorOptions { host: LOOPBACK.to_owned(), stop_workers: true, java_bridge: false };
    let supervisor =
        Supervisor::start(conf.clone(), state.clone(), Arc::new(launcher), options).await?;
    let nimbus = NimbusServer::start(conf.clone(), state.clone()).await?;
    let web_ui_url = nimbus.web_ui_url();
    let stops: [CancellationToken; 3] = Default::default();
    let answering = drpc.run(stops[2].clone());
    let daemons = [
        tokio::spawn(supervisor.run(stops[0].clone())),
        tokio::spawn(nimbus.run(stops[1].clone())),
        tokio::spawn(async move {
            answering.await;
            Ok(())
        }),
    ];
    Ok((state, web_ui_url, stops.into_iter().zip(daemons).collect()))
}

/// The local form of [`Topology::run`].
pub(crate) fn run_to_end(topology: &Topology) -> Result<()> {
    logging::warnings_to_stderr();
    let usual_port = Conf::defaults().require("drpc.port", Conf::int::<u16>)?;
    let take_it =
        topology.serves_drpc && TcpListener::bind((Ipv4Addr::LOCALHOST, usual_port)).is_ok();
    let cluster = LocalCluster::start_with(
        &Conf::new().with("drpc.port", if take_it { usual_port } else { 0 }),
    )?;
    if topology.serves_drpc {
        eprintln!("DRPC is at {}", cluster.drpc_address()?);
    }
    let signals = Catcher::new();
    let running = cluster.submit(topology)?;
    let mut ended = None;
    while ended.is_none() && signals.caught().is_none() {
        ended = running.end_within(LOOK_FOR_SIGNALS_EVERY);
    }
    drop(cluster);
    if let Some(number) = signals.caught() {
        std::process::exit(128 + number);
    }
    ended.expect("only a signal ends the wait early")
}

impl fmt::Debug for LocalCluster {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("LocalCluster")
            .field("topologies", &self.programs.lock().keys())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for LocalTopology<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("LocalTopology").field("id", &self.id).finish_non_exhaustive()
    }
}
