//! `/metrics`: the whole cluster, for Prometheus. `docs/prometheus.md` lists the names.

mod exposition;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jstorm_common::cluster::{Status, now_ms};
use jstorm_http::Failure;

use self::exposition::{Exposition, Labels};
use crate::data::NimbusData;
use crate::leader::Leader;
use crate::metrics::{
    Count, Figures, Latency, Live, Process, UserFilter, UserMetric, UserValue, WorkerFigures,
};

/// A name without the prefix, its help, and how to read it.
type Metric<T, V = f64> = (&'static str, &'static str, fn(&T) -> Option<V>);

/// Of each component, and with `task_` before the name, of each task.
const FIGURES: [Metric<Figures>; 10] = [
    ("emitted_total", "Tuples sent, one for each target task.", |it| total(it.emitted)),
    ("received_total", "Tuples given to a bolt.", |it| total(it.received)),
    ("acked_total", "A spout's acked trees, or a bolt's acks.", |it| total(it.acked)),
    ("failed_total", "A spout's failed trees, or a bolt's fails.", |it| total(it.failed)),
    ("busy_seconds_total", "Time at work.", |it| Some(it.busy?.total_secs)),
    ("blocked_seconds_total", "Time held by backpressure.", |it| Some(it.blocked?.total_secs)),
    ("throttled_seconds_total", "Time at topology.max.spout.pending.", |it| {
        Some(it.throttled?.total_secs)
    }),
    ("queue_fill_ratio", "How full the fullest input queue is.", |it| it.queue_fill),
    ("queued_tuples", "Tuples that wait for a bolt.", |it| Some(it.queued_tuples? as f64)),
    ("open_trees", "Trees that are neither acked nor failed.", |it| Some(it.open_trees? as f64)),
];

/// In the order of `Figures::latency_totals`.
const LATENCIES: [Metric<Figures, Latency>; 4] = [
    ("complete_latency_seconds", "From a tree's first flush to its ack.", |it| it.complete_latency),
    ("execute_latency_seconds", "One call of a bolt's execute.", |it| it.execute_latency),
    ("process_latency_seconds", "From execute to the bolt's ack or fail.", |it| it.process_latency),
    ("queue_latency_seconds", "The wait in a bolt's queue.", |it| it.queue_latency),
];

const PROCESS: [Metric<Process>; 9] = [
    ("worker_cpu_seconds_total", "CPU time.", |it| it.cpu_total_secs),
    ("worker_cpu_cores", "Cores in use.", |it| it.cpu_cores),
    ("worker_resident_memory_bytes", "Resident memory.", |it| Some(it.resident_bytes? as f64)),
    ("worker_heap_used_bytes", "Java heap in use.", |it| Some(it.heap_used_bytes? as f64)),
    ("worker_heap_max_bytes", "The Java heap's limit.", |it| Some(it.heap_max_bytes? as f64)),
    ("worker_gc_collections_total", "Garbage collections.", |it| total(it.collections?)),
    ("worker_gc_seconds_total", "Time in garbage collections.", |it| it.gc_total_secs),
    ("worker_sent_bytes_total", "Bytes to other workers.", |it| total(it.sent_bytes)),
    ("worker_received_bytes_total", "Bytes from other workers.", |it| total(it.received_bytes)),
];

struct Topology {
    labels: Labels,
    status: Status,
    workers: usize,
    tasks: usize,
    live: Option<Live>,
    user_metrics: Vec<UserMetric>,
}

/// A follower tells only that it follows, so every nimbus can be scraped and nothing counts twice.
pub async fn scrape(State(data): State<Arc<NimbusData>>) -> Result<impl IntoResponse, Failure> {
    let leader = data.leader();
    let mut out = Exposition::default();
    let leads = f64::from(leader.is_some());
    out.family("nimbus_leader", "Whether this nimbus leads.").add(&Labels::default(), leads);
    if let Some(leader) = leader {
        write_cluster(&mut out, &leader).await;
        let write = move || {
            write_topologies(&mut out, &topologies(&leader));
            out
        };
        out = tokio::task::spawn_blocking(write).await?;
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out.0))
}

/// Left out while ZooKeeper is away, which is when the rest is wanted most.
async fn write_cluster(out: &mut Exposition, leader: &Leader) {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);
    let listed = tokio::time::timeout(PATIENCE, leader.supervisors_and_blacklist()).await;
    let Ok(Ok((supervisors, _))) = listed else { return };
    let (none, slots) = (Labels::default(), supervisors.values().map(|it| it.info.ports.len()));
    out.family("supervisors", "Live supervisors.").add(&none, supervisors.len() as f64);
    out.family("slots", "Worker slots of live supervisors.")
        .add(&none, slots.sum::<usize>() as f64);
}

fn topologies(leader: &Leader) -> Vec<Topology> {
    let mut running = leader.topologies();
    // A topology and the one that replaces it share their name for a moment.
    running.sort_by_cached_key(|it| (it.name.clone(), it.status() == Status::Killed));
    running.dedup_by(|a, b| a.name == b.name);
    let topologies = running.iter().map(|topology| {
        let state = topology.state();
        Topology {
            labels: Labels::default().with("topology", &topology.name),
            status: state.base.status,
            workers: state.assignment.workers.len(),
            tasks: state.tasks.len(),
            live: leader.metrics.live(&topology.id, now_ms()),
            user_metrics: leader.metrics.user_metrics(
                &topology.id,
                UserFilter::default(),
                now_ms(),
            ),
        }
    });
    topologies.collect()
}

fn write_topologies(out: &mut Exposition, topologies: &[Topology]) {
    let (mut statuses, mut bottlenecks) = (Vec::new(), Vec::new());
    let (mut components, mut tasks, mut workers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
    for topology @ Topology { labels, .. } in topologies {
        statuses.push((labels.with("status", topology.status.as_str()), &()));
        let Some(live) = &topology.live else { continue };
        let of = |component: &str| labels.with("component", component);
        bottlenecks.extend(live.bottleneck.iter().map(|it| (of(&it.component), &())));
        components.extend(live.components.iter().map(|(name, figures)| (of(name), figures)));
        for (id, task) in &live.tasks {
            tasks.push((of(&task.component).with("task", &id.to_string()), &task.figures));
        }
        for worker in &live.workers {
            workers
                .push((labels.with("worker", &format!("{}:{}", worker.host, worker.port)), worker));
        }
        for (component, streams) in &live.streams {
            outputs.extend(by_stream(of(component), &streams.outputs));
            for (source, counts) in &streams.inputs {
                inputs.extend(by_stream(of(component).with("source", source), counts));
            }
        }
    }
    let whole: Vec<_> = topologies.iter().map(|it| (it.labels.clone(), it)).collect();
    write(out, &statuses, ("topology_status", "1 for the topology's status.", |_| Some(1.0)));
    write(out, &whole, ("topology_workers", "Assigned workers.", |it| Some(it.workers as f64)));
    write(out, &whole, ("topology_tasks", "Tasks, system ones too.", |it| Some(it.tasks as f64)));
    write(
        out,
        &bottlenecks,
        ("bottleneck", "1 for the bolt that limits its topology.", |_| Some(1.0)),
    );

    for (name, help, read) in FIGURES {
        write(out, &components, (name, help, read));
        write(out, &tasks, (&format!("task_{name}"), help, read));
    }
    for (index, (name, help, read)) in LATENCIES.into_iter().enumerate() {
        let spreads =
            components.iter().map(|(labels, it)| (labels, read(it), it.latency_totals[index]));
        out.summaries((name, help, 1e-3), spreads);
    }
    write(out, &outputs, ("stream_emitted_total", "Tuples sent on a stream.", |it| total(*it)));
    write(out, &inputs, ("stream_received_total", "Tuples taken from a stream.", |it| total(*it)));

    let age = |worker: &WorkerFigures| Some(worker.figures.age_ms as f64 / 1000.0);
    write(out, &workers, ("worker_report_age_seconds", "Time since the last report.", age));
    let processes =
        workers.into_iter().filter_map(|(labels, it)| Some((labels, it.process.as_ref()?)));
    let processes: Vec<_> = processes.collect();
    PROCESS.into_iter().for_each(|metric| write(out, &processes, metric));
    write_user_metrics(out, topologies);
}

/// Users' names are label values, since they may hold any character and be any number.
fn write_user_metrics(out: &mut Exposition, topologies: &[Topology]) {
    let (mut counts, mut readings, mut spreads) = (Vec::new(), Vec::new(), Vec::new());
    for topology in topologies {
        for UserMetric { component, task, group, name, value } in &topology.user_metrics {
            let labels = topology.labels.with("component", component);
            let labels = labels.with("group", group).with("name", name);
            match value {
                UserValue::Counter(count) => counts.push((labels.with("kind", "counter"), count)),
                UserValue::Meter(count) => counts.push((labels.with("kind", "meter"), count)),
                UserValue::Histogram(spread) => spreads.push((labels, *spread)),
                UserValue::Gauge(reading) => {
                    readings.push((labels.with("task", &task.unwrap_or(0).to_string()), reading));
                }
            }
        }
    }
    write(out, &counts, ("user_events_total", "Users' counters and meters.", |it| total(*it)));
    write(out, &readings, ("user_value", "Users' gauges.", |reading| Some(*reading)));
    let spreads =
        spreads.iter().map(|(labels, it)| (labels, Some(*it), (it.total_count, it.total_sum)));
    out.summaries(("user_samples", "Users' histograms.", 1.0), spreads);
}

type Read<T> = fn(&T) -> Option<f64>;

fn write<T>(out: &mut Exposition, all: &[(Labels, &T)], (name, help, read): (&str, &str, Read<T>)) {
    let mut family = out.family(name, help);
    for (labels, subject) in all {
        read(subject).inspect(|value| family.add(labels, *value));
    }
}

fn by_stream(
    labels: Labels,
    counts: &BTreeMap<String, Count>,
) -> impl Iterator<Item = (Labels, &Count)> {
    counts.iter().map(move |(stream, count)| (labels.with("stream", stream), count))
}

fn total(count: Count) -> Option<f64> {
    count.known_total().map(|total| total as f64)
}
