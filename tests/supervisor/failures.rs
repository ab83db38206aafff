//! When something breaks, the stored error names the cause, and nothing else is harmed.

use std::fs;

use jstorm_common::cluster::{AssignmentKind, ErrorKind, TaskError};
use jstorm_common::conf::Conf;
use jstorm_common::launch::RUNTIME_KEY;
use jstorm_common::local::{WorkerHeartbeat, files};
use jstorm_testkit::{Signal, is_running, release, signal, wait_until};

use crate::rig::{ID, IDLE, Rig};

#[track_caller]
fn assert_error(error: &TaskError, code: i32, parts: &[&str]) {
    assert!(error.code == code && parts.iter().all(|it| error.message.contains(it)), "{error:?}");
}

/// Writes a heartbeat for the only worker.
fn beat_once(rig: &Rig) {
    let beat = WorkerHeartbeat { topology_id: ID.into(), port: 1, tasks: [1].into(), time_secs: 5 };
    let directory = rig.local.worker(&files::names(&rig.local.workers()).unwrap()[0]);
    directory.write_heartbeat(&beat).unwrap();
}

#[test]
fn a_crash_is_stored_with_its_status_and_last_output() {
    let rig = Rig::start();
    rig.store_script("v1", "", "echo 'no such table' >&2; exit 3");
    rig.assign(&[1]);
    assert_error(&rig.wait_for_error(1), 500, &["exited with status 3", "out:\nno such table"]);
    rig.wait_for_pid("v1-1", 2);
}

#[test]
fn a_program_that_keeps_quitting_is_no_silent_success() {
    let rig = Rig::start();
    rig.store_script("v1", "", "echo 'usage: run FILE'");
    rig.assign(&[1]);
    assert_error(&rig.wait_for_error(1), 500, &["exited with status 0", "usage: run FILE"]);
}

#[test]
fn a_workers_own_error_is_not_buried() {
    let rig = Rig::start();
    rig.store_script("v1", "trap 'exit 1' USR1", IDLE);
    rig.assign(&[1, 2]);
    let workers = ["v1-1", "v1-2"].map(|note| rig.wait_for_pid(note, 0));
    let own = TaskError::new(ErrorKind::User, "NullPointerException");
    rig.run(rig.cluster.report_task_error(ID, 1, &own));
    signal(workers[0], Signal::SIGUSR1);
    rig.wait_for_pid("v1-1", 1);
    signal(workers[1], Signal::SIGUSR1);
    assert_error(&rig.wait_for_error(2), 500, &["exited with status 1"]);
    assert_eq!(rig.errors(1), [own]);
}

#[test]
fn a_program_for_another_host_is_named_as_such() {
    for (program, advice) in
        [(&b"\x7fELF\0\0\0\0"[..], "build it for"), (b"#!/no/such\n", "interpreter")]
    {
        let rig = Rig::start();
        rig.store_program(program);
        rig.assign(&[1]);
        assert_error(&rig.wait_for_error(1), 502, &["cannot execute", "resources/bin/run", advice]);
    }
}

#[test]
fn a_missing_api_jar_and_a_bad_jvm_flag_are_named() {
    let rig = Rig::start_with(|sandbox| {
        Conf::new().with("jstorm.home", sandbox.dir("my home").as_path())
    });
    rig.store_script("unused", "", "");
    rig.store_conf(&Conf::from_iter([
        (RUNTIME_KEY, "jstorm"),
        ("topology.worker.childopts", "-Xmx1q"),
    ]));
    rig.assign(&[1]);
    assert_error(&rig.wait_for_error(1), 502, &["no jstorm-core jar", "JSTORM_HOME"]);
    release::lay_out_home(&rig.sandbox.dir("my home"), &release::jars());
    wait_until("the JVM to refuse", || rig.wait_for_error(1).code == 500);
    assert_error(&rig.wait_for_error(1), 500, &["status 1", "Invalid maximum heap size: -Xmx1q"]);
}

#[test]
fn a_silent_worker_is_replaced_and_one_that_beats_is_not() {
    let rig = Rig::start_with(|_| {
        let timeouts = [
            ("supervisor.monitor.frequency.secs", 0.1),
            ("supervisor.worker.start.timeout.secs", 6.0),
        ];
        Conf::from_iter(timeouts)
    });
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1]);
    let beating = rig.wait_for_pid("v1-1", 0);
    beat_once(&rig);
    rig.assign(&[1, 2]);
    assert_error(&rig.wait_for_error(2), 501, &["wrote no heartbeat for 6 s"]);
    rig.wait_for_pid("v1-2", 1);
    assert!(is_running(beating) && !is_running(rig.noted("v1-2")[0]));
}

#[test]
fn a_frozen_worker_is_killed_and_replaced() {
    let timeouts = [
        ("supervisor.monitor.frequency.secs", 0.1),
        ("supervisor.native.worker.timeout.secs", 1.0),
        ("task.cleanup.timeout.sec", 0.1),
    ];
    let rig = Rig::start_with(|_| Conf::from_iter(timeouts));
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1]);
    let frozen = rig.wait_for_pid("v1-1", 0);
    signal(frozen, Signal::SIGSTOP);
    beat_once(&rig);
    assert_error(&rig.wait_for_error(1), 501, &["wrote no heartbeat for 1 s"]);
    rig.wait_for_pid("v1-1", 1);
    assert!(!is_running(frozen));
}

#[test]
fn a_short_download_is_reported_and_never_installed() {
    let rig = Rig::start();
    rig.store_script("v1", "", IDLE);
    rig.blobs.lock().unwrap().truncating = true;
    rig.assign(&[1]);
    assert_error(&rig.wait_for_error(1), 502, &["cannot get its code", "stormconf.ser"]);
    assert!(!rig.local.topology(ID).path().exists());
    rig.blobs.lock().unwrap().truncating = false;
    rig.wait_for_pid("v1-1", 0);
}

#[test]
fn damaged_files_are_downloaded_again() {
    let rig = Rig::start();
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1]);
    let worker = rig.wait_for_pid("v1-1", 0);
    fs::write(rig.local.topology(ID).code(), "junk").unwrap();
    fs::remove_file(rig.local.topology(ID).jar()).unwrap();
    signal(worker, Signal::SIGKILL);
    rig.wait_for_pid("v1-1", 1);
    assert!(rig.local.topology(ID).jar().exists());

    let library = rig.local.topology(ID).lib("extra.jar");
    fs::remove_file(&library).unwrap();
    signal(rig.noted("v1-1")[1], Signal::SIGKILL);
    rig.wait_for_pid("v1-1", 2);
    assert!(library.exists());
}

#[test]
fn an_unreadable_assignment_kills_nothing_and_deletes_nothing() {
    let mut rig = Rig::start();
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1, 2]);
    let [kept, killed] = ["v1-1", "v1-2"].map(|note| rig.wait_for_pid(note, 0));
    rig.run(rig.cluster.store().put(&format!("/assignments/{ID}"), b"junk"));
    signal(killed, Signal::SIGKILL);
    rig.wait_for_pid("v1-2", 1);

    // A new supervisor has never seen it readable. The stray folder shows when it has acted.
    rig.stop_supervisor();
    let stray = rig.sandbox.dir("local dir/supervisor/stormdist/stray-1-2");
    rig.start_supervisor(false);
    wait_until("the stray folder to go", || !stray.exists());
    rig.assign_as(AssignmentKind::Assign, 1, &[1, 3]);
    rig.wait_for_pid("v1-3", 0);
    assert!(is_running(kept) && rig.noted("v1-1") == [kept]);
    let downloads = rig.blobs.lock().unwrap().downloads.len();
    assert_eq!(downloads, 4, "conf, code, library and jar, once each");
}
