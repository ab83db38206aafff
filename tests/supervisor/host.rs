//! What the supervisor tells the cluster about its host.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use jstorm_common::conf::Conf;
use jstorm_common::local::files;
use jstorm_testkit::{Sandbox, is_running, wait_until};

use crate::rig::{IDLE, Rig};

#[test]
fn the_node_offers_the_native_runtime_hides_secrets_and_outlives_a_session() {
    let rig = Rig::start_with(|_| Conf::new().with("storm.zookeeper.auth.password", "hunter2"));
    let info = rig.info().unwrap();
    assert!(info.runs_native_java() && info.ports == [1, 2, 3].into());
    assert!(!info.conf.to_json().contains("hunter2"));
    wait_until("a beat for the workers", || rig.local.supervisor_heartbeat().exists());

    rig.store_script("v1", "", IDLE);
    rig.memory.expire(rig.supervisor_session);
    rig.assign(&[1]);
    wait_until("the node to be back", || rig.info().is_some());
    rig.wait_for_pid("v1-1", 0);
}

#[test]
fn a_host_with_a_sandbox_takes_no_java_into_native_workers() {
    let info = Rig::start_with(|_| Conf::new().with("java.sandbox.enable", true)).info().unwrap();
    assert!(info.runs_native() && !info.runs_native_java());
}

#[test]
fn a_directory_in_use_or_with_a_damaged_id_is_refused() {
    let mut rig = Rig::start();
    let refusal = |rig: &Rig| format!("{:#}", rig.try_start(&rig.cluster, false).err().unwrap());
    assert!(refusal(&rig).contains("another daemon"));
    rig.stop_supervisor();
    for file in jstorm_testkit::files_under(&rig.local.supervisor().join("localstate")) {
        std::fs::write(file, "junk").unwrap();
    }
    wait_until("the other refusal", || refusal(&rig).contains("cannot read this supervisor's id"));
}

fn add_check(sandbox: &Sandbox, name: &str, body: &str) {
    let draft = sandbox.write("draft", format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&draft, Permissions::from_mode(0o755)).unwrap();
    fs::rename(draft, sandbox.path().join(name)).unwrap();
}

#[test]
fn health_checks_withdraw_slots_then_workers_then_the_supervisor() {
    let mut rig = Rig::start_with(|sandbox| {
        let folders = ["warning", "error", "panic"].map(|level| {
            (
                format!("storm.machine.resource.{level}.check.dir"),
                sandbox.dir(level).display().to_string(),
            )
        });
        add_check(sandbox, "panic/broken", "echo no_resource; exit 1");
        add_check(sandbox, "panic/stuck", "echo no_resource; sleep 600");
        let conf = Conf::from_iter(folders).with("supervisor.enable.check", true);
        conf.with("supervisor.frequency.check.secs", 0.1)
            .with("storm.health.check.timeout.ms", 1000)
    });
    rig.store_script("v1", "", IDLE);
    rig.assign(&[2]);
    let worker = rig.wait_for_pid("v1-2", 0);
    let offers = |rig: &Rig, ports: &[u16]| {
        wait_until(&format!("{ports:?}"), || {
            rig.info().is_some_and(|it| it.ports.iter().eq(ports))
        });
    };

    add_check(&rig.sandbox, "warning/disk", "echo checking; echo no_resource: disk is full");
    offers(&rig, &[2]);
    let cause = || rig.info().and_then(|info| info.error_message).unwrap_or_default();
    wait_until("the cause", || cause().contains("disk is full"));
    assert!(is_running(worker));
    files::remove(&rig.sandbox.dir("panic")).unwrap();

    add_check(&rig.sandbox, "error/disk", "echo no_resource");
    offers(&rig, &[]);
    wait_until("the worker to stop", || !is_running(worker));
    for level in ["warning", "error"] {
        files::remove(&rig.sandbox.dir(level)).unwrap();
    }
    offers(&rig, &[1, 2, 3]);
    rig.wait_for_pid("v1-2", 1);

    rig.sandbox.dir("panic");
    add_check(&rig.sandbox, "panic/fire", "echo no_resource: fire");
    assert!(rig.supervisor_outcome().unwrap_err().to_string().contains("no_resource: fire"));
    assert!(!rig.noted("v1-2").into_iter().any(is_running) && rig.info().is_none());
}

/// A plain folder stands in for the kernel's, which a test may not change.
#[test]
fn a_worker_is_put_into_its_cgroup() {
    let rig = Rig::start_with(|sandbox| {
        sandbox.write("cgroup/cgroup.controllers", "cpu memory");
        let conf = Conf::new().with("supervisor.enable.cgroup", true);
        conf.with("supervisor.cgroup.basedir", sandbox.dir("cgroup").as_path())
    });
    rig.store_script("v1", "", IDLE);
    rig.assign(&[1]);
    let worker = rig.wait_for_pid("v1-1", 0).to_string();
    let worker_id = &files::names(&rig.local.workers()).unwrap()[0];
    let members = rig.sandbox.dir("cgroup/jstorm").join(worker_id).join("cgroup.procs");
    wait_until("the pid to be listed", || {
        fs::read_to_string(&members).is_ok_and(|pid| pid == worker)
    });
}
