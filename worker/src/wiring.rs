//! Checks how components are wired together, whatever their language, and makes the graph that
//! nimbus takes.

use std::collections::BTreeMap;

use jstorm_common::conf::Conf;
use jstorm_common::graph_rules::{ID_ADVICE, TASKS_MAX, is_valid_id};
use jstorm_thrift::types::{
    Bolt, ComponentCommon, ComponentObject, GlobalStreamId, Grouping, SpoutSpec, StormTopology,
    StreamInfo,
};

use crate::spelling::suggest;

/// A component as its author declared it.
#[derive(Debug, Clone)]
pub struct Node {
    pub id: String,
    pub is_spout: bool,
    pub object: ComponentObject,
    pub parallelism: u32,
    pub conf: Conf,
    /// Names, each with its fields.
    pub streams: Vec<(String, Vec<String>)>,
    pub inputs: Vec<Input>,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub component: String,
    pub stream: String,
    pub grouping: Grouping,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    /// None for a mistake of the whole topology.
    pub node: Option<usize>,
    pub spot: Spot,
    pub message: String,
}

/// The part of a node that is wrong. Numbers index its streams, inputs and grouping fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spot {
    Id,
    Parallelism,
    Stream(usize),
    InputComponent(usize),
    InputStream(usize),
    InputField(usize, usize),
}

/// The graph, or every mistake in it.
pub fn wire(nodes: &[Node]) -> Result<StormTopology, Vec<Mistake>> {
    let mut by_id = BTreeMap::new();
    for (position, node) in nodes.iter().enumerate() {
        by_id.entry(node.id.as_str()).or_insert((position, node));
    }
    let mut mistakes = Vec::new();
    if !nodes.iter().any(|node| node.is_spout) {
        let message = "the topology has no spout; add one".to_owned();
        mistakes.push(Mistake { node: None, spot: Spot::Id, message });
    }
    for (position, node) in nodes.iter().enumerate() {
        let mut note = |spot, problem: String| {
            let kind = if node.is_spout { "spout" } else { "bolt" };
            let message = format!("{kind} {:?} {problem}", node.id);
            mistakes.push(Mistake { node: Some(position), spot, message });
        };
        if by_id[node.id.as_str()].0 != position {
            note(Spot::Id, "has a duplicate id; rename one of the two".into());
        }
        check_declarations(node, &mut note);
        check_inputs(node, &by_id, &mut note);
    }
    if mistakes.is_empty() { Ok(graph(nodes)) } else { Err(mistakes) }
}

fn check_declarations(node: &Node, note: &mut impl FnMut(Spot, String)) {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if node.id.is_empty() || node.id.starts_with("__") || !node.id.chars().all(allowed) {
        note(
            Spot::Id,
            "needs an id of letters, digits, - _ and . that does not start with __".into(),
        );
    }
    if !(1..=TASKS_MAX).contains(&node.parallelism) {
        note(Spot::Parallelism, format!("needs a parallelism from 1 to {TASKS_MAX}"));
    }
    for (index, (stream, fields)) in node.streams.iter().enumerate() {
        let spot = Spot::Stream(index);
        if !is_valid_id(stream) {
            note(spot, format!("declares stream {stream:?}; {ID_ADVICE}"));
        }
        if node.streams[..index].iter().any(|(earlier, _)| earlier == stream) {
            note(spot, format!("declares stream {stream:?} twice; remove one"));
        }
        if let Some(at) = (0..fields.len()).find(|&at| fields[..at].contains(&fields[at])) {
            note(
                spot,
                format!("has field {:?} twice in stream {stream:?}; rename one", fields[at]),
            );
        }
    }
}

fn check_inputs(
    node: &Node,
    by_id: &BTreeMap<&str, (usize, &Node)>,
    note: &mut impl FnMut(Spot, String),
) {
    for (index, Input { component, stream, grouping }) in node.inputs.iter().enumerate() {
        let Some((_, source)) = by_id.get(component.as_str()) else {
            let advice = suggest(component, by_id.keys().filter(|&&id| id != node.id));
            note(
                Spot::InputComponent(index),
                format!("reads unknown component {component:?}; {advice}"),
            );
            continue;
        };
        let origin = format!("stream {stream:?} of {component:?}");
        let Some((_, fields)) = source.streams.iter().find(|(name, _)| name == stream) else {
            let advice = match &source.streams[..] {
                [] => format!("declare the fields that {component:?} emits"),
                streams => suggest(stream, streams.iter().map(|(name, _)| name)),
            };
            note(Spot::InputStream(index), format!("reads unknown {origin}; {advice}"));
            continue;
        };
        let reads_it = |input: &&Input| input.component == *component && input.stream == *stream;
        if node.inputs[..index].iter().any(|input| reads_it(&input)) {
            note(Spot::InputComponent(index), format!("reads {origin} twice; keep one grouping"));
        }
        match grouping {
            Grouping::Fields(keys) => {
                for (at, key) in keys.iter().enumerate().filter(|(_, key)| !fields.contains(key)) {
                    let problem = format!("groups by unknown field {key:?} of {origin}");
                    note(
                        Spot::InputField(index, at),
                        format!("{problem}; {}", suggest(key, fields)),
                    );
                }
            }
            Grouping::Direct(_) => {
                let mut readers =
                    by_id.values().flat_map(|(_, node)| &node.inputs).filter(reads_it);
                if readers.any(|input| !matches!(input.grouping, Grouping::Direct(_))) {
                    let problem = format!("reads {origin} directly, but another bolt groups it");
                    note(Spot::InputStream(index), format!("{problem}; use two streams"));
                }
            }
            _ => {}
        }
    }
}

fn graph(nodes: &[Node]) -> StormTopology {
    let id = |input: &Input| GlobalStreamId::new(input.component.clone(), input.stream.clone());
    let inputs = nodes.iter().flat_map(|node| &node.inputs);
    let direct: Vec<_> =
        inputs.filter(|input| matches!(input.grouping, Grouping::Direct(_))).map(id).collect();
    let (mut spouts, mut bolts) = (BTreeMap::new(), BTreeMap::new());
    for node in nodes {
        let stream = |(name, fields): &(String, Vec<String>)| {
            let direct = direct.contains(&GlobalStreamId::new(node.id.clone(), name.clone()));
            (name.clone(), StreamInfo::new(fields.clone(), direct))
        };
        let common = ComponentCommon::new(
            node.inputs.iter().map(|input| (id(input), input.grouping.clone())).collect(),
            node.streams.iter().map(stream).collect(),
            node.parallelism as i32,
            node.conf.to_json(),
        );
        if node.is_spout {
            spouts.insert(node.id.clone(), SpoutSpec::new(node.object.clone(), common));
        } else {
            bolts.insert(node.id.clone(), Bolt::new(node.object.clone(), common));
        }
    }
    StormTopology::new(spouts, bolts, BTreeMap::new())
}
