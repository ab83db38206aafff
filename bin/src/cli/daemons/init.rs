//! The first process of a container inherits every orphan, gets only the signals that it catches,
//! and takes all other processes with it when it ends. So there the verb runs as a child, and this
//! does only an init's work.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::Exit;

/// For workers to clean up, within the 30 s that Kubernetes gives.
const WORKERS_GRACE: Duration = Duration::from_secs(25);
const POLL: Duration = Duration::from_millis(50);

pub fn is_first_process() -> bool {
    std::process::id() == 1
}

pub fn run() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(run_verb())?;
    // No other supervisor can adopt the workers here, so they are asked to stop.
    let _ = kill(Pid::from_raw(-1), Signal::SIGTERM);
    let deadline = Instant::now() + WORKERS_GRACE;
    while Instant::now() < deadline {
        match reap() {
            Ok(WaitStatus::StillAlive) => sleep(POLL),
            Ok(_) => {}
            Err(_) => break,
        }
    }
    Err(Exit(status).into())
}

/// Returns the verb's exit status, as a shell would give it.
async fn run_verb() -> Result<u8> {
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut arguments = std::env::args_os();
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(arguments.next().unwrap_or_default()).args(arguments);
    let verb = command.spawn().context("cannot start a second process")?;
    let verb = Pid::from_raw(verb.id().cast_signed());
    let pass_on = |signal: Signal| _ = kill(verb, signal);
    loop {
        match reap()? {
            WaitStatus::Exited(pid, status) if pid == verb => return Ok(status as u8),
            WaitStatus::Signaled(pid, signal, _) if pid == verb => return Ok(128 + signal as u8),
            WaitStatus::StillAlive => tokio::select! {
                _ = child_ended.recv() => {}
                _ = terminate.recv() => pass_on(Signal::SIGTERM),
                _ = interrupt.recv() => pass_on(Signal::SIGINT),
                _ = hangup.recv() => pass_on(Signal::SIGHUP),
            },
            _ => {}
        }
    }
}

fn reap() -> Result<WaitStatus, Errno> {
    match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
        // The child is reaped, but died of a signal that nix has no name for.
        Err(Errno::EINVAL) => reap(),
        other => other,
    }
}
