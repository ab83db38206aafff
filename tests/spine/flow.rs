//! Java topologies that are overloaded, or built to deadlock, keep moving in bounded memory.

use std::fs;
use std::path::PathBuf;

use jstorm_common::cluster::now_ms;
use jstorm_testkit::{Cluster, Reports, compile_jar, release, repository, wait_until};

fn jar() -> PathBuf {
    let folders = ["tests/spine/flow", "examples/word-count"].map(|name| repository().join(name));
    compile_jar(&folders, &release::jars())
}

/// Takes the workers, the ackers, the payload and the slow bolt's milliseconds for each tuple.
fn flood(cluster: &Cluster, name: &str, shape: [&str; 4]) -> Reports {
    let reports = Reports::new(cluster.sandbox(), name);
    fs::write(reports.folder.join("slow"), "").unwrap();
    let arguments = [&[name, reports.folder.to_str().unwrap()], &shape[..]].concat();
    cluster.submit(&jar(), "example.Flood", &arguments).ok();
    reports
}

/// Waits until the slow bolt has executed `tuples`, and returns the most that were on their way.
fn backlog_until(reports: &Reports, tuples: u64) -> u64 {
    let (mut most, mut emitted) = (0, Vec::new());
    wait_until("the slow bolt to make progress", || {
        // The bolt's report may lag, so it is set against what had been emitted before it.
        emitted.push((now_ms() as u64, reports.total("emitted")));
        let bolts =
            Vec::from_iter(reports.progress().into_iter().filter(|it| it.contains_key("executed")));
        let executed: u64 = bolts.iter().map(|bolt| bolt["executed"]).sum();
        let reported_at = bolts.iter().map(|bolt| bolt["millis"]).min().unwrap_or(0);
        if let Some((_, earlier)) = emitted.iter().rfind(|(seen_at, _)| *seen_at <= reported_at) {
            most = most.max(earlier.saturating_sub(executed));
        }
        executed >= tuples
    });
    most
}

#[test]
fn a_slow_bolt_is_sent_only_what_it_can_do_in_time_and_then_speeds_up() {
    let cluster = Cluster::builder().start();
    let reports = flood(&cluster, "slow", ["2", "1", "small", "20"]);
    // The message timeout is worth 1,500 tuples.
    let backlog = backlog_until(&reports, 200);
    assert!(backlog < 1000, "{backlog} tuples were queued");
    wait_until("ticks to pass the full queue", || reports.total("ticks") >= 20);
    fs::remove_file(reports.folder.join("slow")).unwrap();
    wait_until("the full rate", || reports.total("acked") >= 200_000);
    assert_eq!(reports.total("failed"), 0);
}

#[test]
fn without_ackers_a_fast_spout_does_not_fill_the_heap() {
    let cluster = Cluster::builder().start();
    let shapes =
        [("1", "small", 30_000), ("1", "bean", 200), ("1", "bytes", 200), ("2", "bean", 200)];
    for (workers, payload, backlog_max) in shapes {
        let name = format!("{payload}{workers}");
        let reports = flood(&cluster, &name, [workers, "0", payload, "5"]);
        backlog_until(&reports, 1);
        let pids = cluster.workers();
        // A worker's heap holds 256 of the large ones.
        let backlog = backlog_until(&reports, 300);
        assert!(backlog < backlog_max, "{name} queued {backlog}");
        assert_eq!(cluster.workers(), pids);
        cluster.kill(&name);
        wait_until("the workers to end", || cluster.workers().is_empty());
    }
}

#[test]
fn tiny_queues_a_cycle_and_a_blocked_spout_that_emits_from_ack_and_fail_do_not_stall() {
    let cluster = Cluster::builder().start();
    let reports = Reports::new(cluster.sandbox(), "knot");
    cluster.submit(&jar(), "example.Knot", &[reports.folder.to_str().unwrap(), "2000"]).ok();
    wait_until("every id to be acked", || reports.total("acked") >= 2000);
    assert_eq!([reports.total("acked"), reports.total("failed")], [2000, 200]);
}
