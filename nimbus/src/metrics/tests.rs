//! Stock's rows, from reports on a clock of their own.

use jstorm_thrift::types::{Distribution, MetricSample, MetricSnapshot, MetricValue, TaskSamples};

use super::*;

const ID: &str = "words-1-1";
/// Not on a clock minute.
const START_MS: i64 = 1_800_000_017_000;
const EMITTED: &str = "CC@words-1-1@split@0@@sys@Emitted";

fn emitted(count: i64) -> MetricSample {
    let stream = Some("default".to_owned());
    MetricSample { group: "sys".into(), stream, ..user("Emitted", MetricValue::Counter(count)) }
}

fn user(name: &str, value: MetricValue) -> MetricSample {
    MetricSample {
        group: "udf".into(),
        name: name.into(),
        value,
        stream: None,
        source: None,
        began_ms: None,
    }
}

/// A run of task `task_id` that began `began_secs` after `START_MS`.
struct Run {
    task_id: i32,
    began_secs: i64,
}

const FIRST: Run = Run { task_id: 3, began_secs: -1 };

impl Run {
    fn report(&self, metrics: &Metrics, secs: i64, samples: Vec<MetricSample>) -> usize {
        let (task_id, incarnation, uptime_ms) =
            (self.task_id, self.began_secs, (secs - self.began_secs) * 1000);
        let tasks = vec![TaskSamples {
            task_id,
            component: "split".into(),
            incarnation,
            uptime_ms,
            samples,
            load: None,
        }];
        let report = WorkerReport {
            topology_id: ID.into(),
            host: "host".into(),
            port: 6800,
            tasks,
            process: None,
        };
        metrics.report(report, START_MS + secs * 1000)
    }
}

fn rows(metrics: &Metrics, scope: Scope, secs: i64) -> Rows {
    metrics.rows(ID, scope, START_MS + secs * 1000, &|_| true)
}

fn counts(metrics: &Metrics, secs: i64) -> Vec<i64> {
    rows(metrics, Scope::Component, secs)[EMITTED]
        .values()
        .map(|window| window.long_value.unwrap())
        .collect()
}

#[test]
fn a_window_shows_its_last_full_period_and_the_minutes_add_up() {
    let metrics = Metrics::default();
    for secs in 0..200 {
        FIRST.report(&metrics, secs, vec![emitted((secs + 1).pow(2))]);
        match secs {
            9 => assert_eq!(counts(&metrics, secs), [100; 4]),
            99 => assert_eq!(counts(&metrics, secs), [3600, 10_000, 10_000, 10_000]),
            _ => {}
        }
    }
    let minutes = metrics.of_scope(ID, Scope::Topology, START_MS + 199_000);
    let minute =
        |info: MetricInfo| info.metrics.unwrap()["PC@words-1-1@@0@sys@Emitted"][&60].clone();
    let minutes: Vec<_> = minutes
        .into_iter()
        .map(minute)
        .map(|shown| (shown.ts, shown.long_value.unwrap()))
        .collect();
    let ts = |minute: i64| START_MS - 17_000 + minute * 60_000;
    assert_eq!(minutes, [(ts(1), 3600), (ts(2), 14_400 - 3600), (ts(3), 32_400 - 14_400)]);
    assert_eq!(counts(&metrics, 700), [0, 40_000, 40_000, 40_000]);
}

#[test]
fn repeated_late_and_restarted_reports_count_once() {
    let (metrics, second) = (Metrics::default(), Run { task_id: 3, began_secs: 5 });
    FIRST.report(&metrics, 2, vec![emitted(10)]);
    FIRST.report(&metrics, 4, vec![emitted(25)]);
    FIRST.report(&metrics, 2, vec![emitted(10)]);
    second.report(&metrics, 6, vec![emitted(4)]);
    FIRST.report(&metrics, 7, vec![emitted(30)]);
    second.report(&metrics, 8, vec![emitted(7)]);
    Run { task_id: 4, began_secs: 0 }.report(&metrics, 8, vec![emitted(100)]);
    assert_eq!(counts(&metrics, 9), [137; 4]);
}

#[test]
fn a_new_leader_does_not_take_an_hour_for_a_minute() {
    let (metrics, old) = (Metrics::default(), Run { task_id: 3, began_secs: -3600 });
    old.report(&metrics, 0, vec![emitted(36_000)]);
    old.report(&metrics, 2, vec![emitted(36_020)]);
    assert_eq!(counts(&metrics, 2), [20, 20, 36_020, 36_020]);
    let rate = |secs| {
        rows(&metrics, Scope::Task, secs)["TM@words-1-1@split@3@@sys@SendTps"][&60].m1.unwrap().0
    };
    assert_eq!(rate(2), 10.0);
    assert!(rate(600) < 0.01, "a silent task sends nothing");
}

#[test]
fn a_mean_rate_runs_from_the_metric_and_not_from_its_task() {
    let (metrics, old) = (Metrics::default(), Run { task_id: 3, began_secs: -3600 });
    for secs in [0, 2, 4] {
        let marks = user("pace", MetricValue::Meter(5 * (secs + 2)));
        old.report(&metrics, secs, vec![MetricSample { began_ms: Some(3_598_000), ..marks }]);
    }
    let shown = &rows(&metrics, Scope::Task, 5)["TM@words-1-1@split@3@@udf@pace"][&60];
    assert_eq!([shown.mean, shown.m15].map(|rate| rate.unwrap().0), [5.0, 5.0]);
}

#[test]
fn histograms_merge_before_percentiles_are_taken() {
    let metrics = Metrics::default();
    let spread = |value: i64, times: i64| {
        let spread =
            Distribution { sum: ((value * times) as f64).into(), counts: [(value, times)].into() };
        vec![user("wait", MetricValue::Histogram(spread))]
    };
    FIRST.report(&metrics, 0, spread(1, 98));
    Run { task_id: 4, began_secs: -1 }.report(&metrics, 0, spread(51, 2));
    let shown = &rows(&metrics, Scope::Component, 0)["CH@words-1-1@split@0@@udf@wait"][&600];
    let figures =
        [shown.p50, shown.p98, shown.p99, shown.mean, shown.stddev].map(|figure| figure.unwrap().0);
    assert_eq!((figures, shown.min, shown.max), ([1.0, 1.0, 51.0, 2.0, 7.0], Some(1), Some(51)));
}

#[test]
fn unregistered_metrics_and_stale_readings_go() {
    let metrics = Metrics::default();
    let gauge = || user("depth", MetricValue::Gauge(2.5.into()));
    FIRST.report(&metrics, 0, vec![gauge(), user("old", MetricValue::Counter(1))]);
    FIRST.report(&metrics, 2, vec![gauge()]);
    assert_eq!(
        Vec::from_iter(rows(&metrics, Scope::Task, 2).into_keys()),
        ["TG@words-1-1@split@3@@udf@depth"]
    );
    assert_eq!(rows(&metrics, Scope::Task, 60), Rows::new());
}

#[test]
fn invented_names_hit_the_cap_and_leave_room_for_counts() {
    let metrics = Metrics::default();
    let names =
        || (0..1000).map(|n| user(&format!("{n:01000}"), MetricValue::Counter(1))).collect();
    let left_out: usize =
        (10..30).map(|task_id| Run { task_id, began_secs: -1 }.report(&metrics, 0, names())).sum();
    assert!((5000..15_000).contains(&left_out), "{left_out}");
    assert_eq!(FIRST.report(&metrics, 1, vec![emitted(5)]), 0);
    assert!(metrics.0.lock()[ID].bytes() <= TOPOLOGY_BYTES_MAX / 4);
    metrics.retain(|_| false);
    assert_eq!(metrics.of_scope(ID, Scope::Task, START_MS), []);
}

#[test]
fn uploads_in_parts_combine_page_and_stay_bounded() {
    let metrics = Metrics::default();
    let snapshot: MetricSnapshot = rows::Figure::Count(1).snapshot(77, rows::Kind::Counter, 0);
    let named = |names: &mut dyn Iterator<Item = String>| {
        info(names.map(|name| (name, [(60, snapshot.clone())].into())).collect())
    };
    let size = |info: MetricInfo| info.metrics.unwrap().len();
    for part in 0..40 {
        let mut upload = Metrics::default().summary(ID, 0);
        upload.topology_metric = named(&mut [format!("PC@{ID}@@0@sys@Acked")].into_iter());
        upload.netty_metric =
            named(&mut (0..10).map(|n| format!("NC@{ID}@10.0.0.{}@{part}@netty@{n}", n % 2)));
        metrics.upload(ID, upload, START_MS);
    }
    assert_eq!(metrics.of_scope(ID, Scope::Topology, START_MS).len(), MINUTES_MAX);
    let page = |host, page| size(metrics.of_connections(ID, host, page, START_MS));
    assert_eq!(
        [page("", None), page("10.0.0.1", None), page("", Some(2)), page("", Some(3))],
        [400, 200, 200, 0]
    );
    metrics.delete(ID, Scope::Netty, &["77".to_owned()]);
    assert_eq!(page("", None), 0);

    let mut flood = Metrics::default().summary(ID, 0);
    flood.task_metric = named(&mut (0..40).map(|n| n.to_string() + &"x".repeat(1 << 20)));
    metrics.upload(ID, flood, START_MS);
    assert!(
        (TOPOLOGY_BYTES_MAX / 8..TOPOLOGY_BYTES_MAX / 4).contains(&metrics.0.lock()[ID].bytes())
    );
}
