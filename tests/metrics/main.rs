//! A finite Java topology's metrics, as the released client, Prometheus, the UI's API and a
//! registered consumer get them.

mod slow_bolt;
mod web;

use std::collections::BTreeMap;
use std::path::Path;

use jstorm_testkit::{Cluster, Signal, files_under, signal, topology_jar, wait_for, wait_until};

use self::web::Web;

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

/// Each component's tuples emitted, received, acked and failed.
const TOTALS: [(&str, [i64; 4]); 3] = [
    ("numbers", [10_000, 0, 9000, 1000]),
    ("judge", [10_000, 10_000, 9000, 1000]),
    ("audit", [0, 10_000, 10_000, 0]),
];

fn assert_same_counts_over_http(web: &Web) {
    let (scrape, topology) = (web.scrape(), web.topology("metered"));
    for (component, totals) in TOTALS {
        let labels = format!(r#"topology="metered",component="{component}""#);
        for (name, total) in ["emitted", "received", "acked", "failed"].into_iter().zip(totals) {
            assert_eq!(web::figures(&topology, component)[name], total, "{component} {name}");
            assert_eq!(scrape.values(&format!("{name}_total"), &labels), [total as f64], "{name}");
            let of_tasks = scrape.values(&format!("task_{name}_total"), &labels);
            assert_eq!(of_tasks.iter().sum::<f64>(), total as f64, "{component} {name}");
        }
    }
    assert_eq!([&topology["figures"]["acked"], &topology["figures"]["failed"]], [9000, 1000]);
    assert_eq!(scrape.values("stream_received_total", r#""judge",stream="odd""#), [10_000.0]);
    assert_eq!(scrape.values("user_events_total", r#"name="sum""#), [49_995_000.0]);
    scrape.assert_valid();
}

fn assert_stocks_other_rows(figures: &Figures) {
    let mean_micros = |name: &str| matching(figures, name)[0];
    assert!(mean_micros("CH@audit@0@@sys@ExecutorTime") > 50.0, "a fifth take 1,000 or more");
    for name in [
        "numbers@0@@sys@ProcessLatency",
        "judge@0@@sys@ProcessLatency",
        "numbers@0@@sys@ExecutorTime",
    ] {
        assert!(mean_micros(&format!("CH@{name}")) > 0.0, "{name}");
    }
    assert_eq!(matching(figures, "TH@audit@*@@sys@TupleLifeCycle").len(), 2);
    assert_eq!(matching(figures, "TG@numbers@*@@sys@PendingNum"), [0.0]);
    assert_eq!(matching(figures, "TG@judge@*@@sys@ExecutorQueue"), [0.0, 0.0]);
    for (kind, name) in [("G", "MemoryUsed"), ("G", "HeapMemory"), ("M", "NettyCliSendSpeed")] {
        let of_workers = figures.iter().filter(|(row, _)| {
            row.starts_with(&format!("W{kind}@127.")) && row.ends_with(&format!("@sys@{name}"))
        });
        let of_workers: Vec<_> = of_workers.map(|(_, &figure)| figure).collect();
        assert!(of_workers.len() == 2 && of_workers.iter().all(|&it| it > 0.0), "{name}");
        assert!(figures[&format!("P{kind}@@0@sys@{name}")] > 0.0, "{name}");
    }
}

/// The sum of the values that the consumers got for a component's data point.
fn consumed(folder: &Path, point: &str) -> i64 {
    let texts = files_under(folder).into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    let text: String = texts.collect();
    text.lines().filter_map(|line| line.strip_prefix(point)?.trim().parse::<i64>().ok()).sum()
}

#[test]
fn every_reader_gets_exact_counts_and_user_metrics() {
    let cluster = Cluster::builder().conf("metered.unruly", true).start();
    let jar = topology_jar("tests/metrics/java");
    let (points, nimbus) = (cluster.sandbox().dir("points"), &cluster.nimbuses[0]);
    let web = Web(nimbus.http_address());
    cluster.submit(&jar, "metered.Metered", &["metered", "2", points.to_str().unwrap()]).ok();
    cluster.java(&jar, "metered.Upload", &[]).ok();

    let settled = |figures: &Figures| {
        let reached = |(pattern, expected): &(&str, &[f64])| {
            matching(figures, pattern).iter().sum::<f64>() >= expected.iter().sum()
        };
        COUNTS.iter().all(reached)
            && matching(figures, "TG@numbers@*@@udf@position") == [10_000.0]
            && matching(figures, "TG@judge@*@@registered@answer") == [42.0, 42.0]
            && matching(figures, "TG@numbers@*@@sys@PendingNum") == [0.0]
    };
    let figures = wait_for("the run to be reported", || Some(read(&cluster, &jar)).filter(settled));
    assert_counts(&figures);
    assert_same_counts_over_http(&web);
    assert_stocks_other_rows(&figures);
    let quoted = r#"name="a \"quoted\" \\ name\n""#;
    assert_eq!(web.scrape().values("user_events_total", quoted), [2.0]);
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
    assert_same_counts_over_http(&web);
    wait_until("both consumers to clean up", || consumed(&points, "worker cleanups") == 2);
    for (point, total) in [
        ("judge judged", 10_000),
        ("judge __execute-count/numbers:default", 10_000),
        ("judge __emit-count/odd", 10_000),
        ("numbers __ack-count/default", 9000),
        ("numbers __fail-count/default", 1000),
    ] {
        assert_eq!(consumed(&points, point), total, "{point}");
    }
}
