//! What a topology is doing now, as the JSON API, the web UI and Prometheus show it.
//!
//! A figure that is `None` is not known: nothing was measured lately, the runtime does not report
//! it, or it has no meaning for this kind of component. Shares run from 0 to 1.

use std::collections::BTreeMap;

use jstorm_common::cluster::TaskId;
use jstorm_common::latencies::Latencies;
use serde::Serialize;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Live {
    /// How often new figures come: 2 from native workers, and 60 from stock's.
    pub period_secs: u32,
    pub total: Figures,
    pub components: BTreeMap<String, Figures>,
    /// Tasks that a rebalance removed stay, with their totals and a growing age.
    pub tasks: BTreeMap<TaskId, TaskFigures>,
    /// The tasks' streams, added up by component.
    pub streams: BTreeMap<String, Streams>,
    pub workers: Vec<WorkerFigures>,
    pub bottleneck: Option<Bottleneck>,
}

/// The figures of one task, or of several together.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Figures {
    /// Of the oldest report that still counts, or of the last one if none does.
    pub age_ms: i64,
    /// Reports have stopped. Totals are as last heard, rates are zero and the rest is unknown.
    pub stale: bool,
    pub emitted: Count,
    pub received: Count,
    /// For a whole topology or a worker, these count what spouts and bolts ack and fail alike.
    pub acked: Count,
    pub failed: Count,
    /// The part of `acked` and `failed` that is spouts' finished trees.
    pub trees_acked: Count,
    pub trees_failed: Count,
    /// From the flush of a spout's emit until the tree is acked.
    pub complete_latency: Option<Latency>,
    /// One call of a bolt's `execute`.
    pub execute_latency: Option<Latency>,
    /// From the start of `execute` until the bolt acks or fails the tuple.
    pub process_latency: Option<Latency>,
    /// From arriving in the bolt's queue until the bolt takes the batch.
    pub queue_latency: Option<Latency>,
    /// The number and the sum of all values so far, of each of those four.
    #[serde(skip)]
    pub latency_totals: [(f64, f64); 4],
    /// Of the fullest task.
    pub queue_fill: Option<f64>,
    pub queued_tuples: Option<i64>,
    pub open_trees: Option<i64>,
    /// At work, which leaves out the time blocked.
    pub busy: Option<Share>,
    /// Waiting for a receiver to have room: backpressure.
    pub blocked: Option<Share>,
    /// A spout, waiting at `topology.max.spout.pending`.
    pub throttled: Option<Share>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Count {
    /// Exact. It stays 0 where stock's workers give only a rate.
    pub total: i64,
    pub per_sec: f64,
}

/// A share of the tasks' time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Share {
    pub mean: f64,
    /// Of the task with the most.
    pub max: f64,
    pub total_secs: f64,
}

/// Milliseconds, over the last 10 to 20 seconds.
pub type Latency = Spread;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Spread {
    pub mean: f64,
    pub stddev: f64,
    pub min: f64,
    pub p50: f64,
    pub p75: f64,
    pub p95: f64,
    pub p98: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    /// Of a user's histogram, the number and the sum of all values so far.
    pub total_count: f64,
    pub total_sum: f64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct TaskFigures {
    pub component: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub streams: Streams,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Streams {
    /// Tuples emitted, by stream.
    pub outputs: BTreeMap<String, Count>,
    /// Tuples received, by source component and then stream. These are the edges of the graph.
    pub inputs: BTreeMap<String, BTreeMap<String, Count>>,
    /// By stream: for a bolt the input's, and for a spout the one that the tree began on.
    pub acked: BTreeMap<String, Count>,
    pub failed: BTreeMap<String, Count>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct WorkerFigures {
    /// As in the assignment for a native worker, and the IP address for stock's.
    pub host: String,
    pub port: u16,
    /// Of the tasks that last reported from here. Stock's uploads do not say which those are.
    #[serde(flatten)]
    pub figures: Figures,
    pub process: Option<Process>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Process {
    /// 1 is one whole core.
    pub cpu_cores: Option<f64>,
    pub cpu_total_secs: Option<f64>,
    pub resident_bytes: Option<i64>,
    pub heap_used_bytes: Option<i64>,
    pub heap_max_bytes: Option<i64>,
    pub collections: Option<Count>,
    /// The share of time that the JVM spends collecting garbage.
    pub gc_share: Option<f64>,
    pub gc_total_secs: Option<f64>,
    /// To and from other workers.
    pub sent_bytes: Count,
    pub received_bytes: Count,
}

/// The bolt that holds the topology back.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Bottleneck {
    pub component: String,
    /// A sentence made of the facts below, and advice. It holds component names: users' text.
    pub explanation: String,
    /// Its busiest task.
    pub task: TaskId,
    pub busy: f64,
    pub queue_fill: f64,
    /// The mean.
    pub execute_ms: Option<f64>,
    /// The other tasks have time to spare, so more tasks would not help.
    pub skewed: bool,
    /// The component upstream that waits most.
    pub held_back: Option<HeldBack>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HeldBack {
    pub component: String,
    pub share: f64,
    /// It waits at `topology.max.spout.pending`, and not for room in a queue.
    pub throttled: bool,
}

/// A user's metric, for a whole component or for one task.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct UserMetric {
    pub component: String,
    /// Gauges are never added up, so they always have this.
    pub task: Option<TaskId>,
    pub group: String,
    pub name: String,
    #[serde(flatten)]
    pub value: UserValue,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum UserValue {
    Counter(Count),
    Meter(Count),
    Gauge(f64),
    /// In the user's own unit, over the last one to two minutes.
    Histogram(Spread),
}

/// Which user metrics to give. Without a `task`, all but gauges are added up over their component.
#[derive(Debug, Clone, Copy, Default)]
pub struct UserFilter<'a> {
    pub component: Option<&'a str>,
    pub task: Option<TaskId>,
}

/// What a chart is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Topology,
    Component(String),
    /// The host and port of a [`WorkerFigures`].
    Worker(String, u16),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Span {
    TenMinutes,
    Day,
}

/// Columns of one length, oldest first. Where reports stopped there is a row of `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct History {
    pub step_secs: u32,
    pub times_ms: Vec<i64>,
    /// A column with no value at all is left out.
    pub columns: BTreeMap<&'static str, Vec<Option<f32>>>,
}

impl Count {
    /// Nothing for a rate that came without a total.
    pub fn known_total(self) -> Option<i64> {
        (self.total != 0 || self.per_sec == 0.0).then_some(self.total)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.per_sec += other.per_sec;
    }
}

impl UserFilter<'_> {
    pub(super) fn admits(self, component: &str, task: TaskId) -> bool {
        self.component.is_none_or(|it| it == component) && self.task.is_none_or(|it| it == task)
    }
}

impl Streams {
    /// Files a built-in count by its `name` in stock. Only received tuples have a `source`.
    pub(super) fn insert(&mut self, name: &str, source: Option<&str>, stream: &str, count: Count) {
        let counts = match (name, source) {
            ("Emitted", _) => &mut self.outputs,
            ("Acked", _) => &mut self.acked,
            ("Failed", _) => &mut self.failed,
            ("RecvTps", Some(source)) => self.inputs.entry(source.to_owned()).or_default(),
            _ => return,
        };
        counts.insert(stream.to_owned(), count);
    }

    pub(super) fn add(&mut self, other: &Self) {
        let add = |own: &mut BTreeMap<String, Count>, other: &BTreeMap<String, Count>| {
            other.iter().for_each(|(name, count)| own.entry(name.clone()).or_default().add(*count));
        };
        add(&mut self.outputs, &other.outputs);
        add(&mut self.acked, &other.acked);
        add(&mut self.failed, &other.failed);
        for (source, streams) in &other.inputs {
            add(self.inputs.entry(source.clone()).or_default(), streams);
        }
    }
}

impl Spread {
    /// `unit` is in nanoseconds.
    pub(super) fn of_latencies(latencies: &Latencies, unit: f64) -> Self {
        let buckets = latencies.buckets().map(move |(nanos, weight)| (nanos / unit, weight));
        Self::of(buckets, latencies.sum() / unit)
    }

    /// `buckets` gives values, ascending, with their weights. The totals are left at zero.
    pub(super) fn of(buckets: impl Iterator<Item = (f64, f64)> + Clone, sum: f64) -> Self {
        let count: f64 = buckets.clone().map(|(_, weight)| weight).sum();
        if count <= 0.0 {
            return Self::default();
        }
        let (mean, mut seen, mut squares) = (sum / count, 0.0, 0.0);
        let shares = [0.0, 0.5, 0.75, 0.95, 0.98, 0.99, 0.999, 1.0];
        let (mut found, mut next) = ([0.0; 8], 0);
        for (value, weight) in buckets {
            seen += weight;
            squares += (value - mean).powi(2) * weight;
            while next < shares.len() && seen >= shares[next] * count {
                found[next] = value;
                next += 1;
            }
        }
        let [min, p50, p75, p95, p98, p99, p999, max] = found;
        let stddev = (squares / count).sqrt();
        Self { mean, stddev, min, p50, p75, p95, p98, p99, p999, max, ..Self::default() }
    }
}
