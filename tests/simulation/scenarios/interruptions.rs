//! Each request, interrupted at each of the leader's writes in turn.

use std::sync::Arc;
use std::time::Duration;

use jstorm_common::cluster::Status;
use tokio::sync::oneshot;

use super::{await_upgrades, start_cluster};
use crate::convergence::converge;
use crate::daemons;
use crate::operator::{Operator, Request};
use crate::runner::simulate;
use crate::workers;
use crate::world::Host;
use crate::world::kernel::{self, Process};
use crate::world::network::Trouble;
use crate::world::store::{self, TRAP, Trap};

const REQUESTS: [Request; 9] = [
    Request::Submit { workers: 2 },
    Request::Kill { wait_secs: 0 },
    Request::Rebalance { workers: 3, wait_secs: 0 },
    Request::Restart,
    Request::HotDeploy { workers: 2 },
    Request::Update,
    Request::Upgrade,
    Request::CompleteUpgrade,
    Request::Rollback,
];
/// Longer than a call to the store waits.
const OUTAGE: Duration = Duration::from_secs(17);

#[derive(Clone, Copy, Debug)]
enum Interruption {
    /// The leader dies. It returns only after its successor has finished alone.
    Crash,
    /// The leader loses its session, and lives on.
    Expiry,
    /// The store is away for long enough to fail the write, and the leader stays.
    Outage,
}

/// Each with whether the write lands.
const INTERRUPTIONS: [(Interruption, bool); 6] = [
    (Interruption::Crash, true),
    (Interruption::Expiry, false),
    (Interruption::Outage, true),
    (Interruption::Crash, false),
    (Interruption::Expiry, true),
    (Interruption::Outage, false),
];

#[test]
fn a_request_cut_short_at_any_write_is_finished_or_undone() {
    simulate(REQUESTS.len() as u64, at_every_write);
}

/// The seed picks the request, and then the interruption.
async fn at_every_write(seed: u64) {
    let request = REQUESTS[seed as usize % REQUESTS.len()];
    let (interruption, lands) = INTERRUPTIONS[seed as usize / REQUESTS.len() % INTERRUPTIONS.len()];
    start_cluster(2).await;
    let (mut subject, mut bystander) = (Operator::of("subject"), Operator::of("bystander"));
    bystander.must(Request::Submit { workers: 1 }).await;
    bystander.must(Request::Deactivate).await;
    converge(&[&bystander]).await;
    let (_, undisturbed) = workers::alive().remove(0);

    for writes_to_pass in 0.. {
        prepare(&mut subject, &bystander, request).await;
        let (sprung, mut victim) = oneshot::channel();
        let spring = Box::new(move |leader: Arc<Process>| {
            interruption.befall(&leader);
            let _ = sprung.send(leader.host);
        });
        *TRAP.lock() = Some(Trap { writes_to_pass, lands, spring });
        let answer = subject.ask(request).await;
        if answer.is_ok() && matches!(request, Request::CompleteUpgrade | Request::Rollback) {
            await_upgrades(&[&subject, &bystander]).await;
        } else {
            converge(&[&subject, &bystander]).await;
        }
        *TRAP.lock() = None;
        let Ok(host) = victim.try_recv() else {
            assert!(answer.is_ok() && writes_to_pass > 3, "{request:?} did nothing: {answer:?}");
            break;
        };
        if let Interruption::Crash = interruption {
            daemons::start(host);
            converge(&[&subject, &bystander]).await;
        }
        assert!(undisturbed.is_alive(), "the worker of another topology was stopped");
    }
}

/// Brings the subject to where `request` has the most to do.
async fn prepare(subject: &mut Operator, bystander: &Operator, request: Request) {
    let steps = match (request, subject.status().await) {
        (Request::Submit { .. }, None) => vec![],
        (Request::Submit { .. }, Some(_)) => vec![Request::Kill { wait_secs: 0 }],
        (Request::CompleteUpgrade | Request::Rollback, None) => {
            vec![Request::Submit { workers: 2 }, Request::Upgrade]
        }
        (_, None) => vec![Request::Submit { workers: 2 }],
        (Request::CompleteUpgrade | Request::Rollback, Some(Status::Active)) => {
            vec![Request::Upgrade]
        }
        (Request::Upgrade, Some(Status::Upgrading)) => vec![Request::Rollback],
        (Request::Rebalance { .. }, _) => vec![Request::Rebalance { workers: 2, wait_secs: 0 }],
        _ => vec![],
    };
    for step in steps {
        subject.must(step).await;
        converge(&[subject, bystander]).await;
    }
}

impl Interruption {
    fn befall(self, leader: &Arc<Process>) {
        match self {
            Interruption::Crash => {
                leader.kill();
                store::expire_sessions_of(leader);
            }
            Interruption::Expiry => store::expire_sessions_of(leader),
            Interruption::Outage => {
                let outage = Trouble::Isolated(Host::ZOOKEEPER).begin();
                kernel::after(OUTAGE, || drop(outage));
            }
        }
    }
}
