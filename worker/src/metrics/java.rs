//! What `UserMetrics.java` reads from the JVM, copied into a task's registry.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Registry;

#[derive(Deserialize)]
struct Readings {
    readings: Vec<Reading>,
}

/// All but `Stream` begin with a group and a name.
#[derive(Deserialize)]
enum Reading {
    /// Component and stream, then the totals emitted, received, acked and failed.
    Stream(String, String, i64, i64, i64, i64),
    /// The growth since the last reading.
    Counter(String, String, i64),
    Meter(String, String, i64),
    /// JSON has only `null` for a value that is not finite.
    Gauge(String, String, Option<f64>),
    /// How many values came since the last reading, and a fair sample of them.
    Histogram(String, String, u64, Vec<i64>),
    Removed(String, String),
}

impl Registry {
    pub(crate) fn absorb_java(&self, json: &[u8]) -> serde_json::Result<()> {
        // Inputs from several components may share a stream name.
        let mut answered = BTreeMap::<String, (i64, i64)>::new();
        for reading in serde_json::from_slice::<Readings>(json)?.readings {
            match reading {
                Reading::Stream(component, stream, emitted, received, acked, failed) => {
                    if emitted > 0 {
                        self.emitted(&stream).set(emitted);
                    }
                    if received > 0 {
                        self.received(&component, &stream).set(received);
                    }
                    let totals = answered.entry(stream).or_default();
                    *totals = (totals.0 + acked, totals.1 + failed);
                }
                Reading::Counter(group, name, growth) => self.counter(&group, &name).add(growth),
                Reading::Meter(group, name, growth) => self.meter(&group, &name).add(growth),
                Reading::Gauge(group, name, Some(value)) => self.gauge(&group, &name).set(value),
                Reading::Histogram(group, name, count, values) => {
                    let (histogram, weight) =
                        (self.histogram(&group, &name), count / values.len().max(1) as u64);
                    let weight = u32::try_from(weight).unwrap_or(u32::MAX).max(1);
                    values.into_iter().for_each(|value| histogram.record_many(value, weight));
                }
                Reading::Gauge(group, name, None) | Reading::Removed(group, name) => {
                    self.remove(&group, &name)
                }
            }
        }
        for (stream, (acked, failed)) in
            answered.into_iter().filter(|(_, totals)| *totals != (0, 0))
        {
            self.acked(&stream).set(acked);
            self.failed(&stream).set(failed);
        }
        Ok(())
    }
}
