//! What runs where at one moment, and the routing tables that follow from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, anyhow};
use jstorm_common::cluster::TaskId;
use jstorm_common::conf::Conf;
use jstorm_common::launch::SECRET_KEY;
use jstorm_thrift::types::{Grouping, StormTopology};
use sha2::{Digest, Sha256};

use super::graph::{Component, Graph, Stream};

/// These describe a host. A jar that submits its whole conf brings its client's values for them.
const HOST_KEYS: [&str; 6] = [
    "storm.local.dir",
    "jstorm.log.dir",
    "jstorm.home",
    "jstorm.conf.dir",
    "storm.local.hostname",
    "storm.bind.address",
];

/// A worker's place: a port of a supervisor.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub node: String,
    pub port: u16,
}

/// Where a task runs, and as what.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    pub component: String,
    pub slot: Slot,
    pub host: String,
}

/// An immutable snapshot. A change of assignment, code or conf makes a new one.
pub struct Plan {
    pub topology_id: String,
    /// Grows with each plan that this process makes.
    pub serial: u64,
    pub topology: StormTopology,
    pub graph: Graph,
    /// The cluster's conf with the topology's laid over it.
    pub conf: Conf,
    /// The topology's own part of `conf`.
    pub topology_conf: Conf,
    /// Changes with each `update_topology`, whether or not the conf does.
    pub conf_version: i64,
    /// Kept out of the confs, which user code sees.
    pub(crate) secret: Option<String>,
    /// This worker.
    pub slot: Slot,
    /// Every task of the topology, system tasks included.
    pub tasks: BTreeMap<TaskId, Placement>,
    /// Equal on two workers exactly when they agree on `tasks`.
    pub layout: u64,
    component_tasks: BTreeMap<String, Vec<TaskId>>,
}

/// How one stream reaches one subscribing component.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub consumer: String,
    pub rule: Rule,
    /// Never empty.
    pub table: Vec<TaskId>,
}

/// How a tuple selects entries of a route's table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rule {
    /// `java_hash::index` of the value at the one position, or of the list of those at several.
    Hash {
        fields: Vec<usize>,
    },
    /// In turn, among the entries that `Task::shuffle_picks` offers.
    Shuffle,
    /// In turn, among all entries.
    Rotate,
    All,
    /// The emitter names the task.
    Direct,
    /// The user's code chooses.
    Custom,
}

impl Plan {
    pub fn new(
        topology_id: String,
        topology: StormTopology,
        cluster_conf: &Conf,
        mut topology_conf: Conf,
        slot: Slot,
        tasks: BTreeMap<TaskId, Placement>,
    ) -> anyhow::Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let secret = topology_conf.remove(SECRET_KEY).and_then(|secret| secret.as_text());
        HOST_KEYS.iter().for_each(|key| drop(topology_conf.remove(key)));
        let conf = cluster_conf.overlaid(&topology_conf);
        let graph = Graph::new(&topology, &conf)?;
        let mut component_tasks = BTreeMap::<_, Vec<_>>::new();
        let mut digest = Sha256::new();
        for (task, Placement { component, slot, .. }) in &tasks {
            component_tasks.entry(component.clone()).or_default().push(*task);
            digest.update(format!("{task} {component} {slot}\n"));
        }
        let layout =
            digest.finalize().iter().fold(0, |layout: u64, &byte| layout << 8 | u64::from(byte));
        Ok(Self {
            topology_id,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            topology,
            graph,
            conf,
            topology_conf,
            conf_version: 0,
            secret,
            slot,
            tasks,
            layout,
            component_tasks,
        })
    }

    /// The component of a task. System tasks have none.
    pub fn component_of(&self, task: TaskId) -> Option<&Component> {
        self.graph.components.get(&self.tasks.get(&task)?.component)
    }

    /// A component's tasks, in ascending order.
    pub fn tasks_of(&self, component: &str) -> &[TaskId] {
        self.component_tasks.get(component).map_or(&[], Vec::as_slice)
    }

    pub fn is_local(&self, task: TaskId) -> bool {
        self.tasks.get(&task).is_some_and(|placement| placement.slot == self.slot)
    }

    /// This worker's tasks, system tasks included.
    pub fn local_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.tasks.keys().copied().filter(|&task| self.is_local(task))
    }

    /// The other workers that run user tasks, with their hosts.
    pub fn peers(&self) -> BTreeMap<&Slot, &str> {
        let user_tasks = || {
            self.tasks
                .values()
                .filter(|placement| self.graph.components.contains_key(&placement.component))
        };
        let slots: BTreeSet<&Slot> = user_tasks().map(|placement| &placement.slot).collect();
        if !slots.contains(&self.slot) {
            return BTreeMap::new();
        }
        user_tasks().filter(|p| p.slot != self.slot).map(|p| (&p.slot, p.host.as_str())).collect()
    }

    /// The conf that a component's tasks see.
    pub fn conf_of(&self, component: &Component) -> Conf {
        let mut conf = self.conf.clone();
        conf.overlay(&component.conf);
        conf
    }

    /// Whether tuple trees are tracked.
    pub fn acking(&self) -> anyhow::Result<bool> {
        Ok(self.conf.int_or::<i64>("topology.acker.executors", 1)? > 0)
    }

    /// The routes of one of `emitter`'s streams. A subscriber without tasks gets none.
    pub fn routes(&self, emitter: &Component, stream: &Stream) -> anyhow::Result<Vec<Route>> {
        let conf = self.conf_of(emitter);
        let subscribers =
            stream.subscribers.iter().filter(|s| !self.tasks_of(&s.component).is_empty());
        subscribers
            .map(|subscriber| {
                let consumer = subscriber.component.clone();
                let (rule, table) =
                    route(&subscriber.grouping, self.tasks_of(&consumer), stream, &conf)
                        .with_context(|| {
                            format!(
                                "{consumer} cannot group stream {} of {}",
                                stream.name, emitter.name
                            )
                        })?;
                Ok(Route { consumer, rule, table })
            })
            .collect()
    }
}

fn route(
    grouping: &Grouping,
    tasks: &[TaskId],
    stream: &Stream,
    conf: &Conf,
) -> anyhow::Result<(Rule, Vec<TaskId>)> {
    let rule = match grouping {
        Grouping::Fields(names) if names.is_empty() => return Ok((Rule::All, vec![tasks[0]])),
        Grouping::Fields(names) => {
            let position = |name: &String| {
                let found = stream.fields.iter().position(|field| field == name);
                found.ok_or_else(|| {
                    anyhow!("it has no field {name}, only {}", stream.fields.join(", "))
                })
            };
            let fields = names.iter().map(position).collect::<anyhow::Result<_>>()?;
            return Ok((Rule::Hash { fields }, hash_table(tasks, conf)?));
        }
        Grouping::Shuffle(_) | Grouping::LocalOrShuffle(_) | Grouping::LocalFirst(_) => {
            if conf.bool_or("shuffle.enable.inter.path", true)? {
                Rule::Shuffle
            } else {
                Rule::Rotate
            }
        }
        Grouping::None(_) => Rule::Rotate,
        Grouping::All(_) => Rule::All,
        Grouping::Direct(_) => Rule::Direct,
        Grouping::CustomObject(_) | Grouping::CustomSerialized(_) => Rule::Custom,
    };
    Ok((rule, tasks.to_vec()))
}

/// With key ranges, a hash selects a range and ranges are dealt to tasks in turn.
fn hash_table(tasks: &[TaskId], conf: &Conf) -> anyhow::Result<Vec<TaskId>> {
    if !conf.bool_or("enable.key.range.field.group", false)? {
        return Ok(tasks.to_vec());
    }
    let mut ranges = usize::from(conf.int_or::<u16>("key.range.num", 256)?.max(1));
    if tasks.len() > ranges {
        ranges *= tasks.len() / ranges + 1;
    }
    Ok(tasks.iter().copied().cycle().take(ranges).collect())
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.port)
    }
}
