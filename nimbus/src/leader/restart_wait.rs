//! How long a restart holds the spouts before it stops the workers. Nothing is acked from the
//! moment the last tuple is through, so every second too many is a second of outage.

use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::{Status, now_ms};
use jstorm_common::conf::Conf;

use super::Leader;
use super::running::Running;
use crate::topology::conf::ackers;

/// Spouts of either runtime pause within milliseconds of being told.
const WAIT_MIN: Duration = Duration::from_secs(1);
/// Stock's wait, for every topology.
const WAIT_MAX: Duration = Duration::from_secs(5);
/// Native queues are short, and a task empties its own as it closes.
const NATIVE_UNACKED_WAIT: Duration = Duration::from_secs(2);

impl Leader {
    /// `stored` is the conf that the topology runs with now.
    pub(super) fn restart_wait(&self, topology: &Running, stored: &Conf) -> Result<Duration> {
        let wait = match (topology.status(), ackers(stored)?) {
            (Status::Inactive, _) => Duration::ZERO,
            // Nothing tells how long its tuples take, and nothing would replay them.
            (_, 0) if topology.is_native() => NATIVE_UNACKED_WAIT,
            (_, 0) => WAIT_MAX,
            _ => {
                let totals = self.metrics.totals(&topology.id, now_ms());
                to_finish(totals.and_then(|it| it.complete_latency).map_or(0.0, |it| it.p99))
            }
        };
        Ok(wait.min(topology.profile()?.message_timeout))
    }
}

/// Twice the latency, in the whole seconds that a stored timer has.
fn to_finish(latency_ms: f64) -> Duration {
    Duration::from_secs((2.0 * latency_ms / 1e3).ceil() as u64).clamp(WAIT_MIN, WAIT_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slower_tuples_get_longer_but_never_more_than_stock_gives() {
        let waits = [0.0, 4.0, 1200.0, 60_000.0, f64::NAN].map(|ms| to_finish(ms).as_secs());
        assert_eq!(waits, [1, 1, 3, 5, 1]);
    }
}
