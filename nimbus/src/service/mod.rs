//! Everything on nimbus's Thrift port.
//!
//! The [`Router`] sends each call where it can be answered: to the `handler`, or from a follower
//! on to the leader.

mod handler;
mod views;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use jstorm_thrift::{Call, Error, NimbusService, Service};
use tokio::time::{Instant, sleep, timeout};

use self::handler::ServiceHandler;
use crate::data::NimbusData;

/// Any nimbus answers these from what it has itself.
const LOCAL_CALLS: [&str; 7] = [
    "getVersion",
    "getNimbusConf",
    "getStormRawConf",
    "getBlobMeta",
    "beginBlobDownload",
    "downloadBlobChunk",
    "listBlobs",
];
/// Long enough for an election, and for the winner to read the cluster's state.
const LEADER_WAIT: Duration = Duration::from_secs(15);
const LEADER_POLL: Duration = Duration::from_millis(100);
const REPLACEMENT_POLL: Duration = Duration::from_secs(2);
const INTERRUPTED: &str =
    "the leader changed during the call; `jstorm list` shows whether it took effect";

pub struct Router {
    data: Arc<NimbusData>,
    handler: NimbusService<ServiceHandler>,
}

impl Router {
    pub fn new(data: Arc<NimbusData>) -> Self {
        Self { handler: NimbusService(ServiceHandler::new(data.clone())), data }
    }

    /// A frozen leader would otherwise hold a forwarded call for minutes.
    async fn replaced(&self, leader: &str) {
        loop {
            sleep(REPLACEMENT_POLL).await;
            if self.data.cluster.leader().await.is_ok_and(|now| now.as_deref() != Some(leader)) {
                return;
            }
        }
    }

    async fn route(&self, call: Call) -> Vec<u8> {
        if LOCAL_CALLS.contains(&call.name()) {
            return self.handler.dispatch(call).await;
        }
        let deadline = Instant::now() + LEADER_WAIT;
        let mut term = self.data.term.subscribe();
        let refusal = loop {
            let leader = term.borrow_and_update().clone();
            if let Some(leader) = leader {
                let interrupted = call.refuse(&Error::Failed(INTERRUPTED.to_owned()));
                return leader
                    .during_term(self.handler.dispatch(call))
                    .await
                    .unwrap_or(interrupted);
            }
            match self.data.other_leader().await {
                Ok(Some(address)) => {
                    let reply = tokio::select! {
                        reply = self.data.relay.forward(&call, &address) => reply,
                        () = self.replaced(&address) => break INTERRUPTED.to_owned(),
                    };
                    match reply {
                        Ok(reply) => return reply,
                        Err(error) => {
                            break format!(
                                "this nimbus is a follower and cannot reach the leader: {error}"
                            );
                        }
                    }
                }
                Ok(None) if Instant::now() < deadline => {
                    drop(timeout(LEADER_POLL, term.changed()).await)
                }
                Ok(None) => break "no nimbus leads the cluster yet; try again shortly".to_owned(),
                Err(error) => break error.to_string(),
            }
        };
        call.refuse(&Error::Failed(refusal))
    }
}

impl Service for Router {
    fn dispatch(&self, call: Call) -> BoxFuture<'_, Vec<u8>> {
        Box::pin(self.route(call))
    }
}
