//! One metric of one task: its total, its windows and its rates, from cumulative reports.

use std::collections::BTreeMap;

use jstorm_thrift::types::MetricValue;

use crate::metrics::figures::{Count, Spread};
use crate::metrics::windows::{WINDOWS, Window, period};

/// The time constants of the one, five and fifteen minute rates.
const RATE_SECS: [f64; 3] = [60.0, 300.0, 900.0];
/// A moved task's last report may arrive after its successor's first.
const RUNS_REMEMBERED: usize = 3;
/// A task that has not reported for this long is taken to do nothing.
pub const SILENCE_MS: i64 = 10_000;
const SERIES_BYTES: usize = 1024;
/// A bucket may be in the total, in two periods of each window and in each remembered run.
const BUCKET_BYTES: usize = 32 * (1 + 2 * WINDOWS.len() + RUNS_REMEMBERED);

/// A count, and for a histogram how it is spread.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub count: i64,
    pub sum: f64,
    pub buckets: BTreeMap<i64, i64>,
}

impl Tally {
    fn of(value: MetricValue) -> Self {
        match value {
            MetricValue::Counter(count) | MetricValue::Meter(count) => {
                Self { count, ..Self::default() }
            }
            MetricValue::Gauge(_) => Self::default(),
            MetricValue::Histogram(spread) => Self {
                count: spread.counts.values().fold(0, |total, &count| count.saturating_add(total)),
                sum: spread.sum.0,
                buckets: spread.counts,
            },
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum += other.sum;
        for (&value, &count) in &other.buckets {
            let total = self.buckets.entry(value).or_default();
            *total = total.saturating_add(count);
        }
    }

    pub fn spread(&self) -> Spread {
        Spread::of(
            self.buckets.iter().map(|(&value, &times)| (value as f64, times as f64)),
            self.sum,
        )
    }

    fn since(&self, earlier: &Self) -> Self {
        let growth = |(&value, &count): (&i64, &i64)| {
            let growth = count.saturating_sub(earlier.buckets.get(&value).copied().unwrap_or(0));
            (growth > 0).then_some((value, growth))
        };
        Self {
            count: self.count.saturating_sub(earlier.count),
            sum: self.sum - earlier.sum,
            buckets: self.buckets.iter().filter_map(growth).collect(),
        }
    }
}

/// When a sample was taken, by the task's clock and by ours.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub incarnation: i64,
    pub uptime_ms: i64,
    /// Since the topology's first report, which is where its windows begin.
    pub age_ms: i64,
}

#[derive(Debug, Default)]
pub struct Series {
    total: Tally,
    gauge: f64,
    windows: [Window<Tally>; WINDOWS.len()],
    /// Per second. Unknown until some time has been measured.
    rates: Option<[f64; 3]>,
    /// Per second, between the last two reports.
    last_rate: f64,
    began_ms: i64,
    /// The latest report of each recent incarnation, newest last.
    runs: Vec<(Moment, Tally)>,
}

impl Series {
    /// Roughly the memory that this takes.
    pub fn bytes(&self) -> usize {
        SERIES_BYTES + self.total.buckets.len() * BUCKET_BYTES
    }

    /// How much more it could take after `value`.
    pub fn growth(&self, value: &MetricValue) -> usize {
        let MetricValue::Histogram(spread) = value else { return 0 };
        spread.counts.keys().filter(|value| !self.total.buckets.contains_key(value)).count()
            * BUCKET_BYTES
    }

    pub fn latest(&self) -> Option<Moment> {
        self.runs.last().map(|(moment, _)| *moment)
    }

    /// `began_ms` is the task's uptime when `value` was zero.
    pub fn record(&mut self, value: MetricValue, began_ms: i64, now: Moment) {
        let (since_ms, before) =
            match self.runs.iter().position(|(run, _)| run.incarnation == now.incarnation) {
                Some(index) if self.runs[index].0.uptime_ms >= now.uptime_ms => return,
                Some(index) => {
                    let (moment, tally) = self.runs.remove(index);
                    (moment.uptime_ms, tally)
                }
                None => (began_ms, Tally::default()),
            };
        let span_ms = now.uptime_ms.saturating_sub(since_ms).max(0);
        if self.rates.is_none() {
            self.began_ms = now.age_ms - span_ms;
        }
        if let MetricValue::Gauge(reading) = value {
            self.gauge = reading.0;
        }
        let tally = Tally::of(value);
        let added = tally.since(&before);
        self.total.add(&added);
        self.add_to_rates(added.count, span_ms);
        for (index, window) in self.windows.iter_mut().enumerate() {
            let open = window.open(period(index, now.age_ms));
            // A new leader hears a task's whole past at once, which is no part of a short window.
            if span_ms - now.age_ms <= i64::from(WINDOWS[index]) * 1000 {
                open.add(&added);
            }
        }
        self.runs.push((now, tally));
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_REMEMBERED));
    }

    pub fn window(&self, index: usize, age_ms: i64) -> Option<&Tally> {
        self.windows[index].shown(period(index, age_ms))
    }

    /// The last full minute and the running one.
    pub fn recent(&self, age_ms: i64) -> impl Iterator<Item = &Tally> {
        self.windows[0].recent(period(0, age_ms))
    }

    pub fn total(&self) -> &Tally {
        &self.total
    }

    pub fn is_silent(&self, age_ms: i64) -> bool {
        self.latest().is_none_or(|last| age_ms - last.age_ms > SILENCE_MS)
    }

    pub fn count(&self, age_ms: i64) -> Count {
        let per_sec = if self.is_silent(age_ms) { 0.0 } else { self.last_rate };
        Count { total: self.total.count, per_sec }
    }

    /// The one, five and fifteen minute rates and the mean rate, per second.
    fn rates(&self, age_ms: i64) -> [f64; 4] {
        let heard_ms = self.latest().map_or(0, |moment| moment.age_ms);
        let idle_ms = (age_ms - heard_ms - SILENCE_MS).max(0);
        let rate =
            |index: usize| self.rates.map_or(0.0, |rates| rates[index]) * decay(idle_ms, index);
        let lifetime_ms = (heard_ms + idle_ms).saturating_sub(self.began_ms).max(1);
        [rate(0), rate(1), rate(2), self.total.count as f64 * 1000.0 / lifetime_ms as f64]
    }

    pub fn gauge(&self) -> f64 {
        self.gauge
    }

    fn add_to_rates(&mut self, count: i64, span_ms: i64) {
        if span_ms > 0 {
            let recent = count as f64 * 1000.0 / span_ms as f64;
            self.last_rate = recent;
            for (index, rate) in self.rates.get_or_insert([recent; 3]).iter_mut().enumerate() {
                *rate = recent + (*rate - recent) * decay(span_ms, index);
            }
        }
    }
}

/// The one, five and fifteen minute rates and the mean rate of several series together.
pub fn sum_of_rates<'a>(all: impl Iterator<Item = &'a Series>, age_ms: i64) -> [f64; 4] {
    all.map(|series| series.rates(age_ms))
        .fold([0.0; 4], |sum, rates| std::array::from_fn(|index| sum[index] + rates[index]))
}

fn decay(span_ms: i64, rate: usize) -> f64 {
    (-span_ms as f64 / 1000.0 / RATE_SECS[rate]).exp()
}
