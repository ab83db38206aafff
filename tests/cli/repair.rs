//! `zktool` and `blobstore`.

use jstorm_common::java_serial;
use jstorm_testkit::{Cluster, Conf, Signal, WordCount};

use crate::assert_contains;

#[test]
fn state_is_read_migrated_and_cleaned() {
    let mut cluster = Cluster::builder().start();
    cluster.submit(&WordCount::jar(), WordCount::CLASS, &["rhyme"]).ok();
    let id =
        &cluster.jstorm(&["list", "rhyme"]).json()["topology"]["id"].as_str().unwrap().to_owned();
    let nodes = |cluster: &Cluster, part: &str| {
        cluster.zookeeper.paths().into_iter().filter(|path| path.contains(part)).count()
    };

    let children = cluster.jstorm(&["zktool", "list", "/storm/topology"]).ok();
    assert_eq!(children, format!("Zk node children of /storm/topology\n {id},\n"));
    let base = cluster.jstorm(&["zktool", "read", &format!("/storm/topology/{id}")]).ok();
    assert_contains(&base, &["Readable data:", "StormBase", "rhyme", "active"]);
    let leader = cluster.jstorm(&["zktool", "read", "/storm/nimbus_master"]).ok();
    assert_contains(&leader, &[&cluster.nimbuses[0].address()]);
    assert_contains(&cluster.jstorm(&["zktool", "read", "/nope"]).failed(), &["/nope"]);
    cluster.jstorm(&["zktool", "rm", "rhyme"]).ok();
    assert_eq!(nodes(&cluster, "/assignments_bak/"), 0);
    cluster.jstorm(&["zktool", "rm", "rhyme"]).failed();
    cluster.jstorm(&["zktool", "clean", ""]).failed();

    let old = |name| format!("old/nimbus/stormdist/legacy-1-1/{name}");
    let conf = Conf::new().with("topology.lib.name", vec!["a.jar"]);
    cluster.sandbox().write(&old("stormconf.ser"), java_serial::to_bytes(&conf));
    for name in ["stormjar.jar", "stormcode.ser", "lib/a.jar"] {
        cluster.sandbox().write(&old(name), name);
    }
    let migrated = cluster.jstorm(&["blobstore", "-m", "-c", "storm.local.dir=old"]).ok();
    assert_eq!(migrated, "Successfully create blobstore for topology legacy-1-1\n");
    assert_eq!(nodes(&cluster, "/blobstoremaxkeysequencenumber/legacy-1-1-"), 4);

    // With nimbus away, only the verbs remove anything.
    cluster.nimbuses[0].stop(Signal::SIGTERM);
    assert_contains(&cluster.jstorm(&["blobstore", "--cleanup", id]).failed(), &["kill it first"]);
    cluster.jstorm(&["blobstore", "--cleanup"]).ok();
    assert_eq!((nodes(&cluster, "legacy"), nodes(&cluster, &format!("/blobstore/{id}"))), (0, 3));
    cluster.jstorm(&["zktool", "clean", id]).ok();
    cluster.jstorm(&["blobstore", "--cleanup", id]).ok();
    assert_eq!(nodes(&cluster, id), 0);
}
