//! Decides what to do next, from what is wanted and what is there. No I/O happens here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jstorm_common::cluster::AssignmentKind;

use super::backoff::Backoff;
use crate::assignments::{Share, Ticket, Wanted};

/// A worker that lasted this long was healthy, so its successor starts at once.
const STABLE_AFTER: Duration = Duration::from_secs(10);
const LAUNCH_DELAY_MAX: Duration = Duration::from_secs(30);
const KILLED_DELAY_MAX: Duration = Duration::from_millis(500);
const DOWNLOAD_DELAY_MAX: Duration = Duration::from_secs(5);
/// A bad jar is still tried again, since only one nimbus's copy may be damaged.
const BAD_JAR_DELAY_MAX: Duration = Duration::from_secs(3600);

/// Which state of a topology some files were downloaded for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edition {
    /// The assignment's.
    pub timestamp_ms: i64,
    /// The newest upgrade request, or 0.
    pub ticket: Ticket,
}

impl Edition {
    pub fn wanted_by(share: &Share) -> Edition {
        let ticket = share.upgrades.values().copied().max().unwrap_or(0);
        Edition { timestamp_ms: share.timestamp_ms, ticket }
    }

    fn serves(self, wanted: Edition) -> bool {
        self.timestamp_ms == wanted.timestamp_ms && self.ticket >= wanted.ticket
    }
}

/// A topology's files on this host.
#[derive(Debug, Default)]
pub struct Code {
    pub installed: Option<Edition>,
    /// The files were here before us, so a power failure may have left them incomplete.
    pub inherited: bool,
    pub downloading: bool,
    pub downloads: Backoff,
    /// The last download was for this, and its jar could not be unpacked.
    pub bad_jar: Option<Edition>,
    /// By port.
    pub launches: BTreeMap<u16, Backoff>,
}

#[derive(Debug)]
pub struct Worker {
    pub topology_id: String,
    pub port: u16,
    pub started: Instant,
    /// The newest ticket that its code serves.
    pub ticket: Ticket,
    pub stopping: bool,
    /// False once a stopping worker has closed its tasks and its port.
    pub holds_port: bool,
}

/// What is on this host.
#[derive(Debug, Default)]
pub struct Actual {
    /// By topology id.
    pub code: BTreeMap<String, Code>,
    /// By worker id.
    pub workers: BTreeMap<String, Worker>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Stop { worker_id: String, reason: &'static str },
    Download { topology_id: String },
    Launch { topology_id: String, port: u16 },
    RemoveCode { topology_id: String },
}

impl Actual {
    /// With `healthy` false, every worker is stopped and none is started.
    pub fn plan(&self, wanted: &Wanted, healthy: bool, now: Instant) -> Vec<Action> {
        let mut actions = Vec::new();
        for (worker_id, worker) in self.workers.iter().filter(|(_, worker)| !worker.stopping) {
            if let Some(reason) = self.reason_to_stop(worker, wanted, healthy) {
                actions.push(Action::Stop { worker_id: worker_id.clone(), reason });
            }
        }

        // A port is busy until its worker lets go. Of two topologies that claim one, the first to
        // get it keeps it.
        let holders = self.workers.values().filter(|worker| worker.holds_port);
        let mut busy: BTreeSet<u16> = holders.map(|worker| worker.port).collect();
        let absent = Code::default();
        for (id, share) in wanted.topologies.iter().filter(|_| healthy) {
            let code = self.code.get(id).unwrap_or(&absent);
            for port in share.slots.keys().filter(|_| code.can_launch(share)) {
                let due = code.launches.get(port).is_none_or(|backoff| backoff.allows(now));
                if due && busy.insert(*port) {
                    actions.push(Action::Launch { topology_id: id.clone(), port: *port });
                }
            }
            if code.needs_download(share, now) {
                actions.push(Action::Download { topology_id: id.clone() });
            }
        }

        for (id, code) in &self.code {
            let needed = wanted.topologies.contains_key(id) || wanted.unreadable.contains(id);
            // A worker that is shutting down still loads classes.
            let in_use = self.workers.values().any(|worker| worker.topology_id == *id);
            if !needed && !in_use && !code.downloading {
                actions.push(Action::RemoveCode { topology_id: id.clone() });
            }
        }
        actions
    }

    fn reason_to_stop(
        &self,
        worker: &Worker,
        wanted: &Wanted,
        healthy: bool,
    ) -> Option<&'static str> {
        let id = &worker.topology_id;
        if !healthy {
            return Some("the host is unhealthy");
        }
        if wanted.unreadable.contains(id) {
            return None;
        }
        let share = wanted.topologies.get(id);
        let Some(share) = share.filter(|share| share.slots.contains_key(&worker.port)) else {
            return Some("it is no longer assigned");
        };
        // It keeps running until the new code is here.
        let ticket = *share.upgrades.get(&worker.port)?;
        let installed = self.code.get(id)?.installed?;
        (worker.ticket < ticket && ticket <= installed.ticket).then_some("it is being upgraded")
    }

    /// When a back-off ends next.
    pub fn next_retry(&self, now: Instant) -> Option<Instant> {
        let backoffs =
            self.code.values().flat_map(|code| code.launches.values().chain([&code.downloads]));
        backoffs.filter_map(|backoff| backoff.retry_at).filter(|at| *at > now).min()
    }

    /// Whether the slot's workers have ended early more than once in a row.
    pub fn is_crashing(&self, topology_id: &str, port: u16) -> bool {
        let backoff = self.code.get(topology_id).and_then(|code| code.launches.get(&port));
        backoff.is_some_and(Backoff::is_repeating)
    }

    /// A worker that was `killed` from elsewhere is not kept waiting like one that crashes.
    pub fn worker_ended(&mut self, worker_id: &str, killed: bool, now: Instant) -> Option<Worker> {
        let worker = self.workers.remove(worker_id)?;
        if let Some(code) = self.code.get_mut(&worker.topology_id) {
            let backoff = code.launches.entry(worker.port).or_default();
            if worker.stopping || now - worker.started >= STABLE_AFTER {
                *backoff = Backoff::default();
            }
            if !worker.stopping {
                backoff.fail(now, if killed { KILLED_DELAY_MAX } else { LAUNCH_DELAY_MAX });
            }
        }
        Some(worker)
    }
}

impl Code {
    fn is_fresh(&self, share: &Share) -> bool {
        self.installed.is_some_and(|installed| installed.serves(Edition::wanted_by(share)))
    }

    /// A plain reassignment changes no code, so old files serve it when a download has failed.
    /// Otherwise an absent nimbus would keep the workers down.
    fn can_launch(&self, share: &Share) -> bool {
        let old_files_serve = self.installed.is_some()
            && self.downloads.failures > 0
            && share.kind == AssignmentKind::Assign;
        self.is_fresh(share) || old_files_serve
    }

    fn needs_download(&self, share: &Share, now: Instant) -> bool {
        let suspect = self.inherited && self.launches.values().any(Backoff::is_repeating);
        let bad_jar_replaced = self.bad_jar.is_some_and(|bad| bad != Edition::wanted_by(share));
        let due = bad_jar_replaced || self.downloads.allows(now);
        (!self.is_fresh(share) || suspect) && !self.downloading && due
    }

    pub fn jar_was_bad(&mut self, edition: Edition, now: Instant) {
        if self.bad_jar.replace(edition) != Some(edition) {
            self.downloads = Backoff::default();
        }
        self.downloading = false;
        self.downloads.fail(now, BAD_JAR_DELAY_MAX);
    }

    pub fn download_ended(&mut self, installed: Option<Edition>, now: Instant) {
        (self.downloading, self.bad_jar) = (false, None);
        if installed.is_none() {
            return self.downloads.fail(now, DOWNLOAD_DELAY_MAX);
        }
        // An update may be the cure for a crash, so it need not sit out the delay.
        if self.installed.is_some() {
            self.launches.clear();
        }
        (self.installed, self.inherited, self.downloads) = (installed, false, Backoff::default());
    }
}

#[cfg(test)]
mod tests {
    use jstorm_common::cluster::WorkerSlot;

    use super::*;

    /// Carries out plans on paper.
    struct Sim {
        actual: Actual,
        wanted: Wanted,
        healthy: bool,
        now: Instant,
    }

    impl Sim {
        fn running(ports: &[u16]) -> Sim {
            let (actual, wanted) = Default::default();
            let mut sim = Sim { actual, wanted, healthy: true, now: Instant::now() };
            sim.assign("a", ports);
            assert_eq!(sim.step(), ["download a"]);
            sim.finish_download("a");
            assert_eq!(sim.step().len(), ports.len());
            sim
        }

        fn assign(&mut self, id: &str, ports: &[u16]) {
            let slots = ports.iter().map(|port| (*port, WorkerSlot::default())).collect();
            self.wanted.topologies.insert(id.into(), Share { slots, ..Share::default() });
        }

        fn share(&mut self) -> &mut Share {
            self.wanted.topologies.get_mut("a").unwrap()
        }

        fn finish_download(&mut self, id: &str) {
            let edition = self.wanted.topologies.get(id).map(Edition::wanted_by);
            self.actual.code.get_mut(id).unwrap().download_ended(edition, self.now);
        }

        fn fail_download(&mut self) {
            self.actual.code.get_mut("a").unwrap().download_ended(None, self.now);
        }

        fn exit(&mut self, worker_id: &str) {
            self.actual.worker_ended(worker_id, false, self.now).unwrap();
        }

        fn step(&mut self) -> Vec<String> {
            let actions = self.actual.plan(&self.wanted, self.healthy, self.now);
            actions.into_iter().map(|action| self.apply(action)).collect()
        }

        fn apply(&mut self, action: Action) -> String {
            match action {
                Action::Stop { worker_id, .. } => {
                    self.actual.workers.get_mut(&worker_id).unwrap().stopping = true;
                    format!("stop {worker_id}")
                }
                Action::Download { topology_id } => {
                    self.actual.code.entry(topology_id.clone()).or_default().downloading = true;
                    format!("download {topology_id}")
                }
                Action::Launch { topology_id, port } => {
                    let id = format!("{topology_id}{port}");
                    let ticket = self.actual.code[&topology_id].installed.unwrap().ticket;
                    let started = self.now;
                    let worker = Worker {
                        topology_id,
                        port,
                        started,
                        ticket,
                        stopping: false,
                        holds_port: true,
                    };
                    self.actual.workers.insert(id.clone(), worker);
                    format!("launch {id}")
                }
                Action::RemoveCode { topology_id } => {
                    self.actual.code.remove(&topology_id);
                    format!("remove {topology_id}")
                }
            }
        }
    }

    const NOTHING: [&str; 0] = [];

    #[test]
    fn code_and_port_are_given_up_only_after_the_worker_has_gone() {
        let mut sim = Sim::running(&[1]);
        sim.wanted.topologies.clear();
        sim.assign("b", &[1]);
        assert_eq!(sim.step(), ["stop a1", "download b"]);
        sim.finish_download("b");
        assert_eq!(sim.step(), NOTHING);
        sim.exit("a1");
        assert_eq!(sim.step(), ["launch b1", "remove a"]);
    }

    #[test]
    fn a_crash_loop_slows_down_and_a_stable_worker_is_forgiven() {
        let mut sim = Sim::running(&[1]);
        sim.exit("a1");
        assert_eq!(sim.step(), ["launch a1"]);
        sim.exit("a1");
        assert_eq!(sim.step(), NOTHING);
        sim.now = sim.actual.next_retry(sim.now).unwrap();
        assert_eq!(sim.step(), ["launch a1"]);
        sim.now += STABLE_AFTER;
        sim.exit("a1");
        assert_eq!(sim.step(), ["launch a1"]);
    }

    #[test]
    fn a_worker_that_keeps_being_killed_keeps_returning_at_once() {
        let mut sim = Sim::running(&[1]);
        for _ in 0..20 {
            sim.actual.worker_ended("a1", true, sim.now).unwrap();
            sim.now += KILLED_DELAY_MAX;
            assert_eq!(sim.step(), ["launch a1"]);
        }
    }

    #[test]
    fn a_bad_jar_is_seldom_fetched_again_but_its_replacement_at_once() {
        let mut sim = Sim::running(&[1]);
        (sim.share().kind, sim.share().timestamp_ms) = (AssignmentKind::UpdateTopology, 1);
        let (bad, mut downloads) = (Edition::wanted_by(sim.share()), 0);
        for _ in 0..3600 {
            if sim.step() == ["download a"] {
                downloads += 1;
                sim.actual.code.get_mut("a").unwrap().jar_was_bad(bad, sim.now);
            }
            sim.now += Duration::from_secs(1);
        }
        assert_eq!((downloads, sim.step().len()), (15, 0));
        sim.share().timestamp_ms = 2;
        assert_eq!(sim.step(), ["download a"]);
    }

    #[test]
    fn inherited_files_are_downloaded_once_more_if_their_worker_keeps_crashing() {
        let mut sim = Sim::running(&[1]);
        sim.actual.code.get_mut("a").unwrap().inherited = true;
        for expected in [&["download a"][..], &[]] {
            sim.exit("a1");
            assert_eq!(sim.step(), ["launch a1"]);
            sim.exit("a1");
            assert_eq!(sim.step(), expected);
            sim.finish_download("a");
            assert_eq!(sim.step(), ["launch a1"]);
        }
    }

    #[test]
    fn an_unreadable_assignment_changes_nothing() {
        let mut sim = Sim::running(&[1]);
        sim.wanted = Wanted { unreadable: ["a".into()].into(), ..Wanted::default() };
        assert_eq!(sim.step(), NOTHING);
        sim.exit("a1");
        assert_eq!(sim.step(), NOTHING);
    }

    #[test]
    fn a_successor_starts_once_the_port_is_closed_and_the_old_code_stays_until_the_exit() {
        let mut sim = Sim::running(&[1]);
        sim.wanted.topologies.remove("a");
        sim.assign("b", &[1]);
        assert_eq!(sim.step(), ["stop a1", "download b"]);
        sim.finish_download("b");
        assert_eq!(sim.step(), NOTHING);
        sim.actual.workers.get_mut("a1").unwrap().holds_port = false;
        assert_eq!(sim.step(), ["launch b1"]);
        sim.exit("a1");
        assert_eq!(sim.step(), ["remove a"]);
    }

    #[test]
    fn a_second_claim_on_a_port_harms_neither_the_first_nor_other_ports() {
        let mut sim = Sim::running(&[1]);
        sim.assign("0", &[1, 2]);
        sim.step();
        sim.finish_download("0");
        assert_eq!(sim.step(), ["launch 02"]);
    }

    #[test]
    fn an_upgrade_restarts_the_listed_worker_once_the_code_is_here() {
        let mut sim = Sim::running(&[1, 2]);
        for ticket in [1, 2] {
            sim.share().upgrades.insert(2, ticket);
            assert_eq!(sim.step(), ["download a"]);
            sim.finish_download("a");
            assert_eq!(sim.step(), ["stop a2"]);
            sim.exit("a2");
            assert_eq!(sim.step(), ["launch a2"]);
            assert_eq!(sim.step(), NOTHING);
        }
    }

    #[test]
    fn without_a_nimbus_old_files_serve_a_move_but_not_an_update() {
        for (kind, expected) in [
            (AssignmentKind::Assign, &["launch a1", "download a"][..]),
            (AssignmentKind::UpdateTopology, &["download a"]),
        ] {
            let mut sim = Sim::running(&[1]);
            (sim.share().kind, sim.share().timestamp_ms) = (kind, 1);
            sim.exit("a1");
            assert_eq!(sim.step(), ["download a"]);
            sim.fail_download();
            assert_eq!(sim.step(), expected);
        }
    }

    #[test]
    fn an_unhealthy_host_runs_nothing_but_keeps_the_code() {
        let mut sim = Sim::running(&[1]);
        sim.healthy = false;
        assert_eq!(sim.step(), ["stop a1"]);
        sim.exit("a1");
        assert_eq!(sim.step(), NOTHING);
        sim.healthy = true;
        assert_eq!(sim.step(), ["launch a1"]);
    }
}
