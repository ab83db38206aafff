//! A control group for each worker: CPU and memory under version 2, CPU under version 1.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jstorm_common::cluster::WorkerSlot;
use jstorm_common::conf::Conf;
use jstorm_common::local::files::{self, At};
use log::warn;
use tokio::process::Command;

const BASE_KEY: &str = "supervisor.cgroup.basedir";
const CONTROLLERS: &str = "+cpu +memory";
const PERIOD_MICROS: i64 = 100_000;
/// Beside its heap a worker has code, stacks, buffers and perhaps child processes.
const OFF_HEAP_BYTES: i64 = 256 << 20;
/// A group can be removed only once the kernel has reaped all that were killed in it.
const REMOVE_ATTEMPTS: u32 = 50;
const REMOVE_RETRY_DELAY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Version {
    One,
    Two,
}

#[derive(Debug)]
pub struct Cgroups {
    root: PathBuf,
    version: Version,
}

/// One worker's group.
#[derive(Debug)]
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Has the process join before its program starts, or its first children would stay outside.
    /// A refusal cannot be explained from there, so [`Self::admit`] must follow.
    pub fn join_at_start(&self, command: &mut Command) -> io::Result<()> {
        let path = self.0.join("cgroup.procs");
        let members = File::create(&path).at(&path)?;
        let join = move || {
            // To the kernel, 0 is the writer.
            let _ = (&members).write(b"0");
            Ok(())
        };
        #[allow(unsafe_code)]
        // SAFETY: between fork and exec it makes one `write` call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(join)
        };
        Ok(())
    }

    pub fn admit(&self, pid: u32) -> io::Result<()> {
        set(&self.0, "cgroup.procs", &pid.to_string())
    }
}

impl Cgroups {
    pub fn from_conf(conf: &Conf) -> Result<Option<Cgroups>> {
        if !conf.bool_or("supervisor.enable.cgroup", false)? {
            return Ok(None);
        }
        let base = conf.path(BASE_KEY)?.unwrap_or_else(|| "/cgroup/cpu".into());
        let version = if base.join("cgroup.controllers").exists() {
            Version::Two
        } else {
            ensure!(
                base.join("cpu.shares").exists(),
                "{} is not a cgroup; set {BASE_KEY} to /sys/fs/cgroup (version 2) or to the mount \
                 of the cpu controller (version 1)",
                base.display()
            );
            Version::One
        };
        let root =
            base.join(conf.string_or("supervisor.cgroup.rootdir", "jstorm")?.trim_matches('/'));
        let prepare = || {
            files::create_dir(&root)?;
            match version {
                Version::One => Ok(()),
                Version::Two => {
                    // Neither a bare kernel nor systemd hands `cpu` down unasked. A user who may
                    // not ask is told by the next write.
                    let _ = set(&base, "cgroup.subtree_control", CONTROLLERS);
                    set(&root, "cgroup.subtree_control", CONTROLLERS)
                }
            }
        };
        prepare().with_context(|| {
            format!("create {}, with its controllers, and give it to this user", root.display())
        })?;
        Ok(Some(Cgroups { root, version }))
    }

    pub fn create(&self, worker_id: &str, slot: &WorkerSlot, conf: &Conf) -> Result<Cgroup> {
        let group = self.root.join(worker_id);
        let share = i64::from(slot.cpu.max(1));
        let cores = conf.int_or("worker.cpu.core.upper.limit", 3_i64)?;
        let quota = (cores != -1).then(|| cores.clamp(1, 10) * PERIOD_MICROS);
        let heap = slot.memory_bytes;
        let memory = heap.saturating_add(heap / 2).saturating_add(OFF_HEAP_BYTES);
        let memory = Some(conf.int_or("worker.memory.upper.limit", memory)?).filter(|it| *it > 0);
        let or_max = |limit: Option<i64>| limit.map_or("max".to_owned(), |limit| limit.to_string());
        let settings = match self.version {
            Version::One => [
                ("cpu.shares", (share * 1024).to_string()),
                ("cpu.cfs_period_us", PERIOD_MICROS.to_string()),
                ("cpu.cfs_quota_us", quota.unwrap_or(-1).to_string()),
            ],
            Version::Two => [
                ("cpu.weight", (share * 100).min(10_000).to_string()),
                ("cpu.max", format!("{} {PERIOD_MICROS}", or_max(quota))),
                ("memory.max", or_max(memory)),
            ],
        };
        files::create_dir(&group)?;
        settings.iter().try_for_each(|(name, value)| set(&group, name, value))?;
        if self.version == Version::Two {
            // Otherwise a worker at its limit would crawl on in swap, or lose only one child.
            for (name, value) in
                [("memory.swap.max", or_max(memory.map(|_| 0))), ("memory.oom.group", "1".into())]
            {
                // Older kernels lack them.
                if group.join(name).exists() {
                    set(&group, name, &value)?;
                }
            }
        }
        Ok(Cgroup(group))
    }

    pub fn ran_out_of_memory(&self, worker_id: &str) -> bool {
        let events = fs::read_to_string(self.root.join(worker_id).join("memory.events"));
        let events = events.unwrap_or_default();
        events.lines().any(|line| line.strip_prefix("oom_kill ").is_some_and(|count| count != "0"))
    }

    pub async fn remove(&self, worker_id: &str) {
        let group = self.root.join(worker_id);
        // Newer kernels can end even the children that left the process group.
        if group.join("cgroup.kill").exists() {
            let _ = set(&group, "cgroup.kill", "1");
        }
        for attempts_left in (0..REMOVE_ATTEMPTS).rev() {
            match files::if_present(fs::remove_dir(&group)) {
                Ok(_) => return,
                Err(cause) if cause.kind() == io::ErrorKind::ResourceBusy && attempts_left > 0 => {
                    tokio::time::sleep(REMOVE_RETRY_DELAY).await;
                }
                Err(cause) => return warn!("cannot remove {}: {cause}", group.display()),
            }
        }
    }
}

fn set(group: &Path, name: &str, value: &str) -> io::Result<()> {
    let path = group.join(name);
    fs::write(&path, value).at(&path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plain folder stands in for the kernel's, so this shows what is written and no more.
    fn limits(marker: &str, conf: Conf, names: [&str; 3]) -> [String; 3] {
        let base = tempfile::tempdir().unwrap();
        fs::write(base.path().join(marker), "").unwrap();
        let conf = conf.with("supervisor.enable.cgroup", true).with(BASE_KEY, base.path());
        let slot = WorkerSlot { cpu: 2, memory_bytes: 1 << 30, ..WorkerSlot::default() };
        Cgroups::from_conf(&conf).unwrap().unwrap().create("w", &slot, &conf).unwrap();
        names.map(|name| fs::read_to_string(base.path().join("jstorm/w").join(name)).unwrap())
    }

    #[test]
    fn version_one_gets_stocks_shares_and_quota() {
        let names = ["cpu.shares", "cpu.cfs_period_us", "cpu.cfs_quota_us"];
        let capped = Conf::new().with("worker.cpu.core.upper.limit", 99);
        assert_eq!(limits("cpu.shares", Conf::new(), names), ["2048", "100000", "300000"]);
        assert_eq!(limits("cpu.shares", capped, names)[2], "1000000");
    }

    #[test]
    fn version_two_limits_memory_too() {
        let names = ["cpu.weight", "cpu.max", "memory.max"];
        let limited = limits("cgroup.controllers", Conf::new(), names);
        assert_eq!(limited, ["200", "300000 100000", "1879048192"]);
        let free = [("worker.cpu.core.upper.limit", -1), ("worker.memory.upper.limit", -1)];
        let free = limits("cgroup.controllers", Conf::from_iter(free), names);
        assert_eq!(free, ["200", "max 100000", "max"]);
    }

    #[test]
    fn a_folder_that_is_no_cgroup_is_refused() {
        let base = tempfile::tempdir().unwrap();
        let conf = Conf::new().with("supervisor.enable.cgroup", true).with(BASE_KEY, base.path());
        assert!(Cgroups::from_conf(&conf).unwrap_err().to_string().contains(BASE_KEY));
    }
}
