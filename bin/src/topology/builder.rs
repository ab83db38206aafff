//! Collects components and settings, and checks them.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jstorm_common::conf::{Conf, Value};
use jstorm_thrift::types::{ComponentObject, Grouping, JavaObject, ShellComponent};
use jstorm_worker::engine::RUST_COMPONENT_CLASS;
use jstorm_worker::rust::{Components, Factory};
use jstorm_worker::wiring::{self, Node, suggest};
use serde::Serialize;

use super::declarer::{BoltDeclarer, SpoutDeclarer};
use super::{DEFAULT_TIMEOUT, TIMEOUT_KEY, Topology};
use crate::window::Windowed;
use crate::{Bolt, Context, Result, Spout, WindowedBolt, Windows, drpc};

/// Wires spouts and bolts into a [`Topology`].
///
/// Each component is given as a function that makes it. That is called on the task's own thread,
/// in its worker, and again after a panic. If it fails, the worker ends and is launched anew.
pub struct TopologyBuilder {
    name: String,
    conf: Conf,
    resources: Option<PathBuf>,
    pub(super) nodes: Vec<Node>,
    pub(super) components: Components,
    /// Each with the position of its node.
    windows: Vec<(usize, Windows)>,
    serves_drpc: bool,
    pub(super) mistakes: Vec<String>,
}

/// Everything that is wrong with a topology's wiring, one mistake to a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WiringError(Vec<String>);

impl TopologyBuilder {
    /// Begins the topology that `jstorm list` and `jstorm kill` will know by this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            conf: Conf::new(),
            resources: None,
            nodes: Vec::new(),
            components: Components::default(),
            windows: Vec::new(),
            serves_drpc: false,
            mistakes: Vec::new(),
        }
    }

    /// Adds a spout.
    pub fn set_spout<S: Spout + 'static>(
        &mut self,
        id: &str,
        make: impl Fn(&Context) -> Result<S> + Send + Sync + 'static,
    ) -> SpoutDeclarer<'_> {
        self.components.factories.insert(id.to_owned(), Factory::of_spout(make));
        SpoutDeclarer(self.add(id, true, rust_object()))
    }

    /// Adds a bolt.
    pub fn set_bolt<B: Bolt + 'static>(
        &mut self,
        id: &str,
        make: impl Fn(&Context) -> Result<B> + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        self.components.factories.insert(id.to_owned(), Factory::of_bolt(make));
        BoltDeclarer(self.add(id, false, rust_object()))
    }

    /// Adds a bolt that is given its input in windows. Unless the message timeout is set, it is
    /// lengthened by each time window.
    pub fn set_windowed_bolt<B: WindowedBolt + 'static>(
        &mut self,
        id: &str,
        windows: Windows,
        make: impl Fn(&Context) -> Result<B> + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        self.windows.push((self.nodes.len(), windows.clone()));
        self.set_bolt(id, move |context| Windowed::new(make(context)?, windows.clone(), context))
    }

    /// Adds a multilang spout, run as `command script` in the [resources](Self::resources).
    pub fn set_shell_spout(&mut self, id: &str, command: &str, script: &str) -> SpoutDeclarer<'_> {
        SpoutDeclarer(self.add(id, true, shell_object(command, script)))
    }

    /// Adds a multilang bolt, run as `command script` in the [resources](Self::resources).
    pub fn set_shell_bolt(&mut self, id: &str, command: &str, script: &str) -> BoltDeclarer<'_> {
        BoltDeclarer(self.add(id, false, shell_object(command, script)))
    }

    /// Answers calls of a DRPC function with `answer`, from a bolt whose id is the function's
    /// name. `Err` fails the call.
    pub fn set_drpc_function(
        &mut self,
        function: &str,
        answer: impl Fn(&str) -> Result<String> + Clone + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        let requests = format!("{function}-requests");
        self.set_drpc_spout(&requests, function);
        let make = move |context: &Context| drpc::function(context, answer.clone());
        self.set_bolt(function, make).shuffle_grouping(&*requests)
    }

    /// Adds a spout that emits each call of a DRPC function, with the fields `args` and
    /// `return-info`. Carry the latter to a [`drpc::ReturnResults`]. A failed tree fails its call.
    pub fn set_drpc_spout(&mut self, id: &str, function: &str) -> SpoutDeclarer<'_> {
        self.serves_drpc = true;
        let function = function.to_owned();
        let make = move |context: &Context| drpc::Requests::new(context, &function);
        self.set_spout(id, make).fields(["args", "return-info"])
    }

    /// Sets the number of worker processes. The default is one.
    pub fn workers(&mut self, count: u32) -> &mut Self {
        self.set("topology.workers", count)
    }

    /// Turns the tracking of tuple trees on or off. It is on by default.
    pub fn acking(&mut self, on: bool) -> &mut Self {
        self.set("topology.acker.executors", u8::from(on))
    }

    /// Stops calling a spout task while it has this many open trees.
    pub fn max_spout_pending(&mut self, count: u32) -> &mut Self {
        self.set("topology.max.spout.pending", count)
    }

    /// Fails trees that stay open this long, rounded up to seconds. The default is 30 s.
    pub fn message_timeout(&mut self, timeout: Duration) -> &mut Self {
        self.set(TIMEOUT_KEY, timeout.as_millis().div_ceil(1000).min(i32::MAX as u128) as u64)
    }

    /// Sets one of JStorm's keys, or one of your own for [`Context::config`].
    pub fn set(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        let value = self.setting(key, value);
        self.conf.set(key, value);
        self
    }

    /// Ships a folder with the topology. Components find it at [`Context::resources`].
    pub fn resources(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.resources = Some(folder.into());
        self
    }

    /// Checks the wiring. Nothing is submitted or started yet.
    pub fn build(mut self) -> Result<Topology, WiringError> {
        self.fit_windows();
        self.check_custom_groupings();
        match wiring::wire(&self.nodes) {
            Ok(graph) if self.mistakes.is_empty() => {
                let Self { name, conf, resources, components, serves_drpc, .. } = self;
                Ok(Topology { name, graph, conf, resources, components, serves_drpc })
            }
            wired => {
                let miswired = wired.err().into_iter().flatten().map(|mistake| mistake.message);
                Err(WiringError(miswired.chain(self.mistakes).collect()))
            }
        }
    }

    pub(super) fn setting(&mut self, key: &str, value: impl Serialize) -> Value {
        let json = serde_json::to_value(value);
        let json = json
            .map_err(|error| self.mistakes.push(format!("the setting {key} is not JSON: {error}")));
        Value::from_json(&json.unwrap_or_default())
    }

    fn add(&mut self, id: &str, is_spout: bool, object: ComponentObject) -> &mut Self {
        let (id, conf, streams, inputs) = (id.to_owned(), Conf::new(), Vec::new(), Vec::new());
        self.nodes.push(Node { id, is_spout, object, parallelism: 1, conf, streams, inputs });
        self
    }

    fn fit_windows(&mut self) {
        let times = self.windows.iter().map(|(_, windows)| windows.time_held());
        let held = times.fold(Duration::ZERO, Duration::saturating_add);
        if !held.is_zero() && self.conf.get(TIMEOUT_KEY).is_none() {
            self.message_timeout(held.saturating_add(DEFAULT_TIMEOUT));
        }
        let timeout = self.conf.secs(TIMEOUT_KEY).ok().flatten().unwrap_or(DEFAULT_TIMEOUT);
        for (position, windows) in &self.windows {
            let node = &self.nodes[*position];
            let mut problems = Vec::from_iter(windows.problem().map(str::to_owned));
            if node.conf.contains_key(super::declarer::TICK_KEY) {
                problems.push("has windows, which set its ticks; remove tick_every".to_owned());
            }
            if windows.time_held() >= timeout {
                problems.push(format!(
                    "has a window that outlasts the message timeout of {timeout:?}; raise that"
                ));
            }
            for input in &node.inputs {
                let sources = self.nodes.iter().filter(|source| source.id == input.component);
                let stream = sources
                    .flat_map(|source| &source.streams)
                    .find(|(name, _)| *name == input.stream);
                if let (Some(key), Some((_, fields))) = (windows.split_field(), stream)
                    && !fields.iter().any(|field| field == key)
                {
                    let advice = suggest(key, fields);
                    problems.push(format!(
                        "splits by unknown field {key:?} of {:?}; {advice}",
                        input.component
                    ));
                }
            }
            self.mistakes
                .extend(problems.iter().map(|problem| format!("bolt {:?} {problem}", node.id)));
            let tick = i64::try_from(windows.tick().as_millis()).unwrap_or(i64::MAX);
            self.nodes[*position].conf.set(super::declarer::TICK_KEY, tick);
        }
    }

    fn check_custom_groupings(&mut self) {
        let is_shell = |id: &str| {
            self.nodes
                .iter()
                .any(|node| node.id == id && matches!(node.object, ComponentObject::Shell(_)))
        };
        for node in &self.nodes {
            let custom = node
                .inputs
                .iter()
                .filter(|input| matches!(input.grouping, Grouping::CustomObject(_)));
            self.mistakes.extend(custom.filter(|input| is_shell(&input.component)).map(|input| {
                let (bolt, source) = (&node.id, &input.component);
                format!("bolt {bolt:?} has a custom grouping on multilang component {source:?}; use another grouping")
            }));
        }
    }
}

pub(super) fn rust_marker() -> JavaObject {
    JavaObject::new(RUST_COMPONENT_CLASS.to_owned(), Vec::new())
}

fn rust_object() -> ComponentObject {
    ComponentObject::JavaObject(rust_marker())
}

fn shell_object(command: &str, script: &str) -> ComponentObject {
    ComponentObject::Shell(ShellComponent::new(command.to_owned(), script.to_owned()))
}

impl fmt::Debug for TopologyBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<_> = self.nodes.iter().map(|node| &node.id).collect();
        out.debug_struct("TopologyBuilder")
            .field("name", &self.name)
            .field("components", &ids)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for WiringError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for WiringError {}
