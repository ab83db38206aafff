//! The released jar reads what we write, and we read what it writes.

use std::fs;

use anyhow::Result;
use jstorm_common::cluster::{ClusterState, ErrorKind, ROOT_KEY, TaskError, blob_key};
use jstorm_common::conf::{Conf, Value};
use jstorm_common::java_serial::{self, ToJava};
use jstorm_common::local::{LocalDir, files};
use jstorm_testkit::{
    Daemon, Jdk, Sandbox, ZOOKEEPER_3_4, ZooKeeper, class_path, release, topology_jar,
};

use crate::sample::{self, ID};

#[tokio::test(flavor = "multi_thread")]
async fn stock_and_we_see_the_same_cluster_whoever_wrote_it() -> Result<()> {
    let jars = [release::jars(), vec![topology_jar("tests/formats/java")]].concat();
    for jdk in Jdk::all() {
        let (zookeeper, sandbox) = (ZooKeeper::start(ZOOKEEPER_3_4), Sandbox::new());
        let rooted = |root| zookeeper.conf().with(ROOT_KEY, root);
        let ours = ClusterState::connect_waiting(&rooted("/ours")).await?;
        ours.store().unrooted().make_directory("/theirs").await?;
        write_nodes(&ours).await?;
        write_files(&LocalDir::new(sandbox.dir("ours")))?;

        let mut java = sandbox.command(jdk.java());
        java.args(["-Xmx128m", "-XX:TieredStopAtLevel=1", "-cp"]).arg(class_path(&jars));
        java.args(["formats.Stock", &zookeeper.port.to_string()]);
        let mut stock = Daemon::start(&mut java, &sandbox.path().join("stock.out"));
        stock.wait_for_output("described both");

        let described = |name| fs::read_to_string(sandbox.path().join(name));
        let (as_ours, as_theirs) = (described("ours.txt")?, described("theirs.txt")?);
        assert_eq!(as_theirs.lines().count(), 19);
        for (ours, theirs) in as_ours.lines().zip(as_theirs.lines()) {
            assert_eq!(ours, theirs);
        }
        check_nodes(&ClusterState::connect(&rooted("/theirs")).await?).await?;
        check_files(&LocalDir::new(sandbox.dir("theirs")))?;
        check_yaml_types(files::read_java(&sandbox.path().join("yaml-types.ser"))?);
    }
    Ok(())
}

async fn write_nodes(cluster: &ClusterState) -> Result<()> {
    cluster.set_assignment(ID, &sample::assignment()).await?;
    cluster.set_assignment_backup("re-lay", &sample::backup()).await?;
    cluster.set_storm_base(ID, &sample::base()).await?;
    cluster.set_tasks(ID, &sample::tasks()).await?;
    cluster.set_task_beats(ID, &sample::beats()).await?;
    cluster.create_task_errors(ID).await?;
    cluster.report_task_error(ID, 300, &TaskError::new(ErrorKind::User, sample::TEXT)).await?;
    cluster.store().put(&format!("/metrics/{ID}"), &java_serial::to_bytes(&258)).await?;
    cluster.register_supervisor(&sample::supervisor()).await?;
    cluster.set_blacklist(&["worn-out".into()]).await?;
    cluster.claim_leadership(sample::LEADER).await?;
    cluster.register_follower(&sample::follower(true)).await?;
    cluster.set_blob_sequence(&blob_key::jar(ID), 7).await?;
    cluster.register_blob_holder(&blob_key::jar(ID), &sample::holder()).await?;
    Ok(())
}

async fn check_nodes(cluster: &ClusterState) -> Result<()> {
    assert_eq!(cluster.assignment(ID).await?, Some(sample::assignment()));
    assert_eq!(cluster.assignment_backup("re-lay").await?, Some(sample::backup()));
    assert_eq!(cluster.storm_base(ID).await?, Some(sample::base()));
    assert_eq!(cluster.tasks(ID).await?, Some(sample::tasks()));
    assert_eq!(cluster.task_beats(ID).await?, Some(sample::beats()));
    let errors = cluster.task_errors(ID).await?.remove(&300).unwrap();
    let expected = TaskError::new(ErrorKind::User, sample::TEXT);
    assert_eq!(errors, [TaskError { time_secs: errors[0].time_secs, ..expected }]);
    assert!(cluster.has_recent_errors(ID).await?);
    assert_eq!(cluster.supervisor("s1").await?, Some(sample::supervisor()));
    assert_eq!(cluster.blacklist().await?, ["worn-out"]);
    assert_eq!(cluster.leader().await?.as_deref(), Some(sample::LEADER));
    assert_eq!(cluster.followers().await?, [sample::follower(false)]);
    assert_eq!(cluster.blob_holders(&blob_key::jar(ID)).await?, [sample::holder()]);
    Ok(())
}

fn write_files(local: &LocalDir) -> Result<()> {
    let (topology, worker) = (local.topology(ID), local.worker("w1"));
    files::create_dir(topology.path())?;
    fs::write(topology.conf(), java_serial::to_bytes(&sample::conf()))?;
    fs::write(topology.code(), java_serial::to_bytes(&sample::topology()))?;
    topology.write_timestamp(sample::TIMESTAMP_MS)?;
    let state = [
        ("supervisor-id".into(), "s1".to_java()),
        ("local-assignments".into(), sample::local_assignments().to_java()),
    ];
    local.supervisor_state().write(&state.into())?;
    let _claim = worker.claim()?;
    Ok(worker.write_heartbeat(&sample::heartbeat())?)
}

fn check_files(local: &LocalDir) -> Result<()> {
    let (topology, state) = (local.topology(ID), local.supervisor_state());
    assert_eq!(topology.read_conf()?, sample::conf());
    assert_eq!(topology.read_code()?, sample::topology());
    assert_eq!(topology.read_timestamp()?, Some(sample::TIMESTAMP_MS));
    assert_eq!(state.get("supervisor-id")?, Some("s1".to_owned()));
    assert_eq!(state.get("local-assignments")?, Some(sample::local_assignments()));
    assert_eq!(local.worker("w1").read_heartbeat()?, Some(sample::heartbeat()));
    Ok(())
}

fn check_yaml_types(read: Conf) {
    let expected: [(&str, Value); 5] = [
        ("date", 86_400_000_i64.into()),
        ("big", (-(2_f64.powi(70))).into()),
        ("binary", vec![1, -1].into()),
        ("set", vec!["a"].into()),
        ("7", vec![1.5].into()),
    ];
    assert_eq!(read, Conf::from_iter(expected));
}
