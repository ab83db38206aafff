//! What looks like a death, and must move nothing.

use std::time::Duration;

use jstorm_common::cluster::now_ms;
use jstorm_common::local::{LocalDir, files};
use jstorm_testkit::{Cluster, Role, Signal, wait_until};

use crate::audit::{Flow, Language};
use crate::faults::{self, undisturbed, workers_on};
use crate::faulty_host::FaultyHost;
use crate::rig::{JUDGED_AFTER, Rig, workers_of};

const DAY_SECS: i64 = 86_400;

/// The standby idles for longer than the `task_timeout`, with a launch hanging on other slots.
pub fn clock_steps_a_slow_launch_and_new_leaders(task_timeout: Duration) {
    let mut cluster = Rig::builder()
        .conf("nimbus.task.timeout.secs", task_timeout.as_secs() as i64)
        .conf("nimbus.task.launch.secs", 3600)
        .conf("worker.stop.without.supervisor", true)
        .conf("container.heartbeat.frequence", 1)
        .prepare();
    let Cluster { nimbuses, supervisors, .. } = &mut cluster;
    let hosts = Vec::from_iter(nimbuses.iter_mut().chain(supervisors).map(FaultyHost::of));
    cluster.start_all();
    let mut rig = Rig::on(cluster);
    let mut slow = Flow::new(&rig.cluster, "slow", Language::Rust);
    slow.switch("slow-prepare", true);
    rig.submit(&slow, 1, 0);
    wait_until("the slow worker to be launched", || rig.cluster.workers().len() == 5);

    undisturbed(&mut rig, "steps of the clock", |rig| {
        for [nimbus_days, supervisor_days] in [[0, 1], [3, -1], [-3, 0]] {
            hosts[0].set_clock_ahead(nimbus_days * DAY_SECS);
            hosts[2].set_clock_ahead(supervisor_days * DAY_SECS);
            let beats =
                LocalDir::new(rig.cluster.supervisors[0].local_dir()).supervisor_heartbeat();
            wait_until("the supervisor to show the new time", || {
                let newest = files::numbers::<i64>(&beats).unwrap().pop();
                let shifted_secs = now_ms() / 1000 + supervisor_days * DAY_SECS;
                newest.is_some_and(|secs| (secs - shifted_secs).abs() < 3600)
            });
            rig.flow_for(task_timeout / 3);
        }
    });
    undisturbed(&mut rig, "failover, and a nimbus restart", |rig| {
        for leader in [0, 1] {
            assert_eq!(rig.leader(), leader);
            rig.cluster.nimbuses[leader].stop(Signal::SIGTERM);
            wait_until("the standby to lead", || rig.leader() != leader);
            rig.cluster.start(Role::Nimbus, leader);
            rig.flow_for(if leader == 0 { JUDGED_AFTER } else { Duration::ZERO });
        }
    });

    // Nor does the slow launch hold up another on its host.
    let launches =
        |rig: &Rig| [0, 1].map(|index| workers_of(&rig.cluster.supervisors[index], "slow"));
    let before = launches(&rig);
    faults::signal_all(&[workers_on(&rig, 0), workers_on(&rig, 1)].concat(), Signal::SIGKILL);
    rig.check();
    slow.switch("slow-prepare", false);
    slow.check();
    assert_eq!(launches(&rig), before);
}

/// The standby takes this host for lost unless its workers report at once.
pub fn both_daemons_of_the_leaders_host_killed(rig: &mut Rig) {
    undisturbed(rig, "the leader and its supervisor killed", |rig| {
        let host = rig.leader();
        rig.cluster.supervisors[host].stop(Signal::SIGKILL);
        rig.cluster.nimbuses[host].stop(Signal::SIGKILL);
        wait_until("the standby to lead", || rig.leader() != host);
        rig.flow_for(Duration::from_secs(12));
        rig.cluster.start(Role::Nimbus, host);
        rig.cluster.start(Role::Supervisor, host);
    });
}

/// Every core is kept busy by `tasks` bolts, while the audited records flow beside them.
pub fn saturated(language: Language, tasks: usize, heap_bytes: i64, time: Duration) {
    let cluster = Rig::builder().conf("worker.memory.size", heap_bytes).start();
    let flow = Flow::new(&cluster, "saturated", language);
    let mut rig = Rig { flows: vec![flow], cluster };
    rig.submit(&rig.flows[0], 2, tasks);
    rig.check();
    let thousands_acked = |rig: &Rig| -> u64 {
        rig.flows[0].files("flood-").iter().map(|file| file.metadata().unwrap().len()).sum()
    };
    let (before, mut acked) = (rig.placement(), 0);
    for _ in 0..5 {
        std::thread::sleep(time / 5);
        wait_until("the flood to go on", || thousands_acked(&rig) > acked);
        acked = thousands_acked(&rig);
    }
    rig.check();
    assert_eq!(rig.placement(), before);
    assert_eq!(rig.flows[0].files("source-").len(), 2, "a worker started again");
    eprintln!("{language:?}: {tasks} tasks acked {acked} thousand tuples with no restart");
}
