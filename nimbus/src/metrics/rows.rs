//! Stock's form of metrics: rows named `<scope><kind>@<topology>@...`, each with its windows.

use std::collections::BTreeMap;

use anyhow::Context;
use jstorm_thrift::types::{MetricInfo, MetricSnapshot, MetricValue};

use super::figures::Spread;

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
pub enum Figure {
    Count(i64),
    Reading(f64),
    Rates([f64; 4]),
    Spread(Spread),
}

impl Figure {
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
            Self::Spread(spread) => describe(spread, &mut snapshot),
        }
        snapshot
    }
}

fn describe(spread: Spread, snapshot: &mut MetricSnapshot) {
    let Spread { mean, stddev, min, p50, p75, p95, p98, p99, p999, max, .. } = spread;
    let known = |value: f64| Some(value.into());
    [snapshot.mean, snapshot.stddev] = [mean, stddev].map(known);
    [snapshot.min, snapshot.max] = [min.floor(), max.ceil()].map(|value| Some(value as i64));
    [snapshot.p50, snapshot.p75, snapshot.p95] = [p50, p75, p95].map(known);
    [snapshot.p98, snapshot.p99, snapshot.p999] = [p98, p99, p999].map(known);
    (snapshot.points, snapshot.point_size) = (Some(Vec::new()), Some(0));
}
