//! Clusters that cannot be taken over as they are. Stock's daemons are only their nodes here.

use jstorm_common::cluster::{ClusterState, Follower, SupervisorInfo};
use jstorm_testkit::{Cluster, Conf, Role, run, wait_until};
use tokio::runtime::Runtime;

use crate::site::assert_says;

fn stock_follower(address: &str, missing_blobs: i32) -> Follower {
    let (address, missing_blobs) = (address.to_owned(), Some(missing_blobs));
    Follower { address, uptime_secs: 1, missing_blobs, native: false }
}

#[test]
fn check_names_what_would_break_and_ours_yields_to_stock_on_its_host() {
    let mut cluster = Cluster::builder().prepare();
    cluster.zookeeper.resume();
    let runtime = Runtime::new().unwrap();
    let state = runtime.block_on(ClusterState::connect_waiting(&cluster.conf())).unwrap();
    let conf = Conf::from_iter([
        ("supervisor.blobstore.class", "com.alibaba.jstorm.hdfs.blobstore.HdfsClientBlobStore"),
        ("nimbus.blobstore.class", "com.alibaba.jstorm.blobstore.LocalFsBlobStore"),
        ("nimbus.metric.uploader.class", "com.example.HBaseUploader"),
        ("supervisor.childopts", "-Xmx1g -Djava.security.auth.login.config=/etc/jaas.conf"),
    ]);
    let beside = format!("{}:1", cluster.nimbuses[0].host);
    runtime.block_on(async {
        // They offer no slots, so nothing is ever sent to them.
        for (id, host) in [("far", "203.0.113.7"), ("near", &cluster.supervisors[0].host)] {
            let (id, host, conf) = (id.to_owned(), host.to_owned(), conf.clone());
            let info = SupervisorInfo { id, host, conf, ..SupervisorInfo::default() };
            state.register_supervisor(&info).await.unwrap();
        }
        state.set_blob_sequence("dictionary", 1).await.unwrap();
        state.register_follower(&stock_follower(&beside, 1)).await.unwrap();
    });
    cluster.start(Role::Nimbus, 0);
    let leader = || runtime.block_on(state.leader()).unwrap();
    let followers = || runtime.block_on(state.followers()).unwrap();
    wait_until("ours to follow", || followers().len() == 2);
    assert_eq!(leader(), None);

    let file = cluster.sandbox().write("host.yaml", cluster.supervisors[0].conf.to_yaml());
    let outcome = cluster.jstorm(&["check", "supervisor", "--config", &file]);
    assert_says(
        &outcome.stdout,
        &[
            "fail supervisor near runs here, but not from",
            "fail on 127.0.2.100, 203.0.113.7, supervisor.blobstore.class is com.alibaba.jstorm.hdfs",
            "warn on 127.0.2.100, 203.0.113.7, nimbus.metric.uploader.class is com.example",
            "supervisor.childopts asks for a login, such as SASL or Kerberos",
            "fail our daemons would refuse the live hosts 203.0.113.7; add them to storm.allowed",
            &format!("fail the stock nimbus {beside} acts as the leader whenever"),
            &format!("warn the stock nimbus {beside} lacks blobs"),
            "back to return to stock, first set storm.zookeeper.root to /storm",
        ],
    );
    assert_says(&outcome.failed(), &["5 of the checks failed"]);

    runtime.block_on(state.unregister_follower(&beside)).unwrap();
    wait_until("ours to lead", || leader() == Some(cluster.nimbuses[0].address()));
}

#[test]
fn a_cluster_of_2_1_is_refused_and_left_untouched() {
    let mut cluster = Cluster::builder().prepare();
    cluster.zookeeper.resume();
    let runtime = Runtime::new().unwrap();
    let state = runtime.block_on(ClusterState::connect(&cluster.conf())).unwrap();
    let store = state.store().rooted_at("/jstorm");
    for path in ["/backpressure", "/topology/words-1-1700000000"] {
        runtime.block_on(store.make_directory(path)).unwrap();
    }
    let before = cluster.zookeeper.paths();
    let steps = ["JStorm 2.1 or older", "upgrade that cluster to JStorm 2.2.1 first"];
    for node in [&cluster.nimbuses[0], &cluster.supervisors[0]] {
        assert_says(&run(&mut node.command()).failed(), &steps);
    }
    assert_says(&cluster.jstorm(&["check"]).stdout, &steps);
    assert_eq!(cluster.zookeeper.paths(), before);
}
