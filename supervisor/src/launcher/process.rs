//! Workers as processes, each the leader of its own process group.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::BoxFuture;
use jstorm_common::jar::stays_inside;
use jstorm_common::launch::{LAUNCH_VARIABLE, PROGRAM_ARGS_KEY, PROGRAM_KEY, Runtime};
use jstorm_common::local::WorkerDir;
use jstorm_common::local::files::{self, At};
use log::info;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::{Adopted, Exit, Launcher, RunningWorker, WorkerSpec, adoption, java_worker};
use crate::logs::Appended;

const ECHO_PERIOD: Duration = Duration::from_millis(50);
/// A program that was just unpacked is busy while a fork elsewhere still has it open.
const BUSY_ATTEMPTS: u32 = 50;
const BUSY_RETRY_DELAY: Duration = Duration::from_millis(10);

pub struct ProcessLauncher {
    program: PathBuf,
    echo: bool,
}

impl ProcessLauncher {
    /// `program` is the `jstorm` binary, whose `worker` verb is the native worker.
    pub fn new(program: impl Into<PathBuf>) -> ProcessLauncher {
        ProcessLauncher { program: program.into(), echo: false }
    }

    /// Also copies what the workers print to our standard output.
    #[must_use]
    pub fn with_terminal_output(self) -> ProcessLauncher {
        ProcessLauncher { echo: true, ..self }
    }

    fn native_command(&self, spec: &WorkerSpec) -> Result<Command> {
        let Some(relative) = spec.topology_conf.path(PROGRAM_KEY)? else {
            let mut command = Command::new(&self.program);
            command.arg("worker");
            return Ok(command);
        };
        ensure!(
            stays_inside(&relative),
            "{PROGRAM_KEY} must be a path within the jar's resources/"
        );
        let program = spec.launch.topology_dir().resources().join(&relative);
        ensure!(program.is_file(), "the jar has no resources/{}", relative.display());
        // Jars seldom carry file modes.
        fs::set_permissions(&program, Permissions::from_mode(0o755)).at(&program)?;
        let mut command = Command::new(program);
        command.args(spec.topology_conf.strings(PROGRAM_ARGS_KEY)?);
        Ok(command)
    }
}

impl Launcher for ProcessLauncher {
    fn launch(&self, spec: &WorkerSpec) -> Result<Box<dyn RunningWorker>> {
        files::create_dir(spec.output.parent().unwrap_or(Path::new(".")))?;
        let command = match Runtime::of(&spec.topology_conf)? {
            Runtime::Native => self.native_command(spec)?,
            Runtime::Jstorm => java_worker::command(spec)?,
        };
        let echo = self.echo.then(|| Appended::from_now(spec.output.clone()));
        let (child, group) = launch_process(command, spec)?;
        Ok(Box::new(Process { child, group, echo }))
    }

    fn adopt(&self, worker_id: &str, directory: &WorkerDir) -> Option<Adopted> {
        adoption::adopt(worker_id, directory)
    }

    /// The kernel accepts for a frozen worker too, but only one that runs greets or hangs up.
    fn knock(&self, address: SocketAddr) -> BoxFuture<'static, bool> {
        Box::pin(async move {
            let Ok(mut socket) = TcpStream::connect(address).await else { return false };
            socket.read(&mut [0]).await.is_ok()
        })
    }

    fn is_taken(&self, address: SocketAddr) -> bool {
        TcpListener::bind(address).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    }
}

/// Starts a worker so that it outlives us: in a group of its own, and with no pipe to us.
fn launch_process(mut command: Command, spec: &WorkerSpec) -> Result<(Child, Pid)> {
    let launch = &spec.launch;
    let output = File::options().append(true).create(true).open(&spec.output).at(&spec.output)?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).process_group(0);
    command.env(LAUNCH_VARIABLE, launch.write()?).env("jstorm.workerId", &launch.worker_id);
    if let Some(home) = &launch.home {
        command.env("jstorm.home", home);
    }
    let libraries = launch.conf.overlaid(&spec.topology_conf).string("java.library.path")?;
    // An empty entry would stand for the working directory.
    if let Some(path) = libraries.filter(|path| !path.trim().is_empty()) {
        let inherited = std::env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        let paths = [Some(OsString::from(launch.expand(&path))), inherited].into_iter().flatten();
        command.env("LD_LIBRARY_PATH", paths.collect::<Vec<_>>().join(":".as_ref()));
    }
    spec.cgroup.iter().try_for_each(|cgroup| cgroup.join_at_start(&mut command))?;
    let child = spawn(&mut command).map_err(|cause| explain(&command, &cause))?;
    let pid = child.id().context("the process has no pid")?;
    let group = Pid::from_raw(pid.cast_signed());
    let enrol = || {
        adoption::record_pid(&launch.worker_dir(), pid)?;
        spec.cgroup.as_ref().map_or(Ok(()), |cgroup| cgroup.admit(pid))
    };
    if let Err(cause) = enrol() {
        let _ = killpg(group, Signal::SIGKILL);
        return Err(cause.into());
    }
    info!("launched the worker of {} on port {} as pid {pid}", launch.topology_id, launch.port);
    Ok((child, group))
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 1..BUSY_ATTEMPTS {
        match command.spawn() {
            Err(cause) if cause.kind() == ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(BUSY_RETRY_DELAY);
            }
            spawned => return spawned,
        }
    }
    command.spawn()
}

fn explain(command: &Command, cause: &io::Error) -> anyhow::Error {
    let program = Path::new(command.as_std().get_program());
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    let advice = match cause.raw_os_error().map(Errno::from_raw) {
        Some(Errno::ENOEXEC) => format!("; build it for {arch} {os}"),
        Some(Errno::ENOENT) if program.exists() => {
            "; this host lacks its loader or interpreter, so build it for this host".to_owned()
        }
        Some(Errno::EACCES) => "; is its file system mounted noexec?".to_owned(),
        _ => String::new(),
    };
    anyhow!("cannot execute {}: {cause}{advice}", program.display())
}

struct Process {
    child: Child,
    group: Pid,
    echo: Option<Appended>,
}

impl RunningWorker for Process {
    fn exited(&mut self) -> BoxFuture<'_, Exit> {
        Box::pin(async {
            let status = loop {
                let status = tokio::select! {
                    status = self.child.wait() => Some(status),
                    () = tokio::time::sleep(ECHO_PERIOD), if self.echo.is_some() => None,
                };
                if let Some(output) = &mut self.echo {
                    let mut terminal = io::stdout().lock();
                    let printed = terminal.write_all(&output.take(status.is_some()));
                    let _ = printed.and_then(|()| terminal.flush());
                }
                if let Some(status) = status {
                    break status.ok();
                }
            };
            let exit = |status: std::process::ExitStatus| {
                status.code().map(Exit::Status).or(status.signal().map(Exit::Signal))
            };
            status.and_then(exit).unwrap_or(Exit::Unknown)
        })
    }

    fn terminate(&mut self) {
        // The leader alone: its tasks may need their children to clean up.
        let _ = kill(self.group, Signal::SIGTERM);
    }

    fn kill(&mut self) {
        let _ = killpg(self.group, Signal::SIGKILL);
    }
}
