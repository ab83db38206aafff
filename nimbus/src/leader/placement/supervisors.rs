//! A cache of the supervisors' heartbeats. Each carries a whole conf, too much to read per call.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::stream::{self, StreamExt};
use jstorm_common::cluster::{self, ClusterState, SupervisorInfo, Watch};
use jstorm_common::conf::Conf;
use log::warn;
use tokio::sync::Mutex;

const READS_AT_ONCE: usize = 64;
const DEPARTURES_KEPT_FOR: Duration = Duration::from_secs(600);

pub struct Supervisors {
    cluster: ClusterState,
    timeout: Duration,
    known: Mutex<BTreeMap<String, Entry>>,
    /// When each that has lately gone was last seen.
    departures: parking_lot::Mutex<BTreeMap<String, Instant>>,
}

struct Entry {
    watch: Watch,
    stale: bool,
    supervisor: Option<Arc<Supervisor>>,
}

pub struct Supervisor {
    /// Without its conf.
    pub info: SupervisorInfo,
    pub native: bool,
    pub native_java: bool,
    /// When we first saw this heartbeat. Its own time is from another host's clock.
    pub heard: Instant,
}

impl Supervisor {
    pub fn uptime_secs(&self) -> i32 {
        self.info.uptime_secs.saturating_add(self.heard.elapsed().as_secs() as i32)
    }
}

impl Supervisors {
    pub fn new(cluster: ClusterState, timeout: Duration) -> Self {
        Self { cluster, timeout, known: Mutex::default(), departures: Default::default() }
    }

    /// Whether its node went so recently that it may only be restarting.
    pub fn has_left_within(&self, id: &str, time: Duration) -> bool {
        self.departures.lock().get(id).is_some_and(|left| left.elapsed() < time)
    }

    fn note_departures<'a>(&self, ids: impl Iterator<Item = &'a String>) {
        let mut departures = self.departures.lock();
        departures.retain(|_, left| left.elapsed() < DEPARTURES_KEPT_FOR);
        departures.extend(ids.map(|id| (id.clone(), Instant::now())));
    }

    /// Those that are registered and still beat, by id.
    pub async fn alive(&self) -> Result<BTreeMap<String, Arc<Supervisor>>> {
        let mut known = self.known.lock().await;
        let ids = self.cluster.supervisor_ids().await?;
        self.note_departures(known.keys().filter(|id| ids.binary_search(id).is_err()));
        let unread = |id: &str| Entry {
            watch: self.cluster.watch_supervisor(id),
            stale: true,
            supervisor: None,
        };
        *known = ids
            .into_iter()
            .map(|id| (id.clone(), known.remove(&id).unwrap_or_else(|| unread(&id))))
            .collect();
        known.values_mut().for_each(|entry| entry.stale |= entry.watch.take_change());

        let stale: Vec<_> =
            known.iter().filter(|(_, entry)| entry.stale).map(|(id, _)| id.clone()).collect();
        let mut reads = stream::iter(stale).map(|id| self.read(id)).buffer_unordered(READS_AT_ONCE);
        while let Some(read) = reads.next().await {
            let (id, supervisor) = read?;
            let entry = known.get_mut(&id).expect("only known ids are read");
            entry.stale = false;
            if entry.supervisor.as_ref().map(|old| &old.info)
                != supervisor.as_ref().map(|new| &new.info)
            {
                entry.supervisor = supervisor.map(Arc::new);
            }
        }
        let registered =
            known.iter().filter_map(|(id, entry)| Some((id.clone(), entry.supervisor.clone()?)));
        Ok(registered
            .filter(|(_, supervisor)| supervisor.heard.elapsed() <= self.timeout)
            .collect())
    }

    async fn read(&self, id: String) -> Result<(String, Option<Supervisor>)> {
        let info = match self.cluster.supervisor(&id).await {
            Err(error @ cluster::Error::Unreadable { .. }) => {
                warn!("supervisor {id} gets no work: {error}");
                None
            }
            info => info?,
        };
        let supervisor = info.map(|info| Supervisor {
            native: info.runs_native(),
            native_java: info.runs_native_java(),
            heard: Instant::now(),
            info: SupervisorInfo { conf: Conf::new(), ..info },
        });
        Ok((id, supervisor))
    }
}
