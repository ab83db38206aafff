//! A topology's components, streams and subscriptions, with names resolved to indexes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow};
use jstorm_common::conf::Conf;
pub use jstorm_common::launch::RUST_COMPONENT_CLASS;
use jstorm_thrift::types::{self, ComponentCommon, ComponentObject, StormTopology};

const MULTILANG_SERIALIZER_KEY: &str = "topology.multilang.serializer";
const JSON_SERIALIZER: &str = "backtype.storm.multilang.JsonSerializer";

/// The user's components by name. System components have no place in it.
#[derive(Debug)]
pub struct Graph {
    pub components: BTreeMap<String, Component>,
}

#[derive(Debug)]
pub struct Component {
    pub name: String,
    pub is_spout: bool,
    pub language: Language,
    pub object: ComponentObject,
    /// The component's own settings, to be laid over the topology's.
    pub conf: Conf,
    /// Sorted by name. A batch names a stream by its index here.
    pub streams: Vec<Stream>,
    /// Grows along every edge except those that close a cycle.
    pub rank: usize,
}

/// Which host runs a component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Java,
    Rust,
    Shell,
}

#[derive(Debug)]
pub struct Stream {
    pub name: String,
    pub fields: Vec<String>,
    pub subscribers: Vec<Subscriber>,
}

#[derive(Debug)]
pub struct Subscriber {
    pub component: String,
    pub grouping: types::Grouping,
}

impl Graph {
    pub fn new(topology: &StormTopology, conf: &Conf) -> anyhow::Result<Self> {
        let spouts = topology
            .spouts
            .iter()
            .map(|(name, spout)| (name, true, &spout.spout_object, &spout.common));
        let bolts = topology
            .bolts
            .iter()
            .map(|(name, bolt)| (name, false, &bolt.bolt_object, &bolt.common));
        let mut graph = Self { components: BTreeMap::new() };
        for (name, is_spout, object, common) in spouts.chain(bolts) {
            let component = Component::new(name, is_spout, object, common)?;
            graph.components.insert(name.clone(), component);
        }
        for (name, bolt) in &topology.bolts {
            graph.subscribe(name, &bolt.common)?;
        }
        graph.keep_shells_that_need_java_in_the_jvm(conf)?;
        graph.rank_components();
        Ok(graph)
    }

    fn subscribe(&mut self, bolt: &str, common: &ComponentCommon) -> anyhow::Result<()> {
        for (input, grouping) in &common.inputs {
            // Stock declares its system streams on every worker. Only ticks flow on them here,
            // and those need no subscription.
            if input.component_id.starts_with("__") || input.stream_id.starts_with("__") {
                continue;
            }
            let stream = self
                .components
                .get_mut(&input.component_id)
                .and_then(|source| source.streams.iter_mut().find(|s| s.name == input.stream_id))
                .ok_or_else(|| {
                    anyhow!(
                        "{bolt} subscribes to stream {} of {}, which is not declared; declare it or drop the subscription",
                        input.stream_id,
                        input.component_id
                    )
                })?;
            stream
                .subscribers
                .push(Subscriber { component: bolt.to_owned(), grouping: grouping.clone() });
        }
        Ok(())
    }

    /// A Java grouping or a Java multilang codec can only be called from a Java task.
    fn keep_shells_that_need_java_in_the_jvm(&mut self, conf: &Conf) -> anyhow::Result<()> {
        for component in self.components.values_mut().filter(|c| c.language == Language::Shell) {
            let codec = component
                .conf
                .string(MULTILANG_SERIALIZER_KEY)?
                .or(conf.string(MULTILANG_SERIALIZER_KEY)?);
            let java_grouping = component
                .subscribers()
                .any(|s| matches!(s.grouping, types::Grouping::CustomSerialized(_)));
            if java_grouping || codec.is_some_and(|codec| codec != JSON_SERIALIZER) {
                component.language = Language::Java;
            }
        }
        Ok(())
    }

    /// Reverse postorder of a depth-first walk that starts at the spouts.
    fn rank_components(&mut self) {
        let mut starts: Vec<&Component> = self.components.values().collect();
        starts.sort_by_key(|component| !component.is_spout);
        let mut seen = BTreeSet::new();
        let mut postorder = Vec::new();
        for start in starts {
            let mut stack = vec![(start, false)];
            while let Some((component, finished)) = stack.pop() {
                if finished {
                    postorder.push(component.name.clone());
                } else if seen.insert(&component.name) {
                    stack.push((component, true));
                    stack.extend(
                        component.subscribers().map(|s| (&self.components[&s.component], false)),
                    );
                }
            }
        }
        for (rank, name) in postorder.iter().rev().enumerate() {
            self.components.entry(name.clone()).and_modify(|component| component.rank = rank);
        }
    }
}

impl Component {
    fn new(
        name: &str,
        is_spout: bool,
        object: &ComponentObject,
        common: &ComponentCommon,
    ) -> anyhow::Result<Self> {
        let language = match object {
            ComponentObject::Shell(_) => Language::Shell,
            ComponentObject::JavaObject(object)
                if object.full_class_name == RUST_COMPONENT_CLASS =>
            {
                Language::Rust
            }
            _ => Language::Java,
        };
        let conf = match common.json_conf.as_deref() {
            None | Some("null") => Conf::default(),
            Some(json) => {
                Conf::from_json(json).with_context(|| format!("the conf of component {name}"))?
            }
        };
        let streams = common
            .streams
            .iter()
            .map(|(name, info)| Stream {
                name: name.clone(),
                fields: info.output_fields.clone(),
                subscribers: Vec::new(),
            })
            .collect();
        Ok(Self {
            name: name.to_owned(),
            is_spout,
            language,
            object: object.clone(),
            conf,
            streams,
            rank: 0,
        })
    }

    fn subscribers(&self) -> impl Iterator<Item = &Subscriber> {
        self.streams.iter().flat_map(|stream| &stream.subscribers)
    }
}
