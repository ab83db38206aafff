//! Workers start, restart, update and stop as the assignment says.

use std::fs;

use jstorm_common::cluster::{AssignmentKind, UpgradeStage, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::launch::Launch;
use jstorm_common::local::files;
use jstorm_testkit::{Signal, is_running, signal, wait_until};

use crate::rig::{ID, IDLE, Rig};

const WITH_CHILD: &str = "sleep 600 & echo $! >> \"$NOTES/child\"";

#[test]
fn a_worker_runs_from_assignment_to_kill_and_leaves_only_its_log() {
    let rig = Rig::start();
    let closing =
        "trap 'echo closed with $(cat \"$(dirname \"$0\")/../../lib/extra.jar\"); exit' TERM";
    rig.store_script("v1", &format!("{closing}\n{WITH_CHILD}"), IDLE);
    rig.assign(&[1]);
    let first = rig.wait_for_pid("v1-1", 0);
    let worker_id = &files::names(&rig.local.workers()).unwrap()[0];
    let launch = Launch::read(&rig.local.worker(worker_id).launch_file()).unwrap();
    assert_eq!((launch.topology_id.as_str(), &launch.supervisor_id), (ID, &rig.supervisor_id));
    assert_eq!(launch.conf.string("storm.zookeeper.root").unwrap().unwrap(), "/storm");

    signal(first, Signal::SIGKILL);
    let second = rig.wait_for_pid("v1-1", 1);
    wait_until("the dead worker's child to end", || !is_running(rig.noted("child")[0]));
    let error = rig.wait_for_error(1);
    assert_eq!(
        (error.code, &*error.message),
        (500, "The worker on 127.0.0.1:1 was ended by SIGKILL")
    );

    rig.run(rig.cluster.remove_topology(ID));
    wait_until("every file to go", || !rig.has_topology_files());
    wait_until("every process to end", || {
        !is_running(second) && !is_running(rig.noted("child")[1])
    });
    let output = rig.sandbox.path().join("logs/my-name/my-name-worker-1.log.out");
    assert!(fs::read_to_string(output).unwrap().contains("closed with library"));
    assert!(rig.run(rig.cluster.known_ids()).is_empty());
}

#[test]
fn a_group_that_ignores_term_is_killed_after_the_topologys_timeout() {
    let rig = Rig::start_with(|_| Conf::new().with("task.cleanup.timeout.sec", 3600));
    rig.store_script("v1", &format!("trap '' TERM\n{WITH_CHILD}"), IDLE);
    rig.store_conf(&Conf::new().with("task.cleanup.timeout.sec", 0.2));
    rig.assign(&[1]);
    let worker = rig.wait_for_pid("v1-1", 0);
    rig.assign(&[]);
    wait_until("both to be killed", || !is_running(worker) && !is_running(rig.noted("child")[0]));
    wait_until("every file to go", || !rig.has_topology_files());
    assert_eq!(rig.errors(1), []);
}

#[test]
fn an_update_reaches_the_files_without_a_restart_or_a_second_jar() {
    let rig = Rig::start();
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1]);
    let worker = rig.wait_for_pid("v1-1", 0);

    rig.store_conf(&Conf::new().with("greeting", "hello"));
    rig.assign_as(AssignmentKind::UpdateTopology, 2, &[1]);
    let directory = rig.local.topology(ID);
    wait_until("the timestamp to grow", || directory.read_timestamp().unwrap() == Some(2));
    assert!(directory.read_conf().unwrap().contains_key("greeting"));
    let downloads = rig.blobs.lock().unwrap().downloads.clone();
    assert_eq!(downloads.iter().filter(|key| **key == blob_key::jar(ID)).count(), 1);

    rig.store_script("v2", "", IDLE);
    rig.assign_as(AssignmentKind::ScaleTopology, 3, &[1, 2]);
    rig.wait_for_pid("v2-2", 0);
    assert!(is_running(worker));
}

#[test]
fn a_gray_upgrade_and_its_rollback_restart_only_the_listed_worker() {
    let rig = Rig::start();
    let cluster = &rig.cluster;
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1, 2]);
    let (kept, mut replaced) = (rig.wait_for_pid("v1-1", 0), rig.wait_for_pid("v1-2", 0));
    for edition in ["v2", "rolled-back"] {
        rig.store_script(edition, "", IDLE);
        rig.run(cluster.reset_gray_upgrade(ID));
        for worker in ["127.0.0.1:2", "127.0.0.9:1"] {
            rig.run(cluster.add_upgrade_worker(ID, UpgradeStage::Upgrading, worker));
        }
        let listed = |stage| Vec::from_iter(rig.run(cluster.upgrade_workers(ID, stage)));
        wait_until("ours to leave the list", || listed(UpgradeStage::Upgrading) == ["127.0.0.9:1"]);
        assert_eq!(listed(UpgradeStage::Upgraded), ["127.0.0.1:2"]);
        assert!(!is_running(replaced));
        replaced = rig.wait_for_pid(&format!("{edition}-2"), 0);
    }
    assert!(is_running(kept));
    assert_eq!(
        rig.local.topology(ID).read_timestamp().unwrap(),
        Some(1),
        "the others must not reload"
    );
    assert_eq!(rig.errors(2), []);
}

#[test]
fn the_next_supervisor_adopts_watches_and_stops_the_workers() {
    let mut rig = Rig::start();
    rig.store_script("v1", WITH_CHILD, IDLE);
    rig.assign(&[1, 2, 3]);
    let [kept, unassigned, died] = ["v1-1", "v1-2", "v1-3"].map(|note| rig.wait_for_pid(note, 0));
    let id = rig.supervisor_id.clone();
    rig.stop_supervisor();
    assert_eq!(rig.info(), None);

    signal(died, Signal::SIGKILL);
    wait_until("the worker to die", || !is_running(died));
    rig.assign(&[1, 3]);
    let mut bystander = rig.sandbox.command("sleep").arg("600").spawn().unwrap();
    rig.sandbox.write(&format!("local dir/workers/stale/pids/{}", bystander.id()), "");
    let downloads = rig.blobs.lock().unwrap().downloads.len();
    rig.start_supervisor(true);
    assert_eq!(rig.supervisor_id, id);
    rig.wait_for_pid("v1-3", 1);
    wait_until("the unassigned worker to stop", || !is_running(unassigned));
    wait_until("two directories", || files::names(&rig.local.workers()).unwrap().len() == 2);
    assert!(is_running(kept) && rig.noted("v1-1") == [kept]);
    assert_eq!(rig.blobs.lock().unwrap().downloads.len(), downloads);

    signal(kept, Signal::SIGKILL);
    rig.wait_for_pid("v1-1", 1);
    rig.stop_supervisor();
    let all = ["v1-1", "v1-3", "child"].map(|note| rig.noted(note)).concat();
    wait_until("every worker and child to end", || !all.iter().any(|pid| is_running(*pid)));
    assert_eq!(bystander.try_wait().unwrap(), None, "a reused pid is not a worker");
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn a_child_that_outlived_its_worker_is_not_adopted_in_its_place() {
    let mut rig = Rig::start();
    // As a multilang process does, the child lists itself among the worker's pids.
    let listed = "touch \"$(dirname \"$JSTORM_WORKER_LAUNCH\")/pids/$!\"";
    rig.store_script("v1", &format!("{WITH_CHILD}\n{listed}"), IDLE);
    rig.assign(&[1]);
    let worker = rig.wait_for_pid("v1-1", 0);
    rig.stop_supervisor();
    signal(worker, Signal::SIGKILL);
    wait_until("the worker to die", || !is_running(worker));

    rig.start_supervisor(true);
    rig.wait_for_pid("v1-1", 1);
    wait_until("the child to end", || !is_running(rig.noted("child")[0]));
}
