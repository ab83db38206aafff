//! Each request to a topology, and what a refusal leaves behind.

use jstorm_common::cluster::{AssignmentKind, Status, StormBase, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::{java_serial, nimbus_client};
use jstorm_testkit::{Cluster, wait_until};
use jstorm_thrift::Exception;
use jstorm_thrift::types::*;

use crate::rig::{Rig, assert_refused, submit, two_steps};

#[test]
fn requests_follow_the_transition_table_and_refusals_change_nothing() {
    let rig = Rig::without_workers(Cluster::builder(), 2, 2);
    let empty = rig.footprint();
    failed_submits_leave_nothing(&rig);
    assert_eq!(rig.footprint(), empty);
    illegal_requests_are_errors(&rig);
    rebalance_changes_scale_and_keeps_the_status(&rig);
    update_keeps_the_jar_and_the_secret(&rig);
    restart_and_hot_deploy_swap_the_topology_or_leave_it(&rig);
    what_others_write_to_zookeeper_is_noticed(&rig);
    assert_eq!(rig.footprint(), empty);
}

fn failed_submits_leave_nothing(rig: &Rig) {
    let too_wide = rig.submit("t", r#"{"topology.workers": 5}"#);
    assert!(too_wide.as_ref().unwrap_err().is(Exception::TopologyAssign));
    assert_refused(too_wide, "5 wanted, 4 free");
    for (name, conf, cause) in [
        ("a b", "{}", "not a valid topology name"),
        ("t", "{", "JSON"),
        ("t", r#"{"topology.workers": "many"}"#, "topology.workers"),
        ("t", r#"{"topology.workers": 0}"#, "at least 1"),
        ("t", r#"{"topology.worker.runtime": "fast"}"#, "topology.worker.runtime"),
        ("t", r#"{"topology.lib.name": ["guava.jar"]}"#, "guava.jar, which was not uploaded"),
        ("t", r#"{"topology.hot.deploy.enable": true}"#, "no topology t is running"),
    ] {
        let outcome = rig.submit(name, conf);
        assert!(outcome.as_ref().unwrap_err().is(Exception::InvalidTopology), "{outcome:?}");
        assert_refused(outcome, cause);
    }
    let nothing = call!(rig, begin_file_upload()).unwrap();
    assert_refused(
        call!(rig, submit_topology("t", Some(&nothing), "{}", &two_steps(1))),
        "holds no jar",
    );
    let mut undeclared = two_steps(1);
    undeclared.spouts.get_mut("words").unwrap().common.streams.clear();
    assert_refused(
        rig.run(submit(&mut rig.leader(), "t", "{}", &undeclared)),
        "stream default of words",
    );
    let huge = two_steps(40_000);
    assert_refused(rig.run(submit(&mut rig.leader(), "t", "{}", &huge)), "over the limit of 30000");

    // This one fails only after its first library is stored.
    let lib = rig.cluster.sandbox().write("lib.jar", "lib");
    let libs = ["a.jar".to_owned(), "z".repeat(249)].map(|name| (name, lib.clone().into()));
    let location =
        rig.run(nimbus_client::upload(&mut rig.leader(), &b"jar"[..], &libs, |_| {})).unwrap();
    assert_refused(
        call!(rig, submit_topology("t", Some(&location), "{}", &two_steps(1))),
        "cannot name a blob",
    );
}

fn illegal_requests_are_errors(rig: &Rig) {
    rig.submit("t", "{}").unwrap();
    assert!(rig.submit("t", "{}").unwrap_err().is(Exception::AlreadyAlive));
    assert_refused(call!(rig, rollback_topology("t")), "cannot roll back t while it is active");
    rig.rebalance("t", 600, "").unwrap();
    assert_eq!(rig.status("t"), "REBALANCING");
    assert_refused(call!(rig, deactivate("t")), "while it is rebalancing");
    rig.kill("t", 600);
    assert_refused(call!(rig, activate("t")), "cannot activate t while it is killed");
    assert_refused(rig.submit("t", "{}"), "killed but still in its wait");

    // With no wait, the name is free by the time the call returns.
    rig.kill("t", 0);
    rig.submit("t", r#"{"topology.message.timeout.secs": 1}"#).unwrap();
    call!(rig, kill_topology("t")).unwrap();
    wait_until("the default wait to end", || call!(rig, get_topology_id("t")).is_err());
    assert!(call!(rig, activate("t")).unwrap_err().is(Exception::NotAlive));
}

fn rebalance_changes_scale_and_keeps_the_status(rig: &Rig) {
    let id = rig.submit("t", r#"{"topology.workers": 2}"#).unwrap();
    call!(rig, deactivate("t")).unwrap();
    let before = rig.assignment(&id);
    assert_refused(rig.rebalance("t", 0, r#"{"topology.workers": 5}"#), "5 wanted, 4 free");
    assert_refused(
        rig.rebalance("t", 0, r#"{"topology.bolt.parallelism": {"cuont": 2}}"#),
        "can name only count",
    );
    assert_eq!((rig.assignment(&id), rig.status("t").as_str()), (before.clone(), "INACTIVE"));

    rig.rebalance("t", 0, r#"{"topology.workers": 1, "topology.bolt.parallelism": {"count": 2}}"#)
        .unwrap();
    let after = rig.assignment(&id);
    assert_eq!(
        (after.kind, after.workers.len(), rig.status("t").as_str()),
        (AssignmentKind::ScaleTopology, 1, "INACTIVE")
    );
    assert!(after.timestamp_ms > before.timestamp_ms);
    assert!(before.worker(&after.workers[0].node_id, after.workers[0].port).is_some());
    let tasks = rig.run(rig.state.tasks(&id)).unwrap().unwrap();
    assert!(tasks.len() == 5 && tasks.keys().eq(&after.workers[0].tasks));
    rig.kill("t", 0);
}

fn update_keeps_the_jar_and_the_secret(rig: &Rig) {
    let id = rig.submit("t", r#"{"db.password": "hunter2"}"#).unwrap();
    let stored =
        || java_serial::from_bytes::<Conf>(&rig.blob(0, &blob_key::conf(&id)).unwrap()).unwrap();
    let before = stored();
    let secret = before.string("topology.worker.secret").unwrap().unwrap();
    let shown = call!(rig, get_topology_conf(&id)).unwrap();
    assert!(
        secret.len() >= 32 && !shown.contains(&secret) && !shown.contains("hunter2"),
        "{shown}"
    );

    // Stock's verb opens an upload even when it has only a conf.
    let nothing = call!(rig, begin_file_upload()).unwrap();
    let edited = Conf::from_json(&shown).unwrap().with("colour", "red").to_json();
    call!(rig, update_topology("t", Some(&nothing), Some(&edited))).unwrap();
    assert_eq!(stored().to_json(), before.with("colour", "red").to_json());
    assert_eq!(rig.blob(0, &blob_key::jar(&id)).unwrap(), b"jar of t");
    assert_eq!(rig.assignment(&id).kind, AssignmentKind::UpdateTopology);

    let location =
        rig.run(nimbus_client::upload(&mut rig.leader(), &b"new jar"[..], &[], |_| {})).unwrap();
    call!(rig, update_topology("t", Some(&location), None)).unwrap();
    assert_eq!(rig.blob(0, &blob_key::jar(&id)).unwrap(), b"new jar");
    assert_refused(
        call!(rig, update_topology("t", None, Some(r#"{"topology.worker.runtime": "jstorm"}"#))),
        "restart",
    );
    rig.kill("t", 0);
}

fn restart_and_hot_deploy_swap_the_topology_or_leave_it(rig: &Rig) {
    // It fills the cluster, so its successor can fit only in its slots.
    let first =
        rig.submit("t", r#"{"topology.workers": 4, "topology.message.timeout.secs": 1}"#).unwrap();
    assert_refused(
        call!(rig, restart("t", Some(r#"{"topology.workers": 5}"#))),
        "t is left as it was",
    );
    assert_refused(
        rig.submit("t", r#"{"topology.workers": 5, "topology.hot.deploy.enable": true}"#),
        "left as it was",
    );
    let summary = || rig.info("t").topology;
    assert_eq!((summary().id, summary().status.as_str()), (first.clone(), "ACTIVE"));

    call!(
        rig,
        restart(
            "t",
            Some(r#"{"topology.worker.runtime": "jstorm", "task.cleanup.timeout.sec": 0}"#)
        )
    )
    .unwrap();
    let TopologySummary { id, num_workers, runtime, .. } = summary();
    assert_eq!((id != first, num_workers, runtime.as_deref()), (true, 4, Some("jstorm")));
    assert_eq!(rig.blob(0, &blob_key::jar(&id)).unwrap(), b"jar of t");

    let deployed =
        rig.submit("t", r#"{"topology.workers": 3, "topology.hot.deploy.enable": true}"#).unwrap();
    assert_eq!(rig.run(rig.state.known_ids()).unwrap(), [deployed].into());
    assert_eq!((summary().num_workers, summary().runtime.as_deref()), (3, Some("native")));
    rig.kill("t", 0);
}

fn what_others_write_to_zookeeper_is_noticed(rig: &Rig) {
    let id = rig.submit("t", r#"{"topology.workers": 4}"#).unwrap();
    rig.run(rig.state.store().put(&format!("/assignments/{id}"), b"garbage")).unwrap();
    wait_until("the damage to be reported", || {
        rig.info("t").topology.error_info.as_deref() == Some("Y")
    });
    assert_refused(rig.submit("other", "{}"), "0 free");

    // This is all that a stock nimbus records of a kill.
    let base = rig.run(rig.state.storm_base(&id)).unwrap().unwrap();
    rig.run(
        rig.state.set_storm_base(&id, &StormBase { status: Status::Killed, delay_secs: 1, ..base }),
    )
    .unwrap();
    wait_until("the kill to be finished", || call!(rig, get_topology_id("t")).is_err());
}
