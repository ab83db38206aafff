//! Completes this nimbus's timeline: the leader notes which supervisors come and go and collects
//! their events, and a follower copies the leader's, so that a failover loses none.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, StreamExt};
use jstorm_http::client;
use jstorm_http::timeline::{self, About, EVENTS_MAX, Events, Filter, Kind};
use log::debug;
use tokio::time::timeout;

use crate::data::NimbusData;
use crate::http::{http_address_of, supervisor_address};

const PERIOD: Duration = Duration::from_secs(1);
/// A large cluster is asked less often: a hundred supervisors a second.
const PERIOD_PER_SUPERVISOR: Duration = Duration::from_millis(10);
const ASKED_AT_ONCE: usize = 16;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

type Supervisors = BTreeMap<String, Seen>;

struct Seen {
    host: String,
    slots: usize,
    /// Whether its heartbeat was about to count as too old.
    is_fading: bool,
}

struct Collector<'a> {
    data: &'a NimbusData,
    /// As last seen in this term.
    supervisors: Option<Supervisors>,
    /// The leader's Thrift and HTTP addresses, while this nimbus follows.
    leader: Option<(String, String)>,
    /// The highest `seq` taken from each HTTP address.
    cursors: HashMap<String, u64>,
}

pub async fn collect(data: &NimbusData) -> Infallible {
    let mut collector =
        Collector { data, supervisors: None, leader: None, cursors: HashMap::new() };
    let mut term = data.term.subscribe();
    loop {
        let sources = collector.sources().await.unwrap_or_else(|error| {
            debug!("cannot collect the timeline: {error:#}");
            Vec::new()
        });
        let pause = PERIOD.max(PERIOD_PER_SUPERVISOR * sources.len() as u32);
        collector.pull(sources).await;
        let _ = timeout(pause, term.changed()).await;
    }
}

impl Collector<'_> {
    async fn sources(&mut self) -> Result<Vec<String>> {
        let Some(leader) = self.data.leader() else {
            self.supervisors = None;
            return Ok(Vec::from_iter(self.leaders_address().await?));
        };
        let alive = leader.supervisors.alive().await?;
        let seen = alive.iter().map(|(id, it)| {
            let is_fading = it.heard.elapsed() > self.data.settings.supervisor_timeout.mul_f32(0.9);
            (id.clone(), Seen { host: it.info.host.clone(), slots: it.info.ports.len(), is_fading })
        });
        let now = seen.collect();
        if let Some(before) = &self.supervisors {
            self.note_changes(before, &now);
        }
        self.supervisors = Some(now);
        let ours = alive.values().filter(|supervisor| supervisor.native);
        Ok(ours.filter_map(|supervisor| supervisor_address(&supervisor.info)).collect())
    }

    async fn leaders_address(&mut self) -> Result<Option<String>> {
        let Some(leader) = self.data.other_leader().await? else {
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

    fn note_changes(&self, before: &Supervisors, now: &Supervisors) {
        let timeline = &self.data.timeline;
        for (id, gone) in before.iter().filter(|(id, _)| !now.contains_key(*id)) {
            let why = match gone.is_fading {
                true => "its heartbeat is older than nimbus.supervisor.timeout.secs",
                false => "it has stopped, or lost its ZooKeeper session",
            };
            let text = format!("the supervisor on {} left: {why}", gone.host);
            timeline.record(Kind::SupervisorLeft, About::supervisor(id), text);
        }
        for (id, Seen { host, slots, .. }) in now.iter().filter(|(id, _)| !before.contains_key(*id))
        {
            let text = format!("the supervisor on {host} joined, with {slots} slots");
            timeline.record(Kind::SupervisorJoined, About::supervisor(id), text);
        }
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
