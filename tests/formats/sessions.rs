//! Cluster state behaves alike in memory and on ZooKeeper 3.4 and 3.9, and through outages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::Result;
use jstorm_common::cluster::*;
use jstorm_common::conf::Conf;
use jstorm_testkit::{ZOOKEEPER_3_4, ZOOKEEPER_3_9, ZooKeeper};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::sample::{self, ID};
use crate::{soon, watch_until};

#[tokio::test]
async fn in_memory() -> Result<()> {
    let memory = MemoryStore::new();
    let open = || ClusterState::in_memory(&memory);
    rules(&open(), open()).await?;

    let (leader, rival) = (open(), open());
    let leadership = leader.claim_leadership("a:1").await?.unwrap();
    memory.expire(leader.store().session_id());
    is_deposed(&leader, leadership, &rival).await
}

#[tokio::test(flavor = "multi_thread")]
async fn on_zookeeper_3_4() -> Result<()> {
    on_zookeeper(ZOOKEEPER_3_4).await
}

#[tokio::test(flavor = "multi_thread")]
async fn on_zookeeper_3_9() -> Result<()> {
    on_zookeeper(ZOOKEEPER_3_9).await
}

async fn on_zookeeper(version: &str) -> Result<()> {
    let mut zookeeper = ZooKeeper::stopped(version);
    let conf = zookeeper.conf();
    let refusal = ClusterState::connect(&conf).await.err().unwrap().to_string();
    assert!(refusal.starts_with(&format!("cannot reach ZooKeeper at {};", zookeeper.address())));
    let waiting = tokio::spawn(async move { ClusterState::connect_waiting(&conf).await });
    zookeeper.resume();
    let cluster = soon("the early daemon to connect", waiting).await??;

    rules(&cluster, ClusterState::connect(&zookeeper.conf()).await?).await?;
    a_lost_reply_is_settled(&zookeeper).await?;
    a_partitioned_leader_is_fenced(&zookeeper, &cluster).await?;
    a_restart_keeps_the_session(&mut zookeeper, &cluster).await
}

async fn rules(cluster: &ClusterState, other: ClusterState) -> Result<()> {
    watches_see_every_change(cluster, &other).await?;
    errors_are_bounded_and_die_with_the_topology(cluster).await?;
    bad_nodes_are_errors(cluster).await?;
    ephemeral_nodes_follow_their_owner(cluster, other).await
}

async fn watches_see_every_change(cluster: &ClusterState, other: &ClusterState) -> Result<()> {
    let mut connection = cluster.watch_connection();
    let mut watch = cluster.watch_topology(ID);
    for round in 0..3 {
        // On 3.4, dropping one of the client's own watchers would cut the connection.
        let mut dropped = cluster.store().watch_children("/supervisors");
        tokio::select!(() = dropped.changed() => {}, () = tokio::task::yield_now() => {});
        drop(dropped);
        for timestamp_ms in [round, round + 10] {
            let written = Some(Assignment { timestamp_ms, ..sample::assignment() });
            other.set_assignment(ID, written.as_ref().unwrap()).await?;
            let arrived = async || cluster.assignment(ID).await.unwrap() == written;
            watch_until("the assignment", &mut watch, arrived).await;
        }
        assert_eq!(cluster.store().get(&format!("/assignments/{ID}")).await?.unwrap().version, 1);
        other.remove_assignment(ID).await?;
        let gone = async || cluster.assignment(ID).await.unwrap().is_none();
        watch_until("the removal", &mut watch, gone).await;
    }
    let mut upgrade = cluster.watch_upgrade(ID);
    other.add_upgrade_worker(ID, UpgradeStage::Upgrading, "h:1").await?;
    let listed =
        async || !cluster.upgrade_workers(ID, UpgradeStage::Upgrading).await.unwrap().is_empty();
    watch_until("a node whose parents were absent", &mut upgrade, listed).await;
    assert!(!connection.take_change());
    Ok(())
}

async fn errors_are_bounded_and_die_with_the_topology(cluster: &ClusterState) -> Result<()> {
    let report = async |message: &str| {
        cluster.report_task_error(ID, 1, &TaskError::new(ErrorKind::User, message)).await
    };
    cluster.create_task_errors(ID).await?;
    cluster.set_pending_request(ID, &[1, 2]).await?;
    assert!(!cluster.has_recent_errors(ID).await?);
    for message in ["a", "b", "c", "d", "c"] {
        report(message).await?;
    }
    let messages = cluster.errors_of_task(ID, 1).await?.into_iter().map(|error| error.message);
    assert_eq!(Vec::from_iter(messages), ["b", "d", "c"]);
    assert!(cluster.has_recent_errors(ID).await?);
    report(&"é".repeat(NODE_BYTES_MAX)).await?;
    assert_eq!(cluster.pending_request(ID).await?, Some([1, 2]));

    cluster.remove_topology(ID).await?;
    report("last words").await?;
    cluster.finish_worker_upgrade(ID, "h:1").await?;
    assert!(cluster.known_ids().await?.is_empty());
    Ok(())
}

async fn bad_nodes_are_errors(cluster: &ClusterState) -> Result<()> {
    let store = cluster.store();
    store.put("/assignments/bad", b"junk").await?;
    let error = cluster.assignment("bad").await.unwrap_err().to_string();
    assert!(error.contains("/storm/assignments/bad is unreadable"), "{error}");
    store.put("/assignments/bad", &vec![0; NODE_BYTES_MAX]).await?;
    let too_large = store.put("/assignments/bad", &vec![0; NODE_BYTES_MAX + 1]).await;
    assert!(matches!(too_large, Err(Error::TooLarge { .. })));
    for name in ["", "..", "a/b"] {
        assert!(matches!(cluster.remove_topology(name).await, Err(Error::Refused { .. })));
    }
    assert_eq!(cluster.assignment_ids().await?, ["bad"]);
    Ok(cluster.remove_topology("bad").await?)
}

async fn ephemeral_nodes_follow_their_owner(
    cluster: &ClusterState,
    old: ClusterState,
) -> Result<()> {
    let holder = |sequence| BlobHolder { sequence, ..sample::holder() };
    assert!(!cluster.register_blob_holder("k", &holder(1)).await?);
    cluster.set_blob_sequence("k", 2).await?;
    assert!(old.register_blob_holder("k", &holder(1)).await?);
    assert!(cluster.register_blob_holder("k", &holder(2)).await?);
    assert_eq!(cluster.blob_versions("k").await?, Some(BlobVersions { issued: 2, confirmed: 2 }));

    // A restarted daemon takes its node over, or it would vanish with the old session.
    old.register_supervisor(&sample::supervisor()).await?;
    cluster.register_supervisor(&sample::supervisor()).await?;
    old.claim_leadership("old:1").await?.unwrap();
    cluster.evict_leader("new:1").await?;
    assert!(cluster.claim_leadership("new:1").await?.is_none());
    let mut watch = cluster.watch_leader();
    old.close().await;
    watch_until("no leader", &mut watch, async || cluster.leader().await.unwrap().is_none()).await;
    assert_eq!(cluster.supervisor_ids().await?, ["s1"]);
    assert_eq!(cluster.blob_holders("k").await?, [holder(2)]);

    let leadership = cluster.claim_leadership("new:1").await?.unwrap();
    cluster.store().delete_tree("/nimbus_master").await?;
    soon("a leader to notice that its node was deleted", leadership.lost()).await;
    Ok(leadership.resign().await?)
}

async fn is_deposed(
    leader: &ClusterState,
    leadership: Leadership,
    rival: &ClusterState,
) -> Result<()> {
    soon("the old leader to learn of its loss", leadership.lost()).await;
    assert!(leader.leader().await.is_ok(), "it goes on in a new session");
    let successor = rival.claim_leadership("b:1").await?.unwrap();
    let write = leadership.cluster().set_blacklist(&["late".into()]).await;
    assert!(matches!(write, Err(Error::Fenced)), "{write:?}");
    leadership.resign().await?;
    assert_eq!(rival.leader().await?.as_deref(), Some("b:1"));
    assert!(rival.blacklist().await?.is_empty());
    Ok(successor.resign().await?)
}

async fn a_lost_reply_is_settled(zookeeper: &ZooKeeper) -> Result<()> {
    let (wire, conf) = Wire::to(zookeeper).await?;
    let cluster = ClusterState::connect(&conf.with(ROOT_KEY, "/lossy")).await?;
    cluster.store().make_directory("/").await?;
    wire.lose_next_reply.store(true, SeqCst);
    let leadership = cluster.claim_leadership("a:1").await?.expect("the first create landed");
    wire.lose_next_reply.store(true, SeqCst);
    leadership.cluster().set_blacklist(&["x".into()]).await?;
    assert!(!wire.lose_next_reply.load(SeqCst));
    assert_eq!(cluster.blacklist().await?, ["x"]);

    // The delete lands, and a successor is elected before it is sent again.
    let rival = ClusterState::connect(&zookeeper.conf().with(ROOT_KEY, "/lossy")).await?;
    let mut watch = rival.watch_leader();
    wire.cut_after_delete.store(true, SeqCst);
    let resigning = tokio::spawn(async move { leadership.resign().await });
    watch_until("no leader", &mut watch, async || rival.leader().await.unwrap().is_none()).await;
    rival.claim_leadership("b:1").await?.unwrap();
    wire.cut.store(false, SeqCst);
    resigning.await??;
    assert_eq!(rival.leader().await?.as_deref(), Some("b:1"));
    Ok(())
}

async fn a_partitioned_leader_is_fenced(zookeeper: &ZooKeeper, rival: &ClusterState) -> Result<()> {
    let (wire, conf) = Wire::to(zookeeper).await?;
    let leader = ClusterState::connect(&conf.with("storm.zookeeper.session.timeout", 3000)).await?;
    let leadership = leader.claim_leadership("a:1").await?.unwrap();
    let (mut at_rival, mut at_leader) = (rival.watch_leader(), leader.watch_assignment(ID));
    wire.cut.store(true, SeqCst);
    let held_up = leadership.cluster().clone();
    let held_up = tokio::spawn(async move { held_up.set_blacklist(&["late".into()]).await });
    watch_until("the expiry", &mut at_rival, async || rival.leader().await.unwrap().is_none())
        .await;
    rival.set_assignment(ID, &sample::assignment()).await?;
    wire.cut.store(false, SeqCst);
    assert!(held_up.await?.is_err());
    let seen = async || leader.assignment(ID).await.is_ok_and(|assignment| assignment.is_some());
    watch_until("a change made during the partition", &mut at_leader, seen).await;
    is_deposed(&leader, leadership, rival).await
}

async fn a_restart_keeps_the_session(
    zookeeper: &mut ZooKeeper,
    other: &ClusterState,
) -> Result<()> {
    // The session must outlast the server's start on a busy machine.
    let conf = zookeeper.conf().with("storm.zookeeper.session.timeout", 8000);
    let leader =
        ClusterState::connect(&conf.with("storm.zookeeper.connection.timeout", 12_500)).await?;
    let leadership = leader.claim_leadership("a:1").await?.unwrap();
    let (session, mut watch) =
        (leader.store().session_id(), leader.store().watch_children("/topology"));
    zookeeper.stop();
    // The call waits longer than 1.4 session timeouts, after which the client gives up by itself.
    assert!(matches!(leader.leader().await, Err(Error::Unavailable { .. })));
    assert!(!leadership.cluster().is_connected());
    zookeeper.resume();

    other.set_storm_base(ID, &sample::base()).await?;
    let seen = async || leader.topology_ids().await.is_ok_and(|ids| ids == [ID]);
    watch_until("a watch to be set again", &mut watch, seen).await;
    assert_eq!(leader.store().session_id(), session);
    leadership.cluster().set_blacklist(&[]).await?;
    assert_eq!(other.leader().await?.as_deref(), Some("a:1"));
    Ok(())
}

/// A network between a client and ZooKeeper that fails on demand.
#[derive(Default)]
struct Wire {
    lose_next_reply: AtomicBool,
    cut: AtomicBool,
    cut_after_delete: AtomicBool,
}

impl Wire {
    async fn to(zookeeper: &ZooKeeper) -> Result<(Arc<Wire>, Conf)> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let conf = zookeeper.conf().with("storm.zookeeper.port", listener.local_addr()?.port());
        let (wire, address) = (Arc::new(Wire::default()), zookeeper.address());
        let shared = wire.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(shared.clone().carry(client, address.clone()));
            }
        });
        Ok((wire, conf))
    }

    async fn carry(self: Arc<Wire>, mut client: TcpStream, address: String) -> Result<()> {
        let mut server = TcpStream::connect(address).await?;
        let (mut request, mut reply) = ([0; 4096], [0; 4096]);
        loop {
            let (bytes, receiver, lost) = tokio::select! {
                read = client.read(&mut request) => (&request[..read?], &mut server, false),
                read = server.read(&mut reply) => {
                    (&reply[..read?], &mut client, self.lose_next_reply.swap(false, SeqCst))
                }
            };
            if bytes.is_empty() || lost || self.cut.load(SeqCst) {
                return Ok(());
            }
            if is_delete(bytes) && self.cut_after_delete.swap(false, SeqCst) {
                self.cut.store(true, SeqCst);
            }
            receiver.write_all(bytes).await?;
        }
    }
}

/// A request starts with its length, its id and its operation. A delete of the leader's node then
/// names that node.
fn is_delete(request: &[u8]) -> bool {
    request.get(8..12) == Some(&2_i32.to_be_bytes()[..])
        && String::from_utf8_lossy(request).contains("/nimbus_master")
}
