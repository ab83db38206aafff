//! Which component reads which stream.

use std::collections::HashMap;
use std::sync::Arc;

use jstorm_thrift::types::{Grouping, StormTopology};
use log::debug;
use parking_lot::Mutex;
use serde::Serialize;

use super::measured::Measured;
use crate::leader::Leader;
use crate::topology::{components, is_system};

#[derive(Clone, Serialize)]
pub struct Edge {
    from: String,
    to: String,
    stream: String,
    grouping: String,
    rate: Option<f32>,
}

/// The stored graph holds users' objects too, and is too large to read for every page. By
/// topology id, with the time of the assignment that it was read under.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<String, (i64, Vec<Edge>)>>);

impl Cache {
    /// There are none while no nimbus holds the code, which the topology's complaint then says.
    pub async fn of(&self, leader: &Arc<Leader>, topology: &Measured) -> Vec<Edge> {
        let (id, assigned_ms) = (&topology.id, topology.state.assignment.timestamp_ms);
        let known = self.0.lock().get(id).filter(|(time, _)| *time == assigned_ms).cloned();
        let mut edges = match known {
            Some((_, edges)) => edges,
            None => match leader.data.blobs.read_code(id).await {
                Ok(code) => {
                    let (mut cache, edges) = (self.0.lock(), declared(&code));
                    cache.retain(|id, _| leader.by_id(id).is_ok());
                    cache.insert(id.clone(), (assigned_ms, edges.clone()));
                    edges
                }
                Err(error) => {
                    debug!("{id} is shown without its edges: {error:#}");
                    Vec::new()
                }
            },
        };
        edges.iter_mut().for_each(|edge| edge.rate = rate(topology, edge));
        edges
    }
}

fn rate(topology: &Measured, edge: &Edge) -> Option<f32> {
    let live = topology.live.as_ref()?;
    let reader = live.components.get(&edge.to).filter(|figures| !figures.stale)?;
    let inputs = live.streams.get(&edge.to).and_then(|streams| streams.inputs.get(&edge.from));
    match inputs.and_then(|streams| streams.get(&edge.stream)) {
        Some(count) => Some(count.per_sec as f32),
        // A native worker lists a stream from its first tuple on. Stock's may list none at all.
        None => (reader.queued_tuples.is_some() || reader.received.per_sec == 0.0).then_some(0.0),
    }
}

fn declared(code: &StormTopology) -> Vec<Edge> {
    let edges = components(code).flat_map(|reader| {
        reader.common.inputs.iter().map(move |(input, grouping)| Edge {
            from: input.component_id.clone(),
            to: reader.id.to_owned(),
            stream: input.stream_id.clone(),
            grouping: describe(grouping),
            rate: None,
        })
    });
    edges.filter(|edge| !is_system(&edge.from)).collect()
}

fn describe(grouping: &Grouping) -> String {
    let name = match grouping {
        Grouping::Fields(fields) if fields.is_empty() => "global",
        Grouping::Fields(fields) => return format!("fields({})", fields.join(", ")),
        Grouping::Shuffle(_) => "shuffle",
        Grouping::All(_) => "all",
        Grouping::None(_) => "none",
        Grouping::Direct(_) => "direct",
        Grouping::CustomObject(_) | Grouping::CustomSerialized(_) => "custom",
        Grouping::LocalOrShuffle(_) => "local or shuffle",
        Grouping::LocalFirst(_) => "local first",
    };
    name.to_owned()
}
