//! Each request, interrupted at each of the leader's writes in turn.

use jstorm_common::cluster::Status;

use super::{await_upgrades, start_cluster};
use crate::convergence::converge;
use crate::daemons;
use crate::faults::Interruption;
use crate::operator::{Operator, Request};
use crate::runner::simulate;
use crate::workers;
use crate::world::store::TRAP;

const REQUESTS: [Request; 9] = [
    Request::Submit { workers: 2 },
    Request::Kill { wait_secs: 0 },
    Request::Rebalance { workers: 3, wait_secs: 0 },
    Request::Restart,
    Request::HotDeploy { workers: 3 },
    Request::Update,
    Request::Upgrade,
    Request::CompleteUpgrade,
    Request::Rollback,
];

/// Each with whether the write lands.
const INTERRUPTIONS: [(Interruption, bool); 6] = [
    (Interruption::Crash, true),
    (Interruption::Expiry, false),
    (Interruption::Outage(1), true),
    (Interruption::Crash, false),
    (Interruption::Expiry, true),
    (Interruption::Outage(1), false),
];

#[test]
fn a_request_cut_short_at_any_write_is_finished_or_undone() {
    // A submit, a kill, a rebalance, a restart, an upgrade and an update; all kinds of interruption.
    simulate([0, 1, 2, 3, 6, 14], at_every_write);
}

/// The seed picks the request, and then the interruption.
pub async fn at_every_write(seed: u64) {
    let (row, column) = (seed as usize % REQUESTS.len(), seed as usize / REQUESTS.len());
    let request = REQUESTS[row];
    let (interruption, lands) = match (request, INTERRUPTIONS[(row + column) % INTERRUPTIONS.len()])
    {
        // A submit then fails to undo itself too.
        (Request::Submit { .. }, (Interruption::Outage(_), lands)) => {
            (Interruption::Outage(2), lands)
        }
        (_, chosen) => chosen,
    };
    start_cluster(2).await;
    let (mut subject, mut bystander) = (Operator::of("subject"), Operator::of("bystander"));
    bystander.must(Request::Submit { workers: 1 }).await;
    bystander.must(Request::Deactivate).await;
    converge(&[&bystander]).await;
    let (_, undisturbed) = workers::alive().remove(0);

    for writes_to_pass in 0.. {
        prepare(&mut subject, &bystander, request).await;
        let mut victim = interruption.set_trap(writes_to_pass, lands);
        let answer = subject.ask(request).await;
        if let (Interruption::Outage(_), Err(_)) = (interruption, &answer) {
            follow_up_in_haste(&mut subject, request).await;
        }
        if answer.is_ok() && matches!(request, Request::CompleteUpgrade | Request::Rollback) {
            await_upgrades(&[&subject, &bystander]).await;
        } else {
            converge(&[&subject, &bystander]).await;
        }
        *TRAP.lock() = None;
        if request == Request::Update {
            for code in workers::alive().iter().map(|(worker, _)| worker.read_code().unwrap()) {
                assert_eq!(code.jar, code.conf, "a jar runs with the conf of another request");
            }
        }
        let Ok(host) = victim.try_recv() else {
            assert!(answer.is_ok() && writes_to_pass > 3, "{request:?} did nothing: {answer:?}");
            break;
        };
        // Only now, so that its successor had to finish alone.
        if let Interruption::Crash = interruption {
            daemons::start(host);
            converge(&[&subject, &bystander]).await;
        }
        assert!(undisturbed.is_alive(), "the worker of another topology was stopped");
    }
}

/// Sends requests that reach the leader before it has found out what became of its write.
async fn follow_up_in_haste(subject: &mut Operator, request: Request) {
    let next = match request {
        Request::Submit { .. } | Request::Kill { .. } => Request::Submit { workers: 1 },
        Request::Restart | Request::HotDeploy { .. } => Request::Kill { wait_secs: 0 },
        _ => Request::Update,
    };
    let mut rival = Operator::of("rival");
    let (admitted, _) = tokio::join!(rival.ask(Request::Submit { workers: 2 }), subject.ask(next));
    if admitted.is_ok() {
        rival.must(Request::Kill { wait_secs: 0 }).await;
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
        (Request::Rebalance { .. } | Request::HotDeploy { .. }, _) => {
            vec![Request::Rebalance { workers: 2, wait_secs: 0 }]
        }
        _ => vec![],
    };
    for step in steps {
        subject.must(step).await;
        converge(&[subject, bystander]).await;
    }
}
