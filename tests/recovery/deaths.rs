//! Workers that do die, again and again or badly.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use jstorm_testkit::{Signal, is_running, wait_for, wait_until};

use crate::audit::Language;
use crate::faults::{signal_all, workers_on};
use crate::rig::Rig;

pub fn kill_all(workers: &[u32]) {
    signal_all(workers, Signal::SIGKILL);
    wait_until("the workers to die", || !workers.iter().copied().any(is_running));
}

/// The delays run from before a worker has read its launch file to when it works.
pub fn killed_twenty_times(rig: &mut Rig) {
    let survivors = workers_on(rig, 1);
    for round in 0..20 {
        let victims = workers_on(rig, 0);
        match round % 10 {
            9 => rig.check(),
            step => sleep(Duration::from_millis(step * step * 10)),
        }
        kill_all(&victims);
    }
    rig.check();
    assert_eq!(workers_on(rig, 1), survivors);
}

pub fn heap_filled(rig: &mut Rig) {
    let java = rig.flows.iter().find(|flow| flow.language == Language::Java).unwrap();
    let before = [0, 1].map(|supervisor| rig.worker(&java.name, supervisor));
    java.switch("fill-heap", true);
    rig.wait_for_cause(&java.name, "OutOfMemoryError: Java heap space");
    rig.check();
    assert_eq!(before.into_iter().filter(|pid| is_running(*pid)).count(), 1);
}

/// Clean-ups wait for a child, and Java's shutdown hook sleeps. One supervisor is not there to help.
pub fn hung_in_shutdown(mut rig: Rig) {
    let unwatched = rig.worker("java", 0);
    let mut processes = rig.cluster.workers();
    rig.cluster.supervisors[0].stop(Signal::SIGTERM);
    for flow in &rig.flows {
        flow.switch("hang", true);
        rig.cluster.kill(&flow.name);
        let children =
            wait_for("three children", || Some(flow.files("child-")).filter(|it| it.len() == 3));
        let pid = |file: &PathBuf| file.to_str()?.rsplit('-').next()?.parse::<u32>().ok();
        processes.extend(children.iter().map(|file| pid(file).unwrap()));
    }
    wait_until("the worker without a supervisor to end itself", || !is_running(unwatched));
    rig.cluster.supervisors[0].spawn();
    wait_until("the workers and their children to go", || {
        !processes.iter().copied().any(is_running)
    });
}
