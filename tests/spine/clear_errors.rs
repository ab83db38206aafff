//! What goes wrong on a first day gives one line, with the cause and the next step.

use std::net::TcpListener;

use jstorm_testkit::{Cluster, Outcome, Role, Signal, WordCount, run, wait_until};

use crate::word_count::wait_until_nothing_is_left;

#[track_caller]
fn assert_one_line(outcome: Outcome, parts: &[&str]) {
    let stderr = outcome.failed();
    let lines: Vec<_> = stderr.lines().filter(|line| !line.starts_with("[INFO ")).collect();
    let [line] = lines[..] else { panic!("not one line:\n{stderr}") };
    assert!(parts.iter().all(|part| line.contains(part)), "{line:?} lacks one of {parts:?}");
}

#[test]
fn a_client_names_what_is_missing() {
    let cluster = Cluster::builder().conf("storm.zookeeper.connection.timeout", 1000).prepare();
    let (sandbox, jar) = (cluster.sandbox(), WordCount::jar());
    let submit = ["jar", jar.to_str().unwrap(), WordCount::CLASS];
    let jstorm = || cluster.client(&sandbox.binary());

    let no_zookeeper = [&cluster.zookeeper.address(), "storm.zookeeper.servers"];
    assert_one_line(cluster.jstorm(&["list"]), &no_zookeeper);
    assert_one_line(cluster.jstorm(&submit), &no_zookeeper);

    let empty = sandbox.dir("empty");
    let without_java = run(jstorm().args(submit).env("PATH", &empty).env_remove("JAVA_HOME"));
    assert_one_line(without_java, &["no java", "storm.java.home"]);
    let without_api = run(jstorm().args(submit).env("JSTORM_HOME", &empty));
    assert_one_line(without_api, &["no jstorm-core jar", "JSTORM_HOME"]);

    let broken = sandbox.write("broken.yaml", "storm.local.dir: data\nnimbus.thrift.port:7627\n");
    for verb in ["nimbus", "supervisor", "list"] {
        assert_one_line(
            cluster.jstorm(&[verb, "--config", &broken]),
            &["broken.yaml:2:", "key: value"],
        );
    }
}

#[test]
fn daemons_wait_for_zookeeper_and_refusals_leave_nothing_behind() {
    let mut cluster = Cluster::builder().slots(1).prepare();
    let jar = WordCount::jar();
    cluster.supervisors[0].spawn().wait_for_output("waiting for ZooKeeper");
    cluster.nimbuses[0].spawn().wait_for_output("waiting for ZooKeeper");
    cluster.zookeeper.resume();
    cluster.wait_until_up(Role::Nimbus, 0);
    cluster.wait_until_up(Role::Supervisor, 0);

    let too_big = cluster.submit(&jar, WordCount::CLASS, &["too-big", "workers=3"]);
    assert_one_line(too_big, &["3", "slots", "topology.workers"]);
    wait_until_nothing_is_left(&cluster, "too-big");

    let elsewhere = ["-c", "storm.zookeeper.root=/elsewhere"];
    assert_one_line(
        cluster.submit(&jar, WordCount::CLASS, &elsewhere),
        &["no nimbus", "jstorm nimbus"],
    );

    let second = cluster.add(Role::Nimbus, cluster.flavor);
    let second = cluster.nimbuses.remove(second);
    let _holder = TcpListener::bind(second.address()).unwrap();
    let port = second.port("nimbus.thrift.port").to_string();
    assert_one_line(run(&mut second.command()), &[&port, "nimbus.thrift.port"]);

    // What a worker's host lacks reaches the person who submitted.
    for (key, cause) in [("storm.java.home", "no Java"), ("jstorm.api.path", "no jstorm-core jar")]
    {
        let nowhere = cluster.sandbox().dir("empty");
        cluster.supervisors[0].conf.set(key, nowhere.as_path());
        cluster.supervisors[0].stop(Signal::SIGTERM);
        cluster.start(Role::Supervisor, 0);
        let waited =
            cluster.jstorm(&["jar", "--wait", jar.to_str().unwrap(), WordCount::CLASS]).failed();
        assert!(waited.contains(cause) && waited.contains(key), "{waited}");
        cluster.kill("word-count");
        wait_until("the workers to go", || cluster.workers().is_empty());
        cluster.supervisors[0].conf.remove(key);
    }
}
