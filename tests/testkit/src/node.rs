//! One daemon of a test cluster, ours or stock's, on a loopback address of its own.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use jstorm_common::conf::Conf;

use crate::{Daemon, Jdk, Sandbox, Signal, files_under, is_running, stock};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Nimbus,
    Supervisor,
    Drpc,
}

impl Role {
    pub fn verb(self) -> &'static str {
        match self {
            Role::Nimbus => "nimbus",
            Role::Supervisor => "supervisor",
            Role::Drpc => "drpc",
        }
    }
}

/// Whose daemon a node runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavor {
    Ours,
    Stock,
}

/// The public fields take effect at the next start, so a test can swap stock for ours in place.
pub struct Node {
    pub role: Role,
    pub flavor: Flavor,
    pub host: String,
    /// The node's `storm.yaml`.
    pub conf: Conf,
    /// Runs the workers, and a stock daemon itself.
    pub jdk: Jdk,
    /// Its `JSTORM_HOME`, which also holds `data/` and `logs/`.
    pub home: PathBuf,
    /// A command that execs our daemon's, such as `env` with its arguments.
    pub wrapper: Vec<String>,
    pub(crate) daemon: Option<Daemon>,
    pub(crate) sandbox: Arc<Sandbox>,
}

impl Node {
    pub fn local_dir(&self) -> PathBuf {
        self.home.join("data")
    }

    pub fn log_dir(&self) -> PathBuf {
        self.home.join("logs")
    }

    /// The port in one of the node's settings.
    pub fn port(&self, key: &str) -> u16 {
        self.conf.require(key, Conf::int).unwrap()
    }

    /// The `host:port` of a nimbus's or a DRPC server's Thrift service.
    pub fn address(&self) -> String {
        let key = if self.role == Role::Drpc { "drpc.port" } else { "nimbus.thrift.port" };
        format!("{}:{}", self.host, self.port(key))
    }

    /// The `host:port` of a nimbus's or a supervisor's HTTP service.
    pub fn http_address(&self) -> String {
        format!("{}:{}", self.host, self.port(&format!("{}.deamon.logview.port", self.role.verb())))
    }

    /// Where the daemon reads its `storm.yaml`. Not `conf/`, whose file a stock supervisor overwrites.
    pub fn conf_dir(&self) -> PathBuf {
        self.home.join("live")
    }

    /// Writes the node's `storm.yaml` and returns the command that starts its daemon.
    pub fn command(&self) -> Command {
        let Node { role, home, jdk, .. } = self;
        let conf_dir = self.conf_dir();
        let conf = Conf::new().with("storm.java.home", jdk.home.as_path()).overlaid(&self.conf);
        fs::create_dir_all(&conf_dir).unwrap();
        fs::write(conf_dir.join("storm.yaml"), conf.to_yaml()).unwrap();
        if self.flavor == Flavor::Stock {
            return stock::daemon_command(self);
        }
        let mut command = self.sandbox.wrapped(&self.wrapper, self.sandbox.binary());
        command.arg(role.verb()).env("JSTORM_HOME", home).env("JSTORM_CONF_DIR", conf_dir);
        command
    }

    /// Starts the daemon, ending any earlier one, and does not wait for it.
    pub fn spawn(&mut self) -> &mut Daemon {
        self.daemon = None;
        let output = self.home.join(format!("{}.out", self.role.verb()));
        self.daemon.insert(Daemon::start(&mut self.command(), &output))
    }

    /// The running daemon.
    pub fn daemon(&mut self) -> &mut Daemon {
        self.daemon.as_mut().expect("the node is stopped")
    }

    pub fn pid(&self) -> u32 {
        self.daemon.as_ref().expect("the node is stopped").pid()
    }

    /// Ends the daemon with SIGTERM or SIGKILL. Its workers live on.
    pub fn stop(&mut self, with: Signal) {
        if let Some(mut daemon) = self.daemon.take() {
            daemon.stop(with);
        }
    }

    pub(crate) fn wait_until_listening(&mut self) {
        let address = self.address();
        self.daemon()
            .wait_until(&format!("{address} to listen"), |_| TcpStream::connect(&address).is_ok());
    }

    /// The pids of the node's live workers.
    pub fn workers(&self) -> Vec<u32> {
        let files = files_under(&self.local_dir().join("workers"));
        let files =
            files.iter().filter(|file| file.parent().is_some_and(|dir| dir.ends_with("pids")));
        let pids = files.filter_map(|file| file.file_name()?.to_str()?.parse().ok());
        pids.filter(|pid| is_running(*pid)).collect()
    }

    /// The text of all the node's logs, those of its workers included.
    pub fn logs(&self) -> String {
        let files = files_under(&self.log_dir());
        let bytes: Vec<u8> =
            files.iter().flat_map(|file| fs::read(file).unwrap_or_default()).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
