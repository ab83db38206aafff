//! The contract between a supervisor and the native workers it starts.
//!
//! A Rust topology carries its own worker, of whatever version it was built with. So fields are
//! only ever added, with a default, and unknown ones are ignored. [`Launch::VERSION`] grows only
//! for a change that an older worker must not run under.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::conf::{Conf, ConfError, HOME_PLACEHOLDER};
use crate::local::{LocalDir, TopologyDir, WorkerDir, files};

/// The variable that names the launch file.
pub const LAUNCH_VARIABLE: &str = "JSTORM_WORKER_LAUNCH";
/// In a topology's conf: which worker runs it.
pub const RUNTIME_KEY: &str = "topology.worker.runtime";
/// In a topology's conf: an executable below the jar's `resources/` that is the native worker.
pub const PROGRAM_KEY: &str = "topology.worker.program";
/// In a topology's conf: that program's arguments, the same as when it was submitted.
pub const PROGRAM_ARGS_KEY: &str = "topology.worker.program.args";
/// In a topology's conf. Nimbus makes it, and the workers prove it to each other.
pub const SECRET_KEY: &str = "topology.worker.secret";
/// The class name that marks a component as part of a Rust program.
pub const RUST_COMPONENT_CLASS: &str = "jstorm.rust.Component";
/// The system component whose task id every heartbeat report carries.
pub const MASTER_COMPONENT: &str = "__topology_master";
/// In a component's conf: the arguments after the two words that a `ShellComponent` holds.
pub const ARGUMENTS_KEY: &str = "topology.subprocess.arguments";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// Our worker.
    Native,
    /// Stock's Java worker.
    Jstorm,
}

impl Runtime {
    /// The runtime in a topology's stored conf. One that a stock nimbus stored has none.
    pub fn of(topology_conf: &Conf) -> Result<Runtime, ConfError> {
        let named = topology_conf
            .typed(RUNTIME_KEY, "native or jstorm", |value| Runtime::parse(value.as_str()?))?;
        Ok(named.unwrap_or(Runtime::Jstorm))
    }

    pub fn parse(name: &str) -> Option<Runtime> {
        [Runtime::Native, Runtime::Jstorm].into_iter().find(|runtime| runtime.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Runtime::Native => "native",
            Runtime::Jstorm => "jstorm",
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub version: i32,
    pub topology_id: String,
    pub supervisor_id: String,
    pub worker_id: String,
    pub port: u16,
    /// The address that the supervisor advertises.
    pub host: String,
    pub local_dir: PathBuf,
    pub log_dir: PathBuf,
    pub home: Option<PathBuf>,
    /// The supervisor's effective conf, with the ZooKeeper root resolved.
    pub conf: Conf,
}

impl Launch {
    pub const VERSION: i32 = 1;

    /// Reads the file that the supervisor named in [`LAUNCH_VARIABLE`].
    pub fn from_env() -> anyhow::Result<Launch> {
        let path = std::env::var_os(LAUNCH_VARIABLE).with_context(|| {
            format!("{LAUNCH_VARIABLE} is not set; workers are started by `jstorm supervisor`")
        })?;
        Launch::read(Path::new(&path))
    }

    pub fn read(path: &Path) -> anyhow::Result<Launch> {
        #[derive(Deserialize)]
        struct Header {
            version: i32,
        }
        let unreadable = || format!("cannot read {}", path.display());
        let json = fs::read(path).with_context(unreadable)?;
        let Header { version } = serde_json::from_slice(&json).with_context(unreadable)?;
        ensure!(
            version <= Launch::VERSION,
            "the supervisor uses launch version {version}, but this worker knows only {}; rebuild \
             the topology with a newer jstorm library",
            Launch::VERSION
        );
        serde_json::from_slice(&json).with_context(unreadable)
    }

    /// Writes the private launch file into the worker's directory.
    pub fn write(&self) -> io::Result<PathBuf> {
        let path = self.worker_dir().launch_file();
        files::replace(&path, &serde_json::to_vec(self)?)?;
        Ok(path)
    }

    /// The JStorm home, or else the working directory.
    pub fn home(&self) -> &Path {
        self.home.as_deref().unwrap_or(Path::new("."))
    }

    /// Fills in `%JSTORM_HOME%`. A topology's conf still has it, since hosts differ in their homes.
    pub fn expand(&self, text: &str) -> String {
        text.replace(HOME_PLACEHOLDER, &self.home().to_string_lossy())
    }

    pub fn topology_dir(&self) -> TopologyDir {
        LocalDir::new(&self.local_dir).topology(&self.topology_id)
    }

    /// The worker's log, or with another suffix than `.log` a file beside it.
    pub fn log_file(&self, suffix: &str) -> PathBuf {
        worker_file(&self.log_dir, &self.topology_id, self.port, suffix)
    }

    pub fn worker_dir(&self) -> WorkerDir {
        LocalDir::new(&self.local_dir).worker(&self.worker_id)
    }
}

/// The abstract Unix socket on which a worker without a JVM answers each connection with the
/// stacks of its threads, as text.
pub fn stacks_socket(pid: u32) -> String {
    format!("\0jstorm-stacks-{pid}")
}

/// `<logs>/<name>/<name>-worker-<port><suffix>`
pub fn worker_file(log_dir: &Path, topology_id: &str, port: u16, suffix: &str) -> PathBuf {
    let name = crate::cluster::topology_name(topology_id);
    log_dir.join(name).join(format!("{name}-worker-{port}{suffix}"))
}
