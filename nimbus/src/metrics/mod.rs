//! The metrics of every topology, in the leader's memory.
//!
//! Native workers report cumulative samples, which become series ([`native`]). Stock's workers
//! upload finished rows ([`stock`]). Callers get both as stock's rows or as live [`figures`].

mod bottleneck;
mod figures;
mod history;
#[cfg(test)]
mod live_tests;
mod native;
mod rows;
mod stock;
#[cfg(test)]
mod tests;
mod windows;

use std::collections::{BTreeMap, BTreeSet};

use jstorm_thrift::types::{MetricInfo, TopologyMetric, WorkerReport};
use parking_lot::Mutex;

pub use self::figures::*;
use self::history::Histories;
use self::native::Reported;
pub use self::rows::Scope;
use self::rows::{Rows, info, metric_id, name_part};
use self::stock::{MINUTES_MAX, Uploaded, history_share};

const TOPOLOGY_BYTES_MAX: usize = 128 << 20;
const CLUSTER_BYTES_MAX: usize = 512 << 20;
/// Reports that race for the lock are less out of order than this.
const CLOCK_STEP_MS: i64 = 2000;
const NETTY_PAGE_ROWS: usize = 200;
/// Stock's daemons upload their own metrics under these topology ids.
const DAEMON_IDS: [&str; 3] = ["__NIMBUS__", "__CLUSTER__", "__SUPERVISOR__"];

pub fn is_daemon_id(id: &str) -> bool {
    DAEMON_IDS.contains(&id)
}

/// The answer to `registerMetrics`.
pub fn metric_ids(names: BTreeSet<String>) -> BTreeMap<String, i64> {
    names.into_iter().map(|name| (name.clone(), metric_id(&name))).collect()
}

#[derive(Debug, Default)]
pub struct Metrics(Mutex<BTreeMap<String, Topology>>);

#[derive(Debug, Default)]
struct Topology {
    reported: Option<Reported>,
    uploaded: Uploaded,
    history: Histories,
    last_report_ms: i64,
    warned: bool,
}

/// How a topology's memory is shared out, in bytes.
#[derive(Clone, Copy)]
struct Room {
    /// At most about 25,000 metrics, whose rows still fit in one reply.
    named: usize,
    loads: usize,
    history: usize,
}

impl Metrics {
    /// Returns how many samples were left out for lack of room.
    pub fn report(&self, report: WorkerReport, now_ms: i64) -> usize {
        let id = &report.topology_id.clone();
        self.change(id, |topology, room| {
            let reported = topology.reported.get_or_insert_with(|| Reported::new(now_ms));
            let last_ms = std::mem::replace(&mut topology.last_report_ms, now_ms);
            if last_ms - now_ms > CLOCK_STEP_MS {
                reported.set_clock_back(last_ms - now_ms);
            }
            if reported.minute(now_ms) > reported.minute(last_ms) {
                reported.forget_silent(now_ms);
                // The first minute is shown again during the second, once it is complete.
                if reported.minute(last_ms) > 0 {
                    topology.uploaded.add_minute(
                        reported.rows(id, Scope::Topology, last_ms, &|_| true),
                        room.named,
                    );
                }
            }
            let series_bytes_max = room.named - history_share(room.named);
            let left_out = reported.record(report, series_bytes_max, room.loads, now_ms);
            if topology.history.is_due(now_ms) {
                topology.history.record(&reported.live(now_ms), room.history, now_ms);
            }
            left_out
        })
    }

    pub fn upload(&self, id: &str, upload: TopologyMetric, now_ms: i64) {
        self.change(id, |topology, room| {
            let left_out = topology.uploaded.record(upload, room.named, now_ms);
            if let Some(live) = topology.uploaded.live(now_ms) {
                topology.history.record(&live, room.history, now_ms);
            }
            left_out
        });
    }

    /// Nothing before the first report.
    pub fn live(&self, id: &str, now_ms: i64) -> Option<Live> {
        match self.0.lock().get(id)? {
            Topology { reported: Some(reported), .. } => Some(reported.live(now_ms)),
            topology => topology.uploaded.live(now_ms),
        }
    }

    pub fn user_metrics(&self, id: &str, filter: UserFilter, now_ms: i64) -> Vec<UserMetric> {
        match self.0.lock().get(id) {
            Some(Topology { reported: Some(reported), .. }) => {
                reported.user_metrics(filter, now_ms)
            }
            Some(topology) => topology.uploaded.user_metrics(filter, now_ms),
            None => Vec::new(),
        }
    }

    pub fn history(&self, id: &str, subject: &Subject, span: Span) -> History {
        self.0.lock().get(id).map(|it| it.history.read(subject, span)).unwrap_or_default()
    }

    /// Removes uploaded rows by id.
    pub fn delete(&self, id: &str, scope: Scope, metric_ids: &[String]) {
        if let Some(topology) = self.0.lock().get_mut(id) {
            topology
                .uploaded
                .remove(scope, &metric_ids.iter().filter_map(|id| id.parse().ok()).collect());
        }
    }

    /// Forgets every topology that is not `alive`.
    pub fn retain(&self, alive: impl Fn(&str) -> bool) {
        self.0.lock().retain(|id, _| is_daemon_id(id) || alive(id));
    }

    /// The last half hour for the topology scope, oldest first, and the latest for the others.
    pub fn of_scope(&self, id: &str, scope: Scope, now_ms: i64) -> Vec<MetricInfo> {
        let mut all = Vec::new();
        if scope != Scope::Topology {
            all.push(self.rows(id, scope, now_ms, &|_| true));
        } else if let Some(topology) = self.0.lock().get(id) {
            all.extend(topology.uploaded.minutes());
            all.extend(
                topology
                    .reported
                    .as_ref()
                    .map(|reported| reported.rows(id, scope, now_ms, &|_| true)),
            );
            all.drain(..all.len().saturating_sub(MINUTES_MAX));
        }
        all.into_iter().filter(|rows| !rows.is_empty()).map(info).collect()
    }

    /// The scopes that are small enough for every `getTopologyInfo`.
    pub fn summary(&self, id: &str, now_ms: i64) -> TopologyMetric {
        let whole = |scope| info(self.rows(id, scope, now_ms, &|_| true));
        TopologyMetric {
            topology_metric: whole(Scope::Topology),
            component_metric: whole(Scope::Component),
            worker_metric: whole(Scope::Worker),
            task_metric: info(Rows::new()),
            stream_metric: info(Rows::new()),
            netty_metric: info(Rows::new()),
            comp_stream_metric: None,
        }
    }

    pub fn of_component_tasks(&self, id: &str, component: &str, now_ms: i64) -> MetricInfo {
        info(self.rows(id, Scope::Task, now_ms, &|name| name_part(name, 2) == component))
    }

    /// The task's own rows, then those of its streams.
    pub fn of_task(&self, id: &str, task: i32, now_ms: i64) -> Vec<MetricInfo> {
        let task = task.to_string();
        let rows = |scope| info(self.rows(id, scope, now_ms, &|name| name_part(name, 3) == task));
        vec![rows(Scope::Task), rows(Scope::Stream)]
    }

    /// The rows of each worker on this port, by its host's address.
    pub fn of_workers(&self, id: &str, port: u16, now_ms: i64) -> BTreeMap<String, MetricInfo> {
        let (port, mut hosts) = (port.to_string(), BTreeMap::<_, Rows>::new());
        for (name, row) in self.rows(id, Scope::Worker, now_ms, &|name| name_part(name, 3) == port)
        {
            hosts.entry(name_part(&name, 2).to_owned()).or_default().insert(name, row);
        }
        hosts.into_iter().map(|(host, rows)| (host, info(rows))).collect()
    }

    /// The connections from or to `host`. Pages are numbered from 1.
    pub fn of_connections(
        &self,
        id: &str,
        host: &str,
        page: Option<i32>,
        now_ms: i64,
    ) -> MetricInfo {
        let rows = self.rows(id, Scope::Netty, now_ms, &|name| name.contains(host));
        let Some(page) = page else { return info(rows) };
        let on_page =
            |(index, _): &(usize, _)| (index / NETTY_PAGE_ROWS + 1) as i64 == i64::from(page);
        info(rows.into_iter().enumerate().filter(on_page).map(|(_, row)| row).collect())
    }

    fn rows(&self, id: &str, scope: Scope, now_ms: i64, wanted: &dyn Fn(&str) -> bool) -> Rows {
        match self.0.lock().get(id) {
            Some(Topology { reported: Some(reported), .. }) => {
                reported.rows(id, scope, now_ms, wanted)
            }
            Some(topology) => topology.uploaded.rows(scope, wanted),
            None => Rows::new(),
        }
    }

    /// `change` gets the room that the topology has, and returns how much it left out.
    fn change(&self, id: &str, change: impl FnOnce(&mut Topology, Room) -> usize) -> usize {
        let mut topologies = self.0.lock();
        let others =
            topologies.iter().filter(|(other, _)| *other != id).map(|(_, other)| other.bytes());
        let bytes_max = CLUSTER_BYTES_MAX.saturating_sub(others.sum()).min(TOPOLOGY_BYTES_MAX);
        let topology = topologies.entry(id.to_owned()).or_default();
        let room = Room { named: bytes_max / 4, loads: bytes_max / 2, history: bytes_max / 4 };
        let left_out = change(topology, room);
        if left_out > 0 && !std::mem::replace(&mut topology.warned, true) {
            log::warn!(
                "the metrics of {id} fill their {} MiB, so new ones are left out; use fewer names",
                room.named >> 20
            );
        }
        left_out
    }
}

impl Topology {
    fn bytes(&self) -> usize {
        let reported = self.reported.as_ref().map_or(0, Reported::bytes);
        reported + self.uploaded.bytes() + self.history.bytes()
    }
}
