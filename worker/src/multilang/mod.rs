//! Hosts components that run as child processes and speak the multilang protocol, which
//! `docs/multilang.md` describes.
//!
//! Each task has a thread, on which `keeper` starts a `child` and replaces it when it fails. A
//! `session` talks to that child in `frames` of `message`s, and `spout` or `bolt` decides what to
//! say. A bolt has a second thread, its `feed`, which sends tuples as far ahead as the `window`
//! allows.

mod bolt;
mod child;
mod fault;
mod feed;
pub(crate) mod frames;
mod handshake;
mod inputs;
mod keeper;
pub(crate) mod message;
mod output;
mod program;
mod session;
mod spout;
mod stderr;
mod user_metrics;
mod watchdog;
mod window;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::anyhow;
pub use jstorm_common::launch::ARGUMENTS_KEY;
use jstorm_common::launch::Launch;

use self::fault::Fault;
use crate::engine::{Executor, Host, Severity, Task};
pub use crate::tuple::DEFAULT_STREAM;
use crate::tuple::Rescuer;

/// Variables for children. A component's are laid over the topology's.
pub const ENVIRONMENT_KEY: &str = "topology.environment";
/// Whether spouts are sent `activate` and `deactivate`, which children written for stock never see.
pub const ACTIVATION_KEY: &str = "topology.shellspout.activation";

pub struct ShellHost {
    folder: PathBuf,
    pid_dirs: PathBuf,
}

impl ShellHost {
    pub fn new(launch: &Launch) -> Self {
        let pid_dirs = launch.worker_dir().path().join("child-pids");
        Self { folder: launch.topology_dir().resources(), pid_dirs }
    }
}

impl Host for ShellHost {
    fn start(&self, task: Arc<Task>) {
        let shell = ShellTask {
            task: task.clone(),
            label: format!("{}:{}", task.component(), task.id()),
            folder: self.folder.clone(),
            pid_dir: self.pid_dirs.join(task.id().to_string()),
            stopping: Arc::default(),
        };
        let spawned =
            thread::Builder::new().name(format!("shell-{}", task.id())).spawn(move || {
                shell.report_failure_of(|| {
                    if shell.task.is_spout() { spout::run(&shell) } else { bolt::run(&shell) }
                });
                shell.task.finish();
            });
        if let Err(error) = spawned {
            task.report(Severity::Fatal, format!("cannot start a thread: {error}"));
        }
    }
}

/// What stays the same while one child after another serves a task.
struct ShellTask {
    task: Arc<Task>,
    /// `component:task`, which starts its log lines.
    label: String,
    /// Where children run.
    folder: PathBuf,
    pid_dir: PathBuf,
    stopping: Arc<AtomicBool>,
}

impl ShellTask {
    fn stop(&self) -> Fault {
        self.stopping.store(true, Ordering::Relaxed);
        Fault::Stopped
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Ends the worker if `work` fails, since the task would otherwise look alive and do nothing.
    fn report_failure_of(&self, work: impl FnOnce() -> anyhow::Result<()>) {
        let panicked =
            |_| Err(anyhow!("the multilang host panicked; the worker's output says where"));
        if let Err(error) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked) {
            self.task.report(Severity::Fatal, format!("{error:#}"));
        }
    }
}

/// What the engine calls while the task's threads wait for the child.
struct EngineHooks {
    rescuer: Rescuer,
    stopping: Arc<AtomicBool>,
}

impl Executor for EngineHooks {
    fn rescue(&self) -> bool {
        self.rescuer.rescue()
    }

    fn abandon(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
