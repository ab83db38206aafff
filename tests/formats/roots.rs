//! Which root a daemon takes.

use anyhow::Result;
use jstorm_common::cluster::{ClusterState, MemoryStore, ROOT_KEY, Store};
use jstorm_common::conf::Conf;

const RUNNING_STOCK: &[&str] = &["/jstorm/topology/t-1-2", "/jstorm/blobstore"];

async fn root_with(nodes: &[&[&str]], configured: Option<&str>) -> String {
    let store = Store::in_memory(&MemoryStore::new());
    for path in nodes.concat() {
        store.make_directory(path).await.unwrap();
    }
    match ClusterState::settle(&store, &Conf::new().with(ROOT_KEY, configured)).await {
        Ok(cluster) => cluster.root().to_owned(),
        Err(refusal) => refusal.to_string(),
    }
}

#[tokio::test]
async fn an_unset_key_finds_the_one_cluster() {
    let (ours, stopped_stock): (&[_], &[_]) =
        (&["/storm/supervisors/s"], &["/jstorm/nimbus_slave"]);
    assert_eq!(root_with(&[], None).await, "/storm");
    assert_eq!(root_with(&[&["/jstorm/topology"]], None).await, "/storm");
    assert_eq!(root_with(&[RUNNING_STOCK], None).await, "/jstorm");
    assert_eq!(root_with(&[RUNNING_STOCK, &["/storm/nimbus_slave"]], None).await, "/jstorm");
    assert_eq!(root_with(&[stopped_stock], None).await, "/jstorm");
    assert_eq!(root_with(&[stopped_stock, ours], None).await, "/storm");
    assert!(root_with(&[RUNNING_STOCK, ours], None).await.contains("under both"));
    assert_eq!(root_with(&[RUNNING_STOCK, ours], Some("a//b/")).await, "/a/b");
    assert_eq!(root_with(&[], Some("/")).await, "/");
    assert!(root_with(&[], Some("/a/..")).await.starts_with(ROOT_KEY));
}

#[tokio::test]
async fn foreign_state_is_refused() {
    let apache: &[_] = &["/storm/storms", "/storm/supervisors/s"];
    assert!(root_with(&[apache], None).await.contains("Apache Storm"));
    assert!(root_with(&[apache], Some("/storm")).await.contains("Apache Storm"));
    assert_eq!(root_with(&[apache, RUNNING_STOCK], None).await, "/jstorm");
    assert!(root_with(&[&["/jstorm/topology/t-1-2"]], None).await.contains("JStorm 2.1 or older"));
    let (old, idle): (&[_], &[_]) = (&["/jstorm/backpressure"], &["/jstorm/supervisors/s"]);
    assert!(root_with(&[old, idle], None).await.contains("JStorm 2.1 or older"));
    assert_eq!(root_with(&[old, idle, RUNNING_STOCK], None).await, "/jstorm", "it was upgraded");
}

#[tokio::test]
async fn the_leader_signs_the_stock_root_without_making_it_a_cluster() -> Result<()> {
    let store = Store::in_memory(&MemoryStore::new());
    let cluster = ClusterState::settle(&store, &Conf::new()).await?;
    store.make_directory("/jstorm/nimbus_slave").await?;
    let leadership = cluster.claim_leadership("a:1").await?.unwrap();
    assert_eq!(store.get("/jstorm/nimbus_master").await?.unwrap().data, b"a:1");
    assert_eq!(ClusterState::settle(&store, &Conf::new()).await?.root(), "/storm");
    leadership.resign().await?;
    assert_eq!(store.get("/jstorm/nimbus_master").await?, None);

    store.make_directory("/jstorm/supervisors/s").await?;
    cluster.claim_leadership("a:1").await?.unwrap();
    assert_eq!(store.get("/jstorm/nimbus_master").await?, None, "that root has a cluster now");
    Ok(())
}
