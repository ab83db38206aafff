//! Reads [`Live`] figures out of the rows that stock's workers upload once a minute.

use std::collections::{BTreeMap, BTreeSet};

use jstorm_common::cluster::TaskId;
use jstorm_thrift::types::MetricSnapshot;

use super::{Minute, Uploaded};
use crate::metrics::figures::*;
use crate::metrics::rows::{Kind, Scope};
use crate::topology::is_system;

const PERIOD_SECS: u32 = 60;
const SILENCE_MS: i64 = 150_000;
const MICROS_PER_MS: f64 = 1000.0;

/// A row of a component, task or stream, with its name taken apart.
struct Named<'a> {
    component: &'a str,
    task: TaskId,
    stream: &'a str,
    group: &'a str,
    name: &'a str,
    minute: Minute<'a>,
}

impl Uploaded {
    pub fn live(&self, now_ms: i64) -> Option<Live> {
        let mut live = Live { period_secs: PERIOD_SECS, total: unheard(), ..Live::default() };
        let built_in = |scope| self.named(scope, now_ms).filter(|row| row.group == "sys");
        let spouts = built_in(Scope::Task).filter(|row| row.name == "PendingNum");
        let spouts: BTreeSet<_> = spouts.map(|row| row.component).collect();
        for row in built_in(Scope::Component) {
            let figures = live.components.entry(row.component.into()).or_insert_with(unheard);
            note(figures, &row, spouts.contains(row.component));
        }
        for row in built_in(Scope::Task) {
            note(&mut task(&mut live, &row).figures, &row, spouts.contains(row.component));
        }
        for row in built_in(Scope::Stream).filter(|row| !is_system(row.stream)) {
            let source = row.name.strip_suffix(".RecvTps");
            let name = if source.is_some() { "RecvTps" } else { row.name };
            let streams = &mut task(&mut live, &row).streams;
            streams.insert(name, source, row.stream, count(&row.minute));
        }
        for task in live.tasks.values() {
            live.streams.entry(task.component.clone()).or_default().add(&task.streams);
            // Stock shows one task's readings as its component's.
            let whole = live.components.entry(task.component.clone()).or_insert_with(unheard);
            add_readings(whole, &task.figures);
        }
        for (_, part) in live.components.iter().filter(|(name, _)| !is_system(name)) {
            add_component(&mut live.total, part);
        }
        live.workers = self.workers(now_ms);
        (!live.components.is_empty()).then_some(live)
    }

    pub fn user_metrics(&self, filter: UserFilter, now_ms: i64) -> Vec<UserMetric> {
        let by_task = filter.task.is_some();
        let is_gauge = |row: &Named| row.minute.snapshot.metric_type == Kind::Gauge as i32;
        let of_tasks = self.named(Scope::Task, now_ms).filter(|row| by_task || is_gauge(row));
        let whole = self.named(Scope::Component, now_ms).filter(|row| !by_task && !is_gauge(row));
        let rows =
            whole.chain(of_tasks).filter(|row| row.group != "sys" && !is_system(row.component));
        let metrics = rows.filter(|row| filter.admits(row.component, row.task)).filter_map(|row| {
            let value = match row.minute.snapshot.metric_type {
                kind if kind == Kind::Counter as i32 => UserValue::Counter(count(&row.minute)),
                kind if kind == Kind::Meter as i32 => UserValue::Meter(count(&row.minute)),
                kind if kind == Kind::Gauge as i32 => UserValue::Gauge(reading(&row.minute)?),
                _ => UserValue::Histogram(spread(row.minute.snapshot, 1.0)),
            };
            let [component, group, name] = [row.component, row.group, row.name].map(str::to_owned);
            let task = (row.task != 0).then_some(row.task);
            Some(UserMetric { component, task, group, name, value })
        });
        metrics.collect()
    }

    fn named(&self, scope: Scope, now_ms: i64) -> impl Iterator<Item = Named<'_>> {
        self.last_minute(scope, now_ms).filter_map(|(name, minute)| {
            let parts: Vec<_> = name.splitn(7, '@').collect();
            let [_, _, component, task, stream, group, name] = parts[..] else { return None };
            Some(Named { component, task: task.parse().ok()?, stream, group, name, minute })
        })
    }

    fn workers(&self, now_ms: i64) -> Vec<WorkerFigures> {
        let mut workers = BTreeMap::new();
        for (name, minute) in self.last_minute(Scope::Worker, now_ms) {
            let parts: Vec<_> = name.splitn(6, '@').collect();
            let [_, _, host, port, _, name] = parts[..] else { continue };
            let Some(port) = port.parse().ok().filter(|&port| port != 0) else { continue };
            let new =
                || WorkerFigures { host: host.into(), port, figures: unheard(), process: None };
            let worker = workers.entry((host, port)).or_insert_with(new);
            heard(&mut worker.figures, minute.age_ms);
            if minute.age_ms > SILENCE_MS {
                continue;
            }
            let (process, reading) = (worker.process.get_or_insert_default(), reading(&minute));
            match name {
                "CpuUsedRatio" => process.cpu_cores = reading.map(|percent| percent / 100.0),
                "MemoryUsed" => process.resident_bytes = reading.map(resident_bytes),
                "HeapMemory" => process.heap_used_bytes = reading.map(|bytes| bytes as i64),
                "GCTime" => {
                    process.gc_share = reading.map(|micros| micros / 1e6 / f64::from(PERIOD_SECS))
                }
                "NettyCliSendSpeed" => process.sent_bytes = count(&minute),
                "NettySrvRecvSpeed" => process.received_bytes = count(&minute),
                _ => {}
            }
        }
        workers.into_values().collect()
    }
}

/// Stock copies this from `top`, which gives KiB until the figure is too long for its column.
fn resident_bytes(reading: f64) -> i64 {
    const JVM_BYTES_MIN: f64 = 1e7;
    (if reading < JVM_BYTES_MIN { reading * 1024.0 } else { reading }) as i64
}

fn unheard() -> Figures {
    Figures { age_ms: i64::MAX, ..Figures::default() }
}

fn heard(figures: &mut Figures, age_ms: i64) {
    figures.age_ms = figures.age_ms.min(age_ms);
    figures.stale = figures.age_ms > SILENCE_MS;
}

fn task<'a>(live: &'a mut Live, row: &Named) -> &'a mut TaskFigures {
    let task = live.tasks.entry(row.task).or_insert_with(|| TaskFigures {
        component: row.component.into(),
        figures: unheard(),
        streams: Streams::default(),
    });
    heard(&mut task.figures, row.minute.age_ms);
    task
}

fn note(figures: &mut Figures, row: &Named, is_spout: bool) {
    let minute = &row.minute;
    heard(figures, minute.age_ms);
    let latency = Some(spread(minute.snapshot, MICROS_PER_MS))
        .filter(|latency| latency.max > 0.0 && minute.age_ms <= SILENCE_MS);
    let reading = reading(minute).filter(|_| row.task != 0);
    match (row.name, is_spout) {
        ("Emitted", _) => figures.emitted = count(minute),
        ("RecvTps", false) => figures.received = count(minute),
        ("Acked", false) => figures.acked = count(minute),
        ("Failed", false) => figures.failed = count(minute),
        ("Acked", true) => (figures.acked, figures.trees_acked) = (count(minute), count(minute)),
        ("Failed", true) => (figures.failed, figures.trees_failed) = (count(minute), count(minute)),
        ("ProcessLatency", true) => figures.complete_latency = latency,
        ("ProcessLatency", false) => figures.process_latency = latency,
        ("TupleLifeCycle", false) => figures.queue_latency = latency,
        ("ExecutorQueue", false) => figures.queue_fill = reading,
        ("PendingNum", true) => figures.open_trees = reading.map(|trees| trees as i64),
        _ => {}
    }
}

fn add_readings(whole: &mut Figures, part: &Figures) {
    heard(whole, part.age_ms);
    whole.queue_fill = whole.queue_fill.into_iter().chain(part.queue_fill).reduce(f64::max);
    whole.open_trees =
        whole.open_trees.into_iter().chain(part.open_trees).reduce(i64::saturating_add);
}

fn add_component(total: &mut Figures, part: &Figures) {
    add_readings(total, part);
    total.emitted.add(part.emitted);
    total.received.add(part.received);
    total.acked.add(part.acked);
    total.failed.add(part.failed);
    total.trees_acked.add(part.trees_acked);
    total.trees_failed.add(part.trees_failed);
    // Percentiles cannot be merged, so the slowest spout stands for all.
    let latencies = total.complete_latency.into_iter().chain(part.complete_latency);
    total.complete_latency = latencies.max_by(|a, b| a.p99.total_cmp(&b.p99));
}

fn count(minute: &Minute) -> Count {
    let MetricSnapshot { metric_type, long_value, m1, .. } = minute.snapshot;
    let per_sec = match *metric_type == Kind::Counter as i32 {
        _ if minute.age_ms > SILENCE_MS => 0.0,
        true => long_value.unwrap_or(0) as f64 / f64::from(PERIOD_SECS),
        false => m1.map_or(0.0, |rate| rate.0),
    };
    Count { total: minute.total, per_sec }
}

fn reading(minute: &Minute) -> Option<f64> {
    minute.snapshot.double_value.map(|value| value.0).filter(|_| minute.age_ms <= SILENCE_MS)
}

fn spread(snapshot: &MetricSnapshot, unit: f64) -> Spread {
    let it = snapshot;
    let [mean, stddev, p50, p75, p95, p98, p99, p999] =
        [it.mean, it.stddev, it.p50, it.p75, it.p95, it.p98, it.p99, it.p999]
            .map(|value| value.map_or(0.0, |value| value.0 / unit));
    let [min, max] = [it.min, it.max].map(|value| value.unwrap_or(0) as f64 / unit);
    Spread { mean, stddev, min, p50, p75, p95, p98, p99, p999, max, ..Spread::default() }
}
