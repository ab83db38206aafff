//! What a stock leader can leave behind when it stops at a bad moment.

use std::fs;

use jstorm_common::cluster::{BlobHolder, blob_key, now_secs};
use jstorm_testkit::{Cluster, Role, Signal, files_under, wait_until};
use jstorm_thrift::types::{TaskHeartbeat, TopologyTaskHbInfo};

use crate::rig::Rig;

#[test]
fn partial_beats_are_taken_up_and_a_lagging_follower_does_not_undo_an_update() {
    let mut rig = Rig::without_workers(Cluster::builder().nimbuses(2), 1, 1);
    let id = rig.submit("t", r#"{"topology.worker.runtime": "jstorm"}"#).unwrap();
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
