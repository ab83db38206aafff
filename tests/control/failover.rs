//! Two nimbuses: a change of leader, missing blobs, and clients that fight over names and slots.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use jstorm_common::cluster::{Status, blob_key};
use jstorm_testkit::{
    Cluster, Role, Signal, ZOOKEEPER_3_9, files_under, signal, wait_for, wait_until,
};
use jstorm_thrift::Exception;
use jstorm_thrift::types::*;

use crate::rig::{Rig, assert_refused, submit, two_steps};

fn two_nimbuses() -> jstorm_testkit::ClusterBuilder {
    Cluster::builder().nimbuses(2)
}

fn leads(rig: &Rig, nimbus: usize) -> bool {
    rig.run(rig.state.leader()).unwrap() == Some(rig.cluster.nimbuses[nimbus].address())
}

#[test]
fn a_new_leader_finishes_what_the_old_one_began() {
    let mut rig = Rig::without_workers(two_nimbuses(), 3, 4);
    let ids = ["killed", "rebalanced", "restarted", "upgraded"]
        .map(|name| rig.submit(name, "{}").unwrap());
    call!(rig, deactivate("rebalanced")).unwrap();
    rig.rebalance("rebalanced", 4, r#"{"topology.workers": 3}"#).unwrap();
    rig.kill("killed", 4);
    let location = call!(rig, begin_file_upload()).unwrap();
    let mut upgrade = two_steps(4);
    upgrade.bolts.get_mut("count").unwrap().bolt_object =
        ComponentObject::SerializedJava(b"new".to_vec());
    call!(
        rig,
        submit_topology("upgraded", Some(&location), r#"{"topology.upgrade": true}"#, &upgrade)
    )
    .unwrap();
    rig.run(rig.state.set_tasks("unfinished-1-1700000000", &Default::default())).unwrap();
    rig.run(rig.state.set_blob_sequence(&blob_key::jar("unfinished-2-1700000000"), 1)).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| call!(rig, restart("restarted", Some(r#"{"topology.workers": 2}"#))));
        wait_until("the restart to begin", || {
            rig.run(rig.state.storm_base(&ids[2]))
                .unwrap()
                .is_none_or(|base| base.status == Status::Killed)
        });
        signal(rig.cluster.nimbuses[0].pid(), Signal::SIGTERM);
    });
    assert!(rig.cluster.nimbuses[0].daemon().wait().success());
    wait_until("the standby to lead", || leads(&rig, 1));

    wait_until("the timers to run out", || {
        let listed = call!(rig, get_cluster_info()).unwrap().topologies;
        let listed: Vec<_> = listed
            .iter()
            .map(|it| (it.name.as_str(), it.status.as_str(), it.num_workers))
            .collect();
        listed
            == [
                ("rebalanced", "INACTIVE", 3),
                ("restarted", "ACTIVE", 2),
                ("upgraded", "UPGRADING", 1),
            ]
    });
    let restarted = call!(rig, get_topology_id("restarted")).unwrap();
    assert_eq!(rig.blob(1, &blob_key::jar(&restarted)).unwrap(), b"jar of restarted");
    let is_gone = |path: &std::path::PathBuf| {
        ["unfinished", &ids[0], &ids[2]].iter().any(|id| path.to_string_lossy().contains(id))
    };
    rig.cluster.start(Role::Nimbus, 0);
    wait_until("the leftovers to go from ZooKeeper and both disks", || {
        !rig.footprint().iter().any(is_gone)
    });

    let code_of_count = || {
        call!(rig, get_user_topology(&ids[3])).unwrap().bolts.remove("count").unwrap().bolt_object
    };
    assert_eq!(code_of_count(), upgrade.bolts["count"].bolt_object);
    call!(rig, rollback_topology("upgraded")).unwrap();
    wait_until("the rollback", || rig.status("upgraded") == "ACTIVE");
    assert_eq!(code_of_count(), ComponentObject::SerializedJava(Vec::new()));
}

#[test]
fn a_deposed_leader_follows_and_missing_blobs_cost_no_topology() {
    let builder =
        two_nimbuses().zookeeper(ZOOKEEPER_3_9).conf("storm.zookeeper.session.timeout", 6000);
    let mut rig = Rig::without_workers(builder, 1, 4);
    let id = rig.submit("t", "{}").unwrap();

    // The frozen leader is sent a change, which it wakes up to after its successor was elected.
    let (mut frozen, pid) = (rig.client_of(0), rig.cluster.nimbuses[0].pid());
    signal(pid, Signal::SIGSTOP);
    let late = std::thread::scope(|scope| {
        let late = scope.spawn(|| rig.run(frozen.deactivate("t")));
        wait_until("the standby to lead", || leads(&rig, 1));
        signal(pid, Signal::SIGCONT);
        late.join().unwrap()
    });
    wait_until("the old leader to follow", || {
        call!(rig, get_cluster_info()).unwrap().nimbus.nimbus_slaves.len() == 1
    });
    let stored = rig.run(rig.state.storm_base(&id)).unwrap().unwrap().status;
    assert_eq!(stored, if late.is_ok() { Status::Inactive } else { Status::Active }, "{late:?}");
    let second = rig.run(submit(&mut frozen, "through-the-follower", "{}", &two_steps(1))).unwrap();
    assert_eq!(rig.run(rig.state.blob_holders(&blob_key::jar(&second))).unwrap().len(), 2);

    // A nimbus with an empty disk is the only one left.
    rig.cluster.nimbuses[0].stop(Signal::SIGTERM);
    rig.cluster.nimbuses[1].stop(Signal::SIGTERM);
    fs::remove_dir_all(rig.cluster.nimbuses[0].local_dir()).unwrap();
    let assignment = rig.assignment(&id);
    let damaged = format!("/assignments/{second}");
    rig.run(rig.state.store().put(&damaged, b"garbage")).unwrap();
    rig.cluster.start(Role::Nimbus, 0);
    assert_refused(rig.submit("wide", r#"{"topology.workers": 3}"#), "3 wanted, 2 free");
    let report =
        wait_for("the report", || rig.info("t").tasks.into_iter().find_map(|task| task.errors));
    assert!(report[0].error.contains("no running nimbus holds"), "{report:?}");
    assert_refused(call!(rig, restart("t", None)), "start the nimbus that has it");
    rig.kill("through-the-follower", 0);

    rig.cluster.start(Role::Nimbus, 1);
    let holds_jar = || {
        files_under(&rig.cluster.nimbuses[0].local_dir())
            .iter()
            .any(|path| fs::read(path).is_ok_and(|it| it == b"jar of t"))
    };
    wait_until("the leader to fetch the jar", holds_jar);
    wait_until("the leader to read the conf", || rig.info("t").topology.runtime.is_some());
    assert_eq!(rig.assignment(&id), assignment);

    // A change reaches only the leader, which then stops for good.
    rig.cluster.nimbuses[1].stop(Signal::SIGTERM);
    call!(rig, update_topology("t", None, Some(r#"{"colour": "red"}"#))).unwrap();
    rig.cluster.nimbuses[0].stop(Signal::SIGTERM);
    rig.cluster.start(Role::Nimbus, 1);
    let report =
        wait_for("the report", || rig.info("t").tasks.into_iter().find_map(|task| task.errors));
    assert!(report[0].error.contains("an older version is served"), "{report:?}");
    assert_refused(rig.rebalance("t", 0, "{}"), "holds the last change");
    assert_refused(call!(rig, update_topology("t", None, Some("{}"))), "holds the last change");
    rig.cluster.start(Role::Nimbus, 0);
    wait_until("the newest version to return", || rig.rebalance("t", 0, "{}").is_ok());
    assert!(call!(rig, get_topology_conf(&id)).unwrap().contains("colour"));

    // Cut off from ZooKeeper, a leader sends workers to look for another.
    let (mut leader, beats) = (rig.leader(), TopologyTaskHbInfo::new(id, 1, None));
    rig.run(leader.update_task_heartbeat(&beats)).unwrap();
    rig.cluster.zookeeper.stop();
    wait_until("beats to be refused", || rig.run(leader.update_task_heartbeat(&beats)).is_err());
}

#[test]
fn two_hundred_overlapping_submits_and_kills_leave_nothing() {
    // Fewer slots and names than clients, so that both are fought over.
    let rig = Rig::without_workers(two_nimbuses(), 3, 2);
    let open_files = || {
        let count = |pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        [0, 1].map(|index| count(rig.cluster.nimbuses[index].pid()))
    };
    let (footprint, files) = (rig.footprint(), open_files());
    let (accepted, refused) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let churn = |client: usize| {
        let (mut nimbus, name) = (rig.client_of(client % 2), format!("t{}", client % 5));
        while accepted.load(Ordering::Relaxed) < 200 {
            match rig.run(submit(&mut nimbus, &name, r#"{"topology.workers": 2}"#, &two_steps(2))) {
                Ok(id) => {
                    assert_slots_are_not_shared(&rig, &id);
                    rig.run(nimbus.kill_topology_with_opts(&name, Some(&KillOptions::new(0))))
                        .unwrap();
                    accepted.fetch_add(1, Ordering::Relaxed);
                }
                Err(error) => {
                    assert!(
                        error.is(Exception::AlreadyAlive)
                            || error.to_string().contains("not enough free slots"),
                        "{error}"
                    );
                    refused.fetch_add(1, Ordering::Relaxed);
                    std::thread::sleep(std::time::Duration::from_millis(50));
                }
            }
        }
    };
    std::thread::scope(|scope| {
        for client in 0..6 {
            scope.spawn(move || churn(client));
        }
    });
    assert!(refused.into_inner() > 0);
    wait_until("ZooKeeper and the disks to be as they were", || rig.footprint() == footprint);
    wait_until("the open files to be as they were", || {
        open_files().iter().zip(files).all(|(now, before)| *now <= before)
    });
    for nimbus in &rig.cluster.nimbuses {
        for folder in ["nimbus/inbox", "blobs"] {
            let names = fs::read_dir(nimbus.local_dir().join(folder))
                .unwrap()
                .map(|entry| entry.unwrap().file_name());
            assert_eq!(names.filter(|name| name != "staging").count(), 0, "{folder}");
        }
    }
}

/// `id` lives throughout, so any assignment that can be read now exists beside it.
fn assert_slots_are_not_shared(rig: &Rig, id: &str) {
    let own = rig.assignment(id);
    for other in rig.run(rig.state.assignment_ids()).unwrap().iter().filter(|other| *other != id) {
        for worker in
            rig.run(rig.state.assignment(other)).unwrap().iter().flat_map(|it| &it.workers)
        {
            assert!(
                own.worker(&worker.node_id, worker.port).is_none(),
                "{id} and {other} share a slot"
            );
        }
    }
}
