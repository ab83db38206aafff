//! The handles that metrics are updated through. Clones share one value.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use jstorm_thrift::types::Distribution;
use parking_lot::Mutex;

/// A histogram keeps this many leading bits of a value: exact below 64, and within 1.6% above.
const SIGNIFICANT_BITS: u32 = 6;

/// A total since the task started.
#[derive(Debug, Clone, Default)]
pub struct Counter(Arc<AtomicI64>);

impl Counter {
    /// Adds to the total.
    pub fn add(&self, amount: i64) {
        self.0.fetch_add(amount, Relaxed);
    }

    /// Adds one.
    pub fn increment(&self) {
        self.add(1);
    }

    /// For a total that is kept elsewhere.
    pub(crate) fn set(&self, total: i64) {
        self.0.store(total, Relaxed);
    }

    /// The total so far.
    pub fn get(&self) -> i64 {
        self.0.load(Relaxed)
    }
}

/// The latest reading of something.
#[derive(Debug, Clone, Default)]
pub struct Gauge(Arc<AtomicU64>);

impl Gauge {
    /// Replaces the reading.
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    /// The latest reading.
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

/// The spread of some values. Times are recorded in microseconds.
#[derive(Debug, Clone, Default)]
pub struct Histogram(Arc<Mutex<Buckets>>);

#[derive(Debug, Default)]
struct Buckets {
    sum: f64,
    counts: BTreeMap<i64, i64>,
}

impl Histogram {
    /// Records one value.
    pub fn record(&self, value: i64) {
        self.record_many(value, 1);
    }

    /// Records `value` as seen `count` times.
    pub fn record_many(&self, value: i64, count: u32) {
        if count > 0 {
            let mut buckets = self.0.lock();
            buckets.sum += value as f64 * f64::from(count);
            *buckets.counts.entry(bucket_middle(value)).or_default() += i64::from(count);
        }
    }

    pub(super) fn distribution(&self) -> Distribution {
        let buckets = self.0.lock();
        Distribution { sum: buckets.sum.into(), counts: buckets.counts.clone() }
    }
}

fn bucket_middle(value: i64) -> i64 {
    let size = value.saturating_abs();
    let dropped = (i64::BITS - size.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
    (size >> dropped << dropped | 1 << dropped >> 1) * value.signum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_close_to_its_values() {
        assert!((-63..64).all(|value| bucket_middle(value) == value));
        let powers = (6..63).flat_map(|bits| [(1 << bits) - 1, 1 << bits, -(3 << (bits - 1))]);
        for value in powers.chain([i64::MAX, i64::MIN]) {
            assert!((bucket_middle(value) as f64 / value as f64 - 1.0).abs() < 0.016, "{value}");
        }
    }
}
