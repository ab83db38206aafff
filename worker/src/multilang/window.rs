//! How many tuples a bolt's child may be sent ahead of its work.
//!
//! Acks cannot tell, since a batching bolt holds them back. Nor can the pipe, since a child that
//! waits for task ids empties it into its own memory. So each run of tuples ends with a heartbeat,
//! whose `sync` says that the run is worked through. Runs are sized by the child's pace: a quick
//! child never waits for input, and a slow one is never far from its next tick or heartbeat.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// One for the child to work on, and enough behind it to outlast a late wake-up of the worker.
const RUNS_MAX: usize = 4;
const RUN_TIME: Duration = Duration::from_millis(20);
const RUN_BYTES_MAX: usize = 256 << 10;
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);

pub struct Window {
    run_tuples_max: usize,
    run_tuples: usize,
    /// The tuples and bytes sent since the last heartbeat.
    open: (usize, usize),
    /// When each unanswered heartbeat was sent, and the tuples before it.
    runs: VecDeque<(Instant, usize)>,
    last_sync: Instant,
    /// Syncs that were not counted, because they may have answered no heartbeat.
    doubted: usize,
}

/// What a `sync` tells of the child's work.
pub struct Worked {
    pub time: Duration,
    /// Unknown if the run came in bit by bit, since the time is then only that of its end.
    pub tuples: Option<u32>,
}

impl Window {
    pub fn new(run_tuples_max: usize, now: Instant) -> Self {
        Self {
            run_tuples_max,
            run_tuples: 1,
            open: (0, 0),
            runs: VecDeque::new(),
            last_sync: now,
            doubted: 0,
        }
    }

    pub fn has_room(&self) -> bool {
        self.runs.len() < RUNS_MAX
    }

    pub fn awaits_sync(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Whether the child has more to do than the run in hand.
    pub fn has_backlog(&self) -> bool {
        self.runs.len() > 1
    }

    /// Counts a tuple, and tells whether a heartbeat must follow it.
    pub fn add(&mut self, bytes: usize) -> bool {
        self.open = (self.open.0 + 1, self.open.1 + bytes);
        self.open.0 >= self.run_tuples || self.open.1 >= RUN_BYTES_MAX
    }

    pub fn heartbeat_is_due(&self, now: Instant) -> bool {
        self.runs.is_empty() && now >= self.last_sync + HEARTBEAT_PERIOD
    }

    pub fn heartbeat_sent(&mut self, now: Instant) {
        self.runs.push_back((now, std::mem::take(&mut self.open).0));
    }

    /// Counting a `sync` that answers nothing would widen the window for good.
    pub fn doubt_sync(&mut self) {
        self.doubted = (self.doubted + 1).min(self.runs.len());
    }

    /// The child has read all it was sent and has gone quiet, so a doubted `sync` was an answer.
    pub fn child_is_idle(&mut self, now: Instant) {
        if self.doubted > 0 {
            self.doubted -= 1;
            self.synced(now);
        }
    }

    pub fn synced(&mut self, now: Instant) -> Option<Worked> {
        let (sent, tuples) = self.runs.pop_front()?;
        let is_whole = sent <= self.last_sync || self.run_tuples == 1;
        let took = now - sent.max(std::mem::replace(&mut self.last_sync, now));
        if tuples > 0 {
            let fitting = (tuples as f64 * RUN_TIME.div_duration_f64(took)) as usize;
            self.run_tuples = fitting.clamp(1, (self.run_tuples * 2).min(self.run_tuples_max));
        }
        (tuples > 0).then_some(Worked { time: took, tuples: is_whole.then_some(tuples as u32) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps the window full for a child of this pace, and returns how far ahead it ends up.
    fn tuples_ahead(window: &mut Window, now: &mut Instant, pace: Duration, bytes: usize) -> usize {
        for _ in 0..50 {
            while window.has_room() {
                if window.add(bytes) {
                    window.heartbeat_sent(*now);
                }
            }
            *now += pace * window.runs[0].1 as u32;
            window.synced(*now);
        }
        window.runs.iter().map(|(_, tuples)| tuples).sum()
    }

    #[test]
    fn the_window_follows_the_pace_of_the_child_and_the_size_of_its_tuples() {
        let mut now = Instant::now();
        let mut window = Window::new(100, now);
        let mut ahead = |pace, bytes| tuples_ahead(&mut window, &mut now, pace, bytes);
        assert_eq!(ahead(Duration::from_micros(20), 80), 300);
        assert_eq!(ahead(Duration::from_secs(1), 80), 3);
        assert_eq!(ahead(Duration::ZERO, 80), 300);
        assert_eq!(ahead(Duration::from_micros(20), 1 << 20), 3);
    }
}
