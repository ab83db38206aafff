//! The scenarios, each of which is a test, and the steps that they share.

mod damage;
mod interruptions;
mod plants;
mod races;
mod random;

use jstorm_common::cluster::Status;

use crate::convergence::{converge, eventually};
use crate::daemons::{self, NIMBUSES, SUPERVISORS};
use crate::operator::{Operator, TRUTH};
use crate::world::Host;

/// Starts this many nimbuses, and as many supervisors.
async fn start_cluster(size: usize) {
    NIMBUSES[..size].iter().chain(&SUPERVISORS[..size]).copied().for_each(daemons::start);
    converge(&[]).await;
}

async fn leader() -> Host {
    Host::of(&TRUTH.leader().await.unwrap().unwrap())
}

/// Converges, with no upgrade left under way.
async fn await_upgrades(operators: &[&Operator]) {
    for operator in operators {
        eventually(|| async {
            let status = operator.status().await;
            anyhow::ensure!(status != Some(Status::Upgrading), "{} stays upgrading", operator.name);
            Ok(())
        })
        .await;
    }
    converge(operators).await;
}
