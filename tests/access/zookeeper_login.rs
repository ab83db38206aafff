//! `storm.zookeeper.auth.*`, against real ZooKeeper.

use std::fs;

use jstorm_common::cluster::Store;
use jstorm_common::conf::Conf;
use jstorm_testkit::{
    Cluster, Role, Signal, ZOOKEEPER_3_4, ZOOKEEPER_3_9, topology_jar, wait_for, wait_until,
};

use crate::rig::Rig;

const PASSWORD: &str = "hunter2";
const PAYLOAD_KEY: &str = "storm.zookeeper.auth.payload";
const SEEN: &str = "workers 1, supervisors 1, state kept, error stored, change refused";
const PROTECTED: &str = "only the login of storm.zookeeper.auth.* can change the cluster";

fn session(rig: &Rig, login: Option<&str>) -> Store {
    let conf = rig.cluster.zookeeper.conf().with(PAYLOAD_KEY, login);
    rig.run(Store::connect(&conf)).unwrap()
}

fn cluster_paths(rig: &Rig) -> Vec<String> {
    let mut paths = rig.cluster.zookeeper.paths();
    paths.retain(|path| path.starts_with("/storm") || path.starts_with("/jstorm"));
    paths
}

fn assert_all_protected(rig: &Rig) {
    let paths = cluster_paths(rig);
    assert!(paths.iter().any(|path| path == "/jstorm/nimbus_master"), "{paths:?}");
    for stranger in [session(rig, None), session(rig, Some("jstorm:guess"))] {
        for path in &paths {
            let Some(node) = rig.run(stranger.get(path)).unwrap() else { continue };
            assert!(!node.data.escape_ascii().to_string().contains(PASSWORD), "{path}");
            for change in [
                rig.run(stranger.put(path, &node.data)),
                rig.run(stranger.put(&format!("{path}/child"), b"")),
                rig.run(stranger.delete_tree(path)),
            ] {
                let error = change.expect_err(path).to_string();
                assert!(error.contains("set storm.zookeeper.auth.*"), "{path}: {error}");
            }
        }
    }
}

#[test]
fn a_protected_cluster_serves_stock_clients_and_topology_code_on_zookeeper_3_4() {
    protected_cluster(ZOOKEEPER_3_4);
}

#[test]
fn a_protected_cluster_serves_stock_clients_and_topology_code_on_zookeeper_3_9() {
    protected_cluster(ZOOKEEPER_3_9);
}

fn protected_cluster(zookeeper: &'static str) {
    let builder = Cluster::builder()
        .zookeeper(zookeeper)
        .conf("spout.delay.run", 0)
        .conf("task.refresh.poll.secs", 1)
        .conf("storm.zookeeper.auth.scheme", "digest")
        .conf(PAYLOAD_KEY, format!("jstorm:{PASSWORD}"));
    let mut rig = Rig::new(builder);
    let out = rig.cluster.sandbox().path().join("seen");
    let jar = topology_jar("tests/access/java");
    // The released client finds the leader with no login, whatever its storm.yaml says.
    rig.cluster.java(&jar, "access.Curious", &[out.to_str().unwrap()]).ok();
    let seen = wait_for("the spout to look around", || fs::read_to_string(&out).ok());
    assert_eq!(seen, SEEN);
    assert_all_protected(&rig);

    // The sessions log in again by themselves.
    rig.cluster.zookeeper.stop();
    rig.cluster.zookeeper.resume();
    wait_until("a change to be taken", || call!(rig, deactivate("curious")).is_ok());
    rig.cluster.kill("curious");
    if zookeeper == ZOOKEEPER_3_4 {
        // Stock's worker has no login, so its own errors are all that it may change.
        let out = out.with_file_name("seen-by-stock");
        wait_until("the name to be free", || call!(rig, get_topology_id("curious")).is_err());
        rig.cluster.java(&jar, "access.Curious", &[out.to_str().unwrap(), "jstorm"]).ok();
        assert_eq!(wait_for("stock's worker", || fs::read_to_string(&out).ok()), SEEN);
        rig.cluster.kill("curious");
    }
    wait_until("the worker and its nodes to go", || {
        rig.cluster.workers().is_empty()
            && !cluster_paths(&rig).iter().any(|path| path.contains("curious-"))
    });
    for node in rig.cluster.nimbuses.iter().chain(&rig.cluster.supervisors) {
        assert!(!node.logs().contains(PASSWORD));
    }
}

#[test]
fn an_open_cluster_is_protected_once_every_daemon_has_the_login_and_can_be_opened_again() {
    let mut rig = Rig::new(Cluster::builder());
    let login = Conf::new()
        .with("storm.zookeeper.auth.user", "jstorm")
        .with("storm.zookeeper.auth.password", PASSWORD);
    let stranger = session(&rig, None);
    rig.run(stranger.put("/storm/offsets/mine", b"1")).unwrap();
    rig.run(stranger.put("/storm/assignments_bak/old", b"")).unwrap();

    rig.cluster.nimbuses[0].stop(Signal::SIGTERM);
    rig.cluster.nimbuses[0].conf.overlay(&login);
    rig.cluster.start(Role::Nimbus, 0);
    rig.cluster.nimbuses[0].daemon().wait_for_output("lacks storm.zookeeper.auth.*; set it there");
    // Until then, those without a login can change even what the leader has just made.
    rig.run(stranger.put("/storm/nimbus_master", rig.cluster.nimbuses[0].address().as_bytes()))
        .unwrap();

    rig.cluster.supervisors[0].stop(Signal::SIGTERM);
    rig.cluster.nimbuses[0].daemon().wait_for_output(PROTECTED);
    let refused = rig.cluster.supervisors[0].spawn();
    assert!(!refused.wait().success() && refused.output().contains("set storm.zookeeper.auth.*"));
    rig.cluster.supervisors[0].conf.overlay(&login);
    rig.cluster.start(Role::Supervisor, 0);

    // What others keep under the root stays theirs.
    rig.run(stranger.put("/storm/offsets/mine", b"2")).unwrap();
    rig.run(session(&rig, Some("jstorm:hunter2")).delete_tree("/storm/offsets")).unwrap();
    assert_all_protected(&rig);

    // Verbs that only read need no login.
    rig.cluster.jstorm(&["list"]).ok();
    rig.cluster.nimbuses[0].stop(Signal::SIGTERM);
    let unprotect = ["zktool", "unprotect", "/storm"];
    assert!(rig.cluster.jstorm(&unprotect).failed().contains("set storm.zookeeper.auth.*"));
    let option = format!("{PAYLOAD_KEY}=jstorm:{PASSWORD}");
    rig.cluster.jstorm(&[&unprotect[..], &["-c", &option]].concat()).ok();
    for path in ["/storm/assignments_bak/old", "/storm/new", "/jstorm/new"] {
        rig.run(stranger.put(path, b"")).unwrap();
    }
}
