//! The time from each fault until acks flow and no record is overdue, on default settings.
//!
//! The scenarios are the tests' own. One run takes five minutes, for the outages.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/recovery/audit.rs"]
mod audit;
#[path = "../tests/recovery/faults.rs"]
mod faults;
#[path = "../tests/recovery/program.rs"]
pub mod program;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/recovery/rig.rs"]
mod rig;

use std::time::Duration;

use jstorm_testkit::{Flavor, Signal};

use self::rig::{Rig, side_by_side};
use crate::frame::{Case, Measure, Options, tuned_cluster};

/// The first argument of this executable when it is the topology.
pub const AS_PROGRAM: [&str; 1] = ["audited-program"];
/// Longer than any timeout in the defaults.
const OUTAGE: Duration = Duration::from_secs(250);

pub fn cases() -> Vec<Case> {
    vec![Case::ours("recovery", measure)]
}

fn measure(options: &Options) -> Vec<Measure> {
    let warm_up = options.warm_up;
    let start = || {
        let mut rig = Rig::start_with(tuned_cluster(Flavor::Ours).nimbuses(2).supervisors(2));
        // The other clusters finish starting meanwhile.
        rig.flow_for(warm_up);
        rig
    };
    let repairs = || {
        let rig = &mut start();
        let times = [
            faults::worker_paused(rig),
            faults::worker_killed(rig),
            faults::worker_frozen(rig),
            faults::supervisor_restarted(rig),
            faults::leader_stopped(rig, Signal::SIGTERM),
            faults::leader_stopped(rig, Signal::SIGKILL),
            faults::host_lost(rig, false),
            faults::host_lost(&mut start(), true),
        ];
        times.concat()
    };
    let times = side_by_side(&[
        ("repairs", &repairs),
        ("ZooKeeper down", &|| faults::zookeeper_away(&mut start(), Signal::SIGKILL, OUTAGE)),
        ("ZooKeeper frozen", &|| faults::zookeeper_away(&mut start(), Signal::SIGSTOP, OUTAGE)),
        ("no nimbus", &|| faults::no_nimbus(&mut start(), OUTAGE)),
    ]);
    let measure =
        |(what, time): (String, Duration)| Measure::cost(&format!("s, {what}"), time.as_secs_f64());
    times.concat().into_iter().map(measure).collect()
}
