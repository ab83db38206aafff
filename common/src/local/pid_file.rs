//! A daemon's pid directory, which also keeps a second daemon off its data.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::files::{self, At};

const STOCK_DAEMONS: [&str; 2] = [
    "com.alibaba.jstorm.daemon.nimbus.NimbusServer",
    "com.alibaba.jstorm.daemon.supervisor.Supervisor",
];

/// An empty file named by our pid, removed on drop.
#[derive(Debug)]
pub struct PidFile {
    path: PathBuf,
    _locked_directory: File,
}

impl PidFile {
    /// Fails while another daemon, ours or stock, uses the directory. Stock kills every pid it
    /// finds here, whichever process has that pid by now.
    pub fn acquire(directory: impl AsRef<Path>) -> io::Result<PidFile> {
        let directory = directory.as_ref();
        files::create_dir(directory)?;
        let lock = File::open(directory).at(directory)?;
        let locked = files::try_lock(&lock).at(directory)?;
        let pids: Vec<u32> = files::numbers(directory)?;
        let rival = pids.iter().find(|pid| !locked || is_stock_daemon(**pid));
        if !locked || rival.is_some() {
            let pid = rival.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
            let message = format!(
                "another daemon{pid} is using {}; stop it, or set another storm.local.dir",
                directory.parent().unwrap_or(directory).display()
            );
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, message));
        }
        for stale in pids {
            files::remove(&directory.join(stale.to_string()))?;
        }
        let path = directory.join(std::process::id().to_string());
        File::create(&path).at(&path)?;
        Ok(PidFile { path, _locked_directory: lock })
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn is_stock_daemon(pid: u32) -> bool {
    let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&command).split('\0').any(|word| STOCK_DAEMONS.contains(&word))
}
