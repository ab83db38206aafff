//! A finite Java topology's counts and user metrics, as the released client reads them.

use std::collections::BTreeMap;
use std::path::Path;

use jstorm_testkit::{Cluster, Signal, signal, topology_jar, wait_for, wait_until};

type Figures = BTreeMap<String, f64>;

/// Every figure of the one-day window, without the topology's id in its name.
fn read(cluster: &Cluster, jar: &Path) -> Figures {
    let all = cluster.java(jar, "metered.Read", &["metered", "86400"]).json();
    let figure = |(name, value): (&String, &serde_json::Value)| {
        let mut parts: Vec<_> = name.split('@').collect();
        assert!(parts.remove(1).starts_with("metered-"), "{name}");
        (parts.join("@"), value.as_f64().unwrap())
    };
    all.as_object().unwrap().iter().map(figure).collect()
}

/// The figures of the rows that match `pattern`, in which `*` stands for a task id.
fn matching(figures: &Figures, pattern: &str) -> Vec<f64> {
    let (start, end) = pattern.split_once('*').unwrap_or((pattern, ""));
    let is_id = |middle: &str| middle.chars().all(|digit| digit.is_ascii_digit());
    let matches = |name: &str| {
        name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).is_some_and(is_id)
    };
    figures.iter().filter(|(name, _)| matches(name)).map(|(_, &figure)| figure).collect()
}

const COUNTS: &[(&str, &[f64])] = &[
    ("CC@numbers@0@@sys@Emitted", &[10_000.0]),
    ("CC@numbers@0@@sys@Acked", &[9000.0]),
    ("CC@numbers@0@@sys@Failed", &[1000.0]),
    ("CC@judge@0@@sys@Acked", &[9000.0]),
    ("CC@judge@0@@sys@Failed", &[1000.0]),
    // The odd numbers, once for each of two targets.
    ("CC@judge@0@@sys@Emitted", &[10_000.0]),
    ("SC@judge@*@odd@sys@Emitted", &[10_000.0]),
    ("TC@audit@*@@sys@Acked", &[5000.0, 5000.0]),
    ("SC@audit@*@odd@sys@Acked", &[5000.0, 5000.0]),
    ("PC@@0@sys@Emitted", &[20_000.0]),
    ("PC@@0@sys@Acked", &[28_000.0]),
    ("CC@judge@0@@udf@sum", &[49_995_000.0]),
    ("TC@judge@*@@udf@sum", &[24_995_000.0, 25_000_000.0]),
    ("CH@judge@0@@udf@size", &[42.0]),
    ("TC@judge@*@@udf@withdrawn", &[]),
];

fn assert_counts(figures: &Figures) {
    for (pattern, expected) in COUNTS {
        assert_eq!(matching(figures, pattern), *expected, "{pattern}");
    }
}

#[test]
fn the_released_client_reads_exact_counts_and_user_metrics() {
    let cluster = Cluster::builder().conf("metered.unruly", true).start();
    let jar = topology_jar("tests/metrics/java");
    cluster.submit(&jar, "metered.Metered", &["metered", "2"]).ok();
    cluster.java(&jar, "metered.Upload", &[]).ok();

    let settled = |figures: &Figures| {
        let reached = |(pattern, expected): &(&str, &[f64])| {
            matching(figures, pattern).iter().sum::<f64>() >= expected.iter().sum()
        };
        COUNTS.iter().all(reached) && matching(figures, "TG@numbers@*@@udf@position") == [10_000.0]
    };
    let figures = wait_for("the run to be reported", || Some(read(&cluster, &jar)).filter(settled));
    assert_counts(&figures);
    for rate in
        ["CM@judge@0@@udf@pace", "CM@numbers@0@@sys@SendTps", "SM@audit@*@odd@sys@judge.RecvTps"]
    {
        assert!(matching(&figures, rate).first().is_some_and(|&rate| rate > 0.0), "{rate}");
    }

    // One audit task has a gauge that throws. The other has one that hangs, and too many names.
    assert_eq!(matching(&figures, "CC@audit@0@@invented@key-*").len(), 1000);
    wait_until("both tasks to be warned", || {
        let shown = cluster.jstorm(&["list", "metered"]).ok();
        shown.contains("the gauge broken gave no value")
            && shown.contains("a task has at most 1000 metrics")
    });

    // What `cleanup` counts can only arrive with a worker's last report.
    cluster.jstorm(&["deactivate", "metered"]).ok();
    let stopped = cluster.workers();
    stopped.iter().for_each(|&worker| signal(worker, Signal::SIGTERM));
    let restarted = |figures: &Figures| {
        matching(figures, "CC@judge@0@@life@cleanups") == [2.0]
            && matching(figures, "TG@numbers@*@@udf@position") == [0.0]
    };
    assert_counts(&wait_for("the old and new workers to report", || {
        Some(read(&cluster, &jar)).filter(restarted)
    }));
}
