//! A daemon as the first process of a container, which inherits every orphan and takes all other
//! processes with it when it ends. So it runs the daemon as its child, and does only an init's work.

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
use tokio::sync::mpsc::unbounded_channel;

use super::Exit;

const PASSED_ON: [Signal; 3] = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];
/// For workers to clean up, within the 30 s that Kubernetes gives.
const WORKERS_GRACE: Duration = Duration::from_secs(25);
const POLL: Duration = Duration::from_millis(50);

pub fn is_first_process() -> bool {
    std::process::id() == 1
}

pub fn run() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(mind_daemon())?;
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

/// Returns the daemon's exit status, as a shell would give it.
async fn mind_daemon() -> Result<u8> {
    let mut children = signal(SignalKind::child())?;
    let mut arguments = std::env::args_os();
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(arguments.next().unwrap_or_default()).args(arguments);
    let (sender, mut arrivals) = unbounded_channel();
    for passed in PASSED_ON {
        let (mut stream, sender) = (signal(SignalKind::from_raw(passed as i32))?, sender.clone());
        tokio::spawn(async move {
            while stream.recv().await.is_some() && sender.send(passed).is_ok() {}
        });
    }
    let daemon = command.spawn().context("cannot start the daemon")?;
    let daemon = Pid::from_raw(daemon.id().cast_signed());
    loop {
        match reap()? {
            WaitStatus::Exited(pid, status) if pid == daemon => return Ok(status as u8),
            WaitStatus::Signaled(pid, signal, _) if pid == daemon => return Ok(128 + signal as u8),
            WaitStatus::StillAlive => tokio::select! {
                _ = children.recv() => {}
                Some(passed) = arrivals.recv() => kill(daemon, passed).unwrap_or_default(),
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
