//! What the native workers of one topology have reported, and its sums in stock's form.

mod live;
mod load_rows;
mod loads;
mod series;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jstorm_thrift::types::{MetricSample, TaskSamples, WorkerReport};

use self::loads::Loads;
use self::series::{Moment, Series, Tally, sum_of_rates};
use crate::metrics::rows::{Figure, Kind, Row, Rows, Scope, metric_id};
use crate::metrics::windows::{WINDOWS, period};

const MINUTE_MS: i64 = 60_000;
/// After this long no window can show a silent task.
const FORGET_MS: i64 = 2 * 1000 * WINDOWS[WINDOWS.len() - 1] as i64;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub task: i32,
    pub component: String,
    pub kind: Kind,
    pub group: String,
    pub name: String,
    /// Only built-in counts have one.
    pub stream: Option<String>,
    pub source: Option<String>,
}

#[derive(Debug)]
pub struct Reported {
    began_ms: i64,
    pub series: BTreeMap<Key, Series>,
    /// Of `series`.
    bytes: usize,
    pub loads: Loads,
}

impl Reported {
    pub fn new(now_ms: i64) -> Self {
        Self { began_ms: now_ms, series: BTreeMap::new(), bytes: 0, loads: Loads::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.loads.bytes()
    }

    /// Which of the topology's own minutes holds this time.
    pub fn minute(&self, now_ms: i64) -> i64 {
        period(0, self.age_ms(now_ms))
    }

    /// Keeps the topology's age from falling.
    pub fn set_clock_back(&mut self, by_ms: i64) {
        self.began_ms -= by_ms;
    }

    pub fn series_of(&self, task: i32) -> impl Iterator<Item = (&Key, &Series)> {
        self.series.range(Key::all_of(task))
    }

    /// Grows to at most these sizes, and returns how many samples that left out.
    pub fn record(
        &mut self,
        report: WorkerReport,
        series_bytes_max: usize,
        load_bytes_max: usize,
        now_ms: i64,
    ) -> usize {
        let (slot, age_ms) = ((report.host, report.port as u16), self.age_ms(now_ms));
        self.loads.record_worker(&slot, report.process, age_ms, load_bytes_max);
        let mut left_out = 0;
        for mut task in report.tasks {
            let now = Moment { incarnation: task.incarnation, uptime_ms: task.uptime_ms, age_ms };
            let key = (task.task_id, task.component.clone());
            let fits = self.loads.record_task(key, &slot, task.load.take(), now, load_bytes_max);
            left_out += usize::from(!fits) + self.record_samples(task, now, series_bytes_max);
        }
        left_out
    }

    fn record_samples(&mut self, task: TaskSamples, now: Moment, bytes_max: usize) -> usize {
        let mut left_out = BTreeSet::new();
        for MetricSample { group, name, value, stream, source, began_ms } in task.samples {
            let (component, kind) = (task.component.clone(), Kind::of(&value));
            let key = Key { task: task.task_id, component, kind, group, name, stream, source };
            // A quarter is kept for the built-in counts, whatever names a topology invents.
            let bytes_max = if key.stream.is_some() { bytes_max } else { bytes_max / 4 * 3 };
            let entry = self.series.entry(key);
            let growth = match &entry {
                Entry::Occupied(known) => known.get().growth(&value),
                Entry::Vacant(new) => {
                    new.key().bytes() + Series::default().bytes() + Series::default().growth(&value)
                }
            };
            if growth > 0 && self.bytes + growth > bytes_max {
                left_out.insert(entry.key().clone());
                continue;
            }
            let (key_bytes, known) = (entry.key().bytes(), matches!(entry, Entry::Occupied(_)));
            let series = entry.or_default();
            self.bytes -= if known { key_bytes + series.bytes() } else { 0 };
            series.record(value, began_ms.unwrap_or(0), now);
            self.bytes += key_bytes + series.bytes();
        }
        self.drop_unregistered(task.task_id, now, &left_out);
        left_out.len()
    }

    /// Built-in counts stay, since a total that fell would read as a restart.
    pub fn forget_silent(&mut self, now_ms: i64) {
        let age_ms = self.age_ms(now_ms);
        self.loads.forget_silent_workers(age_ms);
        let silent = |key: &Key, series: &mut Series| {
            key.stream.is_none() && series.latest().is_none_or(|it| age_ms - it.age_ms > FORGET_MS)
        };
        self.bytes -= self
            .series
            .extract_if(.., silent)
            .map(|(key, series)| key.bytes() + series.bytes())
            .sum::<usize>();
    }

    /// Drops what the same run of a task reported earlier but not now.
    fn drop_unregistered(&mut self, task: i32, now: Moment, left_out: &BTreeSet<Key>) {
        let absent = |key: &Key, series: &mut Series| {
            let earlier = |last: Moment| {
                last.incarnation == now.incarnation && last.uptime_ms < now.uptime_ms
            };
            series.latest().is_some_and(earlier) && !left_out.contains(key)
        };
        let dropped = self.series.extract_if(Key::all_of(task), absent);
        self.bytes -= dropped.map(|(key, series)| key.bytes() + series.bytes()).sum::<usize>();
    }

    /// The rows of a scope whose names are `wanted`.
    pub fn rows(&self, id: &str, scope: Scope, now_ms: i64, wanted: &dyn Fn(&str) -> bool) -> Rows {
        let age_ms = self.age_ms(now_ms);
        let mut members: BTreeMap<(String, Kind), Vec<&Series>> = BTreeMap::new();
        for (key, series) in &self.series {
            if key.kind == Kind::Gauge && series.is_silent(age_ms) {
                continue;
            }
            let send_rate =
                (key.stream.is_some() && key.name == "Emitted").then_some((Kind::Meter, "SendTps"));
            for (kind, name) in [(key.kind, key.name.as_str())].into_iter().chain(send_rate) {
                if let Some(name) = key.row_name(id, scope, kind, name).filter(|name| wanted(name))
                {
                    members.entry((name, kind)).or_default().push(series);
                }
            }
        }
        let mut rows = Rows::new();
        for ((name, kind), members) in members {
            let rates = sum_of_rates(members.iter().copied(), age_ms);
            let row = self.row(&name, kind, age_ms, &|window| {
                let mut tally = Tally::default();
                members
                    .iter()
                    .filter_map(|series| series.window(window, age_ms))
                    .for_each(|part| tally.add(part));
                match kind {
                    Kind::Counter => Figure::Count(tally.count),
                    Kind::Gauge => Figure::Reading(members[0].gauge()),
                    Kind::Meter => Figure::Rates(rates),
                    Kind::Histogram => Figure::Spread(tally.spread()),
                }
            });
            rows.insert(name, row);
        }
        self.loads.rows(scope, age_ms, &mut |kind, place, name, figure| {
            let name = format!("{}{}@{id}@{place}@sys@{name}", scope.letter(), kind.letter());
            if wanted(&name) {
                let row = self.row(&name, kind, age_ms, figure);
                rows.insert(name, row);
            }
        });
        rows
    }

    fn row(&self, name: &str, kind: Kind, age_ms: i64, figure: &dyn Fn(usize) -> Figure) -> Row {
        let id = metric_id(name);
        let snapshot = |window| figure(window).snapshot(id, kind, self.stamp(window, age_ms));
        WINDOWS.into_iter().zip((0..).map(snapshot)).collect()
    }

    /// The clock minute in which the period shown ended, or the present one while the first runs.
    fn stamp(&self, window: usize, age_ms: i64) -> i64 {
        let ended_ms = match period(window, age_ms) {
            0 => period(0, age_ms) * MINUTE_MS,
            period => period * i64::from(WINDOWS[window]) * 1000,
        };
        (self.began_ms + ended_ms) / MINUTE_MS * MINUTE_MS
    }

    pub fn age_ms(&self, now_ms: i64) -> i64 {
        (now_ms - self.began_ms).max(0)
    }
}

impl Key {
    fn all_of(task: i32) -> Range<Self> {
        let empty = String::new;
        let first = |task| Self {
            task,
            component: empty(),
            kind: Kind::Counter,
            group: empty(),
            name: empty(),
            stream: None,
            source: None,
        };
        first(task)..first(task.saturating_add(1))
    }

    fn bytes(&self) -> usize {
        let optional = [&self.stream, &self.source].into_iter().flatten();
        [&self.component, &self.group, &self.name]
            .into_iter()
            .chain(optional)
            .map(String::len)
            .sum()
    }

    /// The row that this counts towards in a scope, if any.
    fn row_name(&self, id: &str, scope: Scope, kind: Kind, name: &str) -> Option<String> {
        let Self { task, component, group, .. } = self;
        let place = match (scope, &self.stream) {
            (Scope::Task, _) => format!("{component}@{task}@"),
            // As in stock, readings are not added up.
            _ if kind == Kind::Gauge => return None,
            (Scope::Stream, Some(stream)) => format!("{component}@{task}@{stream}"),
            (Scope::ComponentStream, Some(stream)) => format!("{component}@0@{stream}"),
            (Scope::Component, _) => format!("{component}@0@"),
            (Scope::Topology, _) => "@0".to_owned(),
            _ => return None,
        };
        let source = self.source.as_ref().filter(|_| scope == Scope::Stream);
        let name = source
            .map_or_else(|| name.to_owned(), |source| format!("{source}.{name}"))
            .replace('@', "");
        Some(format!("{}{}@{id}@{place}@{group}@{name}", scope.letter(), kind.letter()))
    }
}
