//! The limits under cgroup v2, as a kernel enforces them. Run as root, on two cores or more:
//! `cargo test --test supervisor cgroup:: -- --ignored`

use std::fs;
use std::path::{Path, PathBuf};

use jstorm_common::conf::Conf;
use jstorm_testkit::{is_running, wait_until};

use crate::rig::{ID, IDLE, Rig};

const BASE: &str = "/sys/fs/cgroup";

fn rig(folder: &str) -> Rig {
    assert!(Path::new(BASE).join("cgroup.controllers").exists(), "{BASE} is not cgroup v2");
    Rig::start_with(|_| {
        Conf::new()
            .with("supervisor.enable.cgroup", true)
            .with("supervisor.cgroup.basedir", BASE)
            .with("supervisor.cgroup.rootdir", folder)
            .with("worker.cpu.core.upper.limit", 1)
            .with("worker.memory.upper.limit", 32 << 20)
    })
}

fn group_of(pid: u32) -> PathBuf {
    let line = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    Path::new(BASE).join(line.trim().trim_start_matches("0::/"))
}

fn cpu_figure(group: &Path, name: &str) -> u64 {
    let figures = fs::read_to_string(group.join("cpu.stat")).unwrap();
    figures.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
}

#[test]
#[ignore = "needs root and a kernel whose cpu and memory controllers are on cgroup v2"]
fn busy_children_are_throttled_together_and_go_with_their_group() {
    let rig = rig("jstorm-test-cpu");
    // They start in the worker's first moment, and leave its process group.
    let spin =
        r#"for _ in 1 2 3; do setsid sh -c 'while :; do :; done' & echo $! >> "$NOTES/spin"; done"#;
    rig.store_script("a", spin, IDLE);
    rig.assign(&[1]);
    let group = group_of(rig.wait_for_pid("a-1", 0));
    assert!(group.starts_with(Path::new(BASE).join("jstorm-test-cpu")), "{group:?}");
    let children = rig.noted("spin");
    assert!(children.iter().all(|child| group_of(*child) == group));

    wait_until("thirty throttled periods", || cpu_figure(&group, "nr_throttled") >= 30);
    let [used, periods] = ["usage_usec", "nr_periods"].map(|name| cpu_figure(&group, name));
    println!("{used} us of CPU in {periods} periods of 100 ms");
    assert!(used < periods * 120_000, "{used} us in {periods} periods");

    rig.run(rig.cluster.remove_topology(ID));
    wait_until("the group to go", || !group.exists());
    assert!(!children.into_iter().any(is_running));
    fs::remove_dir(group.parent().unwrap()).unwrap();
}

#[test]
#[ignore = "needs root and a kernel whose cpu and memory controllers are on cgroup v2"]
fn a_child_past_the_memory_limit_ends_the_worker_and_the_cause_is_shown() {
    let rig = rig("jstorm-test-memory");
    let hog = r#"(until [ -e "$NOTES/go" ]; do sleep 1; done; rm "$NOTES/go"; x=x; while :; do x=$x$x; done) &"#;
    rig.store_script("a", hog, IDLE);
    rig.assign(&[1]);
    let group = group_of(rig.wait_for_pid("a-1", 0));
    if let Ok(swap) = fs::read_to_string(group.join("memory.swap.max")) {
        assert_eq!(swap, "0\n", "the worker would swap for ever instead");
    }
    rig.sandbox.write("notes/go", "");
    let error = rig.wait_for_error(1).message;
    println!("{error}");
    assert!(error.contains("at its memory limit; raise worker.memory.upper.limit"), "{error}");

    let next = group_of(rig.wait_for_pid("a-1", 1));
    rig.run(rig.cluster.remove_topology(ID));
    wait_until("the groups to go", || !group.exists() && !next.exists());
    fs::remove_dir(group.parent().unwrap()).unwrap();
}
