//! Metrics as the API gives them: flat, short, and null where nothing current is known.

use serde::Serialize;

use crate::metrics::{self, Count, Share, Spread};

#[derive(Serialize)]
pub struct Figures {
    age_ms: i64,
    stale: bool,
    emitted: Option<i64>,
    received: Option<i64>,
    acked: Option<i64>,
    failed: Option<i64>,
    emit_rate: Option<f32>,
    receive_rate: Option<f32>,
    ack_rate: Option<f32>,
    fail_rate: Option<f32>,
    complete_ms: Option<Percentiles>,
    execute_ms: Option<Percentiles>,
    process_ms: Option<Percentiles>,
    queue_ms: Option<Percentiles>,
    busy: Option<f32>,
    busy_max: Option<f32>,
    blocked: Option<f32>,
    throttled: Option<f32>,
    queue_fill: Option<f32>,
    open_trees: Option<i64>,
}

#[derive(Serialize)]
pub struct Percentiles {
    mean: f32,
    p50: f32,
    p95: f32,
    p99: f32,
    max: f32,
}

#[derive(Serialize)]
pub struct Process {
    cpu_cores: Option<f32>,
    memory_bytes: Option<i64>,
    heap_used_bytes: Option<i64>,
    heap_max_bytes: Option<i64>,
    gc_share: Option<f32>,
    sent_bytes_rate: f32,
    received_bytes_rate: f32,
}

impl Figures {
    pub fn of(figures: &metrics::Figures) -> Figures {
        Figures::counting(figures, figures.acked, figures.failed)
    }

    /// A topology's acks and fails are its finished trees, and not every bolt's part in them.
    pub fn of_topology(figures: &metrics::Figures) -> Figures {
        Figures::counting(figures, figures.trees_acked, figures.trees_failed)
    }

    fn counting(figures: &metrics::Figures, acked: Count, failed: Count) -> Figures {
        let rate = |count: Count| (!figures.stale).then_some(count.per_sec as f32);
        let mean = |share: Option<Share>| share.map(|share| share.mean as f32);
        Figures {
            age_ms: figures.age_ms,
            stale: figures.stale,
            emitted: figures.emitted.known_total(),
            received: figures.received.known_total(),
            acked: acked.known_total(),
            failed: failed.known_total(),
            emit_rate: rate(figures.emitted),
            receive_rate: rate(figures.received),
            ack_rate: rate(acked),
            fail_rate: rate(failed),
            complete_ms: figures.complete_latency.map(Percentiles::of),
            execute_ms: figures.execute_latency.map(Percentiles::of),
            process_ms: figures.process_latency.map(Percentiles::of),
            queue_ms: figures.queue_latency.map(Percentiles::of),
            busy: mean(figures.busy),
            busy_max: figures.busy.map(|share| share.max as f32),
            blocked: mean(figures.blocked),
            throttled: mean(figures.throttled),
            queue_fill: figures.queue_fill.map(|fill| fill as f32),
            open_trees: figures.open_trees,
        }
    }
}

impl Percentiles {
    fn of(spread: Spread) -> Percentiles {
        let [mean, p50, p95, p99, max] =
            [spread.mean, spread.p50, spread.p95, spread.p99, spread.max].map(|it| it as f32);
        Percentiles { mean, p50, p95, p99, max }
    }
}

impl Process {
    pub fn of(process: &metrics::Process) -> Process {
        Process {
            cpu_cores: process.cpu_cores.map(|cores| cores as f32),
            memory_bytes: process.resident_bytes,
            heap_used_bytes: process.heap_used_bytes,
            heap_max_bytes: process.heap_max_bytes,
            gc_share: process.gc_share.map(|share| share as f32),
            sent_bytes_rate: process.sent_bytes.per_sec as f32,
            received_bytes_rate: process.received_bytes.per_sec as f32,
        }
    }
}
