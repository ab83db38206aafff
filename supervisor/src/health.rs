//! The operator's health checks: executables that print `no_resource` when the host is unfit.

use std::convert::Infallible;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jstorm_common::conf::Conf;
use jstorm_common::local::files;
use log::{info, warn};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::context::period;

const FAILURE_PREFIX: &str = "no_resource";
const OUTPUT_BYTES_MAX: u64 = 1 << 20;
const CAUSE_CHARS_MAX: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    #[default]
    Healthy,
    /// No new workers.
    Warning,
    /// No workers at all.
    Error,
    /// No supervisor either.
    Panic,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub severity: Severity,
    pub cause: String,
}

pub struct HealthChecks {
    /// The gravest first.
    directories: Vec<(Severity, PathBuf)>,
    period: Duration,
    timeout: Duration,
}

impl HealthChecks {
    pub fn from_conf(conf: &Conf) -> Result<Option<HealthChecks>> {
        if !conf.bool_or("supervisor.enable.check", false)? {
            return Ok(None);
        }
        let home = conf.path("jstorm.home")?.unwrap_or_default();
        let mut directories = Vec::new();
        let levels = [
            (Severity::Panic, "panic"),
            (Severity::Error, "error"),
            (Severity::Warning, "warning"),
        ];
        for (severity, name) in levels {
            let key = format!("storm.machine.resource.{name}.check.dir");
            if let Some(directory) = conf.path(&key)?.map(|directory| home.join(directory)) {
                if !directory.is_dir() {
                    warn!("{key} names {}, which is not a folder", directory.display());
                }
                directories.push((severity, directory));
            }
        }
        Ok(Some(HealthChecks {
            directories,
            period: period(conf, "supervisor.frequency.check.secs", 60)?,
            timeout: conf.millis_or("storm.health.check.timeout.ms", 5000)?,
        }))
    }

    pub async fn run(checks: Option<HealthChecks>, health: watch::Sender<Health>) -> Infallible {
        let Some(checks) = checks else { return std::future::pending().await };
        loop {
            let now = checks.check().await;
            if *health.borrow() != now {
                match now.severity {
                    Severity::Healthy => info!("the health checks pass again"),
                    severity => warn!("the host's health is at {severity:?}: {}", now.cause),
                }
                health.send_replace(now);
            }
            sleep(checks.period).await;
        }
    }

    async fn check(&self) -> Health {
        for (severity, directory) in &self.directories {
            for program in executables(directory) {
                match self.complaint(&program).await {
                    Ok(None) => {}
                    Ok(Some(line)) => {
                        let cause = format!("{} printed {line:?}", program.display());
                        return Health { severity: *severity, cause };
                    }
                    // A broken check must not take the workers down.
                    Err(cause) => warn!("ignoring the health check {}: {cause}", program.display()),
                }
            }
        }
        Health::default()
    }

    async fn complaint(&self, program: &Path) -> Result<Option<String>> {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let group = Pid::from_raw(child.id().context("it has no pid")?.cast_signed());
        let mut stdout = child.stdout.take().context("it has no output")?.take(OUTPUT_BYTES_MAX);
        let mut output = Vec::new();
        let running = async { tokio::try_join!(stdout.read_to_end(&mut output), child.wait()) };
        let Ok(finished) = timeout(self.timeout, running).await else {
            let _ = killpg(group, Signal::SIGKILL);
            anyhow::bail!("it took longer than storm.health.check.timeout.ms");
        };
        let (_, status) = finished?;
        ensure!(status.success(), "it ended with {status}");
        let output = String::from_utf8_lossy(&output);
        let line = output.lines().find(|line| line.starts_with(FAILURE_PREFIX));
        Ok(line.map(|line| line.chars().take(CAUSE_CHARS_MAX).collect()))
    }
}

fn executables(directory: &Path) -> Vec<PathBuf> {
    let names = files::names(directory).inspect_err(|cause| warn!("cannot list {cause}"));
    let mut paths: Vec<_> = names.into_iter().flatten().map(|name| directory.join(name)).collect();
    paths.retain(|path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    });
    paths.sort();
    paths
}
