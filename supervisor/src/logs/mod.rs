//! A worker's log and its captured output.

mod expiry;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jstorm_common::blocking::blocking;
use jstorm_common::launch::worker_file;
use log::warn;

pub use self::expiry::LogExpiry;

const TAIL_BYTES: u64 = 3 << 10;
/// Beyond this the output moves to `.1`, so a chatty worker takes about twice as much disk.
const OUTPUT_BYTES_MAX: u64 = 100 << 20;

/// A file that is appended to, and how much of it is old.
pub struct Appended {
    path: PathBuf,
    start: u64,
}

impl Appended {
    pub fn from_now(path: PathBuf) -> Appended {
        Appended { start: length(&path), path }
    }

    /// Takes the new bytes, at most the last `bytes_max`. Tells whether older ones were skipped.
    fn read(&self, bytes_max: u64) -> io::Result<(Vec<u8>, bool)> {
        let mut file = File::open(&self.path)?;
        let end = file.metadata()?.len();
        let start = if end < self.start { 0 } else { self.start };
        let from = file.seek(SeekFrom::Start(start.max(end.saturating_sub(bytes_max))))?;
        let mut bytes = Vec::new();
        file.take(end - from).read_to_end(&mut bytes)?;
        Ok((bytes, from > start))
    }

    /// What was added since the last call, in whole lines unless this is the `last` one.
    pub fn take(&mut self, last: bool) -> Vec<u8> {
        if length(&self.path) < self.start {
            self.start = 0;
        }
        let (mut bytes, _) = self.read(u64::MAX).unwrap_or_default();
        if !last {
            bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        }
        self.start += bytes.len() as u64;
        bytes
    }

    fn tail(&self) -> String {
        let (bytes, cut) = self.read(TAIL_BYTES).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_end();
        match text.split_once('\n').filter(|_| cut).map_or(text, |(_, whole_lines)| whole_lines) {
            "" => String::new(),
            lines => format!("\nThe end of {}:\n{lines}", self.path.display()),
        }
    }
}

pub struct WorkerLogs {
    output: Appended,
    log: Appended,
}

impl WorkerLogs {
    /// What earlier workers of the slot wrote is left out.
    pub fn from_now(log_dir: &Path, topology_id: &str, port: u16) -> WorkerLogs {
        let file = |suffix| Appended::from_now(worker_file(log_dir, topology_id, port, suffix));
        WorkerLogs { output: file(".log.out"), log: file(".log") }
    }

    pub fn output(&self) -> &Path {
        &self.output.path
    }

    /// The last lines of both files, each under a heading.
    pub fn tail(&self) -> String {
        self.output.tail() + &self.log.tail()
    }

    /// Copies and truncates, since the worker keeps the file open.
    pub async fn rotate(&mut self) {
        if length(&self.output.path) <= OUTPUT_BYTES_MAX {
            return;
        }
        let path = self.output.path.clone();
        let rotating = blocking(move || {
            fs::copy(&path, path.with_added_extension("1"))?;
            Ok(File::options().write(true).open(&path)?.set_len(0)?)
        });
        match rotating.await {
            Ok(()) => self.output.start = 0,
            Err(cause) => warn!("cannot rotate {}: {cause}", self.output.path.display()),
        }
    }
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn output(log_dir: &Path) -> File {
        fs::create_dir_all(log_dir.join("t")).unwrap();
        let path = log_dir.join("t/t-worker-1.log.out");
        File::options().append(true).create(true).open(path).unwrap()
    }

    #[test]
    fn the_tail_is_whole_lines_of_this_worker_alone() {
        let dir = tempfile::tempdir().unwrap();
        let mut file = output(dir.path());
        writeln!(file, "an earlier worker").unwrap();
        let logs = WorkerLogs::from_now(dir.path(), "t-1-2", 1);
        assert_eq!(logs.tail(), "");
        writeln!(file, "ours").unwrap();
        assert!(logs.tail().ends_with(".log.out:\nours"));
        writeln!(file, "{}\nlast", "long ".repeat(2000)).unwrap();
        assert!(logs.tail().ends_with(".log.out:\nlast"));
    }

    #[tokio::test]
    async fn large_output_moves_aside_while_the_worker_goes_on_writing() {
        let dir = tempfile::tempdir().unwrap();
        let mut file = output(dir.path());
        let mut logs = WorkerLogs::from_now(dir.path(), "t-1-2", 1);
        file.set_len(OUTPUT_BYTES_MAX + 1).unwrap();
        logs.rotate().await;
        writeln!(file, "next").unwrap();
        assert_eq!(fs::read_to_string(logs.output()).unwrap(), "next\n");
        assert_eq!(length(&logs.output().with_added_extension("1")), OUTPUT_BYTES_MAX + 1);
    }
}
