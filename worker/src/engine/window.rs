//! How much may be queued for a task: about a second of its work, and never more than a set size.
//!
//! A queue bounded by size alone holds minutes of work for a slow bolt. Every tuple then times
//! out while it waits, and so does its replay.

use std::time::Duration;

use super::batch::BATCH_COST;

const QUEUE_TIME: Duration = Duration::from_secs(1);
/// Every window starts here, since nothing is known of the task's speed. A few tuples fit.
pub const WINDOW_MIN: usize = 2048;

/// How a task is doing at the moment when it takes a batch.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The batch's time in the queue.
    pub waited: Duration,
    /// The cost of the task's previous batch, and the time that it took.
    pub last: Option<(usize, Duration)>,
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
        // Room that was earned by tiny batches would hold ten times the tuples in large ones.
        let of_tuples = |cost: usize| cost.saturating_sub(BATCH_COST);
        let size = if pace.waited > QUEUE_TIME {
            self.size.saturating_sub(taken)
        } else {
            self.size.saturating_add(of_tuples(taken))
        };
        let capacity = pace.last.map_or(size, |(cost, took)| {
            (of_tuples(cost) as f64 * QUEUE_TIME.div_duration_f64(took)) as usize
        });
        self.resize(size.min(capacity));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX: usize = 512 << 10;

    fn take(window: &mut Window, waited_ms: u64, took_ms: u64) -> usize {
        let [waited, took] = [waited_ms, took_ms].map(Duration::from_millis);
        let cost = BATCH_COST + 1000;
        window.adapt(cost, Pace { waited, last: Some((cost, took)) });
        window.size()
    }

    #[test]
    fn a_window_follows_the_speed_of_its_task() {
        let mut window = Window::new(0, MAX);
        assert_eq!(take(&mut window, 0, 0), WINDOW_MIN + 1000);
        assert_eq!((0..1000).map(|_| take(&mut window, 0, 0)).last(), Some(MAX));
        assert_eq!(take(&mut window, 0, 100), 10_000);
        assert_eq!(take(&mut window, 5000, 100), 9000 - BATCH_COST);
        assert_eq!(take(&mut window, 0, 60_000), WINDOW_MIN);
    }
}
