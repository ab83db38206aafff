//! When to call a spout that has emitted nothing.
//!
//! A spout that waits for time or for input should be left alone for a while. One that skips a
//! record on each call must be called on at once. They differ in when they emit again: the first
//! kind on the first call after a pause, the second on some later call.

use std::time::{Duration, Instant};

const PAUSE_MIN: Duration = Duration::from_micros(100);
const PAUSE_MAX: Duration = Duration::from_millis(10);
/// A pause adds at most this fraction to the time that the spout has already been quiet.
const QUIET_TO_PAUSE: u32 = 16;
const PATIENCE_MIN: u32 = 16;
const PATIENCE_MAX: u32 = 1 << 16;
/// A spout that takes this long for each emit probably blocks, so its tuples should not wait
/// through its next call.
const SLOW_HIT: Duration = Duration::from_micros(50);
/// It counts as slow until it has been quick in this many rounds in a row.
const QUICK_ROUNDS: u32 = 8;

/// What a host saw in one round of calls to a spout.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Polled {
    /// The number of calls that emitted.
    pub hits: u32,
    /// The number of empty calls before the first of them.
    pub misses_before_hit: u32,
    /// The round ended because the empty calls in a row passed the patience.
    pub ran_dry: bool,
}

pub(crate) struct Backoff {
    patience: u32,
    quiet: Option<Quiet>,
    slow_rounds_left: u32,
}

struct Quiet {
    since: Instant,
    empty_calls: u32,
}

impl Backoff {
    pub fn new() -> Self {
        Self { patience: PATIENCE_MIN, quiet: None, slow_rounds_left: QUICK_ROUNDS }
    }

    /// How many empty calls in a row end the next round.
    pub fn patience(&self) -> u32 {
        if self.quiet.is_some() { PATIENCE_MIN } else { self.patience }
    }

    /// Whether to flush after every call that emits.
    pub fn is_slow(&self) -> bool {
        self.slow_rounds_left > 0
    }

    /// Takes a round that lasted `took`, and returns the pause before the next.
    pub fn observe(&mut self, polled: Polled, took: Duration, now: Instant) -> Duration {
        let slow = took >= SLOW_HIT * polled.hits.max(1);
        self.slow_rounds_left =
            if slow { QUICK_ROUNDS } else { self.slow_rounds_left.saturating_sub(1) };
        let patience = self.patience();
        if polled.hits > 0 {
            let empty_calls = polled.misses_before_hit;
            self.patience = match self.quiet.take() {
                Some(quiet) if empty_calls > 0 => {
                    quiet.empty_calls.saturating_add(empty_calls).saturating_mul(2)
                }
                Some(_) => self.patience / 2,
                None => self.patience - self.patience / 64,
            }
            .clamp(PATIENCE_MIN, PATIENCE_MAX);
        }
        if !polled.ran_dry {
            return Duration::ZERO;
        }
        let quiet = self.quiet.get_or_insert(Quiet { since: now, empty_calls: 0 });
        quiet.empty_calls = quiet.empty_calls.saturating_add(patience);
        ((now - quiet.since) / QUIET_TO_PAUSE).clamp(PAUSE_MIN, PAUSE_MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRY: Polled = Polled { hits: 0, misses_before_hit: 0, ran_dry: true };

    #[test]
    fn pauses_grow_with_silence_and_end_with_it() {
        let (mut backoff, mut now) = (Backoff::new(), Instant::now());
        assert_eq!(backoff.observe(DRY, Duration::ZERO, now), PAUSE_MIN);
        now += Duration::from_secs(1);
        assert_eq!(backoff.observe(DRY, Duration::ZERO, now), PAUSE_MAX);
        assert_eq!(backoff.observe(Polled { hits: 1, ..DRY }, Duration::ZERO, now), PAUSE_MIN);
        assert_eq!(backoff.patience(), PATIENCE_MIN);
    }

    #[test]
    fn a_spout_that_skips_records_is_given_patience() {
        let (mut backoff, now) = (Backoff::new(), Instant::now());
        for _ in 0..60 {
            backoff.observe(DRY, Duration::ZERO, now);
        }
        backoff.observe(
            Polled { hits: 1, misses_before_hit: 7, ran_dry: false },
            Duration::ZERO,
            now,
        );
        assert!(backoff.patience() > 1000);
    }
}
