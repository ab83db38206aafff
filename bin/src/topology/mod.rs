//! A checked topology, and the ways to run it.

mod builder;
mod declarer;
mod window_fit;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fmt, process};

use anyhow::{Context, Result, anyhow};
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::{Conf, Layers};
use jstorm_common::launch::{LAUNCH_VARIABLE, PROGRAM_ARGS_KEY, PROGRAM_KEY};
use jstorm_common::submit::{self, DESCRIPTION_VARIABLE, Submission};
use jstorm_thrift::types::StormTopology;
use jstorm_worker::rust::{Components, Simulation};

pub use self::builder::{TopologyBuilder, WiringError};
pub use self::declarer::{BoltDeclarer, SpoutDeclarer, StreamId};
pub(crate) use self::window_fit::Budget;
use crate::blocking::{Blocking, outside_runtime};

/// Where the program is among the topology's resources.
const PROGRAM_FOLDER: &str = "jstorm-program";

/// Components wired together and checked, from [`TopologyBuilder::build`].
#[derive(Clone)]
pub struct Topology {
    name: String,
    graph: StormTopology,
    conf: Conf,
    resources: Option<PathBuf>,
    pub(crate) components: Components,
    pub(crate) serves_drpc: bool,
}

impl Topology {
    /// Does what the program was started for. Call it from `main`.
    ///
    /// | Started by | Effect |
    /// |---|---|
    /// | `jstorm submit PROGRAM` | Hands the topology over, and exits. |
    /// | A supervisor | Serves as a worker, and exits when that is stopped. |
    /// | Anything else | Runs on a local cluster. Returns once every spout is [done](crate::Next::Done) and every tuple processed, or with an error if a component cannot start or a task has panicked ten times. Ctrl-C cleans up and exits. |
    ///
    /// A worker gets the arguments that the program was submitted with, and nothing else of its
    /// environment. So `main` must build the topology from its arguments alone, and leave opening
    /// files and connections to the components.
    pub fn run(self) -> Result<()> {
        if env::var_os(LAUNCH_VARIABLE).is_some() {
            outside_runtime(|| jstorm_worker::run_process(self.components))
        } else if let Some(file) = env::var_os(DESCRIPTION_VARIABLE) {
            self.as_program()?.describe(Path::new(&file))?;
            process::exit(0)
        } else {
            self.run_locally()
        }
    }

    /// Submits this program to the cluster that `storm.yaml` names, found as the `jstorm` command
    /// finds it, and returns the topology's id. In a worker it is the same as [`Topology::run`].
    pub fn submit(self) -> Result<String> {
        if [LAUNCH_VARIABLE, DESCRIPTION_VARIABLE].iter().any(|name| env::var_os(name).is_some()) {
            self.clone().run()?;
        }
        let (submission, conf) = (self.as_program()?, Layers::load(None, &[])?.conf);
        Blocking::new()?.run(async {
            let cluster = ClusterState::connect(&conf).await?;
            let id = submit::submit(&cluster, &conf, &submission).await;
            cluster.close().await;
            id
        })
    }

    /// Starts every Rust component in a [`Simulation`].
    pub fn simulate(&self) -> Result<Simulation> {
        self.simulation(None)
    }

    /// Starts one component in a [`Simulation`]. The test plays the others.
    pub fn simulate_only(&self, component: &str) -> Result<Simulation> {
        self.simulation(Some(component))
    }

    /// The name given to the builder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The topology and its resources, without the program.
    pub(crate) fn submission(&self) -> Result<Submission> {
        let (name, topology, conf) = (self.name.clone(), self.graph.clone(), self.conf.clone());
        let mut submission = Submission { name, topology, conf, resources: Vec::new() };
        self.resources.iter().try_for_each(|folder| submission.add_folder(folder))?;
        Ok(submission)
    }

    fn as_program(&self) -> Result<Submission> {
        let program = env::current_exe().context("cannot find this program's own file")?;
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let packed = format!("{PROGRAM_FOLDER}/{name}");
        let text = |word: OsString| {
            word.into_string().map_err(|word| anyhow!("the argument {word:?} is not UTF-8"))
        };
        let arguments = env::args_os().skip(1).map(text).collect::<Result<Vec<_>>>()?;
        let mut submission = self.submission()?;
        submission.conf.set(PROGRAM_KEY, &packed);
        submission.conf.set(PROGRAM_ARGS_KEY, arguments);
        submission.resources.push((packed, program));
        Ok(submission)
    }

    fn simulation(&self, only: Option<&str>) -> Result<Simulation> {
        let resources = self.resources.clone().unwrap_or_default();
        Simulation::new(
            self.graph.clone(),
            self.conf.clone(),
            self.components.clone(),
            &resources,
            only,
        )
    }

    #[cfg(feature = "local")]
    fn run_locally(&self) -> Result<()> {
        crate::local_cluster::run_to_end(self)
    }

    #[cfg(not(feature = "local"))]
    fn run_locally(&self) -> Result<()> {
        anyhow::bail!(
            "this program was built without a local cluster; run it with `jstorm submit`, or turn \
             on the jstorm crate's feature \"local\""
        )
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, graph, conf, serves_drpc, .. } = self;
        let mut out = out.debug_struct("Topology");
        out.field("name", name)
            .field("spouts", &graph.spouts.keys())
            .field("bolts", &graph.bolts.keys());
        out.field("conf", conf).field("serves_drpc", serves_drpc).finish_non_exhaustive()
    }
}
