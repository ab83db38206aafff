//! `top`: one topology's live figures.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use console::Term;
use jstorm_common::conf::Conf;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::web_api::WebApi;
use crate::cli::session;
use crate::cli::terminal::{self, age, harmless, table};

const PERIOD: Duration = Duration::from_secs(2);
/// How long old figures stay on the screen while nimbus does not answer.
const PATIENCE: Duration = Duration::from_secs(5);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Args)]
pub struct Top {
    name: String,
    /// Print the figures once, as when piped
    #[arg(long)]
    once: bool,
}

#[derive(Deserialize)]
struct Topology {
    name: String,
    status: String,
    uptime_secs: i32,
    complaint: Option<String>,
    has_errors: bool,
    bottleneck: Option<Bottleneck>,
    components: Vec<Component>,
    workers: Vec<Worker>,
}

#[derive(Deserialize)]
struct Bottleneck {
    component: String,
    explanation: String,
}

#[derive(Deserialize)]
struct Component {
    name: String,
    system: bool,
    task_count: usize,
    figures: Option<Figures>,
}

#[derive(Deserialize)]
struct Worker {
    address: String,
    status: String,
    uptime_secs: Option<i32>,
    task_count: usize,
    process: Option<Process>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Figures {
    stale: bool,
    emit_rate: Option<f64>,
    receive_rate: Option<f64>,
    ack_rate: Option<f64>,
    fail_rate: Option<f64>,
    complete_ms: Option<Percentiles>,
    execute_ms: Option<Percentiles>,
    busy: Option<f64>,
    blocked: Option<f64>,
    queue_fill: Option<f64>,
}

#[derive(Clone, Copy, Deserialize)]
struct Percentiles {
    p50: f64,
    p99: f64,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Process {
    cpu_cores: Option<f64>,
    memory_bytes: Option<f64>,
    heap_used_bytes: Option<f64>,
    gc_share: Option<f64>,
}

pub async fn run(top: &Top, conf: &Conf) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    ensure!(top.name.chars().all(is_plain), "{:?} is not a topology's name", top.name);
    let path = format!("/api/v1/topologies/{}", top.name);
    session::with_cluster(conf, async |cluster| {
        let api = WebApi::new(cluster, conf);
        let mut screen = describe(&api.get(&path).await?);
        if top.once || !std::io::stdout().is_terminal() {
            return terminal::print(screen);
        }
        loop {
            draw(&screen)?;
            sleep(PERIOD).await;
            screen = match timeout(PATIENCE, api.get(&path)).await {
                Ok(Ok(topology)) => describe(&topology),
                Ok(Err(error)) => harmless(&format!("{error:#}\nTrying again.")),
                Err(_) => "Nimbus does not answer.\nTrying again.".to_owned(),
            };
        }
    })
    .await
}

/// What does not fit is cut off, since scrolling would lose the top.
fn draw(screen: &str) -> Result<()> {
    let (rows, columns) = Term::stdout().size();
    let fit = |line| console::truncate_str(line, columns.into(), "").into_owned();
    let lines: Vec<_> = screen.lines().take(usize::from(rows).saturating_sub(1)).map(fit).collect();
    terminal::print(format_args!("{CLEAR_SCREEN}{}", lines.join("\n")))
}

fn describe(topology: &Topology) -> String {
    let Topology { name, status, bottleneck, .. } = topology;
    let mut heading = vec![format!("{name} is {status}, and up for {}", age(topology.uptime_secs))];
    heading.extend(topology.complaint.clone());
    heading
        .extend(bottleneck.iter().map(|it| format!("* {}", it.explanation.replace(". ", ".\n  "))));
    heading.extend(topology.has_errors.then(|| format!("`jstorm list {name}` shows its errors.")));

    let components = topology.components.iter().filter(|component| !component.system).map(|it| {
        let is_bottleneck = bottleneck.as_ref().is_some_and(|slow| slow.component == it.name);
        // Old figures must not pass for live ones.
        let figures = it.figures.filter(|figures| !figures.stale).unwrap_or_default();
        let latency = figures.complete_ms.or(figures.execute_ms);
        [
            format!("{}{}", it.name.replace('\n', "\\n"), if is_bottleneck { " *" } else { "" }),
            it.task_count.to_string(),
            number(figures.receive_rate),
            number(figures.emit_rate),
            number(figures.ack_rate),
            number(figures.fail_rate),
            number(latency.map(|it| it.p50)),
            number(latency.map(|it| it.p99)),
            percent(figures.busy),
            percent(figures.blocked),
            percent(figures.queue_fill),
        ]
    });
    let workers = topology.workers.iter().map(|worker| {
        let process = worker.process.filter(|_| worker.status == "up").unwrap_or_default();
        let mib = |bytes: Option<f64>| shown(bytes, |it| format!("{:.0} MiB", it / 1_048_576.0));
        [
            worker.address.clone(),
            worker.status.clone(),
            shown(worker.uptime_secs, age),
            worker.task_count.to_string(),
            percent(process.cpu_cores),
            mib(process.memory_bytes),
            mib(process.heap_used_bytes),
            percent(process.gc_share),
        ]
    });
    let titles = [
        "COMPONENT",
        "TASKS",
        "IN/s",
        "OUT/s",
        "ACK/s",
        "FAIL/s",
        "P50 ms",
        "P99 ms",
        "BUSY",
        "BLOCKED",
        "QUEUE",
    ];
    [
        harmless(&heading.join("\n")),
        table(titles, components),
        table(["WORKER", "STATUS", "UP", "TASKS", "CPU", "MEMORY", "HEAP", "GC"], workers),
    ]
    .join("\n\n")
}

fn shown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

fn number(value: Option<f64>) -> String {
    shown(value, |value| match value {
        0.0 => "0".to_owned(),
        ..1.0 => format!("{value:.3}"),
        ..100.0 => format!("{value:.1}"),
        ..1e4 => format!("{value:.0}"),
        ..1e6 => format!("{:.1}k", value / 1e3),
        _ => format!("{:.2}M", value / 1e6),
    })
}

fn percent(share: Option<f64>) -> String {
    shown(share, |share| format!("{:.0}%", share * 100.0))
}
