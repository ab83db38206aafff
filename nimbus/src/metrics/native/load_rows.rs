//! The engine's figures under stock's names and in stock's units.

use std::collections::BTreeMap;

use jstorm_common::latencies::Latencies;

use super::loads::{Load, Loads, ProcessState, TaskState, Timed, share};
use super::series::{Series, sum_of_rates};
use crate::metrics::figures::Spread;
use crate::metrics::rows::{Figure, Kind, Scope};

const NANOS_PER_MICRO: f64 = 1000.0;
const MICROS_PER_MS: f64 = 1000.0;

/// Takes a row's kind, place and name, and its figure for each window.
pub type AddRow<'a> = &'a mut dyn FnMut(Kind, &str, &str, &dyn Fn(usize) -> Figure);

impl Loads {
    pub fn rows(&self, scope: Scope, age_ms: i64, add: AddRow) {
        let processes = || {
            let workers = self.workers.iter();
            workers.filter_map(|((_, port), worker)| Some((port, worker.fresh_process(age_ms)?)))
        };
        match scope {
            Scope::Task | Scope::Component => {
                let mut places = BTreeMap::<_, Vec<_>>::new();
                for ((id, component), task) in &self.tasks {
                    let id = if scope == Scope::Task { *id } else { 0 };
                    places.entry((component, id)).or_default().push(task);
                }
                for ((component, id), tasks) in places {
                    task_rows(&format!("{component}@{id}@"), &tasks, age_ms, add);
                }
            }
            Scope::Worker => {
                for (port, process) in processes() {
                    process_rows(&format!("{}@{port}", process.address), &[process], age_ms, add);
                }
            }
            Scope::Topology => {
                process_rows("@0", &Vec::from_iter(processes().map(|(_, it)| it)), age_ms, add);
            }
            _ => {}
        }
    }
}

fn task_rows(place: &str, tasks: &[&TaskState], age_ms: i64, add: AddRow) {
    let mut latency = |name, pick: fn(&Load) -> &Timed| {
        let timed = || tasks.iter().filter_map(|task| task.load.as_deref()).map(pick);
        if timed().any(|timed| timed.total_count > 0.0) {
            add(Kind::Histogram, place, name, &|window| {
                let mut all = Latencies::default();
                timed().filter_map(|it| it.window(window, age_ms)).for_each(|part| all.add(part));
                Figure::Spread(Spread::of_latencies(&all, NANOS_PER_MICRO))
            });
        }
    };
    // As in stock without ackers, a bolt that acks nothing shows the time of `execute`.
    latency("ProcessLatency", |load| {
        let acks = load.is_spout() || load.process.total_count > 0.0;
        if acks { &load.process } else { &load.execute }
    });
    latency("ExecutorTime", |load| &load.execute);
    latency("TupleLifeCycle", |load| &load.wait);

    let loads: Vec<_> = tasks.iter().filter_map(|task| task.fresh_load(age_ms)).collect();
    let Some(first) = loads.first() else { return };
    let mut gauge = |name, reading| add(Kind::Gauge, place, name, &|_| Figure::Reading(reading));
    let most = |pick: fn(&Load) -> f64| loads.iter().map(|load| pick(load)).fold(0.0, f64::max);
    let mean = |pick: fn(&Load) -> &Series| {
        loads.iter().map(|load| share(pick(load), age_ms)).sum::<f64>() / loads.len() as f64
    };
    gauge("ExecutorQueue", most(|load| load.queue_fill));
    gauge("CtrlQueue", most(|load| load.control_queue_fill));
    gauge("BusyRatio", mean(|load| &load.busy));
    gauge("BlockedRatio", mean(|load| &load.blocked));
    if first.is_spout() {
        gauge("EmptyCpuRatio", mean(|load| &load.throttled));
        gauge("PendingNum", loads.iter().filter_map(|it| it.open_trees).map(|n| n as f64).sum());
    }
}

fn process_rows(place: &str, processes: &[&ProcessState], age_ms: i64, add: AddRow) {
    if processes.is_empty() {
        return;
    }
    let mut meter = |name, pick: fn(&ProcessState) -> &Series| {
        let rates = sum_of_rates(processes.iter().map(|process| pick(process)), age_ms);
        add(Kind::Meter, place, name, &|_| Figure::Rates(rates));
    };
    meter("NettyCliSendSpeed", |process| &process.sent_bytes);
    meter("NettySrvRecvSpeed", |process| &process.received_bytes);

    let mut gauge = |name, read: &dyn Fn(&ProcessState, usize) -> f64| {
        let sum = |window| processes.iter().map(|process| read(process, window)).sum();
        add(Kind::Gauge, place, name, &|window| Figure::Reading(sum(window)));
    };
    // A percentage of one core.
    gauge("CpuUsedRatio", &|process, _| process.cpu_ms.count(age_ms).per_sec / 10.0);
    gauge("MemoryUsed", &|process, _| process.resident_bytes as f64);
    if processes.iter().any(|process| process.jvm.is_some()) {
        let growth = |series: &Series, window| {
            series.window(window, age_ms).map_or(0.0, |tally| tally.count as f64)
        };
        gauge("HeapMemory", &|it, _| it.jvm.as_ref().map_or(0.0, |jvm| jvm.heap_used_bytes as f64));
        gauge("FullGc", &|process, window| growth(&process.full_collections, window));
        gauge("GCCount", &|process, window| growth(&process.collections, window));
        gauge("GCTime", &|process, window| growth(&process.gc_ms, window) * MICROS_PER_MS);
    }
}
