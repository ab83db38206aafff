//! `jstorm check`.

use std::net::TcpListener;

use jstorm_testkit::{Cluster, run};

use crate::assert_contains;

#[test]
fn check_passes_a_sound_host_and_names_each_fault_of_another() {
    let mut cluster = Cluster::builder().prepare();
    cluster.zookeeper.resume();
    let node = &cluster.supervisors[0];
    let check = |extra: &str| {
        let file = cluster.sandbox().write("host.yaml", format!("{extra}{}", node.conf.to_yaml()));
        run(cluster.client(&cluster.sandbox().binary()).args([
            "check",
            "supervisor",
            "--config",
            &file,
        ]))
    };

    let slips =
        "storm.zookeper.servers: [a]\nnimbus.childopts: -Xmx1g\nmy.own.key: 1\nmy.own.key: 2\n";
    assert_contains(
        &check(slips).ok(),
        &[
            "warn line 1: storm.zookeper.servers is not a known setting; did you mean storm.zookeeper.servers?",
            "note line 2: nimbus.childopts has no effect on the daemons",
            "my.own.key is also set on line 3",
            "ok   ZooKeeper answers",
            "ok   Java ",
            "jstorm-core-2.2.1.jar",
        ],
    );
    assert_eq!(cluster.zookeeper.paths().iter().find(|path| path.contains("storm")), None);

    let slot = node.conf.ints::<u16>("supervisor.slots.ports").unwrap()[1];
    let _holder = TcpListener::bind((node.host.as_str(), slot)).unwrap();
    let outcome = check(
        "nimbus.task.timeout.secs: soon\nstorm.java.home: /nowhere\njstorm.api.path: /nowhere\n",
    );
    assert_contains(
        &outcome.stdout,
        &[
            "fail line 1: nimbus.task.timeout.secs must be a number",
            &format!("fail cannot listen on {}:{slot}", node.host),
            "fail there is no Java at /nowhere",
            "fail there is no jstorm-core jar in /nowhere",
        ],
    );
    assert_contains(&outcome.failed(), &["4 of the checks failed"]);
}
