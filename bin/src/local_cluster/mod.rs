//! A whole cluster inside this process: the real daemons, on state that is kept in memory.

mod daemons;
mod run;
mod signals;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jstorm_common::cluster::{ClusterState, MemoryStore};
use jstorm_common::conf::Conf;
use jstorm_common::launch::{RUNTIME_KEY, Runtime};
use jstorm_common::nimbus_client;
use jstorm_common::submit::{self, Submission};
use jstorm_thrift::NimbusClient;
use jstorm_thrift::types::KillOptions;
use jstorm_worker::rust::{Components, Progress};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio_util::task::TaskTracker;

use self::daemons::Daemons;
pub(crate) use self::run::run_to_end;
use crate::blocking::Blocking;
use crate::{Topology, drpc};

const LOOPBACK: &str = "127.0.0.1";
const SLOTS: usize = 16;

/// Nimbus, a supervisor with 16 slots and a DRPC server, in this process and on loopback only.
///
/// Workers are threads that talk over TCP, as on a cluster. Dropping it stops them in good order
/// and removes its files. It logs through the `log` crate.
pub struct LocalCluster {
    conf: Conf,
    state: ClusterState,
    programs: Programs,
    daemons: Daemons,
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

/// What the workers of one topology run, and where they tell how far they are.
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
        let (state, daemons) = runtime.run(async {
            let state = ClusterState::in_memory(&MemoryStore::new());
            let daemons = Daemons::start(&mut conf, &state, programs.clone()).await?;
            anyhow::Ok((state, daemons))
        })?;
        eprintln!("The web UI is at {}", daemons.web_ui_url);
        Ok(Self { conf, state, programs, daemons, runtime, _files: files })
    }

    /// Submits a topology, whose workers then start in the background.
    pub fn submit(&self, topology: &Topology) -> Result<LocalTopology<'_>> {
        self.submit_program(topology.submission()?, topology.components.clone())
    }

    /// The address of the web UI, with the token that lets it make changes.
    pub fn web_ui_url(&self) -> &str {
        &self.daemons.web_ui_url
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
        match self.programs.lock().entry(name.clone()) {
            Entry::Occupied(_) => bail!("{name} is already running; kill it first"),
            Entry::Vacant(free) => free.insert(program.clone()),
        };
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
        self.runtime.run(self.daemons.stop());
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
