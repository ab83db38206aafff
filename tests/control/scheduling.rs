//! Where workers go: options, draining, runtimes, quotas and silent workers.

use jstorm_common::cluster::{Follower, now_secs};
use jstorm_testkit::{Cluster, wait_until};
use jstorm_thrift::Exception;
use jstorm_thrift::types::*;

use crate::rig::{Rig, assert_refused, submit, two_steps};

#[test]
fn placement_obeys_the_topology_and_the_operator() {
    let rig = Rig::without_workers(Cluster::builder().conf("jstorm.reserve.workers", 1), 3, 2);
    options_steer_the_placement(&rig);
    draining_empties_a_host_and_moves_nothing_else(&rig);
    the_runtime_is_native_unless_there_is_a_reason(&rig);
}

fn options_steer_the_placement(rig: &Rig) {
    let placed = |conf: &str| {
        let nodes = rig.nodes_of(&rig.submit("t", conf).unwrap());
        rig.kill("t", 0);
        nodes
    };
    assert_eq!(placed(r#"{"topology.workers": 3}"#), ["s0", "s1", "s2"]);
    let pin = r#"{"use.userdefine.assignment": ["{\"hostName\":\"127.0.9.2\",\"port\":\"0\",\"componentToNum\":\"{\\\"words\\\":1}\"}"]}"#;
    assert_eq!(placed(pin), ["s2"]);
    assert_eq!(placed(r#"{"use.old.assignment": true}"#), ["s2"]);
    assert_eq!(placed("{}"), ["s0"]);
    assert_refused(
        rig.submit("t", r#"{"topology.workers": 6}"#),
        "jstorm.reserve.workers holds back 1",
    );
    rig.register_supervisor(1, 3, true);
    wait_until("the new port", || {
        call!(rig, get_cluster_info()).unwrap().nimbus.total_port_num == 7
    });
    assert_eq!(
        placed(r#"{"topology.workers": 2, "isolation.scheduler.machines": ["127.0.9.1"]}"#),
        ["s1", "s1"]
    );

    let mut apart = two_steps(4);
    apart.bolts.get_mut("count").unwrap().common.json_conf =
        Some(r#"{"task.on.differ.node": true}"#.to_owned());
    assert_refused(
        rig.run(submit(&mut rig.leader(), "t", r#"{"topology.workers": 4}"#, &apart)),
        "span 3 supervisors",
    );
}

fn draining_empties_a_host_and_moves_nothing_else(rig: &Rig) {
    let id = rig.submit("t", r#"{"topology.workers": 3}"#).unwrap();
    let before = rig.assignment(&id);
    assert!(call!(rig, drain_host("127.0.9.9")).unwrap_err().is(Exception::NotAlive));
    assert_eq!(call!(rig, drain_host("127.0.9.1")).unwrap(), [id.as_str()]);
    let after = rig.assignment(&id);
    for worker in &before.workers {
        let now = after.workers.iter().find(|now| now.tasks == worker.tasks).unwrap();
        assert_eq!(now == worker, worker.node_id != "s1");
    }
    assert_eq!(call!(rig, get_cluster_info()).unwrap().supervisors.len(), 2);
    assert_refused(call!(rig, drain_host("127.0.9.0")), "127.0.9.0 is blacklisted but not empty");

    // Damaged side nodes stop neither a listing nor a submit, and the last good blacklist holds.
    let side_nodes =
        ["/blacklist/blacklist", "/nimbus_slave_detail/127.0.0.1:1", "/nimbus_slave/127.0.0.1:1"];
    for path in side_nodes {
        rig.run(rig.state.store().put(path, b"garbage")).unwrap();
    }
    let listed = call!(rig, get_cluster_info()).unwrap();
    assert_eq!((listed.supervisors.len(), listed.nimbus.nimbus_slaves.len()), (1, 1));
    assert_refused(rig.submit("wide", r#"{"topology.workers": 5}"#), "not enough free slots");
    for path in &side_nodes[1..] {
        rig.run(rig.state.store().delete_tree(path)).unwrap();
    }

    for host in ["127.0.9.0", "127.0.9.1"] {
        call!(rig, remove_host_out_black_list(host)).unwrap();
    }
    call!(rig, rebalance("t", Some(&RebalanceOptions::new(0, true, None)))).unwrap();
    assert_eq!(rig.nodes_of(&id), ["s0", "s1", "s2"]);
    rig.kill("t", 0);
}

fn the_runtime_is_native_unless_there_is_a_reason(rig: &Rig) {
    let chosen = |conf: &str| {
        rig.run(submit(&mut rig.leader(), "t", conf, &two_steps(20))).unwrap();
        let TopologySummary { runtime, runtime_reason, .. } = rig.info("t").topology;
        rig.kill("t", 0);
        format!("{}: {}", runtime.unwrap(), runtime_reason.unwrap_or_default())
    };
    rig.register_supervisor(3, 4, false);
    let id = rig.submit("t", r#"{"topology.workers": 4}"#).unwrap();
    assert!(!rig.nodes_of(&id).contains(&"s3".to_owned()));
    rig.kill("t", 0);
    assert_eq!(chosen("{}"), "native: ");
    assert!(
        chosen(r#"{"isolation.scheduler.machines": ["127.0.9.3"]}"#)
            .starts_with("jstorm: it fits only")
    );
    assert!(
        chosen(r#"{"topology.workers": 8}"#)
            .starts_with("jstorm: it fits only with supervisors that are stock")
    );
    assert_eq!(
        chosen(r#"{"transaction.topology": true}"#),
        "jstorm: it uses snapshot exactly-once"
    );
    assert_refused(
        rig.submit("t", r#"{"topology.worker.program": "p", "topology.worker.runtime": "jstorm"}"#),
        "Rust",
    );

    let stock = Follower {
        address: "127.0.9.9:1".to_owned(),
        uptime_secs: 0,
        missing_blobs: None,
        native: false,
    };
    rig.run(rig.state.register_follower(&stock)).unwrap();
    let id = std::thread::scope(|scope| {
        let submit = scope.spawn(|| rig.submit("t", "{}").unwrap());
        // The submit waits for the follower to copy the blobs, until it leaves.
        wait_until("the blobs", || rig.run(rig.state.blob_keys()).unwrap().len() == 3);
        rig.run(rig.state.unregister_follower(&stock.address)).unwrap();
        submit.join().unwrap()
    });
    assert!(call!(rig, get_topology_conf(&id)).unwrap().contains("a stock nimbus was registered"));
}

#[test]
fn quotas_hold_and_silent_workers_move() {
    let groups = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&groups, "[ads]\nNET=3\n").unwrap();
    let builder = Cluster::builder()
        .conf("nimbus.groupfile.path", groups.path())
        .conf("nimbus.monitor.freq.secs", 1);
    let rig = Rig::without_workers(builder.conf("storm.zookeeper.session.timeout", 6000), 4, 2);

    let in_group = |workers| format!(r#"{{"user.group": "ads", "topology.workers": {workers}}}"#);
    assert_refused(rig.submit("a", "{}"), "user.group is not set");
    let id = rig.submit("a", &in_group(2)).unwrap();
    assert_refused(
        rig.submit("b", &in_group(2)),
        "ads would pass its NET limit of 3 workers: its other topologies use 2",
    );
    assert_refused(rig.rebalance("a", 0, r#"{"topology.workers": 4}"#), "NET limit");
    std::fs::write(&groups, "[ads]\nNET=4\n").unwrap();
    rig.submit("b", &in_group(2)).unwrap();
    rig.kill("b", 0);

    // Both supervisors leave, and only one of the two workers goes on reporting.
    let before = rig.assignment(&id).workers;
    for worker in &before {
        rig.run(rig.state.unregister_supervisor(&worker.node_id)).unwrap();
    }
    let mut uptime = 0;
    wait_until("the silent worker to move", || {
        uptime += 1;
        let beats =
            before[0].tasks.iter().map(|task| (*task, TaskHeartbeat::new(now_secs(), uptime)));
        call!(
            rig,
            update_task_heartbeat(&TopologyTaskHbInfo::new(id.clone(), 0, Some(beats.collect())))
        )
        .unwrap();
        rig.info("a").topology.error_info.as_deref() == Some("Y")
    });
    let after = rig.assignment(&id).workers;
    assert!(after.contains(&before[0]));
    assert!(after.iter().any(
        |it| it.tasks == before[1].tasks && before.iter().all(|old| old.node_id != it.node_id)
    ));
    let errors: Vec<_> =
        rig.info("a").tasks.into_iter().flat_map(|task| task.errors).flatten().collect();
    assert!(
        errors.len() == 1
            && errors[0].error_code == 300
            && errors[0].error.contains("was moved to"),
        "{errors:?}"
    );
}
