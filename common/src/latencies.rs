//! A histogram of durations that is small enough to keep dozens for each of thousands of tasks.

use jstorm_thrift::types::Distribution;

/// With `1 << STEP_BITS` buckets to a power of two, a bucket's middle is at most 6.25% off.
const STEP_BITS: u32 = 3;
const STEPS: usize = 1 << STEP_BITS;
/// About five hours. Longer times count as this, which bounds the number of buckets.
const NANOS_MAX: u64 = (1 << 44) - 1;

/// Durations in nanoseconds, each with the number of tuples that it stands for.
#[derive(Debug, Clone, Default)]
pub struct Latencies {
    /// The bucket of `weights[0]`.
    first: usize,
    weights: Vec<f32>,
    sum: f64,
}

impl Latencies {
    pub fn record(&mut self, nanos: u64, weight: u32) {
        self.sum += nanos as f64 * f64::from(weight);
        self.weigh(nanos, weight as f32);
    }

    pub fn add(&mut self, other: &Self) {
        self.sum += other.sum;
        let own = self.cover(other.first, other.weights.len());
        own.iter_mut().zip(&other.weights).for_each(|(own, other)| *own += other);
    }

    pub fn is_empty(&self) -> bool {
        self.weights.is_empty()
    }

    pub fn count(&self) -> f64 {
        self.weights.iter().copied().map(f64::from).sum()
    }

    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// The middle and the weight of each bucket in use, ascending.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        let used = (self.first..).zip(&self.weights).filter(|(_, weight)| **weight > 0.0);
        used.map(|(bucket, &weight)| (middle(bucket) as f64, weight.into()))
    }

    pub fn heap_bytes(&self) -> usize {
        self.weights.capacity() * size_of::<f32>()
    }

    /// Empties this into the form that a report carries.
    pub fn take(&mut self) -> Option<Distribution> {
        let taken = std::mem::take(self);
        let counts = taken.buckets().map(|(nanos, weight)| (nanos as i64, weight as i64));
        (!taken.is_empty())
            .then(|| Distribution { sum: taken.sum.into(), counts: counts.collect() })
    }

    fn weigh(&mut self, nanos: u64, weight: f32) {
        self.cover(bucket(nanos), 1)[0] += weight;
    }

    /// The weights of `count` buckets from `first`, made if need be.
    fn cover(&mut self, first: usize, count: usize) -> &mut [f32] {
        if count == 0 {
            return &mut [];
        }
        if self.is_empty() {
            self.first = first;
        }
        let end = self.first + self.weights.len();
        if first < self.first || first + count > end {
            let start = first.min(self.first);
            let mut wider = vec![0.0; end.max(first + count) - start];
            wider[self.first - start..end - start].copy_from_slice(&self.weights);
            (self.first, self.weights) = (start, wider);
        }
        &mut self.weights[first - self.first..][..count]
    }
}

impl From<&Distribution> for Latencies {
    fn from(spread: &Distribution) -> Self {
        let sum = if spread.sum.is_finite() { spread.sum.0 } else { 0.0 };
        let mut latencies = Self { sum, ..Self::default() };
        for (&nanos, &count) in spread.counts.iter().filter(|(_, count)| **count > 0) {
            latencies.weigh(nanos.max(0) as u64, count as f32);
        }
        latencies
    }
}

fn bucket(nanos: u64) -> usize {
    let nanos = nanos.min(NANOS_MAX);
    let dropped = (nanos | STEPS as u64).ilog2() - STEP_BITS;
    dropped as usize * STEPS + (nanos >> dropped) as usize
}

fn middle(bucket: usize) -> u64 {
    let dropped = (bucket / STEPS).saturating_sub(1);
    ((bucket - dropped * STEPS) as u64) << dropped | 1 << dropped >> 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_close_to_its_values_and_holds_its_own_middle() {
        let edges = (4..44).flat_map(|bits| [(1 << bits) - 1, 1 << bits, 3 << (bits - 1)]);
        for nanos in (0..5000).chain(edges) {
            let shown = middle(bucket(nanos));
            assert!(shown.abs_diff(nanos) <= nanos / 16, "{nanos} is shown as {shown}");
            assert_eq!(bucket(shown), bucket(nanos));
        }
    }

    #[test]
    fn merging_widens_in_both_directions() {
        let [mut all, mut other] = [(); 2].map(|()| Latencies::default());
        all.record(8, 2);
        other.record(12, 1);
        other.record(3, 5);
        all.add(&Latencies::from(&other.take().unwrap()));
        assert_eq!(Vec::from_iter(all.buckets()), [(3.0, 5.0), (8.0, 2.0), (12.0, 1.0)]);
        assert_eq!((all.sum(), other.take()), (43.0, None));
    }
}
