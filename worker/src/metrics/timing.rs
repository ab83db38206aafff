//! Latencies of single tuples, from a sample whose rate adapts to the pace of the task.
//!
//! Each tuple is timed with a chance of one in `stride`, and then stands for that many. Hosts are
//! told how many tuples to pass over, which costs them a decrement each. The gaps are geometric, so
//! they have no memory: they can be drawn anew at any time, and no pattern in the input can bias them.

use std::time::{Duration, Instant};

use jstorm_common::latencies::Latencies;
use jstorm_thrift::types::Distribution;
use parking_lot::Mutex;

/// The stride grows while samples are closer than this. A sample takes some 200 ns.
const SAMPLE_GAP: Duration = Duration::from_micros(500);
/// It shrinks when they are this many times further apart.
const SPARSE_GAPS: u32 = 4;
const STRIDE_MAX: u32 = 1 << 16;

#[derive(Debug)]
pub struct Timing(Mutex<State>);

#[derive(Debug)]
struct State {
    stride: u32,
    adapted: Instant,
    dice: fastrand::Rng,
    execute: Latencies,
    process: Latencies,
    wait: Latencies,
}

/// Pass over `skip` tuples and time the next, which stands for `weight`.
#[derive(Debug, Clone, Copy)]
pub struct Draw {
    pub skip: u32,
    pub weight: u32,
}

/// A tuple that is being timed.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    began: Instant,
    pub weight: u32,
}

impl Default for Timing {
    fn default() -> Self {
        Self(Mutex::new(State::new(Instant::now(), fastrand::Rng::new())))
    }
}

// Nothing here is inlined, so that tuple loops stay small and a profile shows what metrics cost.
impl Timing {
    /// Call at the start of each batch.
    #[inline(never)]
    pub fn draw(&self) -> Draw {
        self.0.lock().draw()
    }

    /// Ends a sample with what is known of it so far, and draws the next.
    #[inline(never)]
    pub fn sampled(
        &self,
        execute: Option<Duration>,
        process: Option<Duration>,
        weight: u32,
    ) -> Draw {
        self.0.lock().sampled(execute, process, weight, Instant::now())
    }

    /// For a sample that is acked or failed after its call.
    #[inline(never)]
    pub fn processed(&self, time: Duration, weight: u32) {
        self.0.lock().process.record(nanos(time), weight);
    }

    /// For calls that can only be timed together.
    #[inline(never)]
    pub fn executed_together(&self, time: Duration, calls: u32) {
        if let Some(each) = time.checked_div(calls) {
            self.0.lock().execute.record(nanos(each), calls);
        }
    }

    #[inline(never)]
    pub(crate) fn batch_taken(&self, waited: Duration, tuples: u32, now: Instant) {
        let mut state = self.0.lock();
        state.wait.record(nanos(waited), tuples);
        state.thicken(now);
    }

    /// The execute, process and wait times since the last call.
    pub(crate) fn take(&self) -> [Option<Distribution>; 3] {
        let state = &mut *self.0.lock();
        [&mut state.execute, &mut state.process, &mut state.wait].map(Latencies::take)
    }
}

impl State {
    fn new(now: Instant, dice: fastrand::Rng) -> Self {
        let [execute, process, wait] = Default::default();
        Self { stride: 1, adapted: now, dice, execute, process, wait }
    }

    fn draw(&mut self) -> Draw {
        let miss = 1.0 - 1.0 / self.stride as f32;
        let skip = if self.stride == 1 { 0 } else { (1.0 - self.dice.f32()).log(miss) as u32 };
        Draw { skip, weight: self.stride }
    }

    fn sampled(
        &mut self,
        execute: Option<Duration>,
        process: Option<Duration>,
        weight: u32,
        now: Instant,
    ) -> Draw {
        execute.inspect(|time| self.execute.record(nanos(*time), weight));
        process.inspect(|time| self.process.record(nanos(*time), weight));
        if now - self.adapted < SAMPLE_GAP {
            self.stride = (self.stride * 2).min(STRIDE_MAX);
        }
        self.thicken(now);
        self.adapted = now;
        self.draw()
    }

    /// Samples more often, if the last one was long ago.
    fn thicken(&mut self, now: Instant) {
        let gap = now - self.adapted;
        if gap > SAMPLE_GAP * SPARSE_GAPS {
            let stride = self.stride as f32 * SAMPLE_GAP.div_duration_f32(gap);
            (self.stride, self.adapted) = ((stride as u32).max(1), now);
        }
    }
}

impl Draw {
    /// Counts a tuple, and starts the clock if it is the one to time.
    #[inline]
    pub fn next_tuple(&mut self) -> Option<Sample> {
        let is_timed = self.skip == 0;
        self.skip = self.skip.wrapping_sub(1);
        is_timed.then(|| Sample { began: Instant::now(), weight: self.weight })
    }
}

impl Sample {
    pub fn elapsed(self) -> Duration {
        self.began.elapsed()
    }
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs tuples in batches of 500 on a clock of their own, and returns how many were timed.
    fn run(state: &mut State, tuples: u32, time_of: impl Fn(u32) -> Duration) -> u32 {
        let (mut now, mut timed, mut draw) = (state.adapted, 0, state.draw());
        for tuple in 0..tuples {
            if tuple % 500 == 0 {
                state.thicken(now);
                draw = state.draw();
            }
            now += time_of(tuple);
            if let Some(sample) = draw.next_tuple() {
                draw = state.sampled(Some(time_of(tuple)), None, sample.weight, now);
                timed += 1;
            }
        }
        timed
    }

    fn state() -> State {
        State::new(Instant::now(), fastrand::Rng::with_seed(7))
    }

    #[test]
    fn fast_tuples_are_rarely_timed_and_slow_ones_always() {
        let mut state = state();
        let timed = run(&mut state, 1_000_000, |_| Duration::from_nanos(50));
        assert!((20..200).contains(&timed), "{timed} in 50 ms");
        let timed = run(&mut state, 5000, |_| Duration::from_millis(1));
        assert!(timed >= 4000, "{timed}, after a batch or two at the old rate");
    }

    #[test]
    fn a_rare_slow_tuple_gets_its_true_share_even_at_a_fixed_place_in_the_batch() {
        let (mut state, tuples) = (state(), 2_000_000);
        run(&mut state, tuples, |tuple| {
            Duration::from_micros(if tuple % 20 == 0 { 200 } else { 10 })
        });
        let slow = state.execute.buckets().filter(|(nanos, _)| *nanos > 1e5);
        let share = slow.map(|(_, weight)| weight).sum::<f64>() / state.execute.count();
        assert!((0.045..0.055).contains(&share), "{share}");
        assert!((0.97..1.03).contains(&(state.execute.count() / f64::from(tuples))));
    }
}
