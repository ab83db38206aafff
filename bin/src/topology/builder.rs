//! Collects components and settings, and checks them.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jstorm_common::conf::{Conf, Value};
use jstorm_thrift::types::{ComponentObject, Grouping, JavaObject, ShellComponent};
use jstorm_worker::engine::{MESSAGE_TIMEOUT_KEY, RUST_COMPONENT_CLASS};
use jstorm_worker::multilang::ARGUMENTS_KEY;
use jstorm_worker::rust::{Components, Factory};
use jstorm_worker::wiring::{self, Node};
use serde::Serialize;

use super::declarer::{BoltDeclarer, SpoutDeclarer, TICK_KEY, TICK_SECS_KEY};
use super::{Budget, Topology};
use crate::window::Windowed;
use crate::{Bolt, Result, Spout, TopologyContext, WindowedBolt, Windows, drpc};

/// Wires spouts and bolts into a [`Topology`].
///
/// Each component is given as a function that makes it. That is called on the task's own thread,
/// in its worker, and again after a panic. If it fails, the worker ends and is launched anew.
pub struct TopologyBuilder {
    name: String,
    pub(super) conf: Conf,
    resources: Option<PathBuf>,
    pub(super) nodes: Vec<Node>,
    pub(super) components: Components,
    /// Each with the position of its node.
    pub(super) windows: Vec<(usize, Windows)>,
    /// Set by `build`, for the windowed bolts.
    pub(super) budget: Arc<OnceLock<Budget>>,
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
            budget: Arc::default(),
            serves_drpc: false,
            mistakes: Vec::new(),
        }
    }

    /// Adds a spout.
    pub fn set_spout<S: Spout + 'static>(
        &mut self,
        id: &str,
        make: impl Fn(&TopologyContext) -> Result<S> + Send + Sync + 'static,
    ) -> SpoutDeclarer<'_> {
        self.components.factories.insert(id.to_owned(), Factory::of_spout(make));
        SpoutDeclarer(self.add(id, true, rust_object()))
    }

    /// Adds a bolt.
    pub fn set_bolt<B: Bolt + 'static>(
        &mut self,
        id: &str,
        make: impl Fn(&TopologyContext) -> Result<B> + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        self.components.factories.insert(id.to_owned(), Factory::of_bolt(make));
        BoltDeclarer(self.add(id, false, rust_object()))
    }

    /// Adds a bolt that is given its input in windows. Unless the message timeout is set, it
    /// becomes 30 s more than time windows can hold a tuple.
    pub fn set_windowed_bolt<B: WindowedBolt + 'static>(
        &mut self,
        id: &str,
        windows: Windows,
        make: impl Fn(&TopologyContext) -> Result<B> + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        self.windows.push((self.nodes.len(), windows.clone()));
        let budget = self.budget.clone();
        self.set_bolt(id, move |context| {
            let budget = *budget.get().expect("only a topology that was built runs");
            Windowed::new(make(context)?, windows.clone(), budget, context)
        })
    }

    /// Adds a multilang spout. Its command, such as `["python3", "lines.py"]`, runs in the
    /// [resources](Self::resources).
    pub fn set_shell_spout(
        &mut self,
        id: &str,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> SpoutDeclarer<'_> {
        SpoutDeclarer(self.add_shell(id, true, command))
    }

    /// Adds a multilang bolt, as [`set_shell_spout`](Self::set_shell_spout) does a spout.
    pub fn set_shell_bolt(
        &mut self,
        id: &str,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> BoltDeclarer<'_> {
        BoltDeclarer(self.add_shell(id, false, command))
    }

    /// Answers calls of a DRPC function, from a bolt whose id is the function's name. `make` gives
    /// each task the closure that answers, whose `Err` fails the call.
    pub fn set_drpc_function<F: FnMut(&str) -> Result<String> + 'static>(
        &mut self,
        function: &str,
        make: impl Fn(&TopologyContext) -> Result<F> + Send + Sync + 'static,
    ) -> BoltDeclarer<'_> {
        let requests = format!("{function}-requests");
        self.set_drpc_spout(&requests, function);
        let make = move |context: &TopologyContext| drpc::function(context, make(context)?);
        self.set_bolt(function, make).shuffle_grouping(&*requests)
    }

    /// Adds a spout that emits each call of a DRPC function, with the fields `args` and
    /// `return-info`. Carry the latter to a [`drpc::ReturnResults`]. A failed tree fails its call.
    pub fn set_drpc_spout(&mut self, id: &str, function: &str) -> SpoutDeclarer<'_> {
        self.serves_drpc = true;
        let function = function.to_owned();
        let make = move |context: &TopologyContext| drpc::Requests::new(context, &function);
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
        self.set(
            MESSAGE_TIMEOUT_KEY,
            timeout.as_millis().div_ceil(1000).min(i32::MAX as u128) as u64,
        )
    }

    /// Sets one of JStorm's keys, or one of your own for [`TopologyContext::config`].
    pub fn set(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        let value = self.setting(key, value);
        self.conf.set(key, value);
        self
    }

    /// Ships a folder with the topology. Components find it at [`TopologyContext::resources`].
    pub fn resources(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.resources = Some(folder.into());
        self
    }

    /// Checks the wiring. Nothing is submitted or started yet.
    pub fn build(mut self) -> Result<Topology, WiringError> {
        self.check_unfed_bolts();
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

    fn add_shell(
        &mut self,
        id: &str,
        is_spout: bool,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> &mut Self {
        let mut words = command.into_iter().map(Into::<String>::into).peekable();
        if words.peek().is_none() {
            self.mistakes.push(format!("component {id:?} has an empty command; name a program"));
        }
        self.add(
            id,
            is_spout,
            ComponentObject::Shell(ShellComponent::new(words.next(), words.next())),
        );
        if words.peek().is_some() {
            let node = self.nodes.last_mut().expect("it was just added");
            node.conf.set(ARGUMENTS_KEY, Vec::from_iter(words));
        }
        self
    }

    fn check_unfed_bolts(&mut self) {
        let unfed = |node: &&Node| {
            let ticks = node.conf.contains_key(TICK_KEY) || node.conf.contains_key(TICK_SECS_KEY);
            !node.is_spout && node.inputs.is_empty() && !ticks
        };
        self.mistakes.extend(self.nodes.iter().filter(unfed).map(|node| {
            format!("bolt {:?} would never be called; give it a grouping or tick_every", node.id)
        }));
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

impl fmt::Debug for TopologyBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<_> = self.nodes.iter().map(|node| &node.id).collect();
        out.debug_struct("TopologyBuilder")
            .field("name", &self.name)
            .field("components", &ids)
            .finish_non_exhaustive()
    }
}

impl WiringError {
    /// Each mistake's message.
    pub fn mistakes(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl fmt::Display for WiringError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for WiringError {}
