//! Nimbus under a large cluster, a large upload, a rebalance, a restart and a kill.
//!
//! Nimbus and ZooKeeper are real processes. The large cluster's supervisors are only their nodes.

#[macro_use]
#[allow(dead_code)]
#[path = "../tests/control/rig.rs"]
pub mod rig;
#[allow(dead_code)]
#[path = "../tests/control/load.rs"]
mod load;

use std::time::{Duration, Instant};

use jstorm_common::nimbus_client;
use jstorm_testkit::{Cluster, Flavor, Jdk, peak_mebibytes, run, wait_until};
use tokio::io::AsyncReadExt;

use self::load::Ledger;
use self::rig::{Rig, submit, two_steps};
use crate::frame::{Case, Measure, median};

const CALLS: usize = 9;
const JAR_BYTES: u64 = 200_000_000;

pub fn cases() -> Vec<Case> {
    let ours = |name, run: fn() -> Vec<Measure>| Case::ours(name, move |_| run());
    vec![
        ours("nimbus, 100 supervisors, 50 topologies", || large_cluster(100)),
        ours("nimbus, 1000 supervisors, 500 topologies", || large_cluster(1000)),
        ours("nimbus, 200 MB jar", large_upload),
        ours("nimbus, rebalance from 10 tasks to 2 and back", rebalance_pause),
        Case::new("nimbus, restart of stock's workers", |flavor, _| restart_pause(flavor)),
        Case::new("nimbus, kill", |flavor, _| name_reuse(flavor)),
    ]
}

fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

fn peak_mib(rig: &Rig) -> f64 {
    peak_mebibytes(rig.cluster.nimbuses[0].pid())
}

/// Each supervisor has four slots, and the topologies of 4 workers and 40 tasks fill half of them.
fn large_cluster(supervisors: usize) -> Vec<Measure> {
    let builder = Cluster::builder().conf("nimbus.task.launch.secs", 3600);
    let rig = Rig::without_workers(builder, supervisors, 4);
    let mut nimbus = rig.leader();
    for index in 0..supervisors / 2 {
        rig.run(submit(
            &mut nimbus,
            &format!("t{index}"),
            r#"{"topology.workers": 4}"#,
            &two_steps(37),
        ))
        .unwrap();
    }
    let (tasks, workers) = (supervisors as i32 * 10, supervisors as i32);
    let (conf, code) = (format!(r#"{{"topology.workers": {workers}}}"#), two_steps(tasks - 3));
    let assign = millis(|| drop(rig.run(submit(&mut nimbus, "large", &conf, &code)).unwrap()));
    let large = rig.info("large").topology;
    assert_eq!((large.num_tasks, large.num_workers), (tasks, workers));
    let list = (0..CALLS).map(|_| {
        millis(|| {
            assert_eq!(rig.run(nimbus.get_cluster_info()).unwrap().supervisors.len(), supervisors)
        })
    });
    vec![
        Measure::cost(&format!("ms to submit and assign {tasks} tasks"), assign),
        Measure::cost("ms for getClusterInfo", median(list.collect())),
        Measure::cost("MiB at peak", peak_mib(&rig)),
    ]
}

fn large_upload() -> Vec<Measure> {
    let rig = Rig::without_workers(Cluster::builder(), 1, 1);
    let (mut nimbus, before) = (rig.leader(), peak_mib(&rig));
    let upload = millis(|| {
        let jar = tokio::io::repeat(7).take(JAR_BYTES);
        let location = rig.run(nimbus_client::upload(&mut nimbus, jar, &[], |_| {})).unwrap();
        rig.run(nimbus.submit_topology("large", Some(&location), "{}", &two_steps(1))).unwrap();
    });
    let key = jstorm_common::cluster::blob_key::jar(&rig.info("large").topology.id);
    assert_eq!(
        rig.run(nimbus.begin_blob_download(&key)).unwrap().data_size,
        Some(JAR_BYTES as i64)
    );
    vec![
        Measure::cost("ms to upload and submit", upload),
        Measure::cost("MiB more at peak", peak_mib(&rig) - before),
    ]
}

fn rebalance_pause() -> Vec<Measure> {
    let rig = Rig::new(Cluster::builder().supervisors(2));
    let ledger = Ledger::new(&rig.cluster, "ledger");
    ledger.submit(&rig.cluster, "v1", &["topology.workers=2"]).ok();
    ledger.await_flow();
    let first = ledger.lines("acked").len() - 1;
    for tasks in [2, 10] {
        rig.rebalance(
            "ledger",
            0,
            &format!(r#"{{"topology.bolt.parallelism": {{"record": {tasks}}}}}"#),
        )
        .unwrap();
        ledger.await_tasks(tasks);
        ledger.await_flow();
    }
    longest_pause(&ledger, first)
}

/// Ours converts the topology to native workers. Stock restarts it as it is.
fn restart_pause(flavor: Flavor) -> Vec<Measure> {
    let cluster = Cluster::builder().flavor(flavor).jdk(Jdk::oldest()).supervisors(2).start();
    let ledger = Ledger::new(&cluster, "ledger");
    let settings = [
        "topology.workers=2",
        r#"topology.worker.runtime="jstorm""#,
        r#"topology.bolt.parallelism={"record":4}"#,
    ];
    ledger.submit(&cluster, "v1", &settings).ok();
    ledger.await_flow();
    let first = ledger.lines("acked").len() - 1;
    match flavor {
        Flavor::Ours => cluster.jstorm(&["restart", "ledger", "--runtime", "native"]).ok(),
        Flavor::Stock => {
            run(cluster.java_command(None).args(["backtype.storm.command.restart", "ledger"])).ok()
        }
    };
    wait_until("the spout to open again", || ledger.opened() == 2);
    ledger.await_flow();
    longest_pause(&ledger, first)
}

/// From the ack on line `first` onwards.
fn longest_pause(ledger: &Ledger, first: usize) -> Vec<Measure> {
    ledger.assert_nothing_lost();
    let times: Vec<f64> = ledger.lines("acked")[first..]
        .iter()
        .map(|line| line.split_once(' ').unwrap().1.parse().unwrap())
        .filter(|time| *time > 0.0)
        .collect();
    vec![Measure::cost(
        "ms without an ack, at most",
        times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max),
    )]
}

fn name_reuse(flavor: Flavor) -> Vec<Measure> {
    let rig = Rig::without_workers(Cluster::builder().flavor(flavor), 1, 2);
    rig.submit("t", "{}").unwrap();
    let reuse = millis(|| {
        rig.kill("t", 0);
        while let Err(error) = rig.submit("t", "{}") {
            assert!(error.is(jstorm_thrift::Exception::AlreadyAlive), "{error}");
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    vec![Measure::cost("ms until the name is used again", reuse)]
}
