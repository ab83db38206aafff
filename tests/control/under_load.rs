//! Rebalances and gray upgrades of real workers, while tuples flow.

use std::collections::BTreeMap;

use jstorm_testkit::{Cluster, is_running, wait_for, wait_until};

use crate::load::Ledger;
use crate::rig::{Rig, assert_refused};

#[test]
fn running_topologies_are_rescaled_and_upgraded_without_loss() {
    let rig = Rig::new(Cluster::builder().supervisors(2).slots(2));
    rebalance_from_ten_tasks_to_two_and_back(&rig);
    upgrade_one_worker_then_roll_back_then_upgrade_all(&rig);
}

fn rebalance_from_ten_tasks_to_two_and_back(rig: &Rig) {
    let ledger = Ledger::new(&rig.cluster, "rescaled");
    // With this timeout, a tuple that is dropped and not failed stops the test.
    ledger
        .submit(&rig.cluster, "v1", &["topology.workers=2", "topology.message.timeout.secs=3600"])
        .ok();
    ledger.await_flow();
    let workers = rig.cluster.workers();
    let rescale = |tasks: usize, extra: &str| {
        rig.rebalance(
            "rescaled",
            0,
            &format!(r#"{{"topology.bolt.parallelism": {{"record": {tasks}}}{extra}}}"#),
        )
        .unwrap();
        ledger.await_tasks(tasks);
        wait_until("every task to report", || {
            rig.info("rescaled").tasks.iter().all(|task| task.status == "ACTIVE")
        });
    };
    for tasks in [2, 10] {
        rescale(tasks, "");
        ledger.await_flow();
    }
    assert_eq!(rig.cluster.workers(), workers);
    assert_eq!(ledger.lines("started").len(), 18, "the two tasks that stay keep their objects");

    call!(rig, deactivate("rescaled")).unwrap();
    wait_until("the spout to pause", || ledger.lines("spout").last().unwrap() == "deactivate");
    let calls = ledger.lines("spout");
    rescale(4, r#", "topology.workers": 3"#);
    assert_eq!(rig.status("rescaled"), "INACTIVE");
    assert!(!ledger.lines("spout")[calls.len()..].contains(&"activate".to_owned()));
    call!(rig, activate("rescaled")).unwrap();
    ledger.await_flow();
    ledger.assert_nothing_lost();
    rig.kill("rescaled", 0);
    wait_until("the workers to stop", || rig.cluster.workers().is_empty());
}

fn upgrade_one_worker_then_roll_back_then_upgrade_all(rig: &Rig) {
    let ledger = Ledger::new(&rig.cluster, "upgraded");
    let submit = |version, extra: &[&str]| {
        let settings =
            [&["topology.workers=3", "topology.message.timeout.secs=10"], extra].concat();
        // The released client refuses a name that is in use, unless it is told to hot deploy.
        let replacing = if extra.is_empty() {
            &[][..]
        } else {
            &["topology.upgrade=true", "topology.hot.deploy.enable=true"]
        };
        ledger.submit(&rig.cluster, version, &[&settings, replacing].concat()).ok();
    };
    // The version of the jar that each live worker runs, by pid.
    let versions = |expected: [&str; 3]| {
        let workers = wait_for("the workers' versions", || {
            let started = ledger.lines("started");
            let pairs = started.iter().filter_map(|line| line.split_once(' '));
            let mut live: BTreeMap<u32, String> =
                pairs.map(|(pid, version)| (pid.parse().unwrap(), version.to_owned())).collect();
            live.retain(|pid, _| is_running(*pid));
            let mut found: Vec<_> = live.values().collect();
            found.sort();
            (found == expected).then_some(live)
        });
        ledger.await_flow();
        workers
    };
    let shared = |a: &BTreeMap<u32, String>, b: &BTreeMap<u32, String>| {
        a.keys().filter(|pid| b.contains_key(pid)).count()
    };

    submit("v1", &[]);
    let first = versions(["one"; 3]);
    submit("v2", &["topology.upgrade.worker.num=1"]);
    assert_eq!(shared(&first, &versions(["one", "one", "two"])), 2);
    assert_eq!(rig.status("upgraded"), "UPGRADING");
    assert_refused(
        rig.rebalance("upgraded", 0, ""),
        "finish with complete_upgrade or rollback first",
    );

    call!(rig, rollback_topology("upgraded")).unwrap();
    let rolled_back = versions(["one"; 3]);
    assert_eq!(shared(&first, &rolled_back), 2);
    wait_until("the rollback to end", || rig.status("upgraded") == "ACTIVE");

    submit("v2", &["topology.upgrade.worker.num=0"]);
    call!(rig, gray_upgrade("upgraded", Some("source"), None, None)).unwrap();
    let partial = versions(["one", "one", "two"]);
    assert_eq!(shared(&rolled_back, &partial), 2);
    call!(rig, complete_upgrade("upgraded")).unwrap();
    assert_eq!(shared(&partial, &versions(["two"; 3])), 1);
    wait_until("the upgrade to end", || rig.status("upgraded") == "ACTIVE");
    ledger.assert_nothing_lost();
}
