//! Random requests under random faults.

use std::time::{Duration, Instant};

use jstorm_common::cluster::Status;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::start_cluster;
use crate::convergence::converge;
use crate::faults::Fault;
use crate::operator::{Operator, Request};
use crate::runner::{run, simulate};
use crate::world::{dice, pick};

const LENGTH: Duration = Duration::from_secs(90);

#[test]
fn the_cluster_keeps_its_rules_and_converges() {
    simulate(0..2, requests_under_faults);
}

#[test]
fn a_seed_replays_line_for_line() {
    let [first, second] = [(); 2].map(|()| run(1000, requests_under_faults).trace);
    assert!(first.contains("FAULT") && first.contains("CONVERGED"), "{first}");
    let difference = first.lines().zip(second.lines()).find(|(a, b)| a != b);
    assert_eq!((difference, first.len()), (None, second.len()));
}

pub async fn requests_under_faults(_seed: u64) {
    start_cluster(3).await;
    let end = Instant::now() + LENGTH;
    // Three topologies of up to four workers can want more than the nine slots.
    let operators =
        JoinSet::from_iter(["a", "b", "c"].map(|name| operate(Operator::of(name), end)));
    let (mut faults, gap_ms_max) = (JoinSet::new(), pick(&[5000, 10_000, 30_000]));
    while Instant::now() < end {
        sleep(Duration::from_millis(dice(|it| it.u64(..gap_ms_max)))).await;
        let longest_ms = pick(&[2000, 30_000, 60_000]);
        faults.spawn(
            Fault::random().await.last(Duration::from_millis(dice(|it| it.u64(1..longest_ms)))),
        );
    }
    faults.join_all().await;
    let mut operators = operators.join_all().await;
    converge(&Vec::from_iter(&operators)).await;
    for operator in &mut operators {
        if operator.status().await == Some(Status::Upgrading) {
            // It may end by itself just now.
            let _ = operator.ask(pick(&[Request::CompleteUpgrade, Request::Rollback])).await;
        }
    }
    super::await_upgrades(&Vec::from_iter(&operators)).await;
}

async fn operate(mut operator: Operator, end: Instant) -> Operator {
    use Request::*;
    while Instant::now() < end {
        let (workers, wait_secs) = (dice(|it| it.usize(1..=4)), pick(&[0, 0, 3, 10]));
        let (kill, rebalance) = (Kill { wait_secs }, Rebalance { workers, wait_secs });
        let any = pick(&[
            Submit { workers },
            HotDeploy { workers },
            kill,
            Activate,
            Activate,
            Deactivate,
            rebalance,
            rebalance,
            Restart,
            Update,
            Update,
            Upgrade,
            Upgrade,
            Rollback,
        ]);
        let request = match operator.status().await {
            None => Submit { workers },
            Some(Status::Upgrading) => pick(&[UpgradeAnother, CompleteUpgrade, Rollback, any]),
            Some(_) => any,
        };
        let _ = operator.ask(request).await;
        let longest_ms = pick(&[100, 5000, 20_000]);
        sleep(Duration::from_millis(dice(|it| it.u64(1..longest_ms)))).await;
    }
    operator
}
