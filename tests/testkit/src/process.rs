//! Commands that run to their end, and daemons that do not.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{wait_for, wait_for_up_to, wait_until};

/// Covers a first Maven download.
const COMMAND_DEADLINE: Duration = Duration::from_secs(600);

/// How a command ended.
#[derive(Debug)]
#[must_use]
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        let Outcome { command, status, stdout, stderr } = self;
        assert!(status.success(), "{command}: {status}\n{stdout}\n{stderr}");
        stdout
    }

    /// Asserts failure, and returns standard error.
    #[track_caller]
    pub fn failed(self) -> String {
        let Outcome { command, status, stdout, stderr } = self;
        assert!(!status.success(), "{command} should have failed\n{stdout}\n{stderr}");
        stderr
    }

    /// Asserts success, and parses standard output from its first `{`.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        let stdout = self.ok();
        let json = &stdout[stdout.find('{').unwrap_or(0)..];
        serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {stdout}"))
    }
}

/// Runs a command to its end. Output goes to files, which a lingering child cannot hold open.
#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let mut child = spawn(command);
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let status = wait_for_up_to(COMMAND_DEADLINE, &command, || child.try_wait().unwrap());
    let [stdout, stderr] = [stdout, stderr].map(|mut file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    Outcome { command, status, stdout, stderr }
}

#[track_caller]
fn spawn(command: &mut Command) -> Child {
    let child = command.stdin(Stdio::null()).spawn();
    child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()))
}

/// Signals a process that the test started; one that is gone already is no error.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as i32), signal);
}

/// Whether a process exists and is not a zombie.
pub fn is_running(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|arguments| !arguments.is_empty())
}

/// Whether every thread of a process has obeyed SIGSTOP.
pub fn is_stopped(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut states = threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    states.all(|status| status.contains("(stopped)"))
}

/// A background process whose output goes to a file. Dropping it kills it.
pub struct Daemon {
    child: Child,
    output: PathBuf,
    /// Where this run's output starts, after that of earlier runs.
    output_start: usize,
}

impl Daemon {
    #[track_caller]
    pub fn start(command: &mut Command, output: &Path) -> Daemon {
        let file = File::options().create(true).append(true).open(output).unwrap();
        let output_start = file.metadata().unwrap().len() as usize;
        command.stdout(file.try_clone().unwrap()).stderr(file).process_group(0);
        Daemon { child: spawn(command), output: output.to_owned(), output_start }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()[self.output_start..]).into_owned()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for a condition, failing at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&Daemon) -> bool) {
        wait_until(what, || {
            let exited = self.has_exited();
            let held = holds(self);
            assert!(held || !exited, "the process ended before {what}:\n{}", self.output());
            held
        });
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_until(&format!("the output {text:?}"), |daemon| daemon.output().contains(text));
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    /// Sends a signal and waits for the end.
    #[track_caller]
    pub fn stop(&mut self, with: Signal) -> ExitStatus {
        if !self.has_exited() {
            signal(self.pid(), with);
        }
        self.wait()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
