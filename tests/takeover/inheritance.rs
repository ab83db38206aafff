//! What a stock leader can leave behind when it stops at a bad moment.

use std::fs;

use jstorm_common::cluster::{BlobHolder, blob_key, now_secs};
use jstorm_testkit::{Cluster, Role, Signal, files_under, wait_until};
use jstorm_thrift::types::{TaskHeartbeat, TopologyTaskHbInfo};

use crate::rig::Rig;
use crate::site::assert_says;

#[test]
fn partial_beats_are_taken_up_and_a_lagging_follower_does_not_undo_an_update() {
    let mut rig = Rig::without_workers(Cluster::builder().nimbuses(2), 1, 1);
    let id = rig.submit("t", r#"{"topology.worker.runtime": "jstorm"}"#).unwrap();
    let stand_ins = rig.run(rig.state.task_beats(&id)).unwrap().unwrap();
    call!(rig, update_task_heartbeat(&stand_ins)).unwrap();
    assert!(rig.info("t").tasks.iter().all(|task| task.status == "Starting"));
    let key = blob_key::jar(&id);
    let follower = rig.cluster.nimbuses[1].address();
    rig.cluster.nimbuses[1].stop(Signal::SIGTERM);
    rig.cluster.nimbuses[0].stop(Signal::SIGTERM);

    // As stock leaves an updated jar: with no note of its version, and not yet copied.
    let files = files_under(&rig.cluster.nimbuses[0].local_dir());
    let jar = files.iter().find(|file| file.ends_with(format!("data_{key}/data"))).unwrap();
    fs::write(jar, "updated").unwrap();
    fs::remove_file(jar.with_file_name("sequence")).unwrap();
    rig.run(rig.state.set_blob_sequence(&key, 2)).unwrap();
    let lagging = BlobHolder { address: follower, sequence: 1 };
    rig.run(rig.state.register_blob_holder(&key, &lagging)).unwrap();
    // As for a topology that is seconds old. The beat of task 2 is from an earlier worker.
    let beats = [(1, TaskHeartbeat::new(now_secs(), 77)), (2, TaskHeartbeat::new(1000, 5))];
    let stored = TopologyTaskHbInfo::new(id.clone(), 1, Some(beats.clone().into()));
    rig.run(rig.state.set_task_beats(&id, &stored)).unwrap();

    rig.cluster.start(Role::Nimbus, 0);
    let tasks = rig.info("t").tasks;
    let active = tasks.iter().filter(|task| task.status == "ACTIVE");
    assert_eq!(Vec::from_iter(active.map(|task| (task.task_id, task.uptime))), [(1, 77)]);
    let filled = rig.run(rig.state.task_beats(&id)).unwrap().unwrap().task_hbs.unwrap();
    assert_eq!((filled.len(), &filled[&1]), (tasks.len(), &beats[0].1));

    assert_eq!(rig.blob(0, &key).unwrap(), b"updated");
    rig.cluster.start(Role::Nimbus, 1);
    wait_until("the follower to catch up", || rig.blob(1, &key).is_ok_and(|it| it == b"updated"));
}

#[test]
fn a_stock_supervisor_that_is_away_is_not_locked_out_of_zookeeper() {
    let mut rig = Rig::without_workers(Cluster::builder(), 0, 0);
    rig.register_supervisor(0, 1, false);
    rig.submit("t", "{}").unwrap();
    rig.cluster.nimbuses[0].stop(Signal::SIGTERM);
    rig.run(rig.state.unregister_supervisor("s0")).unwrap();
    let conf = &mut rig.cluster.nimbuses[0].conf;
    conf.set("storm.zookeeper.auth.scheme", "digest");
    conf.set("storm.zookeeper.auth.payload", "jstorm:for this test");
    rig.cluster.start(Role::Nimbus, 0);
    let await_log = |text| wait_until(text, || rig.cluster.nimbuses[0].logs().contains(text));
    await_log("the supervisor on 127.0.9.0 is away");
    rig.register_supervisor(0, 1, false);
    await_log("the stock supervisor on 127.0.9.0 cannot log in");
    assert_says(
        &rig.cluster
            .jstorm(&[
                "-c",
                "storm.zookeeper.auth.password=any",
                "-c",
                "storm.zookeeper.auth.user=jstorm",
                "check",
                "drpc",
            ])
            .stdout,
        &[
            "back to return to stock, first stop our nimbuses and run `jstorm zktool unprotect /storm`",
        ],
    );
}
