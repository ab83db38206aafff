//! A child process, and all that it starts, for no longer than the worker lives.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::stderr::Stderr;
use super::watchdog::Activity;

/// Leads the child's process group and kills it when the worker's end of a pipe closes. The
/// kernel closes that even after a SIGKILL. A parent-death signal would miss grandchildren, and
/// with them any script that runs under a wrapper.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -KILL 0";
const EXIT_POLL: Duration = Duration::from_millis(5);

pub struct Child {
    process: process::Child,
    guard: Guard,
    /// Never blocks. Gone once the child is asked to end.
    pub input: Option<ChildStdin>,
    pub output: ChildStdout,
    pub stderr: Stderr,
}

/// The group's id cannot be reused while this is held, since its leader is not yet waited for.
struct Guard(process::Child);

impl Child {
    /// `label` starts the log lines of the child's standard error.
    pub fn spawn(mut command: Command, label: &str) -> io::Result<Self> {
        let guard = Guard::spawn()?;
        let (errors, errors_end) = io::pipe()?;
        let stderr = Stderr::copy_to_log(errors, label)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors_end);
        let mut process = command.process_group(guard.group().as_raw()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.expect("both were asked for");
        fcntl(&input, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self { process, guard, input: Some(input), output, stderr })
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn has_read_its_input(&self) -> bool {
        self.input.as_ref().is_some_and(|input| rustix::io::ioctl_fionread(input).unwrap_or(0) == 0)
    }

    /// How the child ended, if it does so within `limit`.
    pub fn exit_within(&mut self, limit: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + limit;
        loop {
            match self.process.try_wait() {
                Ok(None) if Instant::now() < deadline => sleep(EXIT_POLL),
                status => return status.ok().flatten(),
            }
        }
    }

    /// Does what Java's `Process.destroy` does, which scripts written for stock count on.
    pub fn ask_to_end(&mut self) {
        let _ = killpg(self.guard.group(), Signal::SIGTERM);
        self.input = None;
    }

    pub fn kill(&mut self) {
        let _ = killpg(self.guard.group(), Signal::SIGKILL);
        // The child may have left the group.
        let _ = self.process.kill();
    }

    /// What the living members of the group are doing. Scans every process.
    pub fn activity(&self) -> Activity {
        let mut activity = Activity::default();
        let Ok(mut system) = System::new() else { return activity };
        let cpu = ProcessRefreshKind::nothing().with_cpu().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, cpu);
        for (pid, process) in system.processes() {
            if getpgid(Some(Pid::from_raw(pid.as_u32() as i32))) == Ok(self.guard.group()) {
                activity.cpu_time += Duration::from_millis(process.accumulated_cpu_time());
                activity.wants_to_run |= matches!(
                    process.status(),
                    ProcessStatus::Run | ProcessStatus::UninterruptibleDiskSleep
                );
            }
        }
        activity
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        let _ = self.process.wait();
    }
}

impl Guard {
    fn spawn() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", GUARD, "jstorm-guard"]).process_group(0);
        let guard = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        guard.map(Self).map_err(|error| io::Error::other(format!("/bin/sh does not run: {error}")))
    }

    fn group(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = killpg(self.group(), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}
