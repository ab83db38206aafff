//! Restart and hot deploy: a new topology takes the name and the slots of a running one. It is
//! staged in full before the old one is touched, so a refusal leaves that as it was.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::{Status, now_ms};
use jstorm_common::conf::Conf;
use jstorm_common::launch::{RUNTIME_KEY, Runtime};
use tokio::time::sleep;

use super::submit::{Files, Submission};
use crate::leader::running::{Running, Timer};
use crate::leader::status::Event;
use crate::leader::{Held, Leader};
use crate::topology::conf;
use crate::topology::runtime::REASON_KEY;

/// Spouts of either runtime pause within milliseconds of being told.
const WAIT_MIN: Duration = Duration::from_secs(1);
/// Stock's wait, for every topology.
const WAIT_MAX: Duration = Duration::from_secs(5);
/// Native queues are short, and a task empties its own as it closes.
const NATIVE_UNACKED_WAIT: Duration = Duration::from_secs(2);

impl Leader {
    pub async fn restart(self: &Arc<Self>, name: &str, changes: Conf) -> Result<()> {
        let old = self.hold(name).await?;
        let (blobs, profile) = (&self.data.blobs, old.profile()?);
        self.settle_code(&old).await?;
        let stored = blobs.read_conf(&old.id).await?;
        let mut conf = conf::overlay(&stored, &changes);
        if conf.get(RUNTIME_KEY).is_none() {
            conf.set(RUNTIME_KEY, profile.runtime.as_str());
        }
        let unchanged = Runtime::of(&conf)? == profile.runtime;
        conf.set(REASON_KEY, profile.runtime_reason.filter(|_| unchanged));
        let submission = Submission {
            name: name.to_owned(),
            conf,
            code: blobs.read_code(&old.id).await?,
            inactive: false,
        };
        let drain = self.restart_wait(&old, &stored)?;
        self.replace(&old, submission, Files::OfTopology(old.id.clone()), drain).await.map(drop)
    }

    pub(super) async fn replace(
        self: &Arc<Self>,
        old: &Held,
        submission: Submission,
        files: Files,
        drain: Duration,
    ) -> Result<String> {
        old.after(Event::Replace)?;
        let id = self.data.next_id(&old.name);
        let (successor, staged) = match self.stage(&id, submission, files, Some(old)).await {
            Ok(staged) => staged,
            Err(error) => {
                self.discard(&id).await;
                return Err(error.context(format!("{} is left as it was", old.name)));
            }
        };
        // Once the request is recorded, this leader or the next sees it through.
        let handover = async {
            self.record_kill(old, Timer::after(drain), Some(successor.clone())).await?;
            sleep(drain).await;
            self.remove(old, Some(&successor), Some(staged)).await
        };
        if let Err(error) = handover.await {
            // If the request was recorded, the sweep spares it and the driver starts it.
            if self.by_id(&id).is_err() {
                self.abandon(&id).await;
            }
            return Err(error.context(format!(
                "replacing {} was interrupted; `jstorm list` shows the outcome",
                old.name
            )));
        }
        Ok(id)
    }

    /// How long to hold the spouts before the workers stop. Nothing is acked once the last tuple is
    /// through, so every second too many is one of outage. `stored` is the conf that runs now.
    fn restart_wait(&self, topology: &Running, stored: &Conf) -> Result<Duration> {
        let wait = match (topology.status(), conf::ackers(stored)?) {
            (Status::Inactive, _) => Duration::ZERO,
            // Nothing tells how long its tuples take, and nothing would replay them.
            (_, 0) if topology.is_native() => NATIVE_UNACKED_WAIT,
            (_, 0) => WAIT_MAX,
            _ => {
                let live = self.metrics.live(&topology.id, now_ms());
                to_finish(live.and_then(|it| it.total.complete_latency).map_or(0.0, |it| it.p99))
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
