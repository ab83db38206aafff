//! Nodes and blobs that cannot be read.

use std::fs;
use std::time::Duration;

use anyhow::{Context, ensure};
use jstorm_common::cluster::{Status, blob_key};
use tokio::time::sleep;

use super::{leader, start_cluster};
use crate::convergence::{blob_files, converge, eventually};
use crate::daemons::{self, NIMBUSES};
use crate::faults::Interruption;
use crate::operator::{self, Operator, Request, TRUTH};
use crate::runner::simulate;
use crate::workers;

/// `ID` stands for the topology's id.
const NODES: [&str; 10] = [
    "/topology/ID",
    "/assignments/ID",
    "/tasks/ID",
    "/taskbeats/ID",
    "/taskerrors/ID/last_error",
    "/taskerrors/ID/1/1700000000",
    "/pending_requests/ID",
    "/assignments_bak/broken",
    "/blobstoremaxkeysequencenumber/ID-stormconf.ser",
    "/gray_upgrade/ID/conf",
];
const BLOBS: [fn(&str) -> String; 3] = [blob_key::conf, blob_key::code, blob_key::jar];

#[test]
fn a_broken_topology_is_listed_and_can_be_killed() {
    simulate([0], |_| async {
        start_cluster(2).await;
        let (mut broken, mut sound) = (Operator::of("broken"), Operator::of("sound"));
        sound.must(Request::Submit { workers: 1 }).await;
        sound.must(Request::Deactivate).await;
        for damage in 0..NODES.len() + BLOBS.len() {
            broken.must(Request::Submit { workers: 1 }).await;
            converge(&[&broken, &sound]).await;
            let (id, workers) = (broken.id().await.unwrap(), workers::alive());
            match NODES.get(damage) {
                Some(node) => TRUTH.store().put(&node.replace("ID", &id), b"?").await.unwrap(),
                None => NIMBUSES[..2].iter().for_each(|nimbus| {
                    let key = BLOBS[damage - NODES.len()](&id);
                    fs::write(&blob_files(*nimbus).unwrap()[&key], "?").unwrap();
                }),
            }
            let before = holdings(&id).await;
            // The second leader has never seen it whole.
            lists_both().await;
            crash_leader().await;
            lists_both().await;
            // Long enough for a sweep.
            sleep(Duration::from_secs(31)).await;
            assert!(workers.iter().all(|(_, it)| it.is_alive()), "damage {damage} ended a worker");
            assert_eq!(holdings(&id).await, before, "after damage {damage}");
            broken.must(Request::Kill { wait_secs: 0 }).await;
            converge(&[&broken, &sound]).await;
        }
    });
}

#[test]
fn a_restart_survives_the_loss_of_its_request() {
    simulate([0], |_| async {
        start_cluster(2).await;
        let mut subject = Operator::of("subject");
        subject.must(Request::Submit { workers: 2 }).await;
        converge(&[&subject]).await;
        let old = subject.id().await.unwrap();
        let damage = async {
            let mut changes = TRUTH.watch_topology(&old);
            while TRUTH.storm_base(&old).await.unwrap().unwrap().status != Status::Killed {
                changes.changed().await;
            }
            TRUTH.store().put(&format!("/pending_requests/{old}"), b"?").await.unwrap();
            crash_leader().await;
        };
        assert!(tokio::join!(subject.ask(Request::Restart), damage).0.is_err());
        converge(&[&subject]).await;
        assert_ne!(subject.id().await, Some(old));
    });
}

#[test]
fn the_blob_calls_cannot_change_a_running_topology() {
    simulate([0], |_| async {
        start_cluster(1).await;
        let mut subject = Operator::of("subject");
        subject.must(Request::Submit { workers: 1 }).await;
        let (id, mut nimbus) = (subject.id().await.unwrap(), operator::leader().await.unwrap());
        let planted = nimbus.begin_create_blob(&blob_key::lib(&id, "x"), None).await.unwrap();
        let refusals = [
            nimbus.begin_update_blob(&blob_key::conf(&id)).await.map(drop),
            nimbus.finish_blob_upload(&planted).await,
            nimbus.delete_blob(&blob_key::jar(&id)).await,
        ];
        for refusal in refusals {
            assert!(refusal.unwrap_err().to_string().contains("belongs to a running topology"));
        }
        converge(&[&subject]).await;
    });
}

/// The blobs' keys, and the bytes of the assignment.
async fn holdings(id: &str) -> (Vec<String>, Vec<u8>) {
    let assignment = TRUTH.store().get(&format!("/assignments/{id}")).await.unwrap();
    (TRUTH.blob_keys().await.unwrap(), assignment.unwrap().data)
}

/// It is started again once another leads.
async fn crash_leader() {
    let host = leader().await;
    Interruption::Crash.befall(&daemons::on(host).process);
    eventually(|| async { TRUTH.leader().await?.context("no nimbus leads") }).await;
    daemons::start(host);
}

/// With the calls of `jstorm list`, with and without a name.
async fn lists_both() {
    eventually(|| async {
        let mut nimbus = operator::leader().await?;
        let listed = nimbus.get_cluster_info().await?.topologies;
        ensure!(listed.iter().map(|it| &it.name).eq(["broken", "sound"]), "{listed:?}");
        Ok(nimbus.get_topology_info_by_name("broken").await?)
    })
    .await;
}
