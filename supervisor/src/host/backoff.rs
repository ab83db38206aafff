//! Spaces out attempts that keep failing.

use std::time::{Duration, Instant};

const DELAY_FIRST: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    pub failures: u32,
    pub retry_at: Option<Instant>,
}

impl Backoff {
    /// The first retry is immediate. After that the delay doubles, up to `delay_max`.
    pub fn fail(&mut self, now: Instant, delay_max: Duration) {
        let delay = match self.failures.checked_sub(1) {
            None => Duration::ZERO,
            Some(doublings) => DELAY_FIRST.saturating_mul(1 << doublings.min(20)).min(delay_max),
        };
        self.failures = self.failures.saturating_add(1);
        self.retry_at = Some(now + delay);
    }

    pub fn is_repeating(&self) -> bool {
        self.failures > 1
    }

    pub fn allows(&self, now: Instant) -> bool {
        self.retry_at.is_none_or(|retry_at| retry_at <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_starts_at_nothing_and_doubles_to_its_limit() {
        let (now, mut backoff) = (Instant::now(), Backoff::default());
        let delays = Vec::from_iter((0..100).map(|_| {
            backoff.fail(now, Duration::from_secs(3));
            (backoff.retry_at.unwrap() - now).as_millis()
        }));
        assert_eq!(delays[..7], [0, 250, 500, 1000, 2000, 3000, 3000]);
        assert_eq!(delays[99], 3000);
    }
}
