//! Rates from tasks' reports, and what processes use.

use std::fs;
use std::thread::sleep;

use jstorm_testkit::{Reports, wait_until};

use crate::frame::Options;

/// Linux reports CPU time in hundredths of a second on every architecture.
const TICKS_PER_SECOND: f64 = 100.0;

/// The growth of a counter, once `tasks` tasks have counted something and have warmed up.
pub fn per_second(reports: &Reports, counter: &str, tasks: usize, options: &Options) -> f64 {
    // Each task stamps its own total, so the rate does not depend on when we look.
    let samples = || -> Vec<(f64, f64)> {
        let tasks = reports.progress().into_iter();
        tasks.filter_map(|task| Some((*task.get(counter)? as f64, task["millis"] as f64))).collect()
    };
    wait_until("tuples to flow", || {
        let samples = samples();
        samples.len() >= tasks && samples.iter().any(|(total, _)| *total > 0.0)
    });
    sleep(options.warm_up);
    let before = samples();
    sleep(options.seconds);
    let after = samples();
    assert_eq!(before.len(), after.len(), "some tasks started late; lengthen --warm-up");
    let spans = before.iter().zip(&after).map(|(from, to)| (to.0 - from.0, to.1 - from.1));
    let (counted, millis) = spans.fold((0.0, 0.0), |sum, span| (sum.0 + span.0, sum.1 + span.1));
    counted / (millis / after.len() as f64) * 1000.0
}

pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}
