//! Live figures, history and the verdict, from reports on a clock of their own.

use jstorm_thrift::types::*;

use super::rows::{Figure, Kind};
use super::*;

const ID: &str = "words-1-1";
const START_MS: i64 = 1_800_000_000_000;

/// A task that does the same every second.
#[derive(Clone, Copy, Default)]
struct Steady {
    component: &'static str,
    source: Option<&'static str>,
    busy: f64,
    blocked: f64,
    queue_fill: f64,
    execute_ms: i64,
}

fn report(metrics: &Metrics, secs: i64, tasks: &[Steady]) -> usize {
    let tasks = tasks.iter().zip(1..).map(|(task, id)| {
        let micros = |share: f64| (share * secs as f64 * 1e6) as i64;
        let nanos = task.execute_ms * 1_000_000;
        let execute = Distribution::new((nanos as f64 * 200.0).into(), [(nanos, 200)].into());
        let load = TaskLoad {
            busy_micros: micros(task.busy),
            blocked_micros: micros(task.blocked),
            throttled_micros: 0,
            queue_fill: task.queue_fill.into(),
            control_queue_fill: 0.0.into(),
            queued_tuples: 0,
            open_trees: task.source.is_none().then_some(7),
            execute_nanos: (nanos > 0).then_some(execute),
            process_nanos: None,
            wait_nanos: None,
        };
        let name = if task.source.is_some() { "RecvTps" } else { "Emitted" };
        let (value, source) = (MetricValue::Counter(100 * secs), task.source.map(str::to_owned));
        let count =
            MetricSample::new("sys".into(), name.into(), value, "a".to_owned(), source, None);
        TaskSamples::new(id, task.component.into(), 1, secs * 1000, vec![count], load)
    });
    let jvm = JvmLoad::new(5, 9, secs, 0, secs * 10);
    let process = ProcessLoad::new("10.0.0.1".into(), 1, secs * 1000, secs * 500, 64, 0, 0, jvm);
    let report = WorkerReport::new(ID.into(), "one".into(), 6800, tasks.collect(), process);
    metrics.report(report, START_MS + secs * 1000)
}

fn jam() -> Vec<Steady> {
    let bolt = |component, source| Steady { component, source: Some(source), ..Steady::default() };
    vec![
        Steady { component: "lines", busy: 1.0, ..Steady::default() },
        Steady { busy: 0.1, blocked: 0.9, queue_fill: 1.0, ..bolt("split", "lines") },
        Steady { busy: 0.98, queue_fill: 0.75, execute_ms: 12, ..bolt("count", "split") },
        Steady { busy: 0.9, queue_fill: 0.25, execute_ms: 12, ..bolt("count", "split") },
    ]
}

fn verdict(tasks: &[Steady]) -> Option<String> {
    let metrics = Metrics::default();
    report(&metrics, 2, tasks);
    Some(metrics.live(ID, START_MS + 2000)?.bottleneck?.explanation)
}

#[test]
fn the_verdict_names_the_busy_bolt_and_not_the_full_queue_above_it() {
    let mut tasks = jam();
    assert_eq!(
        verdict(&tasks).unwrap(),
        "count is the bottleneck: it is busy 98% of the time at 12 ms a tuple, its queue is 75% \
         full, and split is held back 90% of the time. Give it more tasks, or make it faster."
    );
    tasks[3].busy = 0.1;
    let skewed = verdict(&tasks).unwrap();
    assert!(skewed.contains("its task 3 is busy") && skewed.contains("hot key"), "{skewed}");
    tasks[2].execute_ms = 0;
    assert!(verdict(&tasks).unwrap().ends_with("take a thread dump."));
    tasks[2].busy = 0.5;
    assert_eq!(verdict(&tasks), None, "a busy spout holds nothing back");
}

#[test]
fn silence_keeps_the_totals_and_ends_everything_else() {
    let metrics = Metrics::default();
    (1..=5).for_each(|step| _ = report(&metrics, step * 2, &jam()));
    let live = metrics.live(ID, START_MS + 11_000).unwrap();
    assert_eq!(live.streams["count"].inputs["split"]["a"], Count { total: 2000, per_sec: 200.0 });
    assert_eq!((live.total.age_ms, live.total.open_trees), (1000, Some(7)));
    assert_eq!(live.workers[0].process.as_ref().unwrap().cpu_cores, Some(0.5));

    let later = metrics.live(ID, START_MS + 30_000).unwrap();
    let count = &later.components["count"];
    assert_eq!(count.received, Count { total: 2000, per_sec: 0.0 });
    assert!(count.stale && count.busy.is_none() && count.execute_latency.is_none());
    assert!(later.bottleneck.is_none() && later.workers[0].process.is_none());
}

#[test]
fn rows_have_stocks_names_and_units() {
    let metrics = Metrics::default();
    (0..50).for_each(|step| _ = report(&metrics, step * 2, &jam()));
    let minute = |scope, name: &str| {
        let rows = metrics.rows(ID, scope, START_MS + 99_000, &|_| true);
        rows[&name.replace('#', ID)][&60].clone()
    };
    let reading = |scope, name| minute(scope, name).double_value.unwrap().0;
    assert_eq!(
        minute(Scope::Component, "CH@#@count@0@@sys@ProcessLatency").mean.unwrap(),
        12_000.0
    );
    assert_eq!(reading(Scope::Component, "CG@#@count@0@@sys@ExecutorQueue"), 0.75);
    assert_eq!(reading(Scope::Worker, "WG@#@10.0.0.1@6800@sys@CpuUsedRatio"), 50.0);
    assert_eq!(reading(Scope::Worker, "WG@#@10.0.0.1@6800@sys@GCTime"), 580_000.0);
    assert_eq!(reading(Scope::Topology, "PG@#@@0@sys@MemoryUsed"), 64.0);
}

#[test]
fn history_is_bounded_and_shows_an_outage_as_a_gap() {
    let metrics = Metrics::default();
    let two_days = (1..2 * 288).map(|step| step * 300);
    let last_minutes = (0..600).step_by(2).filter(|secs| !(100..200).contains(secs));
    for secs in two_days.chain(last_minutes.map(|secs| 2 * 86_400 + secs)) {
        report(&metrics, secs, &jam());
    }
    let read = |span| metrics.history(ID, &Subject::Component("count".into()), span);
    let (fine, day) = (read(Span::TenMinutes), read(Span::Day));
    assert_eq!(fine.times_ms.len(), 251);
    assert_eq!(fine.columns["received"][49..52], [Some(200.0), None, Some(200.0)]);
    assert_eq!(day.columns["received"], [Some(200.0); 288]);
    assert!(!day.columns.contains_key("cpu_cores"));
    let worker = metrics.history(ID, &Subject::Worker("one".into(), 6800), Span::Day);
    assert_eq!(worker.columns["cpu_cores"][0], Some(0.5));
}

#[test]
fn endless_tasks_hit_the_cap_and_known_ones_keep_their_latencies() {
    let metrics = Metrics::default();
    assert_eq!(report(&metrics, 2, &[jam()[2]; 5000]), 0);
    assert!(report(&metrics, 4, &[jam()[2]; 20_000]) > 0);
    assert!(metrics.0.lock()[ID].bytes() <= TOPOLOGY_BYTES_MAX);
    report(&metrics, 60, &[jam()[2]; 5000]);
    let live = metrics.live(ID, START_MS + 60_000).unwrap();
    assert_eq!(live.total.execute_latency.unwrap().mean, 12.0);
}

#[test]
fn stocks_minutes_add_up_once_and_then_go_stale() {
    let metrics = Metrics::default();
    for minute in [1, 2, 2] {
        let rows = |rows: Vec<(&str, Figure, Kind)>| {
            let row = |(name, figure, kind): (&str, Figure, _)| {
                (name.replace('#', ID), [(60, figure.snapshot(1, kind, minute))].into())
            };
            info(rows.into_iter().map(row).collect())
        };
        let mut upload = Metrics::default().summary(ID, 0);
        upload.component_metric = rows(vec![
            ("CC@#@lines@0@@sys@Acked", Figure::Count(600), Kind::Counter),
            ("CC@#@__acker@0@@sys@Acked", Figure::Count(999), Kind::Counter),
            ("CC@#@lines@0@@udf@orders", Figure::Count(6), Kind::Counter),
        ]);
        upload.task_metric =
            rows(vec![("TG@#@lines@3@@sys@PendingNum", Figure::Reading(4.0), Kind::Gauge)]);
        upload.worker_metric =
            rows(vec![("WG@#@10.0.0.1@6800@sys@CpuUsedRatio", Figure::Reading(50.0), Kind::Gauge)]);
        metrics.upload(ID, upload, START_MS + minute * 60_000);
    }
    let live = metrics.live(ID, START_MS + 130_000).unwrap();
    assert_eq!(
        [live.total.acked, live.total.trees_acked],
        [Count { total: 1200, per_sec: 10.0 }; 2]
    );
    assert_eq!(live.total.open_trees, Some(4));
    assert_eq!(live.workers[0].process.as_ref().unwrap().cpu_cores, Some(0.5));
    let orders =
        metrics.user_metrics(ID, UserFilter::default(), START_MS + 130_000).remove(0).value;
    assert_eq!(orders, UserValue::Counter(Count { total: 12, per_sec: 0.1 }));
    assert_eq!(metrics.history(ID, &Subject::Topology, Span::TenMinutes).times_ms.len(), 2);
    assert!(metrics.live(ID, START_MS + 400_000).unwrap().total.stale);
}
