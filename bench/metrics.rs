//! What metrics cost a worker, and how quickly nimbus serves those of 2,000 tasks.

use std::process::Command;
use std::thread::sleep;
use std::time::Instant;

use jstorm_testkit::{Cluster, Flavor, WordCount, run, wait_until};
use jstorm_thrift::types::*;

use crate::control::rig::{Rig, submit, two_steps};
use crate::frame::{Case, Measure, Options, median, tuned_cluster};
use crate::rust_word_count;
use crate::usage::cpu_seconds;
use crate::word_count::SENTENCES;

const TASKS: i32 = 2000;
const WORKERS: usize = 100;
const CALLS: usize = 9;
/// A profile's lines that count as metrics. It errs high: it has every clock read in the process, and
/// all of the threads that reports share with heartbeats and ZooKeeper.
const MARKS: [&str; 8] = [
    "metrics::",
    "latencies::",
    "natives::sampled",
    "logf",
    "clock_gettime",
    "Timespec",
    "[vdso]",
    "|tokio",
];

pub fn cases() -> Vec<Case> {
    vec![
        Case::ours("metrics/cost/java", |options| cost(true, options)),
        Case::ours("metrics/cost/rust", |options| cost(false, options)),
        Case::ours("metrics/2000-tasks", |_| large_topology()),
    ]
}

/// Metrics cannot be turned off, so this is their share of a profile of the acked word count.
fn cost(in_java: bool, options: &Options) -> Vec<Measure> {
    let cluster = tuned_cluster(Flavor::Ours).start();
    let words = WordCount::new(&cluster, "words", SENTENCES);
    if in_java {
        let arguments = words.arguments(&["passes=0", "workers=1", "acked=true"]);
        let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        cluster.submit(&WordCount::jar(), WordCount::CLASS, &arguments).ok();
    } else {
        let program = std::env::current_exe().unwrap();
        let (program, out) = (program.to_str().unwrap(), words.folder.to_str().unwrap());
        cluster.jstorm(&["submit", program, rust_word_count::AS_PROGRAM, out, "1", "true"]).ok();
    }
    wait_until("words to be counted", || words.total("words") > 0);
    sleep(options.warm_up);

    let (worker, profile) = (cluster.workers()[0], cluster.sandbox().path().join("profile"));
    let cpu = || [worker, cluster.nimbuses[0].pid()].map(cpu_seconds);
    let (before, seconds) = (cpu(), options.seconds.as_secs_f64().to_string());
    let mut record = Command::new("perf");
    record.args(["record", "--no-buildid-cache", "--pid", &worker.to_string(), "--output"]);
    run(record.arg(&profile).args(["sleep", &seconds])).ok();
    let after = cpu();
    words.stop();

    let mut report = Command::new("perf");
    report.args(["report", "--stdio", "--field-separator=|", "--fields=sample,comm,dso,sym"]);
    let (mut all, mut marked) = (0.0, 0.0);
    for line in run(report.arg("--input").arg(&profile)).ok().lines() {
        let samples = line.split('|').next().and_then(|count| count.trim().parse().ok());
        all += samples.unwrap_or(0.0);
        marked += samples.filter(|_| MARKS.iter().any(|mark| line.contains(mark))).unwrap_or(0.0);
    }
    assert!(marked > 0.0, "perf found no symbol of the metrics");
    let nimbus = (after[1] - before[1]) / (after[0] - before[0]);
    vec![
        Measure::cost("% of the worker's CPU", marked / all * 100.0),
        Measure::cost("all of nimbus, as % of that CPU", nimbus * 100.0),
    ]
}

/// Nimbus is real. The reports are made here, with latencies as widely spread as real ones get.
fn large_topology() -> Vec<Measure> {
    let builder = Cluster::builder().conf("nimbus.task.launch.secs", 3600);
    let rig = Rig::without_workers(builder, WORKERS, 1);
    let (mut nimbus, conf) = (rig.leader(), format!(r#"{{"topology.workers": {WORKERS}}}"#));
    let id = rig.run(submit(&mut nimbus, "large", &conf, &two_steps(TASKS - 3))).unwrap();
    let (workers, node) = (rig.assignment(&id).workers, &rig.cluster.nimbuses[0]);
    let counters = rig.info("large").components.into_iter().find(|it| it.name == "count").unwrap();
    let address = node.http_address();

    let (mut round, mut measures) = (0, Vec::new());
    let topology = "/api/v1/topologies/large";
    for path in ["/metrics", "/api/v1/cluster", topology, &format!("{topology}/tasks")] {
        round += 1;
        for worker in &workers {
            let tasks = worker.tasks.iter().filter(|task| counters.task_ids.contains(task));
            let tasks = tasks.map(|&task| samples(task, round)).collect();
            let (host, port) = (worker.hostname.clone(), worker.port.into());
            let process = ProcessLoad::new(host.clone(), 1, round * 2000, round, 1, 0, 0, None);
            let report = WorkerReport::new(id.clone(), host, port, tasks, process);
            assert_eq!(rig.run(nimbus.report_worker_metrics(&report)).unwrap(), 0);
        }
        let millis = (0..CALLS).map(|_| {
            let start = Instant::now();
            let reply = rig.run(jstorm_http::client::get(&address, path)).unwrap();
            let took = start.elapsed();
            assert!(reply.status.is_success(), "{}", reply.text());
            if path == "/metrics" {
                let tasks = reply.text().matches("\njstorm_task_acked_total{").count();
                assert_eq!(tasks, counters.task_ids.len());
            }
            took.as_secs_f64() * 1000.0
        });
        measures.push(Measure::cost(&format!("ms for {path}"), median(millis.collect())));
    }
    measures
}

fn samples(task: i32, round: i64) -> TaskSamples {
    let count = |(name, source): (&str, Option<&str>)| {
        let (value, source) = (MetricValue::Counter(round * 1000), source.map(str::to_owned));
        MetricSample::new("sys".into(), name.into(), value, "default".to_owned(), source, None)
    };
    let counts = [("Emitted", None), ("Acked", None), ("Failed", None), ("RecvTps", Some("words"))];
    let spread = || {
        let nanos = (50..200).map(|step| (2_f64.powf(f64::from(step) / 8.0) as i64, 10));
        Some(Distribution::new(1e9.into(), nanos.collect()))
    };
    let load = TaskLoad {
        busy_micros: round * 1_000_000,
        blocked_micros: 0,
        throttled_micros: 0,
        queue_fill: 0.25.into(),
        control_queue_fill: 0.0.into(),
        queued_tuples: 10,
        open_trees: None,
        execute_nanos: spread(),
        process_nanos: spread(),
        wait_nanos: spread(),
    };
    TaskSamples::new(task, "count".into(), 1, round * 2000, counts.map(count).into(), load)
}
