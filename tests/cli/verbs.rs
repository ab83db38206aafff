//! The verbs that change a topology, each seen to take effect.

use std::collections::BTreeSet;

use jstorm_common::java_serial;
use jstorm_testkit::{Cluster, Conf, WordCount, files_under, run, wait_for, wait_until};
use serde_json::Value;

use crate::assert_contains;

const NAME: &str = "rhyme";

fn info(cluster: &Cluster) -> Value {
    serde_json::from_str(&cluster.jstorm(&["list", "--json", NAME]).ok()).unwrap()
}

fn wait_for_status(cluster: &Cluster, status: &str) {
    wait_until(status, || info(cluster)["topology"]["status"] == status);
}

fn wait_until_running(cluster: &Cluster) {
    wait_until("every task to run", || {
        info(cluster)["tasks"].as_array().unwrap().iter().all(|task| task["status"] == "ACTIVE")
    });
}

fn parallelism(cluster: &Cluster, name: &str) -> Value {
    let components = info(cluster)["components"].as_array().unwrap().clone();
    components.into_iter().find(|component| component["name"] == name).unwrap()["parallel"].take()
}

fn hosts(cluster: &Cluster) -> BTreeSet<String> {
    let tasks = info(cluster)["tasks"].as_array().unwrap().clone();
    tasks.iter().map(|task| task["host"].as_str().unwrap().to_owned()).collect()
}

/// One of the topology's blobs, from the leader's disk.
fn blob(cluster: &Cluster, name: &str) -> Vec<u8> {
    let folder = format!("data_{}-{name}", info(cluster)["topology"]["id"].as_str().unwrap());
    let files = files_under(&cluster.nimbuses[0].local_dir().join("blobs"));
    std::fs::read(files.iter().find(|file| file.ends_with(format!("{folder}/data"))).unwrap())
        .unwrap()
}

fn setting(cluster: &Cluster, key: &str) -> Option<String> {
    java_serial::from_bytes::<Conf>(&blob(cluster, "stormconf.ser")).unwrap().string(key).unwrap()
}

#[track_caller]
fn succeeds(cluster: &Cluster, arguments: &[&str], result: &str) {
    let stdout = cluster.jstorm(arguments).ok();
    assert_eq!(stdout.lines().last().unwrap(), format!("Successfully submit command {result}"));
}

#[test]
fn a_topology_is_managed_from_submit_to_kill() {
    let cluster = &Cluster::builder().supervisors(2).slots(2).start();
    let (sandbox, jar) = (cluster.sandbox(), WordCount::jar());
    let storm = sandbox.path().join("storm");
    std::os::unix::fs::symlink(sandbox.binary(), &storm).unwrap();
    let mut submit = cluster.client(&storm);
    submit.args(["jar", "--wait"]).arg(&jar).args([WordCount::CLASS, NAME]);
    let submitted = run(submit.args(["-c", "my.text=a, b=配置", "-c", "db.password=hunter2"]));
    assert_eq!(submitted.stderr, "");
    assert_eq!(
        submitted.ok(),
        "Finished submitting topology: rhyme\nrhyme is flowing; its runtime is native\n"
    );
    assert_eq!(setting(cluster, "my.text").unwrap(), "a, b=配置");
    let again = cluster.submit(&jar, WordCount::CLASS, &[NAME]).failed();
    assert!(again.starts_with("jstorm: rhyme is running already") && again.lines().count() == 1);
    assert_contains(
        &cluster.jstorm(&["list", "--table"]).ok(),
        &["leader", "1 of 2", "ACTIVE", "native"],
    );

    succeeds(cluster, &["deactivate", NAME], "deactivate rhyme");
    wait_for_status(cluster, "INACTIVE");
    succeeds(cluster, &["activate", NAME], "activate rhyme");
    wait_for_status(cluster, "ACTIVE");
    succeeds(cluster, &["metrics_monitor", NAME, "false"], "to disable the monitor of rhyme");

    let scale = sandbox.write("scale.yaml", "topology.bolt.parallelism:\n  count: 3\n");
    let done = r#"rebalance rhyme, delaySecs=0, reassignFlag=true, newConfiguration={"topology.bolt.parallelism":{"count":3}}"#;
    succeeds(cluster, &["rebalance", "-r", NAME, "0", &scale], done);
    wait_until("three count tasks", || parallelism(cluster, "count") == 3);
    wait_for_status(cluster, "ACTIVE");
    cluster.jstorm(&["rebalance", NAME, "-w", "0", "-n", "2", "-e", "split=1"]).ok();
    wait_until("one split task", || parallelism(cluster, "split") == 1);
    wait_until("two hosts", || hosts(cluster).len() == 2);
    wait_for_status(cluster, "ACTIVE");

    let [drained, spare] = [0, 1].map(|index| cluster.supervisors[index].host.clone());
    succeeds(cluster, &["drain", &drained], &format!("drain {drained}"));
    assert_eq!(hosts(cluster), [spare].into());
    let usable = || cluster.jstorm(&["list"]).json()["nimbus"]["supervisorNum"].take();
    assert_eq!(usable(), 1);
    cluster.jstorm(&["blacklist", "remove", &drained]).ok();
    assert_eq!(usable(), 2);

    let jar_bytes = std::fs::read(&jar).unwrap();
    let changes = sandbox.write("changes.prop", "\u{feff}my.text = 新\r\nmy.token: hunter2\r\n");
    let updated = cluster.jstorm(&["update_topology", NAME, "-conf", &changes]).ok();
    assert!(!updated.contains("hunter2"), "{updated}");
    assert_eq!(setting(cluster, "my.text").unwrap(), "新");
    assert_eq!(blob(cluster, "stormjar.jar"), jar_bytes);
    let new_jar = sandbox.write("new.jar", &jar_bytes);
    run(sandbox.command("jar").args(["uf", &new_jar, "scale.yaml"])).ok();
    succeeds(cluster, &["update_topology", NAME, "-jar", &new_jar], "update rhyme");
    assert_eq!(blob(cluster, "stormjar.jar"), std::fs::read(&new_jar).unwrap());

    let first_id = info(cluster)["topology"]["id"].take();
    let changes = sandbox.write("restart.yaml", "my.text: restarted\n");
    succeeds(cluster, &["restart", NAME, &changes, "--runtime", "jstorm"], "restart rhyme");
    assert_ne!(info(cluster)["topology"]["id"], first_id);
    assert_eq!(setting(cluster, "my.text").unwrap(), "restarted");
    assert_contains(&cluster.jstorm(&["list", "--table", NAME]).ok(), &["jstorm ("]);

    succeeds(cluster, &["kill", NAME, "600"], "kill rhyme");
    wait_for_status(cluster, "KILLED");
    cluster.jstorm(&["activate", NAME]).failed();
    succeeds(cluster, &["kill", NAME, "-w", "0"], "kill rhyme");
    for verb in ["list", "kill", "activate", "deactivate", "rebalance", "restart", "rollback"] {
        let stderr = cluster.jstorm(&[verb, NAME]).failed();
        assert!(stderr.contains(NAME) && stderr.lines().count() == 1, "{verb}: {stderr}");
    }
}

#[test]
fn a_gray_upgrade_is_advanced_rolled_back_and_completed() {
    let cluster = &Cluster::builder().start();
    let submit = |options: &[&str]| {
        let arguments = [NAME, "workers=2", "-c", "topology.master.single.worker=true"];
        cluster.submit(&WordCount::jar(), WordCount::CLASS, &[&arguments, options].concat()).ok();
    };
    let upgrade = ["-c", "topology.upgrade=true", "-c", "topology.hot.deploy.enable=true"];
    submit(&[]);
    wait_until_running(cluster);
    let before = BTreeSet::from_iter(cluster.workers());

    submit(&upgrade);
    wait_for_status(cluster, "UPGRADING");
    let slot = wait_for("the spout's worker", || {
        let info = info(cluster);
        let spout = info["components"].as_array()?.iter().find(|each| each["type"] == "spout")?;
        let task =
            info["tasks"].as_array()?.iter().find(|task| task["taskId"] == spout["taskIds"][0])?;
        Some(format!("{}:{}", task["host"].as_str()?, task["port"]))
    });
    succeeds(cluster, &["gray_upgrade", NAME, "-w", &slot], "gray_upgrade rhyme");
    wait_until("one worker to be replaced", || {
        cluster.workers().iter().filter(|pid| !before.contains(pid)).count() == 1
    });
    succeeds(cluster, &["rollback", NAME], "rollback_topology rhyme");
    wait_for_status(cluster, "ACTIVE");
    wait_until_running(cluster);

    submit(&upgrade);
    wait_for_status(cluster, "UPGRADING");
    succeeds(cluster, &["complete_upgrade", NAME], "complete_upgrade rhyme");
    wait_for_status(cluster, "ACTIVE");
}
