//! Faults against real processes, with a Java and a Rust topology that account for every id.
//!
//! The scenarios mostly wait for default timeouts, so they run side by side, each on a cluster of
//! its own. `JSTORM_TEST_SCENARIO` picks those whose names contain it.

mod audit;
mod chaos;
mod deaths;
mod disks;
mod false_deaths;
mod faults;
mod faulty_host;
mod program;
mod rig;

use std::env;
use std::time::Duration;

use jstorm_testkit::Signal;

use self::audit::Language;
use self::chaos::Chaos;
use self::rig::{Rig, side_by_side};

/// With these first arguments, this executable is the Rust topology. With more threads, the test
/// harness prints a line after a minute, and exits if a full disk refuses it.
const AS_PROGRAM: [&str; 5] =
    ["as_program", "--exact", "--ignored", "--nocapture", "--test-threads=1"];

const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn number_in(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().expect(variable))
}

#[test]
fn every_fault_is_repaired_and_nothing_is_lost() {
    side_by_side(&[
        ("workers", &|| {
            let mut rig = Rig::start();
            faults::worker_killed(&mut rig);
            faults::worker_paused(&mut rig);
            faults::worker_frozen(&mut rig);
            deaths::killed_twenty_times(&mut rig);
        }),
        ("daemons", &|| {
            let mut rig = Rig::start();
            faults::supervisor_restarted(&mut rig);
            faults::leader_stopped(&mut rig, Signal::SIGTERM);
            faults::leader_stopped(&mut rig, Signal::SIGKILL);
            faults::host_lost(&mut rig, false);
        }),
        ("bad ends", &|| {
            let mut rig = Rig::start();
            deaths::heap_filled(&mut rig);
            false_deaths::both_daemons_of_the_leaders_host_killed(&mut rig);
            deaths::hung_in_shutdown(rig);
            disks::stale_pids_and_lost_identities();
        }),
        ("truncated files", &|| {
            let mut rig = Rig::start();
            disks::truncated(&mut rig);
            faults::host_lost(&mut rig, true);
        }),
        ("chaos", &|| {
            let seed = number_in("JSTORM_TEST_SEED").unwrap_or(1);
            let time = Duration::ZERO;
            Chaos { seed, rounds_min: 5, time, in_namespaces: false, session_timeout_ms: 6000 }
                .run();
        }),
    ]);
}

#[test]
fn nothing_healthy_is_moved() {
    side_by_side(&[
        ("outage", &|| {
            faults::zookeeper_away(&mut Rig::start(), Signal::SIGSTOP, secs(25));
        }),
        ("clock", &|| false_deaths::clock_steps_a_slow_launch_and_new_leaders(secs(18))),
        ("full disk", &|| {
            disks::full();
            false_deaths::saturated(Language::Java, 200, 256 << 20, secs(3));
        }),
    ]);
}

#[test]
#[ignore = "takes 7 minutes"]
fn long_outages_and_a_long_idle_standby_move_nothing() {
    side_by_side(&[
        ("frozen", &|| drop(faults::zookeeper_away(&mut Rig::start(), Signal::SIGSTOP, secs(300)))),
        ("down", &|| drop(faults::zookeeper_away(&mut Rig::start(), Signal::SIGKILL, secs(300)))),
        ("no nimbus", &|| drop(faults::no_nimbus(&mut Rig::start(), secs(300)))),
        ("clock", &|| false_deaths::clock_steps_a_slow_launch_and_new_leaders(secs(240))),
    ]);
}

#[test]
#[ignore = "takes every core for 10 minutes"]
fn long_saturation_of_two_thousand_tasks_restarts_nothing() {
    let time = secs(number_in("JSTORM_TEST_SECONDS").unwrap_or(600));
    side_by_side(&[
        ("java", &|| false_deaths::saturated(Language::Java, 2000, 2 << 30, time)),
        ("rust", &|| false_deaths::saturated(Language::Rust, 2000, 2 << 30, time)),
    ]);
}

#[test]
#[ignore = "takes 30 minutes, and needs root for network namespaces"]
fn long_chaos_with_partitions_loses_nothing() {
    let seed = number_in("JSTORM_TEST_SEED").unwrap_or_else(|| fastrand::u64(..1_000_000));
    let time = secs(number_in("JSTORM_TEST_SECONDS").unwrap_or(1800));
    Chaos { seed, rounds_min: 1, time, in_namespaces: true, session_timeout_ms: 20_000 }.run();
}

#[test]
#[ignore = "no test, but the way into the topology that the tests submit"]
fn as_program() {
    let arguments = Vec::from_iter(env::args().skip(1));
    if arguments.iter().take(AS_PROGRAM.len()).eq(AS_PROGRAM) {
        program::main(&arguments[AS_PROGRAM.len()..]).unwrap();
    }
}
