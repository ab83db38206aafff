//! Completes this nimbus's timeline: the leader collects the supervisors' events, and a follower
//! copies the leader's, so that they outlive a failover.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, StreamExt};
use jstorm_http::client;
use jstorm_http::timeline::{self, EVENTS_MAX, Events, Filter};
use log::debug;
use tokio::time::{sleep, timeout};

use crate::data::NimbusData;
use crate::http::{http_address_of, supervisor_address};

const PERIOD: Duration = Duration::from_secs(1);
/// A large cluster is asked less often: a hundred supervisors a second.
const PERIOD_PER_SUPERVISOR: Duration = Duration::from_millis(10);
const ASKED_AT_ONCE: usize = 16;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

struct Collector<'a> {
    data: &'a NimbusData,
    /// The leader's Thrift and HTTP addresses, while this nimbus follows.
    leader: Option<(String, String)>,
    /// The highest `seq` taken from each HTTP address.
    cursors: HashMap<String, u64>,
}

pub async fn collect(data: &NimbusData) -> Infallible {
    let mut collector = Collector { data, leader: None, cursors: HashMap::new() };
    loop {
        let sources = collector.sources().await.unwrap_or_else(|error| {
            debug!("cannot collect the timeline: {error:#}");
            Vec::new()
        });
        let pause = PERIOD.max(PERIOD_PER_SUPERVISOR * sources.len() as u32);
        collector.pull(sources).await;
        sleep(pause).await;
    }
}

impl Collector<'_> {
    async fn sources(&mut self) -> Result<Vec<String>> {
        let term = self.data.leader.borrow().clone();
        let Some(term) = term else {
            return Ok(Vec::from_iter(self.leaders_address().await?));
        };
        let alive = term.alive_supervisors().await?;
        let ours = alive.values().filter(|supervisor| supervisor.native);
        Ok(ours.filter_map(|supervisor| supervisor_address(&supervisor.info)).collect())
    }

    async fn leaders_address(&mut self) -> Result<Option<String>> {
        let leader = self.data.cluster.leader().await?;
        let Some(leader) = leader.filter(|leader| *leader != self.data.address) else {
            return Ok(None);
        };
        // Without a cursor the last pull failed, and the leader may have another port by now.
        self.leader.take_if(|(known, http)| *known != leader || !self.cursors.contains_key(http));
        if self.leader.is_none() {
            let http = timeout(ANSWER_TIMEOUT, http_address_of(&leader, &self.data.conf)).await??;
            self.leader = Some((leader, http));
        }
        Ok(self.leader.as_ref().map(|(_, http)| http.clone()))
    }

    async fn pull(&mut self, sources: Vec<String>) {
        let cursors = std::mem::take(&mut self.cursors);
        let timeline = &self.data.timeline;
        let pulls = stream::iter(sources).map(|address| {
            let after = cursors.get(&address).copied();
            async move {
                let filter = Filter { after, limit: Some(EVENTS_MAX), ..Filter::default() };
                let path = client::with_query(timeline::PATH, &filter);
                let reply =
                    timeout(ANSWER_TIMEOUT, client::get(&address, &path)).await.ok()?.ok()?;
                let Events { events } = reply.json().ok()?;
                let newest = events.iter().map(|event| event.seq).chain(after).max();
                timeline.merge(events);
                Some((address, newest.unwrap_or(0)))
            }
        });
        let pulled: Vec<_> = pulls.buffer_unordered(ASKED_AT_ONCE).collect().await;
        self.cursors = pulled.into_iter().flatten().collect();
    }
}
