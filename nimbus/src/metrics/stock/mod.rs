//! Rows that are kept as they were computed: stock's uploads, and each past minute of a topology.

mod live;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jstorm_thrift::types::{MetricSnapshot, TopologyMetric};

use crate::metrics::rows::{Row, Rows, Scope};
use crate::metrics::windows::WINDOWS;

/// Stock's length for the topology scope's history.
pub const MINUTES_MAX: usize = 30;
/// Uploads come in parts, so a row stays until it is replaced or this old.
const ROW_LIFE_MS: i64 = 30 * 60_000;

/// A row in a third of the memory that its map would take.
#[derive(Debug)]
struct Packed(Box<[(i32, MetricSnapshot)]>);

#[derive(Debug)]
struct Latest {
    row: Packed,
    stored_ms: i64,
    /// A counter's minutes, added up.
    total: i64,
}

/// The 60-second window of a row.
pub struct Minute<'a> {
    pub snapshot: &'a MetricSnapshot,
    pub age_ms: i64,
    pub total: i64,
}

#[derive(Debug, Default)]
pub struct Uploaded {
    latest: BTreeMap<(Scope, String), Latest>,
    latest_bytes: usize,
    /// The topology scope, oldest first, with the size of each minute.
    minutes: VecDeque<(Vec<(String, Packed)>, usize)>,
}

impl Uploaded {
    pub fn bytes(&self) -> usize {
        self.latest_bytes + self.minutes_bytes()
    }

    /// Grows to at most `bytes_max`, and returns how many rows that left out.
    pub fn record(&mut self, upload: TopologyMetric, bytes_max: usize, now_ms: i64) -> usize {
        self.remove_where(|_, _, stored_ms| now_ms - stored_ms > ROW_LIFE_MS);
        let mut left_out =
            self.add_minute(upload.topology_metric.metrics.unwrap_or_default(), bytes_max);
        let scopes = [
            (Scope::Component, upload.component_metric),
            (Scope::Worker, upload.worker_metric),
            (Scope::Task, upload.task_metric),
            (Scope::ComponentStream, upload.comp_stream_metric.unwrap_or_default()),
            (Scope::Stream, upload.stream_metric),
            (Scope::Netty, upload.netty_metric),
        ];
        for (scope, info) in scopes {
            for (name, row) in info.metrics.unwrap_or_default() {
                let (row, key) = (Packed::new(row), (scope, name));
                let old = self.latest.remove(&key);
                self.latest_bytes -= old.as_ref().map_or(0, |old| old.row.bytes(&key.1));
                if self.latest_bytes + row.bytes(&key.1) > bytes_max - history_share(bytes_max) {
                    left_out += 1;
                } else {
                    self.latest_bytes += row.bytes(&key.1);
                    self.latest.insert(key, Latest::after(old, row, now_ms));
                }
            }
        }
        left_out
    }

    /// Returns how many rows were left out.
    pub fn add_minute(&mut self, rows: Rows, bytes_max: usize) -> usize {
        let rows: Vec<_> = rows.into_iter().map(|(name, row)| (name, Packed::new(row))).collect();
        let bytes = rows.iter().map(|(name, row)| row.bytes(name)).sum();
        if rows.is_empty() || bytes > history_share(bytes_max) {
            return rows.len();
        }
        self.minutes.push_back((rows, bytes));
        while self.minutes.len() > MINUTES_MAX || self.minutes_bytes() > history_share(bytes_max) {
            self.minutes.pop_front();
        }
        0
    }

    pub fn minutes(&self) -> impl DoubleEndedIterator<Item = Rows> {
        self.minutes
            .iter()
            .map(|(rows, _)| rows.iter().map(|(name, row)| (name.clone(), row.unpack())).collect())
    }

    pub fn rows(&self, scope: Scope, wanted: &dyn Fn(&str) -> bool) -> Rows {
        if scope == Scope::Topology {
            return self
                .minutes()
                .next_back()
                .into_iter()
                .flatten()
                .filter(|(name, _)| wanted(name))
                .collect();
        }
        let chosen = self.of_scope(scope).filter(|(name, _)| wanted(name));
        chosen.map(|(name, latest)| (name.to_owned(), latest.row.unpack())).collect()
    }

    pub fn last_minute(
        &self,
        scope: Scope,
        now_ms: i64,
    ) -> impl Iterator<Item = (&str, Minute<'_>)> {
        self.of_scope(scope).filter_map(move |(name, Latest { row, stored_ms, total })| {
            let age_ms = (now_ms - stored_ms).max(0);
            Some((name, Minute { snapshot: row.minute()?, age_ms, total: *total }))
        })
    }

    fn of_scope(&self, scope: Scope) -> impl Iterator<Item = (&str, &Latest)> {
        let from_scope = self.latest.range((scope, String::new())..);
        from_scope
            .take_while(move |((other, _), _)| *other == scope)
            .map(|((_, name), latest)| (name.as_str(), latest))
    }

    pub fn remove(&mut self, scope: Scope, metric_ids: &BTreeSet<i64>) {
        let listed = |row: &Packed| {
            row.0.iter().any(|(_, snapshot)| metric_ids.contains(&snapshot.metric_id))
        };
        self.remove_where(|other, row, _| other == scope && listed(row));
    }

    fn remove_where(&mut self, unwanted: impl Fn(Scope, &Packed, i64) -> bool) {
        let removed =
            self.latest.extract_if(.., |(scope, _), it| unwanted(*scope, &it.row, it.stored_ms));
        self.latest_bytes -= removed.map(|((_, name), it)| it.row.bytes(&name)).sum::<usize>();
    }

    fn minutes_bytes(&self) -> usize {
        self.minutes.iter().map(|(_, bytes)| bytes).sum()
    }
}

pub fn history_share(bytes_max: usize) -> usize {
    bytes_max / 8
}

impl Latest {
    fn after(old: Option<Self>, row: Packed, stored_ms: i64) -> Self {
        let counted = old.as_ref().and_then(|old| old.row.minute()).map(|minute| minute.ts);
        let growth = row.minute().filter(|it| Some(it.ts) != counted).and_then(|it| it.long_value);
        let total = old.map_or(0, |old| old.total).saturating_add(growth.unwrap_or(0));
        Self { row, stored_ms, total }
    }
}

impl Packed {
    fn minute(&self) -> Option<&MetricSnapshot> {
        self.0.iter().find(|(window, _)| *window == WINDOWS[0]).map(|(_, snapshot)| snapshot)
    }

    fn new(mut row: Row) -> Self {
        // Raw values serve only to merge histograms, which the uploader has done.
        for snapshot in row.values_mut().filter(|snapshot| snapshot.points.is_some()) {
            (snapshot.points, snapshot.point_size) = (Some(Vec::new()), Some(0));
        }
        Self(row.into_iter().collect())
    }

    fn unpack(&self) -> Row {
        self.0.iter().cloned().collect()
    }

    fn bytes(&self, name: &str) -> usize {
        const ENTRY_BYTES: usize = 128;
        ENTRY_BYTES + name.len() + size_of_val(&*self.0)
    }
}
