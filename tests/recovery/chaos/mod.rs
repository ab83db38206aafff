//! Seeded faults against real processes. A round deals up to three, lets them last, undoes them,
//! and checks that the cluster mends itself and has kept its guarantees.

mod network;
mod world;

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jstorm_testkit::{Daemon, Signal, signal};

use self::world::{HOSTS, NIMBUSES, SUPERVISORS, World, ZOOKEEPERS};
use crate::faults::signal_all;

pub struct Chaos {
    pub seed: u64,
    pub rounds_min: u32,
    pub time: Duration,
    pub in_namespaces: bool,
    pub session_timeout_ms: i32,
}

/// A worker is a supervisor's host, and a number that picks among the workers there.
#[derive(Debug)]
enum Fault {
    KillWorker(usize, usize),
    FreezeWorker(usize, usize),
    StopDaemon(usize, Signal),
    FreezeDaemon(usize),
    /// With its workers.
    KillHost(usize),
    FreezeHost(usize),
    /// All ZooKeeper servers but this one.
    KillQuorum(usize),
    /// What an operator asks for meanwhile. It may be refused, but must do no harm.
    Request(Vec<&'static str>),
    /// These hosts from all others.
    Partition(BTreeSet<usize>),
    /// From the first to the second only.
    CutLink(usize, usize),
}

/// What a round has to undo.
#[derive(Default)]
struct Damage {
    frozen: Vec<u32>,
    stopped: BTreeSet<usize>,
    requests: Vec<Daemon>,
}

impl Chaos {
    pub fn run(&self) {
        eprintln!("chaos with JSTORM_TEST_SEED={}", self.seed);
        let mut world = World::start(self.in_namespaces, self.session_timeout_ms);
        let (mut dice, began, mut round) = (Rng::with_seed(self.seed), Instant::now(), 0);
        while round < self.rounds_min || began.elapsed() < self.time {
            round += 1;
            let faults = Vec::from_iter((0..dice.usize(1..=3)).map(|_| self.draw(&mut dice)));
            let session_ms = self.session_timeout_ms as u64;
            let longest_ms = if dice.bool() { session_ms / 4 } else { session_ms * 5 / 2 };
            let time = Duration::from_millis(dice.u64(..longest_ms));
            eprintln!("{:5.0?} round {round}: {faults:?} for {time:.1?}", began.elapsed());
            let mut damage = Damage::default();
            for fault in &faults {
                damage.deal(fault, &mut world);
                sleep(time / faults.len() as u32);
            }
            damage.undo(&mut world);
            world.check();
        }
        for flow in &world.flows {
            let [acked, failed] = [true, false].map(|acked| flow.outcomes(acked));
            eprintln!("{}: {acked} ids acked and {failed} failed in {round} rounds", flow.name);
        }
    }

    fn draw(&self, dice: &mut Rng) -> Fault {
        let daemons = [ZOOKEEPERS, NIMBUSES, NIMBUSES, SUPERVISORS][dice.usize(..4)].clone();
        let (daemon, supervisor) = (dice.usize(daemons), dice.usize(SUPERVISORS));
        let name = ["java", "rust"][dice.usize(..2)];
        match dice.usize(..if self.in_namespaces { 15 } else { 10 }) {
            0 => Fault::KillWorker(supervisor, dice.usize(..100)),
            1 => Fault::FreezeWorker(supervisor, dice.usize(..100)),
            2 => Fault::StopDaemon(daemon, Signal::SIGTERM),
            3 => Fault::StopDaemon(daemon, Signal::SIGKILL),
            4 => Fault::FreezeDaemon(daemon),
            5 => Fault::KillHost(supervisor),
            6 => Fault::FreezeHost(supervisor),
            7 => Fault::KillQuorum(dice.usize(ZOOKEEPERS)),
            8 => Fault::Request(vec!["rebalance", name, "-r", "1"]),
            9 => Fault::Request(vec!["restart", name]),
            10 | 11 => Fault::Partition([daemon].into()),
            12 | 13 => Fault::Partition(HOSTS.filter(|_| dice.bool()).collect()),
            _ => Fault::CutLink(supervisor, dice.usize(HOSTS)),
        }
    }
}

impl Damage {
    fn deal(&mut self, fault: &Fault, world: &mut World) {
        let worker = |host: usize, pick: usize| {
            let workers = world.workers(host);
            workers.get(pick % workers.len().max(1)).copied()
        };
        let cut = |from, to| world.network.as_ref().unwrap().cut(&world.sandbox, from, to);
        match *fault {
            Fault::KillWorker(host, pick) => {
                worker(host, pick).into_iter().for_each(|pid| signal(pid, Signal::SIGKILL));
            }
            Fault::FreezeWorker(host, pick) => self.freeze(worker(host, pick)),
            Fault::StopDaemon(host, with) => self.stop(world, host, with),
            Fault::FreezeDaemon(host) => self.freeze_daemon(world, host),
            Fault::KillHost(host) => {
                self.stop(world, host, Signal::SIGKILL);
                signal_all(&world.workers(host), Signal::SIGKILL);
            }
            Fault::FreezeHost(host) => {
                self.freeze_daemon(world, host);
                self.freeze(world.workers(host));
            }
            Fault::KillQuorum(spared) => {
                for host in ZOOKEEPERS.filter(|host| *host != spared) {
                    self.stop(world, host, Signal::SIGKILL);
                }
            }
            Fault::Request(ref words) => {
                let output = world.sandbox.path().join("requests.out");
                self.requests.push(Daemon::start(world.jstorm().args(words), &output));
            }
            Fault::Partition(ref side) => {
                for (&inside, outside) in side.iter().flat_map(|it| HOSTS.map(move |to| (it, to))) {
                    if !side.contains(&outside) {
                        cut(inside, outside);
                        cut(outside, inside);
                    }
                }
            }
            Fault::CutLink(from, to) => cut(from, to),
        }
    }

    fn stop(&mut self, world: &mut World, host: usize, with: Signal) {
        if self.stopped.insert(host) {
            let daemon = world.daemon(host);
            assert!(!daemon.has_exited(), "host {host} has exited:\n{}", daemon.output());
            signal(daemon.pid(), Signal::SIGCONT);
            self.frozen.retain(|pid| *pid != daemon.pid());
            daemon.stop(with);
        }
    }

    fn freeze_daemon(&mut self, world: &mut World, host: usize) {
        self.freeze((!self.stopped.contains(&host)).then(|| world.daemon(host).pid()));
    }

    fn freeze(&mut self, pids: impl IntoIterator<Item = u32>) {
        self.frozen.extend(pids.into_iter().inspect(|pid| signal(*pid, Signal::SIGSTOP)));
    }

    fn undo(self, world: &mut World) {
        world.network.iter().for_each(|network| network.heal(&world.sandbox));
        signal_all(&self.frozen, Signal::SIGCONT);
        self.stopped.into_iter().for_each(|host| world.spawn(host));
        for mut request in self.requests {
            request.wait();
        }
    }
}
