//! What goes wrong. Each fault mends itself in the end.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::daemons::{self, NIMBUSES, SUPERVISORS};
use crate::operator::TRUTH;
use crate::workers;
use crate::world::kernel::{self, Process};
use crate::world::network::Trouble;
use crate::world::store::{self, TRAP, Trap};
use crate::world::{Host, dice, pick};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The host's daemon is killed, and started again later.
    Crash(Host),
    Stop(Host),
    Freeze(Host),
    /// Every process of the host is killed, and the host does not answer.
    PowerCut(Host),
    Expire(Host),
    KillWorker,
    FreezeWorker,
    Network(Trouble),
    StepClock(Host, i64),
    /// At one of the leader's next writes.
    AtWrite(Interruption),
}

#[derive(Clone, Copy, Debug)]
pub enum Interruption {
    /// The leader dies.
    Crash,
    /// The leader loses its session, and lives on.
    Expiry,
    /// The store is away for long enough to fail this many calls in a row, and the leader stays.
    Outage(u32),
}

impl Interruption {
    /// Waits for one of the leader's writes, as a [`Trap`]. The receiver learns whose it was.
    pub fn set_trap(self, writes_to_pass: usize, lands: bool) -> oneshot::Receiver<Host> {
        let (sprung, victim) = oneshot::channel();
        let spring = Box::new(move |leader: Arc<Process>| {
            self.befall(&leader);
            let _ = sprung.send(leader.host);
        });
        *TRAP.lock() = Some(Trap { writes_to_pass, lands, spring });
        victim
    }

    pub fn befall(self, leader: &Arc<Process>) {
        match self {
            Interruption::Crash => {
                leader.kill();
                store::expire_sessions_of(leader);
            }
            Interruption::Expiry => store::expire_sessions_of(leader),
            Interruption::Outage(calls) => {
                let outage = Trouble::Isolated(Host::ZOOKEEPER).begin();
                kernel::after(store::PATIENCE * calls + Duration::from_secs(1), || drop(outage));
            }
        }
    }
}

impl Fault {
    pub async fn random() -> Fault {
        let leader = TRUTH.leader().await.unwrap().map(|address| Host::of(&address));
        let (nimbus, supervisor) = (pick(&NIMBUSES), pick(&SUPERVISORS));
        let [host, other] = [(); 2].map(|()| pick(&[leader.unwrap_or(nimbus), nimbus, supervisor]));
        let (delay_ms, step_ms) =
            (pick(&[20, 200, 2000]), pick(&[-3_600_000, -5000, 5000, 3_600_000]));
        pick(&[
            Fault::Crash(host),
            Fault::Crash(host),
            Fault::Stop(host),
            Fault::Freeze(host),
            Fault::PowerCut(host),
            Fault::Expire(host),
            Fault::KillWorker,
            Fault::FreezeWorker,
            Fault::Network(Trouble::Cut(host, other)),
            Fault::Network(Trouble::Cut(host, Host::ZOOKEEPER)),
            Fault::Network(Trouble::Isolated(host)),
            Fault::Network(Trouble::Isolated(Host::ZOOKEEPER)),
            Fault::Network(Trouble::Slow(host, delay_ms)),
            Fault::StepClock(host, step_ms),
            Fault::AtWrite(Interruption::Crash),
            Fault::AtWrite(Interruption::Crash),
            Fault::AtWrite(Interruption::Expiry),
            Fault::AtWrite(Interruption::Outage(1)),
            Fault::AtWrite(Interruption::Outage(2)),
        ])
    }

    pub async fn last(self, length: Duration) {
        log::info!("FAULT: {self:?} for {length:?}");
        let worker = Some(workers::alive()).filter(|all| !all.is_empty()).map(|all| pick(&all).1);
        match (self, worker) {
            (Fault::Crash(host), _) => {
                daemons::on(host).process.kill();
                start_after(host, length).await;
            }
            (Fault::Stop(host), _) => {
                let daemon = daemons::on(host);
                daemon.stop.cancel();
                daemon.process.ended().await;
                start_after(host, length).await;
            }
            (Fault::Freeze(host), _) => freeze(&daemons::on(host).process, length).await,
            (Fault::PowerCut(host), _) => {
                let _silent = Trouble::Isolated(host).begin();
                let workers = workers::alive().into_iter().map(|(_, process)| process);
                for process in
                    workers.chain([daemons::on(host).process]).filter(|it| it.host == host)
                {
                    process.kill();
                }
                start_after(host, length).await;
            }
            (Fault::Expire(host), _) => store::expire_sessions_of(&daemons::on(host).process),
            (Fault::KillWorker, Some(worker)) => worker.kill(),
            (Fault::FreezeWorker, Some(worker)) => freeze(&worker, length).await,
            (Fault::KillWorker | Fault::FreezeWorker, None) => {}
            (Fault::Network(trouble), _) => {
                let _troubled = trouble.begin();
                sleep(length).await;
            }
            (Fault::StepClock(host, step_ms), _) => {
                kernel::set_clock(host, step_ms);
                sleep(length).await;
                kernel::set_clock(host, 0);
            }
            (Fault::AtWrite(interruption), _) => {
                let (writes_to_pass, lands) = dice(|it| (it.usize(..25), it.bool()));
                let victim = interruption.set_trap(writes_to_pass, lands);
                sleep(length).await;
                *TRAP.lock() = None;
                if let Ok(host) = victim.await {
                    daemons::start(host);
                }
            }
        }
        log::info!("MENDED: {self:?}");
    }
}

async fn start_after(host: Host, length: Duration) {
    sleep(length).await;
    daemons::start(host);
}

async fn freeze(process: &Process, length: Duration) {
    process.set_frozen(true);
    sleep(length).await;
    process.set_frozen(false);
}
