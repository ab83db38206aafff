//! The faults of `docs/guarantees.md`. Each asserts its outcome and returns the times it took,
//! which the benchmarks print and the tests ignore.

use std::thread::sleep;
use std::time::Duration;

use jstorm_testkit::{Node, Role, Signal, is_running, signal, wait_until};

use super::audit::Flow;
use super::program::now_ms;
use super::rig::{JUDGED_AFTER, Rig};

pub type Times = Vec<(String, Duration)>;

pub fn worker_killed(rig: &mut Rig) -> Times {
    let mut times = Times::new();
    for index in 0..rig.flows.len() {
        let name = rig.flows[index].name.clone();
        let (victim, survivor) = (rig.worker(&name, 0), rig.worker(&name, 1));
        let fault_ms = now_ms();
        signal(victim, Signal::SIGKILL);
        rig.check();
        assert!(is_running(survivor) && rig.worker(&name, 0) != victim);
        times.push((format!("worker killed, {name}"), rig.flows[index].recovery(fault_ms)));
    }
    times
}

pub fn worker_paused(rig: &mut Rig) -> Times {
    let (before, victims) = (rig.placement(), workers_on(rig, 1));
    let fault_ms = signal_all(&victims, Signal::SIGSTOP);
    sleep(Duration::from_secs(10));
    signal_all(&victims, Signal::SIGCONT);
    let times = recoveries(rig, "worker paused for 10 s", fault_ms);
    assert_eq!(rig.placement(), before);
    times
}

pub fn worker_frozen(rig: &mut Rig) -> Times {
    let (survivors, victims) = (workers_on(rig, 0), workers_on(rig, 1));
    let fault_ms = signal_all(&victims, Signal::SIGSTOP);
    let times = recoveries(rig, "worker frozen", fault_ms);
    assert!(!victims.into_iter().any(is_running) && workers_on(rig, 0) == survivors);
    for flow in &rig.flows {
        rig.wait_for_cause(&flow.name, "wrote no heartbeat for 20 s");
    }
    times
}

/// The host falls silent, and closes no connection. It comes back once its work has moved.
pub fn host_lost(rig: &mut Rig, with_leader: bool) -> Times {
    let lost = if with_leader { rig.leader() } else { 1 - rig.leader() };
    let (survivors, victims) = (workers_on(rig, 1 - lost), workers_on(rig, lost));
    let mut host = victims.clone();
    host.extend([&rig.cluster.supervisors[lost], &rig.cluster.nimbuses[lost]].map(Node::pid));
    let fault_ms = signal_all(&host, Signal::SIGSTOP);
    let what = if with_leader { "host lost with the leader on it" } else { "host lost" };
    let times = recoveries(rig, what, fault_ms);

    signal_all(&host, Signal::SIGCONT);
    wait_until("the old workers to leave", || !victims.iter().copied().any(is_running));
    rig.wait_until_whole();
    rig.check();
    assert!(survivors.into_iter().all(is_running));
    times
}

pub fn leader_stopped(rig: &mut Rig, with: Signal) -> Times {
    let (before, leader) = (rig.placement(), rig.leader());
    let taken = rig.time_to_submit(|| signal(rig.cluster.nimbuses[leader].pid(), with));
    assert_ne!(rig.leader(), leader);
    rig.cluster.nimbuses[leader].daemon().wait();
    rig.cluster.start(Role::Nimbus, leader);
    rig.wait_until_whole();
    rig.check();
    assert_eq!(rig.placement(), before);
    let how = if with == Signal::SIGKILL { "killed" } else { "stopped" };
    vec![(format!("leader {how}, until a submit is accepted"), taken)]
}

pub fn supervisor_restarted(rig: &mut Rig) -> Times {
    undisturbed(rig, "supervisor restarted", |rig| {
        for (index, with) in [Signal::SIGTERM, Signal::SIGKILL].into_iter().enumerate() {
            rig.cluster.supervisors[index].stop(with);
            rig.flow_for(Duration::from_secs(1));
            rig.cluster.start(Role::Supervisor, index);
            rig.wait_for_adoption(index);
        }
    })
}

/// Sessions expire as a frozen server wakes. One that was killed takes them up again.
pub fn zookeeper_away(rig: &mut Rig, with: Signal, time: Duration) -> Times {
    let how = if with == Signal::SIGKILL { "down" } else { "frozen" };
    undisturbed(rig, &format!("ZooKeeper {how} for {time:?}"), |rig| {
        let server = rig.cluster.zookeeper.pid();
        signal(server, with);
        rig.flow_for(time);
        if with == Signal::SIGKILL {
            rig.cluster.zookeeper.stop();
            rig.cluster.zookeeper.resume();
        } else {
            signal(server, Signal::SIGCONT);
        }
        rig.wait_until_whole();
        rig.flow_for(JUDGED_AFTER);
        rig.time_to_submit(|| {});
    })
}

pub fn no_nimbus(rig: &mut Rig, time: Duration) -> Times {
    undisturbed(rig, &format!("no nimbus for {time:?}"), |rig| {
        rig.cluster.nimbuses.iter_mut().for_each(|node| node.stop(Signal::SIGKILL));
        rig.flow_for(time);
        (0..rig.cluster.nimbuses.len()).for_each(|index| rig.cluster.start(Role::Nimbus, index));
        rig.wait_until_whole();
        rig.flow_for(JUDGED_AFTER);
        rig.time_to_submit(|| {});
    })
}

/// Asserts that no process exits, no worker moves and no id fails.
pub fn undisturbed(rig: &mut Rig, what: &str, fault: impl FnOnce(&mut Rig)) -> Times {
    let fails = |rig: &Rig| Vec::from_iter(rig.flows.iter().map(|flow| flow.outcomes(false)));
    rig.check();
    let (before, fault_ms) = ((rig.placement(), fails(rig)), now_ms());
    fault(rig);
    rig.wait_until_whole();
    rig.check();
    assert_eq!((rig.placement(), fails(rig)), before, "{what}");
    for node in rig.cluster.nimbuses.iter_mut().chain(&mut rig.cluster.supervisors) {
        assert!(!node.daemon().has_exited(), "{what}: {} has exited", node.host);
    }
    let waits = rig.flows.iter_mut().map(|flow| (flow.longest_wait(fault_ms), &flow.name));
    waits.map(|(wait, name)| (format!("{what}, longest wait for an ack, {name}"), wait)).collect()
}

pub fn workers_on(rig: &Rig, supervisor: usize) -> Vec<u32> {
    rig.flows.iter().map(|flow| rig.worker(&flow.name, supervisor)).collect()
}

/// Returns when the first signal was sent.
pub fn signal_all(pids: &[u32], with: Signal) -> u64 {
    let sent_ms = now_ms();
    pids.iter().for_each(|pid| signal(*pid, with));
    sent_ms
}

fn recoveries(rig: &mut Rig, what: &str, fault_ms: u64) -> Times {
    rig.check();
    let time = |flow: &mut Flow| (format!("{what}, {}", flow.name), flow.recovery(fault_ms));
    rig.flows.iter_mut().map(time).collect()
}
