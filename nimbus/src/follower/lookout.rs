//! A standby asks after the leader, and so knows for how long it has been gone when it succeeds it.
//!
//! Workers report only to the leader. Without this, those that were lost with the leader's host
//! would get their whole timeout again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jstorm_thrift::NimbusClient;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::data::NimbusData;

const PERIOD: Duration = Duration::from_secs(1);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// A worker reports as soon as it learns of a new leader.
const REPORT_TIME: Duration = Duration::from_secs(3);

pub struct Lookout {
    /// The leader's address, and for how long it has not answered.
    silence: Arc<Mutex<Option<(String, Duration)>>>,
    _asking: AbortOnDropHandle<()>,
}

/// The leader before this one, if it had stopped answering.
pub struct Predecessor {
    host: String,
    silent_for: Duration,
    listening_since: Option<Instant>,
}

impl Lookout {
    pub fn start(data: Arc<NimbusData>) -> Self {
        let silence = Arc::new(Mutex::default());
        let asking = tokio::spawn(keep_asking(data, silence.clone()));
        Self { silence, _asking: AbortOnDropHandle::new(asking) }
    }

    pub fn predecessor(&self) -> Option<Predecessor> {
        let (address, silent_for) = self.silence.lock().take()?;
        let host = address.rsplit_once(':')?.0.to_owned();
        Some(Predecessor { host, silent_for, listening_since: None })
    }
}

impl Predecessor {
    /// Workers cannot report while the new leader still reads the cluster's state.
    pub fn start_listening(&mut self, now: Instant) {
        self.listening_since = Some(now);
    }

    /// Whether it ran on `host` and has been silent for `limit`. The sessions of one host end
    /// within moments of each other, so later in the term this says nothing of a supervisor.
    pub fn has_vanished_from(&self, host: &str, limit: Duration, now: Instant) -> bool {
        let Some(term) = self.listening_since.map(|since| now - since) else { return false };
        self.host == host
            && (REPORT_TIME..REPORT_TIME + limit / 2).contains(&term)
            && self.silent_for + term > limit
    }
}

async fn keep_asking(data: Arc<NimbusData>, silence: Arc<Mutex<Option<(String, Duration)>>>) {
    let mut connection = data.cluster.watch_connection();
    loop {
        let began = Instant::now();
        sleep(PERIOD).await;
        if data.leader().is_some() {
            continue;
        }
        let unanswered = match data.other_leader().await {
            Ok(Some(leader)) => (!answers(&leader, &data).await).then_some(leader),
            // The place is free or ours, and what we know is about to be needed.
            Ok(None) => continue,
            Err(_) => None,
        };
        // If ZooKeeper was out of reach too, it may be we who were cut off.
        let is_steady = !connection.take_change();
        let mut silence = silence.lock();
        *silence = unanswered.filter(|_| is_steady).map(|leader| {
            let before = silence.take().filter(|(known, _)| *known == leader).unwrap_or_default().1;
            (leader, before + began.elapsed().min(PERIOD + ANSWER_TIMEOUT))
        });
    }
}

async fn answers(leader: &str, data: &NimbusData) -> bool {
    let asking =
        async { NimbusClient::connect(leader, data.settings.thrift).await?.get_version().await };
    matches!(timeout(ANSWER_TIMEOUT, asking).await, Ok(Ok(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_silent_host_is_given_up_and_only_early_in_the_term() {
        let (start, secs) = (Instant::now(), Duration::from_secs);
        let given_up = |host, silent_secs, listening: bool| {
            let listening_since = listening.then_some(start);
            let it =
                Predecessor { host: "a".into(), silent_for: secs(silent_secs), listening_since };
            Vec::from_iter(
                (0..60).filter(|at| it.has_vanished_from(host, secs(15), start + secs(*at))),
            )
        };
        assert_eq!(given_up("a", 18, true), Vec::from_iter(3..=10));
        assert_eq!(given_up("a", 7, true), [9, 10]);
        assert!(
            [given_up("b", 18, true), given_up("a", 1, true), given_up("a", 18, false)]
                .concat()
                .is_empty()
        );
    }
}
