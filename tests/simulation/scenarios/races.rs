//! Timings too narrow for random runs to be sure to meet.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep;

use super::{await_upgrades, leader, start_cluster};
use crate::convergence::{blob_files, converge};
use crate::daemons::{self, NIMBUSES, SUPERVISORS};
use crate::faults::Fault;
use crate::operator::{self, Operator, Request, TRUTH};
use crate::runner::simulate;
use crate::world::network::Trouble;
use crate::world::{Host, store};

#[test]
fn a_submit_under_way_stays_off_a_host_that_is_drained() {
    simulate([0], |_| async {
        start_cluster(2).await;
        let (host, mut subject) = (SUPERVISORS[0].to_string(), Operator::of("subject"));
        for delay_ms in (0..80).step_by(8) {
            let drain = async {
                sleep(Duration::from_millis(delay_ms)).await;
                // Listings take turns with the submit, and so widen the gaps between its steps.
                let list = |_| async { operator::leader().await.unwrap().get_cluster_info().await };
                let mut listings = JoinSet::from_iter((0..10).map(list));
                sleep(Duration::from_millis(3)).await;
                let later = async {
                    sleep(Duration::from_millis(3)).await;
                    listings.extend((0..20).map(list));
                };
                let mut nimbus = operator::leader().await.unwrap();
                tokio::join!(nimbus.drain_host(&host), later).0.unwrap();
                listings.join_all().await;
            };
            let submit = async {
                sleep(Duration::from_millis(40)).await;
                subject.must(Request::Submit { workers: 2 }).await;
            };
            tokio::join!(submit, drain);
            let assignment = TRUTH.assignment(&subject.id().await.unwrap()).await.unwrap().unwrap();
            assert!(assignment.workers.iter().all(|it| it.hostname != host), "{host} is not empty");
            subject.must(Request::Kill { wait_secs: 0 }).await;
            operator::leader().await.unwrap().remove_host_out_black_list(&host).await.unwrap();
        }
    });
}

#[test]
fn a_frozen_follower_does_not_keep_spouts_paused() {
    simulate([0], |_| async {
        start_cluster(2).await;
        let mut subject = Operator::of("subject");
        subject.must(Request::Submit { workers: 1 }).await;
        let leader = leader().await;
        let follower = daemons::on(NIMBUSES[usize::from(leader == NIMBUSES[0])]).process;
        follower.set_frozen(true);
        let began = Instant::now();
        subject.must(Request::Rebalance { workers: 2, wait_secs: 0 }).await;
        assert!(began.elapsed() < Duration::from_secs(2), "{:?}, simulated", began.elapsed());
        follower.set_frozen(false);
        converge(&[&subject]).await;
    });
}

/// The session of its predecessor ends just as a restarted nimbus evicts that.
#[test]
fn an_eviction_never_hits_a_newer_leader() {
    simulate([0], |_| async {
        start_cluster(2).await;
        for delay_ms in (0..3000).step_by(50) {
            let host = leader().await;
            let (predecessor, slow) = (daemons::on(host).process, Trouble::Slow(host, 300).begin());
            predecessor.kill();
            daemons::start(host);
            sleep(Duration::from_millis(delay_ms)).await;
            store::expire_sessions_of(&predecessor);
            sleep(Duration::from_secs(1)).await;
            drop(slow);
            converge(&[]).await;
        }
    });
}

#[test]
fn a_nimbus_outlasts_an_outage_at_any_moment_of_its_start() {
    simulate([0], |_| async {
        for delay_ms in (0..60).step_by(6) {
            daemons::start(NIMBUSES[0]);
            sleep(Duration::from_millis(delay_ms)).await;
            Fault::Network(Trouble::Isolated(Host::ZOOKEEPER)).last(Duration::from_secs(40)).await;
            converge(&[]).await;
            daemons::on(NIMBUSES[0]).process.kill();
        }
    });
}

/// A change reaches only the leader, which dies before any host has fetched it.
#[test]
fn a_change_that_no_follower_has_is_not_lost() {
    simulate(0..2, |seed| async move {
        start_cluster(2).await;
        let mut subject = Operator::of("subject");
        subject.must(Request::Submit { workers: 2 }).await;
        converge(&[&subject]).await;
        let host = leader().await;
        let others = NIMBUSES.iter().chain(&SUPERVISORS);
        let cuts = Vec::from_iter(others.map(|other| Trouble::Cut(host, *other).begin()));
        subject.must([Request::Update, Request::Upgrade][seed as usize % 2]).await;
        daemons::on(host).process.kill();
        drop(cuts);
        sleep(Duration::from_secs(40)).await;
        let refusal = subject.ask(Request::Restart).await.unwrap_err();
        assert!(refusal.to_string().contains("holds the last change"), "{refusal}");
        daemons::start(host);
        converge(&[&subject]).await;
        subject.must(Request::CompleteUpgrade).await;
        await_upgrades(&[&subject]).await;
    });
}

#[test]
fn the_only_current_copy_of_a_users_blob_outlives_a_restart() {
    simulate([0], |_| async {
        start_cluster(2).await;
        let (holder, mut nimbus) = (leader().await, operator::leader().await.unwrap());
        let laggard = NIMBUSES[usize::from(holder == NIMBUSES[0])];
        let session = nimbus.begin_create_blob("words", None).await.unwrap();
        nimbus.finish_blob_upload(&session).await.unwrap();
        sleep(Duration::from_secs(1)).await;
        daemons::on(laggard).process.kill();
        let session = nimbus.begin_update_blob("words").await.unwrap();
        nimbus.upload_blob_chunk(&session, b"new").await.unwrap();
        nimbus.finish_blob_upload(&session).await.unwrap();
        daemons::on(holder).process.kill();
        for host in [laggard, holder] {
            daemons::start(host);
            sleep(Duration::from_secs(40)).await;
        }
        for host in [laggard, holder] {
            assert_eq!(std::fs::read(&blob_files(host).unwrap()["words"]).unwrap(), b"new");
        }
    });
}
