//! The metrics of one task, by name.

use std::collections::BTreeMap;
use std::time::Instant;

use jstorm_common::cluster::TaskId;
use jstorm_thrift::types::{MetricSample, MetricValue, TaskSamples};
use parking_lot::Mutex;

use super::instruments::{Counter, Gauge, Histogram};
use super::timing::Timing;

/// The group that `MetricClient` uses when none is given.
pub const USER_GROUP: &str = "udf";
const SYSTEM_GROUP: &str = "sys";
/// A task reports this many metrics of its own, and as many built-in ones.
pub const USER_METRICS_MAX: usize = 1000;
/// For the group, name and stream together.
pub const NAME_BYTES_MAX: usize = 1024;

/// Asking twice for a metric gives the same one. Past a limit the handle works but is not
/// reported, and the task gets a warning.
#[derive(Debug)]
pub struct Registry {
    incarnation: i64,
    started: Instant,
    entries: Mutex<Entries>,
    timing: Timing,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            incarnation: fastrand::i64(..),
            started: Instant::now(),
            entries: Mutex::default(),
            timing: Timing::default(),
        }
    }
}

#[derive(Debug, Default)]
struct Entries {
    built_in: Table,
    user: Table,
    refused: Option<String>,
    /// The uptime at the last report. A host may count a while before it asks for a handle, so a
    /// new metric is taken to have begun then.
    reported_ms: i64,
}

/// Each metric, with the task's uptime when it began.
type Shelf<T> = BTreeMap<Key, (T, i64)>;

#[derive(Debug, Default)]
struct Table {
    counters: Shelf<Counter>,
    meters: Shelf<Counter>,
    gauges: Shelf<Gauge>,
    histograms: Shelf<Histogram>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    group: String,
    name: String,
    stream: Option<String>,
    source: Option<String>,
}

impl Registry {
    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// Tuples sent on a stream: one for each target task.
    pub fn emitted(&self, stream: &str) -> Counter {
        self.find(Key::built_in("Emitted", None, stream), |table| &mut table.counters)
    }

    /// Tuples that a bolt was given from a stream of the component `source`.
    pub fn received(&self, source: &str, stream: &str) -> Counter {
        self.find(Key::built_in("RecvTps", Some(source), stream), |table| &mut table.meters)
    }

    /// For a spout, finished trees by the stream they began on. For a bolt, acks by input stream.
    pub fn acked(&self, stream: &str) -> Counter {
        self.find(Key::built_in("Acked", None, stream), |table| &mut table.counters)
    }

    pub fn failed(&self, stream: &str) -> Counter {
        self.find(Key::built_in("Failed", None, stream), |table| &mut table.counters)
    }

    pub fn counter(&self, group: &str, name: &str) -> Counter {
        self.find(Key::user(group, name), |table| &mut table.counters)
    }

    /// A counter that is shown as a rate.
    pub fn meter(&self, group: &str, name: &str) -> Counter {
        self.find(Key::user(group, name), |table| &mut table.meters)
    }

    pub fn gauge(&self, group: &str, name: &str) -> Gauge {
        self.find(Key::user(group, name), |table| &mut table.gauges)
    }

    pub fn histogram(&self, group: &str, name: &str) -> Histogram {
        self.find(Key::user(group, name), |table| &mut table.histograms)
    }

    /// Stops reporting the user metrics of this name.
    pub fn remove(&self, group: &str, name: &str) {
        let (key, user) = (Key::user(group, name), &mut self.entries.lock().user);
        user.counters.remove(&key);
        user.meters.remove(&key);
        user.gauges.remove(&key);
        user.histograms.remove(&key);
    }

    pub fn samples(&self) -> Vec<MetricSample> {
        let entries = self.entries.lock();
        entries.built_in.samples().chain(entries.user.samples()).collect()
    }

    pub fn report(&self, task_id: TaskId, component: &str) -> TaskSamples {
        let (incarnation, uptime_ms) =
            (self.incarnation, self.started.elapsed().as_millis() as i64);
        self.entries.lock().reported_ms = uptime_ms;
        TaskSamples {
            task_id,
            component: component.to_owned(),
            incarnation,
            uptime_ms,
            samples: self.samples(),
            load: None,
        }
    }

    /// The start of the name of the first metric that was past a limit.
    pub fn refused(&self) -> Option<String> {
        self.entries.lock().refused.clone()
    }

    fn find<T: Clone + Default>(&self, key: Key, shelf: fn(&mut Table) -> &mut Shelf<T>) -> T {
        let entries = &mut *self.entries.lock();
        let table = if key.stream.is_some() { &mut entries.built_in } else { &mut entries.user };
        if let Some((found, _)) = shelf(table).get(&key) {
            return found.clone();
        }
        if table.len() >= USER_METRICS_MAX || key.bytes() > NAME_BYTES_MAX {
            entries.refused.get_or_insert_with(|| key.name.chars().take(80).collect());
            return T::default();
        }
        shelf(table).entry(key).or_insert((T::default(), entries.reported_ms)).0.clone()
    }
}

impl Table {
    fn len(&self) -> usize {
        self.counters.len() + self.meters.len() + self.gauges.len() + self.histograms.len()
    }

    fn samples(&self) -> impl Iterator<Item = MetricSample> {
        samples(&self.counters, |counter| MetricValue::Counter(counter.get()))
            .chain(samples(&self.meters, |meter| MetricValue::Meter(meter.get())))
            .chain(samples(&self.gauges, |gauge| MetricValue::Gauge(gauge.get().into())))
            .chain(samples(&self.histograms, |spread| {
                MetricValue::Histogram(spread.distribution())
            }))
    }
}

fn samples<T>(shelf: &Shelf<T>, read: fn(&T) -> MetricValue) -> impl Iterator<Item = MetricSample> {
    shelf.iter().map(move |(key, (metric, began_ms))| {
        let Key { group, name, stream, source } = key.clone();
        MetricSample { group, name, value: read(metric), stream, source, began_ms: Some(*began_ms) }
    })
}

impl Key {
    fn built_in(name: &str, source: Option<&str>, stream: &str) -> Self {
        Self {
            stream: Some(stream.to_owned()),
            source: source.map(str::to_owned),
            ..Self::user(SYSTEM_GROUP, name)
        }
    }

    fn user(group: &str, name: &str) -> Self {
        Self { group: group.to_owned(), name: name.to_owned(), stream: None, source: None }
    }

    fn bytes(&self) -> usize {
        self.group.len() + self.name.len() + self.stream.as_ref().map_or(0, String::len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_names_stop_at_the_cap_and_spare_the_counts() {
        let registry = Registry::default();
        (0..USER_METRICS_MAX + 5)
            .for_each(|index| registry.counter(USER_GROUP, &format!("key-{index}")).increment());
        registry.counter(USER_GROUP, "key-0").add(2);
        registry.emitted("default").add(7);

        let samples = registry.samples();
        assert_eq!(samples.len(), USER_METRICS_MAX + 1);
        assert_eq!((&*samples[0].name, &samples[0].value), ("Emitted", &MetricValue::Counter(7)));
        assert_eq!((&*samples[1].name, &samples[1].value), ("key-0", &MetricValue::Counter(3)));
        assert_eq!(registry.refused(), Some(format!("key-{USER_METRICS_MAX}")));
    }
}
