//! A bolt is slow for a while: do its ticks keep time, and how soon is the full rate back?

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jstorm_testkit::{Flavor, Reports};

use crate::frame::{Case, Measure, Options, tuned_cluster};
use crate::peers::Platform;
use crate::usage::per_second;
use crate::word_count;

const TICKS_PER_SECOND: f64 = 10.0;
/// The rate counts as back at this share of what it was.
const FULL: f64 = 0.8;

pub fn cases() -> Vec<Case> {
    vec![Case::ours("overload", measure)]
}

fn measure(options: &Options) -> Vec<Measure> {
    let cluster = tuned_cluster(Flavor::Ours).start();
    let reports = Reports::new(cluster.sandbox(), "flood");
    let arguments = ["flood", reports.folder.to_str().unwrap(), "2", "1", "small", "1"];
    let jar = cluster.jar(&["tests/spine/flow", word_count::SOURCES]);
    cluster.submit(&jar, "example.Flood", &arguments).ok();
    let full_rate = per_second(&reports, "executed", 1, options);

    let slow = reports.folder.join("slow");
    fs::write(&slow, "").unwrap();
    let ticks = per_second(&reports, "ticks", 1, options);
    fs::remove_file(slow).unwrap();
    let (ended, mut earlier) = (Instant::now(), sample(&reports));
    loop {
        sleep(Duration::from_millis(20));
        let later = sample(&reports);
        if later.0 > earlier.0 && (later.1 - earlier.1) / (later.0 - earlier.0) >= FULL * full_rate
        {
            break;
        }
        assert!(ended.elapsed() < Duration::from_secs(60), "the full rate did not come back");
        earlier = later;
    }
    vec![
        Measure::cost("s until the full rate", ended.elapsed().as_secs_f64()),
        Measure::rate("share of due ticks", ticks / TICKS_PER_SECOND),
    ]
}

/// The slow bolt's seconds and tuples.
fn sample(reports: &Reports) -> (f64, f64) {
    let drain = reports.progress().into_iter().find(|task| task.contains_key("executed")).unwrap();
    (drain["millis"] as f64 / 1000.0, drain["executed"] as f64)
}
