//! Local state that is truncated, cannot be written, or names another's process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jstorm_testkit::{
    Cluster, Daemon, Role, Signal, files_under, is_running, is_stopped, wait_until,
};

use crate::audit::{Flow, Language};
use crate::deaths::kill_all;
use crate::faults::{signal_all, undisturbed, workers_on};
use crate::faulty_host::FaultyHost;
use crate::rig::Rig;

const NO_ROOM: &str = "No space left on device";

pub fn full() {
    let mut cluster = Rig::builder().prepare();
    let disks = [&mut cluster.nimbuses[0], &mut cluster.supervisors[0]].map(FaultyHost::of);
    cluster.start_all();
    let mut rig = Rig::on(cluster);
    let late = Flow::new(&rig.cluster, "late", Language::Java);
    undisturbed(&mut rig, "full disks", |rig| {
        disks.iter().for_each(|disk| disk.set_disk_full(true));
        let refusal = rig.try_submit(&late, 1, 0).failed();
        assert!(refusal.contains(NO_ROOM), "{refusal}");
        // Longer than a worker may go without a heartbeat.
        rig.flow_for(Duration::from_secs(25));
        rig.cluster.supervisors[0].stop(Signal::SIGTERM);
        rig.cluster.start(Role::Supervisor, 0);
    });

    signal_all(&workers_on(&rig, 0), Signal::SIGKILL);
    for flow in &rig.flows {
        rig.wait_for_cause(&flow.name, NO_ROOM);
    }
    disks.iter().for_each(|disk| disk.set_disk_full(false));
    rig.check();
    rig.submit(&late, 1, 0);
}

/// Each file is cut while its daemon is down: to nothing, or else to half.
pub fn truncated(rig: &mut Rig) {
    let mut halve = false;
    let ids = supervisor_ids(&rig.cluster);
    let mut truncate = |file: &Path| {
        halve = !halve;
        let file = File::options().write(true).open(file).unwrap();
        file.set_len(if halve { file.metadata().unwrap().len() / 2 } else { 0 }).unwrap();
    };

    // Workers come and go with their folders, so each kind of file is looked for anew.
    let supervisor = rig.cluster.supervisors[0].local_dir();
    let state = ["localstate/", "timeline", "launch.json", "launched.pid", "heartbeats/"];
    let code = ["timestamp", "stormconf.ser", "stormcode.ser", "stormjar.jar", "resources/"];
    for kind in state.into_iter().chain(code) {
        let before = workers_on(rig, 0);
        rig.cluster.supervisors[0].stop(Signal::SIGKILL);
        if code.contains(&kind) {
            kill_all(&before);
        }
        if kind == "heartbeats/" {
            signal_all(&before, Signal::SIGSTOP);
            wait_until("the workers to stop", || before.iter().copied().all(is_stopped));
        }
        files_with(&supervisor, kind).iter().for_each(|file| truncate(file));
        signal_all(&before, Signal::SIGCONT);
        rig.cluster.start(Role::Supervisor, 0);
        rig.check();
        if state.contains(&kind) {
            rig.wait_for_adoption(0);
            rig.check();
            assert!(before.iter().copied().all(is_running), "{kind}");
            // So that the next kind finds workers whose other files are whole.
            if kind.starts_with("launch") {
                kill_all(&before);
                rig.check();
            }
        }
    }
    assert_eq!(supervisor_ids(&rig.cluster), ids);

    // The damaged nimbus starts first and leads, and has only the other's copies to mend itself.
    let files =
        [("nimbus/timeline", ""), ("meta_", "data"), ("data_", "sequence"), ("data_", "data")];
    for (folder, name) in files {
        rig.cluster.nimbuses.iter_mut().for_each(|node| node.stop(Signal::SIGTERM));
        let files = files_with(&rig.cluster.nimbuses[0].local_dir(), folder);
        files.iter().filter(|file| file.ends_with(name)).for_each(|file| truncate(file));
        (0..2).for_each(|index| rig.cluster.start(Role::Nimbus, index));
    }
    rig.cluster.supervisors[0].stop(Signal::SIGKILL);
    kill_all(&workers_on(rig, 0));
    fs::remove_dir_all(supervisor.join("supervisor/stormdist")).unwrap();
    rig.cluster.start(Role::Supervisor, 0);
    rig.check();
    rig.wait_until_whole();
}

pub fn stale_pids_and_lost_identities() {
    let mut cluster = Cluster::builder().start();
    let mut sleep = cluster.sandbox().command("sleep");
    let mut bystander = Daemon::start(sleep.arg("3600"), &cluster.sandbox().path().join("sleep"));
    let pid = bystander.pid().to_string();
    cluster.nimbuses[0].stop(Signal::SIGKILL);
    cluster.supervisors[0].stop(Signal::SIGKILL);
    let [nimbus, supervisor] =
        [&cluster.nimbuses[0], &cluster.supervisors[0]].map(|it| it.local_dir());
    let worker = supervisor.join("workers/gone");
    for pids in
        [nimbus.join("nimbus/pids"), supervisor.join("supervisor/pids"), worker.join("pids")]
    {
        fs::create_dir_all(&pids).unwrap();
        fs::write(pids.join(&pid), "").unwrap();
    }
    fs::write(worker.join("launched.pid"), &pid).unwrap();
    cluster.start(Role::Nimbus, 0);
    cluster.start(Role::Supervisor, 0);
    wait_until("the worker's folder to go", || !worker.exists());
    wait_until("nimbus to serve", || cluster.jstorm(&["list"]).status.success());
    assert!(!bystander.has_exited());

    cluster.nimbuses[0].stop(Signal::SIGTERM);
    fs::write(nimbus.join("nimbus/http.token"), "").unwrap();
    let daemon = cluster.nimbuses[0].spawn();
    assert!(!daemon.wait().success());
    assert!(daemon.output().contains("http.token must hold"), "{}", daemon.output());

    // With no worker left to tell its id, a supervisor does not quietly take another.
    cluster.supervisors[0].stop(Signal::SIGTERM);
    files_with(&supervisor, "localstate/").iter().for_each(|file| fs::write(file, "").unwrap());
    let daemon = cluster.supervisors[0].spawn();
    assert!(!daemon.wait().success());
    assert!(daemon.output().contains("cannot read this supervisor's id"), "{}", daemon.output());
}

fn files_with(folder: &Path, part: &str) -> Vec<PathBuf> {
    let mut files = files_under(folder);
    files.retain(|file| file.strip_prefix(folder).unwrap().to_str().unwrap().contains(part));
    assert!(!files.is_empty(), "no file is named like {part}");
    files
}

fn supervisor_ids(cluster: &Cluster) -> Vec<String> {
    let mut paths = cluster.zookeeper.paths();
    paths.retain(|path| path.contains("/supervisors/"));
    paths
}
