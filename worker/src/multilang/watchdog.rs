//! Tells a frozen child from a busy one.
//!
//! Only time that the worker spent waiting for an answer counts, so a child is never blamed for
//! backpressure, or for a pause of the whole host.

use std::time::Duration;

/// A child that computes gets this many timeouts, since it may just as well be in an endless loop.
const COMPUTING_TIMEOUTS: u32 = 5;
/// It computes if it uses one part in this many of a processor, which idle threads do not reach.
const COMPUTING_SHARE: u32 = 50;

#[derive(Default)]
pub struct Activity {
    pub cpu_time: Duration,
    /// On a crowded host a child can be at work and get next to no time.
    pub wants_to_run: bool,
}

pub struct Watchdog {
    timeout: Duration,
    silence: Duration,
    /// The silence at the last look at the child's processor time, and that time.
    sample: Option<(Duration, Duration)>,
}

impl Watchdog {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, silence: Duration::ZERO, sample: None }
    }

    pub fn heard(&mut self) {
        *self = Self::new(self.timeout);
    }

    /// Adds to the silence. Fails with its length once the child counts as frozen.
    pub fn waited(
        &mut self,
        time: Duration,
        look: impl FnOnce() -> Activity,
    ) -> Result<(), Duration> {
        self.silence += time;
        let since_sample = self.silence - self.sample.unwrap_or_default().0;
        if since_sample < self.timeout / 2 {
            return Ok(());
        }
        let Activity { cpu_time: used, wants_to_run } = look();
        let idle = self.sample.replace((self.silence, used)).is_some_and(|(_, used_before)| {
            !wants_to_run && used.abs_diff(used_before) < since_sample / COMPUTING_SHARE
        });
        if idle || self.silence / COMPUTING_TIMEOUTS >= self.timeout {
            return Err(self.silence);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The second at which a silent child that uses `share` of a processor is given up.
    fn given_up_at(share: f64, wants_to_run: bool, answers_every: u32) -> Option<u32> {
        let mut watchdog = Watchdog::new(SECOND * 10);
        (1..1000).find(|&second| {
            if second % answers_every == 0 {
                watchdog.heard();
            }
            let cpu_time = (SECOND * second).mul_f64(share);
            watchdog.waited(SECOND, || Activity { cpu_time, wants_to_run }).is_err()
        })
    }

    #[test]
    fn silence_is_allowed_for_longer_while_the_child_computes() {
        assert_eq!(given_up_at(0.001, false, u32::MAX), Some(10));
        assert_eq!(given_up_at(0.0, false, 9), None);
        assert_eq!(given_up_at(0.3, false, 49), None);
        assert_eq!(given_up_at(0.001, true, 49), None);
        assert_eq!(given_up_at(1.0, true, u32::MAX), Some(50));
    }
}
