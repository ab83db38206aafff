//! A folder, some ports and every process started in them, all gone when the test ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use crate::cache::{profile_dir, work_dir};

/// Inherited by all descendants, so it also finds workers that have left their parents.
const MARK: &str = "JSTORM_TEST_SANDBOX";
/// Below the range that the kernel hands to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;
const LOG_LINES_SHOWN: usize = 40;

pub struct Sandbox {
    dir: PathBuf,
    reaper: Child,
    port_locks: Mutex<Vec<File>>,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let dir = tempfile::Builder::new().prefix("").tempdir_in(work_dir("run")).unwrap().keep();
        let reaper = Command::new("sh")
            .args(["-c", include_str!("../assets/reaper.sh"), "reaper", &mark(&dir)])
            .arg(&dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        // A link of its own keeps the binary in place while cargo builds the next one.
        let _ = fs::hard_link(profile_dir().join("jstorm"), dir.join("jstorm"));
        Sandbox { dir, reaper, port_locks: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Makes a folder inside the sandbox.
    pub fn dir(&self, name: &str) -> PathBuf {
        let dir = self.dir.join(name);
        fs::create_dir_all(&dir).unwrap();
        dir
    }

    /// Writes a file inside the sandbox, and returns its path as an argument for a command.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let file = self.dir.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, contents).unwrap();
        file.display().to_string()
    }

    /// A free port, which no other test on this machine gets while the sandbox lives.
    pub fn port(&self) -> u16 {
        let locks =
            std::env::temp_dir().join(format!("jstorm-test-ports-{}", nix::unistd::getuid()));
        fs::create_dir_all(&locks).unwrap();
        loop {
            let port = fastrand::u16(PORTS);
            let lock = File::create(locks.join(port.to_string())).unwrap();
            if lock.try_lock().is_ok() && TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).is_ok() {
                self.port_locks.lock().unwrap().push(lock);
                return port;
            }
        }
    }

    /// A command that runs in the sandbox, blind to any JStorm installed on this machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env(MARK, &self.dir).current_dir(&self.dir);
        command.env_remove("JSTORM_HOME").env_remove("JSTORM_CONF_DIR");
        command
    }

    /// The same behind a `wrapper` such as `env A=1`, which may be empty.
    pub fn wrapped(&self, wrapper: &[String], program: impl AsRef<OsStr>) -> Command {
        let Some((first, arguments)) = wrapper.split_first() else { return self.command(program) };
        let mut command = self.command(first);
        command.args(arguments).arg(program);
        command
    }

    /// Our binary, as cargo built it for this test.
    pub fn binary(&self) -> PathBuf {
        self.dir.join("jstorm")
    }

    /// The pid and the arguments of every live process that descends from a [`Self::command`].
    pub fn processes(&self) -> Vec<(u32, Vec<String>)> {
        let mark = mark(&self.dir);
        let read = |pid: u32, part: &str| -> Vec<String> {
            let bytes = fs::read(format!("/proc/{pid}/{part}")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
        };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let ours = pids.filter(|pid| read(*pid, "environ").contains(&mark));
        ours.map(|pid| (pid, read(pid, "cmdline"))).collect()
    }

    fn print_logs(&self) {
        for file in files_under(&self.dir) {
            let name = file.strip_prefix(&self.dir).unwrap().to_string_lossy();
            if (name.ends_with(".log") || name.ends_with(".out")) && !name.ends_with("-gc.log") {
                let text =
                    String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
                let lines: Vec<_> = text.lines().collect();
                eprintln!("----- {name}");
                for line in &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..] {
                    eprintln!("{line:.300}");
                }
            }
        }
    }
}

impl Default for Sandbox {
    fn default() -> Sandbox {
        Sandbox::new()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_logs();
            let _ = File::create(self.dir.join("keep"));
            let _ = fs::remove_file(self.binary());
            eprintln!("----- the files are kept in {}", self.dir.display());
        }
        // Waiting closes the reaper's input, which sets it off.
        let _ = self.reaper.wait();
    }
}

fn mark(dir: &Path) -> String {
    format!("{MARK}={}", dir.display())
}

/// Every file below a folder, sorted. Files may come and go meanwhile.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(files_under(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}
