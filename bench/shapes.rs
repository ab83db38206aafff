//! Topologies of many shapes, with values of many kinds, whose bolts only pass tuples on.

use std::time::{Duration, Instant};

use jstorm_testkit::{Flavor, Jdk, Reports, wait_until};

use crate::frame::{Case, Measure, Options, tuned_cluster};
use crate::peers::Platform;
use crate::usage::per_second;
use crate::word_count;

const STOCK_DRAIN_MAX: Duration = Duration::from_secs(5);

/// Each with its options for `Shapes.java`.
const SHAPES: [(&str, &str); 19] = [
    ("10-bytes", "workers=2 bytes=10"),
    ("1-kB", "workers=2 bytes=1000"),
    ("100-kB", "workers=2 bytes=100000 pending=1000"),
    ("1-MB", "workers=2 bytes=1000000 pending=100"),
    ("non-ascii-text", "workers=2 text=100"),
    ("50-fields", "workers=2 fields=50"),
    ("shuffle-grouping", "workers=2 grouping=shuffle"),
    ("local-or-shuffle-grouping", "workers=2 grouping=localOrShuffle"),
    ("all-grouping", "workers=2 grouping=all"),
    ("global-grouping", "workers=2 grouping=global"),
    ("direct-grouping", "workers=2 grouping=direct"),
    ("custom-grouping", "workers=2 grouping=custom"),
    ("chain-of-10", "chain=10"),
    ("fan-out-of-100", "grouping=all tasks=100"),
    ("500-tasks", "chain=2 tasks=250"),
    ("4-workers", "workers=4 chain=2 tasks=4"),
    ("skewed-keys", "workers=2 tasks=4 skewed=1"),
    ("other-threads", "chain=2 threads=1 pending=10000"),
    ("windows", "window=1000"),
];

pub fn cases() -> Vec<Case> {
    let on = |jdk: fn() -> Jdk, name: &str, settings: &'static str| {
        Case::new(&format!("shapes/{name}"), move |flavor, options| {
            let mut cluster = tuned_cluster(flavor).jdk(jdk());
            if flavor == Flavor::Stock {
                // Under a flood, its flow control between workers can deadlock.
                cluster = cluster.conf("topology.backpressure.enable", false);
                if settings.contains("bytes=100000") {
                    cluster = cluster.conf("task.msg.batch.size", 4);
                }
            }
            measure(&cluster.start(), flavor, settings, options)
        })
    };
    let shapes = SHAPES.into_iter().map(|(name, settings)| on(Jdk::oldest, name, settings));
    shapes.chain([on(Jdk::installed, "installed-jdk", "workers=2 chain=2 text=20")]).collect()
}

fn measure(on: &dyn Platform, flavor: Flavor, settings: &str, options: &Options) -> Vec<Measure> {
    let reports = Reports::new(on.sandbox(), "shapes");
    let mut arguments = vec![reports.folder.display().to_string()];
    arguments.extend(settings.split(' ').map(String::from));
    on.submit(&on.jar(&["bench/java/shapes", word_count::SOURCES]), "example.Shapes", &arguments);
    let rate = per_second(&reports, "arrived", 1, options);
    reports.stop();
    let missing = || reports.total("sent").saturating_sub(reports.total("arrived"));
    let (stopped, mut measures) =
        (Instant::now(), vec![Measure::rate("thousand tuples/s", rate / 1000.0)]);
    let has_drained = || reports.total("exhausted") == 1 && missing() == 0;
    if flavor == Flavor::Ours {
        wait_until("every tuple to arrive", has_drained);
        assert_eq!([reports.total("arrived"), reports.total("failed")], [reports.total("sent"), 0]);
    } else {
        // Stock can stall, or queue minutes of work. Its rate is shown all the same.
        wait_until("stock to drain", || has_drained() || stopped.elapsed() > STOCK_DRAIN_MAX);
        if missing() > 0 {
            measures.push(Measure::cost("tuples missing after the end", missing() as f64));
        }
    }
    measures
}
