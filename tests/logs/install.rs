//! The release archive's scripts, `fetch_jars`, and a supervisor in a container.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use jstorm_testkit::{
    Cluster, Daemon, Sandbox, Signal, is_running, repository, run, signal, wait_for, wait_until,
};

use crate::rig::get;
use crate::workers::submit_talker;

/// The archive's folder, around the binary under test.
fn unpacked(sandbox: &Sandbox) -> PathBuf {
    let folder = sandbox.path().join("archive");
    run(sandbox.command("cp").arg("-R").arg(repository().join("bin/release/home")).arg(&folder))
        .ok();
    fs::copy(sandbox.binary(), folder.join("bin/jstorm")).unwrap();
    symlink("jstorm", folder.join("bin/storm")).unwrap();
    sandbox.write("archive/conf/storm.yaml", include_str!("../../conf/storm.yaml"));
    sandbox.dir("archive/share");
    folder
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn an_install_over_jstorm_runs_from_its_scripts_and_can_be_undone() {
    let mut cluster = Cluster::builder().prepare();
    cluster.zookeeper.resume();
    let (sandbox, nimbus) = (cluster.sandbox(), &cluster.nimbuses[0]);
    let conf = nimbus.conf.clone().with("nimbus.host", &nimbus.host);
    let conf = conf.with("supervisor.deamon.logview.port", 0).to_yaml();
    let (home, installer) = (sandbox.dir("old"), unpacked(sandbox).join("install.sh"));
    sandbox.write("old/conf/storm.yaml", &conf);
    let scripts = ["jstorm", "start.sh", "stop.sh"];
    for name in scripts {
        sandbox.write(&format!("old/bin/{name}"), format!("stock's {name}"));
    }
    let script = |name: &str, arguments: &[&str]| {
        run(sandbox
            .command(home.join("bin").join(name))
            .args(arguments)
            .env("HOME", sandbox.path()))
    };

    run(sandbox.command(&installer).arg(&home)).ok();
    assert!(script("storm", &["--version"]).ok().contains("with the Java bridge"));
    assert!(read(home.join("systemd/jstorm-nimbus.service")).contains(home.to_str().unwrap()));
    let started = script("start.sh", &[]).ok();
    assert!(started.contains("started nimbus") && started.contains("started supervisor"));
    let pids = script("stop.sh", &["--list"]).ok();
    let pids: Vec<u32> = pids.lines().map(|pid| pid.parse().unwrap()).collect();
    assert_eq!(pids.len(), 2);
    wait_until("both daemons", || cluster.jstorm(&["list"]).stdout.contains("supervisorId"));
    pids.iter().for_each(|pid| signal(*pid, Signal::SIGHUP));
    assert_eq!(get(nimbus, "/ready").status, 200);

    // An upgrade, under running daemons.
    run(sandbox.command(&installer).arg(&home)).ok();
    assert_eq!(script("start.sh", &[]).ok(), "nimbus runs already\nsupervisor runs already\n");
    assert_eq!(script("stop.sh", &[]).ok(), "stopped supervisor\nstopped nimbus\n");
    assert!(!pids.into_iter().any(is_running));

    run(sandbox.command(&installer).arg("--undo").arg(&home)).ok();
    assert_eq!(read(home.join("conf/storm.yaml")), conf);
    for name in scripts {
        assert_eq!(read(home.join("bin").join(name)), format!("stock's {name}"));
    }
}

#[test]
fn a_newcomer_fetches_the_jars_with_one_command() {
    jstorm_testkit::release::jars();
    let sandbox = Sandbox::new();
    let homeless = run(sandbox.command(sandbox.binary()).arg("classpath"));
    assert!(homeless.failed().contains("jstorm fetch_jars"));
    let home = sandbox.path().join("new/home");
    let jstorm = |verb| run(sandbox.command(sandbox.binary()).arg(verb).env("JSTORM_HOME", &home));
    jstorm("fetch_jars").ok();
    let class_path = jstorm("classpath").ok();
    assert!(class_path.contains("lib/jstorm-core-2.2.1.jar") && class_path.contains("slf4j-api"));
    assert!(jstorm("fetch_jars").ok().contains("is there already"));
}

#[test]
#[ignore = "needs user namespaces, which many hosts turn off"]
fn a_supervisor_as_a_containers_first_process_reaps_orphans_and_stops_its_workers() {
    let cluster = Cluster::builder().supervisors(0).start();
    let sandbox = cluster.sandbox();
    let conf = cluster.conf().with("storm.local.hostname", "127.0.0.1");
    let port = sandbox.port();
    let conf = conf.with("supervisor.slots.ports", vec![port]);
    sandbox
        .write("boxed/conf/storm.yaml", conf.with("supervisor.deamon.logview.port", 0).to_yaml());
    let mut command = sandbox.command("unshare");
    command.args(["--map-root-user", "--pid", "--fork", "--mount-proc"]).arg(sandbox.binary());
    command.arg("supervisor").env("JSTORM_HOME", sandbox.dir("boxed"));
    let mut container = Daemon::start(&mut command, &sandbox.path().join("container.out"));
    container.wait_for_output("is up on");
    submit_talker(&cluster);
    let children = |pid: u32| -> Vec<u32> {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let lists = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
        lists.collect::<String>().split_whitespace().map(|it| it.parse().unwrap()).collect()
    };
    let init = children(container.pid())[0];
    let supervisor = children(init)[0];
    let worker = children(supervisor)[0];

    // Its multilang child is orphaned, and then killed by the supervisor.
    let orphan = children(worker)[0];
    signal(worker, Signal::SIGKILL);
    wait_until("the orphan to be reaped", || !Path::new(&format!("/proc/{orphan}")).exists());
    let successor =
        wait_for("a new worker", || children(supervisor).into_iter().find(|it| *it != worker));
    wait_until("its child", || !children(successor).is_empty());

    let log =
        || read(sandbox.path().join("boxed/logs/talk").join(format!("talk-worker-{port}.log")));
    signal(init, Signal::SIGTERM);
    assert!(container.wait().success(), "{}", container.output());
    assert!(container.output().contains("supervisor has stopped"));
    assert!(log().contains("stopping the tasks"), "{}", log());
}
