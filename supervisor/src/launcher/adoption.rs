//! Finds the workers that an earlier supervisor, ours or stock, left running.
//!
//! A pid in a file proves nothing, since pids are reused. A process counts as the worker only if
//! its arguments or its environment carry the worker's id.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use futures::future::BoxFuture;
use jstorm_common::launch::Launch;
use jstorm_common::local::{WorkerDir, files};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::java_worker::WORKER_CLASS;
use super::{Adopted, Exit, ProcessLauncher, RunningWorker};

/// Stock's wrapper, which lists itself among the worker's pids and shows the same arguments.
const LAUNCHER_CLASS: &str = "com.alibaba.jstorm.utils.ProcessLauncher";
const POLL_PERIOD: Duration = Duration::from_millis(200);

/// Lets a successor find a worker that has not yet written its own pid file.
pub fn record_pid(directory: &WorkerDir, pid: u32) -> io::Result<()> {
    files::replace(&pid_record(directory), pid.to_string().as_bytes())
}

fn pid_record(directory: &WorkerDir) -> PathBuf {
    directory.path().join("launched.pid")
}

impl ProcessLauncher {
    /// The pid and port of a worker that runs as a process, whoever started it.
    pub(crate) fn pid_and_port(worker_id: &str, directory: &WorkerDir) -> Option<(u32, u16)> {
        let (pid, arguments) = find(worker_id, directory)?;
        Some((pid.as_raw().cast_unsigned(), identify(directory, &arguments).port))
    }
}

fn find(worker_id: &str, directory: &WorkerDir) -> Option<(Pid, Vec<OsString>)> {
    let recorded = fs::read_to_string(pid_record(directory)).ok().and_then(|pid| pid.parse().ok());
    let listed = files::numbers::<u32>(&directory.pids()).unwrap_or_default();
    recorded.into_iter().chain(listed).find_map(|pid| {
        let (process, arguments) = processes_of(worker_id, Some(pid)).pop()?;
        // Multilang children list themselves too, and inherit the worker's environment.
        let is_worker = Some(pid) == recorded || leads_group(process) || is_stock_jvm(&arguments);
        is_worker.then_some((process, arguments))
    })
}

#[derive(Default)]
struct Identity {
    topology_id: String,
    supervisor_id: Option<String>,
    port: u16,
}

fn identify(directory: &WorkerDir, arguments: &[OsString]) -> Identity {
    match Launch::read(&directory.launch_file()) {
        Ok(Launch { topology_id, supervisor_id, port, .. }) => {
            Identity { topology_id, supervisor_id: Some(supervisor_id), port }
        }
        // A worker that cannot be identified matches no assignment, and is stopped.
        Err(_) => {
            stock_arguments(arguments).or_else(|| last_heartbeat(directory)).unwrap_or_default()
        }
    }
}

pub fn adopt(worker_id: &str, directory: &WorkerDir) -> Option<Adopted> {
    let Some((pid, arguments)) = find(worker_id, directory) else {
        // The worker died unwatched, and its children may not have.
        signal_all(worker_id, Signal::SIGKILL);
        return None;
    };
    let Identity { topology_id, supervisor_id, port } = identify(directory, &arguments);
    let leads_group = leads_group(pid);
    let worker = Box::new(Orphan { worker_id: worker_id.to_owned(), pid, leads_group });
    Some(Adopted { supervisor_id, topology_id, port, worker })
}

fn leads_group(pid: Pid) -> bool {
    getpgid(Some(pid)) == Ok(pid)
}

/// Stock puts `-server` first, which shows even when the arguments are cut before the class.
fn is_stock_jvm(arguments: &[OsString]) -> bool {
    let has = |wanted: &str| arguments.iter().any(|argument| argument == wanted);
    !has(LAUNCHER_CLASS)
        && (has(WORKER_CLASS) || arguments.get(1).is_some_and(|it| it == "-server"))
}

fn stock_arguments(arguments: &[OsString]) -> Option<Identity> {
    let arguments = arguments.iter().skip_while(|argument| *argument != WORKER_CLASS).skip(1);
    let mut arguments = arguments.map(|argument| argument.to_string_lossy().into_owned());
    Some(Identity {
        topology_id: arguments.next()?,
        supervisor_id: arguments.next(),
        port: arguments.next()?.parse().ok()?,
    })
}

/// Linux before 4.2 shows only the first 4 KiB of arguments, which a class path can fill.
fn last_heartbeat(directory: &WorkerDir) -> Option<Identity> {
    let beat = directory.read_heartbeat().ok()??;
    Some(Identity { topology_id: beat.topology_id, supervisor_id: None, port: beat.port })
}

/// The live processes of a worker with their arguments, among all or just `only`.
fn processes_of(worker_id: &str, only: Option<u32>) -> Vec<(Pid, Vec<OsString>)> {
    let only = only.map(|pid| [sysinfo::Pid::from_u32(pid)]);
    let which = only.as_ref().map_or(ProcessesToUpdate::All, |pid| ProcessesToUpdate::Some(pid));
    let details = ProcessRefreshKind::nothing().without_tasks();
    let details = details.with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(which, true, details);
    // A shell drops the first variable, for the dot in its name.
    let marks =
        [format!("jstorm.workerId={worker_id}"), format!("/workers/{worker_id}/launch.json")];
    let is_marked =
        |variable: &OsString| marks.iter().any(|it| variable.to_string_lossy().ends_with(it));
    let is_ours = |process: &&sysinfo::Process| {
        let has_argument = |wanted: &str| process.cmd().iter().any(|argument| argument == wanted);
        process.status() != ProcessStatus::Zombie
            && process.pid().as_u32() != std::process::id()
            && (process.environ().iter().any(is_marked)
                || has_argument(WORKER_CLASS) && has_argument(worker_id))
    };
    let described = |process: &sysinfo::Process| {
        (Pid::from_raw(process.pid().as_u32().cast_signed()), process.cmd().to_vec())
    };
    system.processes().values().filter(is_ours).map(described).collect()
}

fn signal_all(worker_id: &str, signal: Signal) {
    for (pid, _) in processes_of(worker_id, None) {
        let _ = kill(pid, signal);
    }
}

/// A worker that is not our child.
struct Orphan {
    worker_id: String,
    pid: Pid,
    /// Stock's workers share the group of the supervisor that started them.
    leads_group: bool,
}

impl Orphan {
    fn is_running(&self) -> bool {
        !processes_of(&self.worker_id, Some(self.pid.as_raw().cast_unsigned())).is_empty()
    }

    fn signal(&self, signal: Signal) {
        if self.leads_group && signal == Signal::SIGTERM {
            let _ = kill(self.pid, signal);
        } else if self.leads_group {
            let _ = killpg(self.pid, signal);
        } else {
            signal_all(&self.worker_id, signal);
        }
    }

    #[cfg(target_os = "linux")]
    async fn hear_exit(&self) -> io::Result<()> {
        use rustix::process::{Pid, PidfdFlags, pidfd_open};

        let pid = Pid::from_raw(self.pid.as_raw()).ok_or(io::ErrorKind::InvalidInput)?;
        let pidfd = pidfd_open(pid, PidfdFlags::empty())?;
        // Checked after opening, so the descriptor cannot stand for a later owner of the pid.
        if self.is_running() {
            async_io::Async::new_nonblocking(pidfd)?.readable().await?;
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    async fn hear_exit(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl RunningWorker for Orphan {
    fn exited(&mut self) -> BoxFuture<'_, Exit> {
        Box::pin(async {
            // Linux before 5.3 has no pidfd.
            if self.hear_exit().await.is_err() {
                while self.is_running() {
                    tokio::time::sleep(POLL_PERIOD).await;
                }
            }
            Exit::Unknown
        })
    }

    fn terminate(&mut self) {
        self.signal(Signal::SIGTERM);
    }

    fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
