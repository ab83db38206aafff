//! Stock's form of metrics: rows named `<scope><kind>@<topology>@...`, each with its windows.

use std::collections::BTreeMap;

use anyhow::Context;
use jstorm_thrift::types::{MetricInfo, MetricSnapshot, MetricValue};

use super::series::Tally;

pub type Row = BTreeMap<i32, MetricSnapshot>;
pub type Rows = BTreeMap<String, Row>;

/// Stock's `MetaType`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Task = 1,
    Component,
    Stream,
    Worker,
    Topology,
    Netty,
    Nimbus,
    ComponentStream,
}

impl Scope {
    pub fn numbered(number: i32) -> anyhow::Result<Self> {
        use Scope::*;
        let all = [Task, Component, Stream, Worker, Topology, Netty, Nimbus, ComponentStream];
        let found = all.into_iter().find(|&scope| scope as i32 == number);
        found.with_context(|| {
            format!("{number} is no metric scope; use 1 (task) to 8 (component and stream)")
        })
    }

    pub(super) fn letter(self) -> char {
        b"TCSWPNMO"[self as usize - 1].into()
    }
}

/// Stock's `MetricType`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Counter = 1,
    Gauge,
    Meter,
    Histogram,
}

impl Kind {
    pub fn of(value: &MetricValue) -> Self {
        match value {
            MetricValue::Counter(_) => Self::Counter,
            MetricValue::Gauge(_) => Self::Gauge,
            MetricValue::Meter(_) => Self::Meter,
            MetricValue::Histogram(_) => Self::Histogram,
        }
    }

    pub fn letter(self) -> char {
        b"CGMH"[self as usize - 1].into()
    }
}

pub fn info(rows: Rows) -> MetricInfo {
    MetricInfo { metrics: Some(rows) }
}

/// The part of a row's name at `index`: 2 is the component or host, and 3 the task or port.
pub fn name_part(name: &str, index: usize) -> &str {
    name.split('@').nth(index).unwrap_or_default()
}

/// Never zero. A hash (FNV-1a), so it takes no memory and every nimbus gives the same one.
pub fn metric_id(name: &str) -> i64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    (name.bytes().fold(0xcbf2_9ce4_8422_2325, step) >> 1).max(1) as i64
}

/// What a row shows in one window.
pub enum Figure<'a> {
    Count(i64),
    Reading(f64),
    Rates([f64; 4]),
    Spread(&'a Tally),
}

impl Figure<'_> {
    pub fn snapshot(self, metric_id: i64, kind: Kind, ts: i64) -> MetricSnapshot {
        let mut snapshot = MetricSnapshot {
            metric_id,
            ts,
            metric_type: kind as i32,
            long_value: None,
            double_value: None,
            m1: None,
            m5: None,
            m15: None,
            mean: None,
            min: None,
            max: None,
            p50: None,
            p75: None,
            p95: None,
            p98: None,
            p99: None,
            p999: None,
            stddev: None,
            points: None,
            point_size: None,
        };
        match self {
            Self::Count(count) => snapshot.long_value = Some(count),
            Self::Reading(reading) => snapshot.double_value = Some(reading.into()),
            Self::Rates(rates) => {
                [snapshot.m1, snapshot.m5, snapshot.m15, snapshot.mean] =
                    rates.map(|rate| Some(rate.into()));
            }
            Self::Spread(tally) => describe(tally, &mut snapshot),
        }
        snapshot
    }
}

fn describe(tally: &Tally, snapshot: &mut MetricSnapshot) {
    let count = tally.count.max(1) as f64;
    let mean = tally.sum / count;
    let quantile = |share: f64| {
        let mut seen = 0.0;
        let reached = tally.buckets.iter().find(|&(_, &times)| {
            seen += times as f64;
            seen >= share * count
        });
        Some(reached.map_or(0.0, |(&value, _)| value as f64).into())
    };
    let squares =
        tally.buckets.iter().map(|(&value, &times)| (value as f64 - mean).powi(2) * times as f64);
    snapshot.mean = Some(mean.into());
    snapshot.stddev = Some((squares.fold(0.0, |sum, square| sum + square) / count).sqrt().into());
    snapshot.min = Some(tally.buckets.keys().next().copied().unwrap_or(0));
    snapshot.max = Some(tally.buckets.keys().next_back().copied().unwrap_or(0));
    [snapshot.p50, snapshot.p75, snapshot.p95] = [0.5, 0.75, 0.95].map(quantile);
    [snapshot.p98, snapshot.p99, snapshot.p999] = [0.98, 0.99, 0.999].map(quantile);
    (snapshot.points, snapshot.point_size) = (Some(Vec::new()), Some(0));
}
