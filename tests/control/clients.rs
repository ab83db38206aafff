//! Other people's clients: one generated from the IDL, and the released Java ones.

use jstorm_testkit::{Cluster, Flavor, WordCount, maven, python, repository, run};
use serde_json::{Map, Value, json};

use crate::load::Ledger;
use crate::rig::Rig;

fn replies(flavor: Flavor) -> Map<String, Value> {
    let path = python::fetch(&["thriftpy2==0.5.2"]);
    // Stock divides by zero when it rebalances on a full cluster, hence the spare slot.
    let rig = Rig::without_workers(Cluster::builder().flavor(flavor), 1, 2);
    let address = rig.cluster.nimbuses[0].address();
    let (host, port) = address.split_once(':').unwrap();
    let mut python = rig.cluster.sandbox().command("python3");
    python.env("PYTHONPATH", path).args(
        ["tests/control/every_call.py", "thrift/storm.thrift"].map(|file| repository().join(file)),
    );
    serde_json::from_value(run(python.args([host, port])).json()).unwrap()
}

/// What we answer where stock 2.2.1 lacks the call or is wrong.
fn differences() -> Value {
    json!({
        "getVersion": jstorm_nimbus::VERSION,
        "getStormRawConf": false,
        // 2.2.1 lacks these.
        "drainHost of no host": "NotAliveException",
        "getTopologyWorkersToSupervisorIds": {"127.0.9.0": {"6900": "s0"}},
        "completeUpgrade of no upgrade": null,
        // It fails in these.
        "updateBlobReplication": 1,
        "getUserTopology": {"archive": 1, "count": 4, "report": 1, "split": 3},
        // It hides the declared exception of these.
        "getSupervisorWorkers of no host": "NotAliveException",
        "getBlobReplication of no blob": "KeyNotFoundException",
        "getTopologyConf of nothing": "NotAliveException",
        "getTopology of nothing": "NotAliveException",
        // It reports success.
        "activate when killed": "TApplicationException",
    })
}

#[test]
fn a_python_client_gets_stocks_replies() {
    let stock = std::thread::spawn(|| replies(Flavor::Stock));
    let (ours, stock, differences) = (replies(Flavor::Ours), stock.join().unwrap(), differences());
    assert!(ours.keys().eq(stock.keys()));
    let wrong = ours.iter().filter(|(call, reply)| match differences.get(call) {
        Some(expected) => *reply != expected || *expected == stock[*call],
        None => **reply != stock[*call],
    });
    let wrong: Vec<_> = wrong
        .map(|(call, reply)| format!("{call}\n  ours:  {reply}\n  stock: {}", stock[call]))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_released_java_clients_work() {
    let rig = Rig::without_workers(Cluster::builder(), 1, 2);
    rig.cluster.java(&Ledger::jar("v1"), "control.EveryCall", &[]).ok();

    let mut jars = maven::fetch_alone(&["com.alibaba.jstorm:jstorm-core:2.1.1"]);
    jars.extend(maven::fetch_alone(&LIBRARIES_OF_2_1));
    let jar = WordCount::jar();
    jars.extend([jar.clone(), rig.cluster.client_home().join("conf")]);
    let old_client = |arguments: &[&str]| {
        let mut java = rig.cluster.java_command(Some(&jar));
        // The last class path wins.
        run(java.arg("-cp").arg(jstorm_testkit::class_path(&jars)).args(arguments)).ok()
    };
    old_client(&[WordCount::CLASS, "old"]);
    let id = call!(rig, get_topology_id("old")).unwrap();
    assert!(old_client(&["backtype.storm.command.list"]).contains(&id));
    old_client(&["backtype.storm.command.kill_topology", "old", "0"]);
    assert!(call!(rig, get_topology_id("old")).is_err());
}

/// Maven cannot resolve them from the 2.1.1 pom, which also names a jar that Central lacks.
const LIBRARIES_OF_2_1: [&str; 16] = [
    "ch.qos.logback:logback-classic:1.0.13",
    "ch.qos.logback:logback-core:1.0.13",
    "com.esotericsoftware.kryo:kryo:2.21",
    "com.google.code.gson:gson:2.3.1",
    "com.google.guava:guava:16.0.1",
    "com.googlecode.json-simple:json-simple:1.1",
    "commons-io:commons-io:2.4",
    "commons-lang:commons-lang:2.5",
    "org.apache.commons:commons-exec:1.1",
    "org.apache.curator:curator-client:2.5.0",
    "org.apache.curator:curator-framework:2.5.0",
    "org.apache.thrift:libthrift:0.9.2",
    "org.apache.zookeeper:zookeeper:3.4.6",
    "org.clojure:clojure:1.6.0",
    "org.slf4j:slf4j-api:1.7.5",
    "org.yaml:snakeyaml:1.11",
];
