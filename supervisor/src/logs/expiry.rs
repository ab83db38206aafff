//! Removes the logs of topologies that are gone, and old heap dumps.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::topology_name;
use jstorm_common::conf::Conf;
use jstorm_common::local::files;
use log::{info, warn};

use crate::context::Context;

const AGE_KEY: &str = "logviewer.cleanup.age.mins";
const AGE_DEFAULT_MINS: u32 = 7 * 24 * 60;
const SWEEP_PERIOD_MAX: Duration = Duration::from_secs(3600);
/// A worker that keeps running out of memory leaves one at each death, as large as its heap.
const HEAP_DUMPS_KEPT: usize = 3;

#[derive(Clone, Copy)]
pub struct LogExpiry {
    age: Duration,
}

impl LogExpiry {
    pub fn from_conf(conf: &Conf) -> Result<LogExpiry> {
        Ok(LogExpiry { age: Duration::from_secs(60) * conf.int_or(AGE_KEY, AGE_DEFAULT_MINS)? })
    }

    pub async fn run(self, context: &Context) -> Infallible {
        if self.age.is_zero() {
            return std::future::pending().await;
        }
        loop {
            // Without ZooKeeper, nothing is known to be gone.
            if let Ok(ids) = context.cluster.known_ids().await {
                let alive = ids.iter().map(|id| topology_name(id).to_owned()).collect();
                let log_dir = context.log_dir.clone();
                let sweep =
                    blocking(move || Ok(self.sweep(&log_dir, &alive, SystemTime::now())?));
                if let Err(cause) = sweep.await {
                    warn!("cannot expire old logs: {cause}");
                }
            }
            tokio::time::sleep(SWEEP_PERIOD_MAX.min(self.age / 10)).await;
        }
    }

    fn sweep(self, log_dir: &Path, alive: &BTreeSet<String>, now: SystemTime) -> io::Result<()> {
        for name in files::names(log_dir)? {
            let folder = log_dir.join(&name);
            if fs::symlink_metadata(&folder).is_ok_and(|it| it.is_dir())
                && let Err(cause) = self.sweep_topology(&folder, &name, alive.contains(&name), now)
            {
                warn!("cannot expire the logs in {}: {cause}", folder.display());
            }
        }
        Ok(())
    }

    /// Touches only files with a worker's names: other programs may log here too.
    fn sweep_topology(
        self,
        folder: &Path,
        name: &str,
        is_alive: bool,
        now: SystemTime,
    ) -> io::Result<()> {
        let is_dump = |file: &str| file.ends_with(".hprof");
        let (worker, java) = (format!("{name}-worker-"), format!("java-{name}-"));
        let mut ours: Vec<(SystemTime, PathBuf, bool)> = Vec::new();
        for file in files::names(folder)? {
            if file.starts_with(&worker) || file.starts_with(&java) && is_dump(&file) {
                let path = folder.join(&file);
                ours.push((fs::symlink_metadata(&path)?.modified()?, path, is_dump(&file)));
            }
        }
        if ours.is_empty() {
            return Ok(());
        }
        let is_old = |time| now.duration_since(time).is_ok_and(|age| age >= self.age);
        let is_expired = is_old(fs::metadata(folder)?.modified()?)
            && ours.iter().all(|(time, ..)| is_old(*time));
        if is_expired && !is_alive {
            info!("removing the logs of {name}, which are older than {AGE_KEY}");
            ours.iter().try_for_each(|(_, path, _)| fs::remove_file(path))?;
            let _ = fs::remove_dir(folder);
            return Ok(());
        }
        ours.retain(|(.., is_dump)| *is_dump);
        ours.sort();
        for (newer, (time, path, _)) in ours.iter().rev().enumerate() {
            if newer >= HEAP_DUMPS_KEPT || is_old(*time) {
                info!("removing the heap dump {}", path.display());
                fs::remove_file(path)?;
            }
        }
        if is_alive {
            // So a quiet topology's logs age from its end, and not from their last line.
            File::open(folder)?.set_modified(now)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);

    #[test]
    fn only_workers_files_expire_and_only_a_week_after_their_topology() {
        let dir = tempfile::tempdir().unwrap();
        let all = "supervisor.log gone/gone-worker-1.log gone/gone-worker-1.log.out.1 \
                   gone/java-gone-1-2-3.hprof quiet/quiet-worker-1.log quiet/notes.txt \
                   quiet/quiet-worker-1.hprof other/other.log";
        let all: Vec<_> = all.split(' ').map(|file| (file, dir.path().join(file))).collect();
        for (_, path) in &all {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let left_on = |day: u32, alive: &[&str]| {
            let alive = alive.iter().map(|name| name.to_string()).collect();
            let expiry = LogExpiry::from_conf(&Conf::defaults()).unwrap();
            expiry.sweep(dir.path(), &alive, SystemTime::now() + DAY * day).unwrap();
            let left = all.iter().filter(|(_, path)| path.exists()).map(|(file, _)| *file);
            left.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(left_on(6, &[]).split(' ').count(), all.len());
        let quiet = "supervisor.log quiet/quiet-worker-1.log quiet/notes.txt other/other.log";
        assert_eq!(left_on(30, &["quiet"]), quiet);
        assert!(!dir.path().join("gone").exists());
        assert_eq!(left_on(36, &[]), quiet);
        assert_eq!(left_on(38, &[]), "supervisor.log quiet/notes.txt other/other.log");
    }

    #[test]
    fn a_living_topology_keeps_its_newest_heap_dumps() {
        let dir = tempfile::tempdir().unwrap();
        let (folder, now) = (dir.path().join("t"), SystemTime::now());
        fs::create_dir(&folder).unwrap();
        for day in 0..5 {
            let dump = File::create(folder.join(format!("java-t-1-2-{day}.hprof"))).unwrap();
            dump.set_modified(now - DAY * day).unwrap();
        }
        LogExpiry { age: 7 * DAY }.sweep(dir.path(), &["t".to_owned()].into(), now).unwrap();
        let left = BTreeSet::from_iter(files::names(&folder).unwrap());
        assert_eq!(left, (0..3).map(|day| format!("java-t-1-2-{day}.hprof")).collect());
    }
}
