//! The past of the live figures, for charts: ten minutes finely, and a day coarsely.

use std::collections::{BTreeMap, VecDeque};

use super::figures::{Figures, History, Live, Process, Span, Subject};

const FINE_STEP_MS: i64 = 2000;
const FINE_POINTS: usize = 300;
const COARSE_STEP_MS: i64 = 5 * 60_000;
const COARSE_POINTS: usize = 288;
/// A chart breaks its line where this many steps have no point.
const GAP_STEPS: i64 = 3;
const TRACK_BYTES: usize = size_of::<Track>() + (FINE_POINTS + COARSE_POINTS) * size_of::<Point>();

type Read = fn(&Figures, &Process) -> Option<f64>;

const COLUMNS: [(&str, Read); 19] = [
    ("emitted", |it, _| Some(it.emitted.per_sec)),
    ("received", |it, _| Some(it.received.per_sec)),
    ("acked", |it, _| Some(it.acked.per_sec)),
    ("failed", |it, _| Some(it.failed.per_sec)),
    ("trees_acked", |it, _| Some(it.trees_acked.per_sec)),
    ("trees_failed", |it, _| Some(it.trees_failed.per_sec)),
    ("complete_p50_ms", |it, _| Some(it.complete_latency?.p50)),
    ("complete_p99_ms", |it, _| Some(it.complete_latency?.p99)),
    ("execute_p50_ms", |it, _| Some(it.execute_latency?.p50)),
    ("execute_p99_ms", |it, _| Some(it.execute_latency?.p99)),
    ("process_p50_ms", |it, _| Some(it.process_latency?.p50)),
    ("process_p99_ms", |it, _| Some(it.process_latency?.p99)),
    ("queue_fill", |it, _| it.queue_fill),
    ("busy", |it, _| Some(it.busy?.mean)),
    ("blocked", |it, _| Some(it.blocked?.mean)),
    ("cpu_cores", |_, it| it.cpu_cores),
    ("resident_bytes", |_, it| Some(it.resident_bytes? as f64)),
    ("heap_used_bytes", |_, it| Some(it.heap_used_bytes? as f64)),
    ("gc_share", |_, it| it.gc_share),
];

#[derive(Debug, Default)]
pub struct Histories {
    tracks: BTreeMap<Subject, Track>,
    last_ms: i64,
    period_ms: i64,
}

#[derive(Debug)]
struct Track {
    fine: VecDeque<Point>,
    coarse: VecDeque<Point>,
    /// How many values the newest coarse point is the mean of.
    merged: [f32; COLUMNS.len()],
}

#[derive(Debug, Clone, Copy)]
struct Point {
    time_ms: i64,
    /// NaN is unknown.
    values: [f32; COLUMNS.len()],
}

impl Histories {
    pub fn bytes(&self) -> usize {
        self.tracks.len() * TRACK_BYTES
    }

    pub fn is_due(&self, now_ms: i64) -> bool {
        now_ms / FINE_STEP_MS != self.last_ms / FINE_STEP_MS
    }

    /// The topology comes first, so only workers and then components can be left without room.
    pub fn record(&mut self, live: &Live, bytes_max: usize, now_ms: i64) {
        (self.last_ms, self.period_ms) = (now_ms, i64::from(live.period_secs) * 1000);
        let oldest_ms = now_ms - COARSE_STEP_MS * COARSE_POINTS as i64;
        self.tracks.retain(|_, track| track.fine.back().is_some_and(|it| it.time_ms > oldest_ms));
        let (none, all) = (Process::default(), all_processes(live));
        let components =
            live.components.iter().map(|(name, it)| (Subject::Component(name.clone()), it, &none));
        let workers = live.workers.iter().map(|it| {
            let subject = Subject::Worker(it.host.clone(), it.port);
            (subject, &it.figures, it.process.as_ref().unwrap_or(&none))
        });
        let subjects = [(Subject::Topology, &live.total, &all)].into_iter();
        for (subject, figures, process) in subjects.chain(components).chain(workers) {
            let fits =
                self.tracks.contains_key(&subject) || self.bytes() + TRACK_BYTES <= bytes_max;
            if fits && !figures.stale {
                let value = |read: Read| read(figures, process).map_or(f32::NAN, |it| it as f32);
                let point = Point { time_ms: now_ms, values: COLUMNS.map(|(_, read)| value(read)) };
                self.tracks.entry(subject).or_insert_with(Track::new).add(point);
            }
        }
    }

    pub fn read(&self, subject: &Subject, span: Span) -> History {
        let Some(track) = self.tracks.get(subject) else { return History::default() };
        let (points, step_ms, count) = match span {
            Span::TenMinutes => (&track.fine, FINE_STEP_MS, FINE_POINTS),
            Span::Day => (&track.coarse, COARSE_STEP_MS, COARSE_POINTS),
        };
        let (oldest_ms, step_ms) =
            (self.last_ms - step_ms * count as i64, step_ms.max(self.period_ms));
        let mut shown = Vec::<Point>::new();
        for point in points.iter().filter(|point| point.time_ms > oldest_ms) {
            if let Some(last) = shown.last()
                && point.time_ms - last.time_ms > GAP_STEPS * step_ms
            {
                shown.push(Point::unknown(last.time_ms + step_ms));
            }
            shown.push(*point);
        }
        let columns = COLUMNS.iter().enumerate().filter_map(|(index, (name, _))| {
            let known = |point: &Point| Some(point.values[index]).filter(|value| value.is_finite());
            let column: Vec<_> = shown.iter().map(known).collect();
            column.iter().any(Option::is_some).then_some((*name, column))
        });
        History {
            step_secs: (step_ms / 1000) as u32,
            times_ms: shown.iter().map(|point| point.time_ms).collect(),
            columns: columns.collect(),
        }
    }
}

impl Track {
    fn new() -> Self {
        Self {
            fine: VecDeque::with_capacity(FINE_POINTS),
            coarse: VecDeque::with_capacity(COARSE_POINTS),
            merged: Default::default(),
        }
    }

    fn add(&mut self, point: Point) {
        // The clock may have been set back, and stock's uploads come in parts.
        let replaced =
            |last: &mut Point| last.time_ms / FINE_STEP_MS >= point.time_ms / FINE_STEP_MS;
        while self.fine.pop_back_if(replaced).is_some() {}
        self.fine.drain(..self.fine.len().saturating_sub(FINE_POINTS - 1));
        self.fine.push_back(point);

        let time_ms = point.time_ms / COARSE_STEP_MS * COARSE_STEP_MS;
        if self.coarse.back().is_none_or(|last| last.time_ms < time_ms) {
            self.coarse.drain(..self.coarse.len().saturating_sub(COARSE_POINTS - 1));
            self.coarse.push_back(Point::unknown(time_ms));
            self.merged = Default::default();
        }
        let means = self.coarse.back_mut().into_iter().flat_map(|newest| &mut newest.values);
        for ((mean, merged), value) in means.zip(&mut self.merged).zip(point.values) {
            if value.is_finite() {
                *merged += 1.0;
                *mean = if mean.is_nan() { value } else { *mean + (value - *mean) / *merged };
            }
        }
    }
}

impl Point {
    fn unknown(time_ms: i64) -> Self {
        Self { time_ms, values: [f32::NAN; COLUMNS.len()] }
    }
}

/// What the topology's charts show of its workers: their sums, and the worst collector.
fn all_processes(live: &Live) -> Process {
    let all = || live.workers.iter().filter_map(|worker| worker.process.as_ref());
    Process {
        cpu_cores: all().filter_map(|it| it.cpu_cores).reduce(|a, b| a + b),
        resident_bytes: all().filter_map(|it| it.resident_bytes).reduce(i64::saturating_add),
        heap_used_bytes: all().filter_map(|it| it.heap_used_bytes).reduce(i64::saturating_add),
        gc_share: all().filter_map(|it| it.gc_share).reduce(f64::max),
        ..Process::default()
    }
}
