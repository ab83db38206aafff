//! How much may be queued for a task: about a second of its work, and never more than a set size.
//!
//! A queue bounded by size alone holds minutes of work for a slow bolt. Every tuple then times
//! out while it waits, and so does its replay.
//!
//! A thread that waits for a core is not a slow bolt. A smaller window would give it less to do on
//! each turn, and so make an overloaded host slower still.

use std::time::{Duration, Instant};

use super::batch::BATCH_COST;

const QUEUE_TIME: Duration = Duration::from_secs(1);
/// Every window starts here, since nothing is known of the task's speed. A few tuples fit.
pub const WINDOW_MIN: usize = 2048;

/// How a task is doing at the moment when it takes a batch.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// How long the batch has waited behind the task's other work.
    waited: Duration,
    /// The cost in tuples that the task gets through in `QUEUE_TIME`.
    capacity: usize,
}

/// Times a bolt's batches.
pub(crate) struct Stopwatch {
    /// When the task last took a batch after finding its queue empty.
    busy_since: Option<Instant>,
    /// The cost of the batch being executed, and when it began.
    executing: Option<(usize, Instant)>,
    /// By the last two batches. The better counts, since one may have lost its core for a while.
    capacities: [Option<usize>; 2],
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { busy_since: None, executing: None, capacities: [None; 2] }
    }

    pub fn start(&mut self, cost: usize, queued_for: Duration, now: Instant) -> Pace {
        self.executing = Some((cost, now));
        let waited = queued_for.min(now - *self.busy_since.get_or_insert(now));
        let [earlier, last] = self.capacities;
        Pace { waited, capacity: earlier.max(last).unwrap_or(usize::MAX) }
    }

    /// Tells whether a batch was being executed.
    pub fn stop(&mut self, now: Instant) -> bool {
        let Some((cost, began)) = self.executing.take() else { return false };
        let capacity = of_tuples(cost) as f64 * QUEUE_TIME.div_duration_f64(now - began);
        self.capacities = [self.capacities[1], Some(capacity as usize)];
        true
    }

    pub fn queue_is_empty(&mut self) {
        self.busy_since = None;
    }
}

/// Room that was earned by tiny batches would hold ten times the tuples in large ones.
fn of_tuples(cost: usize) -> usize {
    cost.saturating_sub(BATCH_COST)
}

#[derive(Clone, Copy)]
pub(crate) struct Window {
    size: usize,
    max: usize,
}

impl Window {
    pub fn new(size: usize, max: usize) -> Self {
        let mut window = Self { size, max };
        window.resize(size);
        window
    }

    pub fn size(self) -> usize {
        self.size
    }

    pub fn max(self) -> usize {
        self.max
    }

    /// Takes the size that the task's worker advises, whose greatest may be above ours.
    pub fn follow(&mut self, advised: Option<usize>) {
        self.size = advised.unwrap_or(self.max).max(1);
        self.max = self.max.max(self.size);
    }

    fn resize(&mut self, size: usize) {
        self.size = size.max(WINDOW_MIN).min(self.max);
    }

    /// Doubles with each windowful that is taken in time. The wait counts too, because other
    /// workers fill the same queue.
    pub fn adapt(&mut self, taken: usize, pace: Pace) {
        let size = if pace.waited > QUEUE_TIME {
            self.size.saturating_sub(taken)
        } else {
            self.size.saturating_add(of_tuples(taken))
        };
        self.resize(size.min(pace.capacity));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX: usize = 512 << 10;

    const COST: usize = BATCH_COST + 1000;

    struct Bolt {
        window: Window,
        stopwatch: Stopwatch,
        now: Instant,
    }

    impl Bolt {
        fn new(window: usize) -> Self {
            let (window, stopwatch) = (Window::new(window, MAX), Stopwatch::new());
            Self { window, stopwatch, now: Instant::now() }
        }

        /// Executes a batch, and returns the window as it was when the batch was taken.
        fn take(&mut self, queued_ms: u64, took_ms: u64) -> usize {
            let pace = self.stopwatch.start(COST, Duration::from_millis(queued_ms), self.now);
            self.window.adapt(COST, pace);
            self.now += Duration::from_millis(took_ms);
            self.stopwatch.stop(self.now);
            self.window.size()
        }
    }

    #[test]
    fn a_window_follows_the_speed_of_its_task() {
        let mut bolt = Bolt::new(0);
        assert_eq!(bolt.take(0, 0), WINDOW_MIN + 1000);
        assert_eq!((0..1000).map(|_| bolt.take(0, 1)).last(), Some(MAX));
        assert_eq!((0..3).map(|_| bolt.take(0, 100)).last(), Some(10_000));
        assert_eq!(bolt.take(5000, 60_000), 10_000 - COST);
        assert_eq!((0..2).map(|_| bolt.take(0, 60_000)).last(), Some(WINDOW_MIN));
    }

    #[test]
    fn waiting_for_a_core_does_not_shrink_a_window() {
        let mut bolt = Bolt::new(MAX);
        for _ in 0..10 {
            for took_ms in [1, 1, 3000] {
                assert_eq!(bolt.take(3000, took_ms), MAX);
            }
            bolt.stopwatch.queue_is_empty();
        }
    }
}
