//! Adds what native workers have reported up to [`Live`] figures.

use std::collections::BTreeMap;

use jstorm_common::cluster::TaskId;
use jstorm_common::latencies::Latencies;

use super::Reported;
use super::loads::{ProcessState, TaskState, Timed, share};
use super::series::{SILENCE_MS, Series, Tally};
use crate::metrics::bottleneck;
use crate::metrics::figures::*;
use crate::metrics::rows::Kind;

const REPORT_PERIOD_SECS: u32 = 2;
const NANOS_PER_MS: f64 = 1e6;

impl Reported {
    pub fn live(&self, now_ms: i64) -> Live {
        let age_ms = self.age_ms(now_ms);
        let mut live = Live { period_secs: REPORT_PERIOD_SECS, ..Live::default() };
        let mut total = Group::default();
        let (mut components, mut workers) = (BTreeMap::<_, Group>::new(), BTreeMap::new());
        for ((id, component), task) in &self.loads.tasks {
            let streams = self.streams_of(*id, component, age_ms);
            let mut own = Group::default();
            let worker = workers.entry(&task.slot).or_default();
            for group in [&mut own, &mut total, components.entry(component).or_default(), worker] {
                group.add(task, &streams, age_ms);
            }
            live.streams.entry(component.clone()).or_default().add(&streams);
            let figures = own.finish(age_ms);
            if live.tasks.get(id).is_none_or(|other| other.figures.age_ms > figures.age_ms) {
                let component = component.clone();
                live.tasks.insert(*id, TaskFigures { component, figures, streams });
            }
        }
        for (slot, worker) in &self.loads.workers {
            let mut group = workers.remove(slot).unwrap_or_default();
            (group.heard_ms, group.oldest_ms) = (worker.heard_ms, None);
            live.workers.push(WorkerFigures {
                host: slot.0.clone(),
                port: slot.1,
                figures: group.finish(age_ms),
                process: worker.fresh_process(age_ms).map(|it| process(it, age_ms)),
            });
        }
        live.total = total.finish(age_ms);
        live.components =
            components.into_iter().map(|(name, it)| (name.clone(), it.finish(age_ms))).collect();
        live.bottleneck = bottleneck::find(&live);
        live
    }

    pub fn user_metrics(&self, filter: UserFilter, now_ms: i64) -> Vec<UserMetric> {
        let age_ms = self.age_ms(now_ms);
        let mut members = BTreeMap::<_, Vec<&Series>>::new();
        for (key, series) in self.series.iter().filter(|(key, _)| key.stream.is_none()) {
            let is_gauge = key.kind == Kind::Gauge;
            if filter.admits(&key.component, key.task) && !(is_gauge && series.is_silent(age_ms)) {
                let task = (filter.task.is_some() || is_gauge).then_some(key.task);
                let place = (&key.component, &key.group, &key.name, key.kind, task);
                members.entry(place).or_default().push(series);
            }
        }
        let metrics = members.into_iter().map(|((component, group, name, kind, task), members)| {
            let mut count = Count::default();
            members.iter().for_each(|series| count.add(series.count(age_ms)));
            let value = match kind {
                Kind::Counter => UserValue::Counter(count),
                Kind::Meter => UserValue::Meter(count),
                Kind::Gauge => UserValue::Gauge(members[0].gauge()),
                Kind::Histogram => {
                    let mut recent = Tally::default();
                    members.iter().flat_map(|it| it.recent(age_ms)).for_each(|it| recent.add(it));
                    let total_sum = members.iter().map(|series| series.total().sum).sum();
                    let total_count = count.total as f64;
                    UserValue::Histogram(Spread { total_count, total_sum, ..recent.spread() })
                }
            };
            let (component, group, name) = (component.clone(), group.clone(), name.clone());
            UserMetric { component, task, group, name, value }
        });
        metrics.collect()
    }

    fn streams_of(&self, task: TaskId, component: &str, age_ms: i64) -> Streams {
        let mut streams = Streams::default();
        for (key, series) in self.series_of(task).filter(|(key, _)| key.component == component) {
            if let Some(stream) = &key.stream {
                streams.insert(&key.name, key.source.as_deref(), stream, series.count(age_ms));
            }
        }
        streams
    }
}

/// Some tasks, on their way to becoming one set of figures.
#[derive(Default)]
struct Group {
    figures: Figures,
    /// When its tasks were last heard: the newest time, and the oldest that is not too old.
    heard_ms: i64,
    oldest_ms: Option<i64>,
    complete: Merged,
    execute: Merged,
    process: Merged,
    wait: Merged,
    busy: Shares,
    blocked: Shares,
    throttled: Shares,
}

impl Group {
    fn add(&mut self, task: &TaskState, streams: &Streams, age_ms: i64) {
        let figures = &mut self.figures;
        self.heard_ms = self.heard_ms.max(task.heard_ms);
        if age_ms - task.heard_ms <= SILENCE_MS {
            self.oldest_ms = Some(self.oldest_ms.unwrap_or(i64::MAX).min(task.heard_ms));
        }
        streams.outputs.values().for_each(|count| figures.emitted.add(*count));
        streams.inputs.values().flatten().for_each(|(_, count)| figures.received.add(*count));
        streams.acked.values().for_each(|count| figures.acked.add(*count));
        streams.failed.values().for_each(|count| figures.failed.add(*count));
        // Only a spout can ack without having received.
        if streams.inputs.is_empty() {
            streams.acked.values().for_each(|count| figures.trees_acked.add(*count));
            streams.failed.values().for_each(|count| figures.trees_failed.add(*count));
        }

        let Some(load) = &task.load else { return };
        let is_fresh = task.fresh_load(age_ms).is_some();
        self.busy.add(&load.busy, is_fresh, age_ms);
        self.blocked.add(&load.blocked, is_fresh, age_ms);
        if load.is_spout() {
            self.throttled.add(&load.throttled, is_fresh, age_ms);
            self.complete.add(&load.process, is_fresh, age_ms);
        } else {
            self.execute.add(&load.execute, is_fresh, age_ms);
            self.process.add(&load.process, is_fresh, age_ms);
            self.wait.add(&load.wait, is_fresh, age_ms);
        }
        let add = |sum: &mut Option<i64>, more| *sum = Some(sum.unwrap_or(0).saturating_add(more));
        match load.open_trees {
            _ if !is_fresh => {}
            Some(trees) => add(&mut figures.open_trees, trees),
            None => {
                add(&mut figures.queued_tuples, load.queued_tuples);
                figures.queue_fill = Some(figures.queue_fill.unwrap_or(0.0).max(load.queue_fill));
            }
        }
    }

    fn finish(self, age_ms: i64) -> Figures {
        let age_ms = (age_ms - self.oldest_ms.unwrap_or(self.heard_ms)).max(0);
        let latencies = [&self.complete, &self.execute, &self.process, &self.wait];
        Figures {
            age_ms,
            stale: age_ms > SILENCE_MS,
            latency_totals: latencies.map(|it| (it.total_count, it.total_nanos / NANOS_PER_MS)),
            complete_latency: self.complete.finish(),
            execute_latency: self.execute.finish(),
            process_latency: self.process.finish(),
            queue_latency: self.wait.finish(),
            busy: self.busy.finish(),
            blocked: self.blocked.finish(),
            throttled: self.throttled.finish(),
            ..self.figures
        }
    }
}

/// Silent tasks count only in the totals, which must never fall.
#[derive(Default)]
struct Merged {
    recent: Latencies,
    total_count: f64,
    total_nanos: f64,
}

impl Merged {
    fn add(&mut self, timed: &Timed, is_fresh: bool, age_ms: i64) {
        self.total_count += timed.total_count;
        self.total_nanos += timed.total_nanos;
        timed.recent(age_ms).filter(|_| is_fresh).for_each(|part| self.recent.add(part));
    }

    fn finish(self) -> Option<Latency> {
        (!self.recent.is_empty()).then(|| Spread::of_latencies(&self.recent, NANOS_PER_MS))
    }
}

#[derive(Default)]
struct Shares {
    sum: f64,
    max: f64,
    tasks: u32,
    total_micros: f64,
}

impl Shares {
    fn add(&mut self, micros: &Series, is_fresh: bool, age_ms: i64) {
        self.total_micros += micros.total().count as f64;
        if is_fresh {
            let share = share(micros, age_ms);
            (self.sum, self.max, self.tasks) =
                (self.sum + share, self.max.max(share), self.tasks + 1);
        }
    }

    fn finish(self) -> Option<Share> {
        let mean = self.sum / f64::from(self.tasks);
        (self.tasks > 0).then_some(Share {
            mean,
            max: self.max,
            total_secs: self.total_micros / 1e6,
        })
    }
}

fn process(state: &ProcessState, age_ms: i64) -> Process {
    let (cpu_ms, gc_ms) = (state.cpu_ms.count(age_ms), state.gc_ms.count(age_ms));
    let jvm = state.jvm.as_ref();
    Process {
        cpu_cores: Some(cpu_ms.per_sec / 1000.0),
        cpu_total_secs: Some(cpu_ms.total as f64 / 1000.0),
        resident_bytes: Some(state.resident_bytes),
        heap_used_bytes: jvm.map(|jvm| jvm.heap_used_bytes),
        heap_max_bytes: jvm.map(|jvm| jvm.heap_max_bytes),
        collections: jvm.map(|_| state.collections.count(age_ms)),
        gc_share: jvm.map(|_| (gc_ms.per_sec / 1000.0).clamp(0.0, 1.0)),
        gc_total_secs: jvm.map(|_| gc_ms.total as f64 / 1000.0),
        sent_bytes: state.sent_bytes.count(age_ms),
        received_bytes: state.received_bytes.count(age_ms),
    }
}
