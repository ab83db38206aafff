//! Says what a component emits and reads, and how many tasks it has.

use std::sync::Arc;
use std::time::Duration;

use jstorm_thrift::types::{Grouping, NullStruct};
use jstorm_worker::tuple::{Chooser, DEFAULT_STREAM};
use jstorm_worker::wiring::{Input, Node};
use serde::Serialize;

use super::builder::{TopologyBuilder, rust_marker};
use crate::Tuple;

pub(super) const TICK_KEY: &str = "topology.tick.tuple.freq.ms";
pub(super) const TICK_SECS_KEY: &str = "topology.tick.tuple.freq.secs";

/// Describes the spout that was just added.
#[derive(Debug)]
pub struct SpoutDeclarer<'a>(pub(super) &'a mut TopologyBuilder);

/// Describes the bolt that was just added. Each grouping subscribes it to one stream, and decides
/// which of its tasks get a tuple.
#[derive(Debug)]
pub struct BoltDeclarer<'a>(pub(super) &'a mut TopologyBuilder);

/// A stream to subscribe to: `"split"` for that component's default stream, or
/// `("split", "errors")` for a named one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StreamId<'a> {
    component: &'a str,
    stream: &'a str,
}

impl<'a> From<&'a str> for StreamId<'a> {
    fn from(component: &'a str) -> Self {
        Self { component, stream: DEFAULT_STREAM }
    }
}

impl<'a> From<&'a String> for StreamId<'a> {
    fn from(component: &'a String) -> Self {
        component.as_str().into()
    }
}

impl<'a> From<(&'a str, &'a str)> for StreamId<'a> {
    fn from((component, stream): (&'a str, &'a str)) -> Self {
        Self { component, stream }
    }
}

macro_rules! common_declarations {
    () => {
        /// Declares the default stream, with the names of its fields.
        pub fn fields(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.stream(DEFAULT_STREAM, fields)
        }

        /// Declares a named stream, with the names of its fields.
        pub fn stream(
            mut self,
            name: &str,
            fields: impl IntoIterator<Item = impl Into<String>>,
        ) -> Self {
            self.node()
                .streams
                .push((name.to_owned(), fields.into_iter().map(Into::into).collect()));
            self
        }

        /// Sets the number of tasks, each with its own thread. The default is one.
        pub fn parallelism(mut self, tasks: u32) -> Self {
            self.node().parallelism = tasks;
            self
        }

        /// Sets a key for this component alone.
        pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
            let value = self.0.setting(key, value);
            self.node().conf.set(key, value);
            self
        }

        fn node(&mut self) -> &mut Node {
            self.0.nodes.last_mut().expect("a declarer is made with its node")
        }
    };
}

impl SpoutDeclarer<'_> {
    common_declarations!();
}

impl BoltDeclarer<'_> {
    common_declarations!();

    /// Calls [`Bolt::tick`](crate::Bolt::tick) at this period, rounded up to milliseconds.
    pub fn tick_every(self, period: Duration) -> Self {
        self.set(TICK_KEY, period.as_micros().div_ceil(1000).clamp(1, i64::MAX as u128) as u64)
    }

    /// Spreads tuples over the tasks, keeping them in their worker while its tasks keep up.
    pub fn shuffle_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::Shuffle(NullStruct::new()))
    }

    /// The same as [`shuffle_grouping`](Self::shuffle_grouping), as in JStorm.
    pub fn local_or_shuffle_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::LocalOrShuffle(NullStruct::new()))
    }

    /// The same as [`shuffle_grouping`](Self::shuffle_grouping), as in JStorm.
    pub fn local_first_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::LocalFirst(NullStruct::new()))
    }

    /// Gives tuples to every task in turn, wherever it runs.
    pub fn none_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::None(NullStruct::new()))
    }

    /// Gives tuples that agree on `fields` to one task: the one that Java or Python would pick.
    pub fn fields_grouping<'s>(
        mut self,
        source: impl Into<StreamId<'s>>,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let fields: Vec<_> = fields.into_iter().map(Into::into).collect();
        if fields.is_empty() {
            let id = self.node().id.clone();
            self.0
                .mistakes
                .push(format!("bolt {id:?} groups by no field; name one, or use global_grouping"));
        }
        self.subscribe(source.into(), Grouping::Fields(fields))
    }

    /// Gives every tuple to the first task.
    pub fn global_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::Fields(Vec::new()))
    }

    /// Gives every tuple to every task.
    pub fn all_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::All(NullStruct::new()))
    }

    /// Lets the source name the task of each tuple: `out.stream(name).direct(task).emit(..)`.
    pub fn direct_grouping<'s>(self, source: impl Into<StreamId<'s>>) -> Self {
        self.subscribe(source.into(), Grouping::Direct(NullStruct::new()))
    }

    /// Lets `choose` pick. It is given a tuple and the number of tasks, and returns task indexes,
    /// such as `[index]`. Each emitting task runs its own clone.
    pub fn custom_grouping<'s, I: IntoIterator<Item = usize>>(
        mut self,
        source: impl Into<StreamId<'s>>,
        choose: impl FnMut(&Tuple<'_>, usize) -> I + Clone + Send + Sync + 'static,
    ) -> Self {
        let source = source.into();
        let key = [source.component, source.stream, &self.node().id].map(str::to_owned);
        let make = move || -> Chooser {
            let mut choose = choose.clone();
            Box::new(move |tuple, tasks, chosen| chosen.extend(choose(tuple, tasks)))
        };
        self.0.components.groupings.insert(key, Arc::new(make));
        self.subscribe(source, Grouping::CustomObject(rust_marker()))
    }

    fn subscribe(mut self, source: StreamId<'_>, grouping: Grouping) -> Self {
        let (component, stream) = (source.component.to_owned(), source.stream.to_owned());
        self.node().inputs.push(Input { component, stream, grouping });
        self
    }
}
