//! What the engine measures of each task and worker process: time, queues, latencies and memory.

use std::collections::BTreeMap;

use jstorm_common::cluster::TaskId;
use jstorm_common::latencies::Latencies;
use jstorm_thrift::types::{Distribution, JvmLoad, MetricValue, ProcessLoad, TaskLoad};

use super::series::{Moment, SILENCE_MS, Series};
use crate::metrics::windows::{WINDOWS, Window, period};

/// Live percentiles cover between one and two periods of this length.
const RECENT_MS: i64 = 10_000;
/// A worker that was moved or has died is listed for this long.
const WORKER_MEMORY_MS: i64 = 10 * 60_000;
/// With its series' own allocations.
const ENTRY_BYTES: usize = 4096;
const HOST_NAME_BYTES_MAX: usize = 253;

/// A worker's host and port.
pub type Slot = (String, u16);

/// Times are the topology's age.
#[derive(Debug, Default)]
pub struct Loads {
    /// A rebalance may give a task's id to another component.
    pub tasks: BTreeMap<(TaskId, String), TaskState>,
    pub workers: BTreeMap<Slot, WorkerState>,
    bytes: usize,
}

#[derive(Debug, Default)]
pub struct TaskState {
    pub slot: Slot,
    pub heard_ms: i64,
    /// Older workers do not report it.
    pub load: Option<Box<Load>>,
}

#[derive(Debug, Default)]
pub struct Load {
    /// Microseconds.
    pub busy: Series,
    pub blocked: Series,
    pub throttled: Series,
    pub queue_fill: f64,
    pub control_queue_fill: f64,
    pub queued_tuples: i64,
    pub open_trees: Option<i64>,
    pub execute: Timed,
    pub process: Timed,
    pub wait: Timed,
}

/// One latency of one task.
#[derive(Debug, Default)]
pub struct Timed {
    windows: [Window<Latencies>; WINDOWS.len()],
    recent: Window<Latencies>,
    pub total_count: f64,
    pub total_nanos: f64,
}

/// Which latencies there is room for. A task frees the others, so stock's windows give way first.
#[derive(Clone, Copy)]
struct Keep {
    windows: bool,
    recent: bool,
}

#[derive(Debug, Default)]
pub struct WorkerState {
    pub heard_ms: i64,
    pub process: Option<Box<ProcessState>>,
}

#[derive(Debug, Default)]
pub struct ProcessState {
    pub address: String,
    pub resident_bytes: i64,
    pub jvm: Option<JvmLoad>,
    pub cpu_ms: Series,
    pub sent_bytes: Series,
    pub received_bytes: Series,
    pub collections: Series,
    pub full_collections: Series,
    pub gc_ms: Series,
}

impl Loads {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Tells whether the task has an entry.
    pub fn record_task(
        &mut self,
        key: (TaskId, String),
        slot: &Slot,
        load: Option<TaskLoad>,
        now: Moment,
        bytes_max: usize,
    ) -> bool {
        let bytes = self.bytes + key.1.len() + slot.0.len();
        if !self.tasks.contains_key(&key) {
            if bytes >= bytes_max {
                return false;
            }
            self.bytes += ENTRY_BYTES + key.1.len();
        }
        let task = self.tasks.entry(key).or_default();
        self.bytes -= task.heap_bytes();
        task.heard_ms = now.age_ms;
        if bytes < bytes_max || slot.0.len() <= HOST_NAME_BYTES_MAX {
            task.slot.clone_from(slot);
        }
        if let Some(load) = load {
            let keep = Keep { windows: bytes < bytes_max / 4 * 3, recent: bytes < bytes_max };
            task.load.get_or_insert_default().record(load, now, keep);
        }
        self.bytes += task.heap_bytes();
        true
    }

    pub fn record_worker(
        &mut self,
        slot: &Slot,
        process: Option<ProcessLoad>,
        age_ms: i64,
        bytes_max: usize,
    ) {
        if !self.workers.contains_key(slot) {
            if self.bytes + slot.0.len() >= bytes_max {
                return;
            }
            self.bytes += ENTRY_BYTES + slot.0.len();
        }
        let worker = self.workers.entry(slot.clone()).or_default();
        worker.heard_ms = age_ms;
        if let Some(process) = process {
            worker.process.get_or_insert_default().record(process, age_ms);
        }
    }

    pub fn forget_silent_workers(&mut self, age_ms: i64) {
        let gone = self.workers.extract_if(.., |_, it| age_ms - it.heard_ms > WORKER_MEMORY_MS);
        self.bytes -= gone.map(|((host, _), _)| ENTRY_BYTES + host.len()).sum::<usize>();
    }
}

impl TaskState {
    /// Nothing once reports have stopped.
    pub fn fresh_load(&self, age_ms: i64) -> Option<&Load> {
        self.load.as_deref().filter(|_| age_ms - self.heard_ms <= SILENCE_MS)
    }

    fn heap_bytes(&self) -> usize {
        let timed = self.load.iter().flat_map(|load| [&load.execute, &load.process, &load.wait]);
        let windows = timed.flat_map(|timed| timed.windows.iter().chain([&timed.recent]));
        self.slot.0.len() + windows.flat_map(Window::both).map(Latencies::heap_bytes).sum::<usize>()
    }
}

impl WorkerState {
    pub fn fresh_process(&self, age_ms: i64) -> Option<&ProcessState> {
        self.process.as_deref().filter(|_| age_ms - self.heard_ms <= SILENCE_MS)
    }
}

impl Load {
    pub fn is_spout(&self) -> bool {
        self.open_trees.is_some()
    }

    fn record(&mut self, load: TaskLoad, now: Moment, keep: Keep) {
        self.busy.record(MetricValue::Counter(load.busy_micros), 0, now);
        self.blocked.record(MetricValue::Counter(load.blocked_micros), 0, now);
        self.throttled.record(MetricValue::Counter(load.throttled_micros), 0, now);
        (self.queue_fill, self.control_queue_fill) = (load.queue_fill.0, load.control_queue_fill.0);
        (self.queued_tuples, self.open_trees) = (load.queued_tuples, load.open_trees);
        self.execute.record(load.execute_nanos, now.age_ms, keep);
        self.process.record(load.process_nanos, now.age_ms, keep);
        self.wait.record(load.wait_nanos, now.age_ms, keep);
    }
}

/// The share of its time that a task has lately spent on a series of microseconds.
pub fn share(micros: &Series, age_ms: i64) -> f64 {
    (micros.count(age_ms).per_sec / 1e6).clamp(0.0, 1.0)
}

impl Timed {
    pub fn recent(&self, age_ms: i64) -> impl Iterator<Item = &Latencies> {
        self.recent.recent(age_ms / RECENT_MS)
    }

    pub fn window(&self, index: usize, age_ms: i64) -> Option<&Latencies> {
        self.windows[index].shown(period(index, age_ms))
    }

    fn record(&mut self, spread: Option<Distribution>, age_ms: i64, keep: Keep) {
        let added = spread.as_ref().map(Latencies::from).unwrap_or_default();
        self.total_count += added.count();
        self.total_nanos += added.sum();
        let add = |window: &mut Window<Latencies>, period, keep| match keep {
            true => window.open(period).add(&added),
            false => *window = Window::default(),
        };
        add(&mut self.recent, age_ms / RECENT_MS, keep.recent);
        for (index, window) in self.windows.iter_mut().enumerate() {
            add(window, period(index, age_ms), keep.windows);
        }
    }
}

impl ProcessState {
    fn record(&mut self, process: ProcessLoad, age_ms: i64) {
        let now = Moment { incarnation: process.incarnation, uptime_ms: process.uptime_ms, age_ms };
        let count = |series: &mut Series, total| series.record(MetricValue::Counter(total), 0, now);
        count(&mut self.cpu_ms, process.cpu_ms);
        count(&mut self.sent_bytes, process.sent_bytes);
        count(&mut self.received_bytes, process.received_bytes);
        if let Some(jvm) = &process.jvm {
            count(&mut self.collections, jvm.gc_count);
            count(&mut self.full_collections, jvm.full_gc_count);
            count(&mut self.gc_ms, jvm.gc_ms);
        }
        self.address = process.address.chars().take(HOST_NAME_BYTES_MAX).collect();
        (self.resident_bytes, self.jvm) = (process.resident_bytes, process.jvm);
    }
}
