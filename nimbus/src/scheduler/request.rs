//! What a topology asks of the scheduler, read once from its conf.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use jstorm_common::cluster::{AssignmentBackup, Tasks, WorkerSlot};
use jstorm_common::conf::{Conf, Value};
use jstorm_common::launch::Runtime;
use jstorm_thrift::types::StormTopology;
use log::warn;

use crate::errors::invalid;
use crate::topology::conf::{WORKERS, entries};
use crate::topology::tasks::by_component;
use crate::topology::{component_conf, components};

const PINS_KEY: &str = "use.userdefine.assignment";
const MEMORY_BYTES_DEFAULT: i64 = 2 << 30;
/// From this many workers, stock's topology master is busy enough to need its own.
const LONE_MASTER_FROM: usize = 10;

#[derive(Clone, Debug)]
pub struct Request {
    pub tasks: Tasks,
    /// At least one, and not counting a worker for the topology master alone.
    pub workers: usize,
    pub lone_master: bool,
    pub memory_bytes: i64,
    pub master_memory_bytes: i64,
    pub cpu: i32,
    /// Components with at most one task on each supervisor.
    pub apart: BTreeSet<String>,
    /// No more than `workers`.
    pub pins: Vec<Pin>,
    pub previous: Vec<WorkerSlot>,
    pub keep: Keep,
}

/// How much of the previous placement to hold on to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    Nothing,
    /// The slots, and the tasks in them as far as an even spread allows.
    Slots,
    /// Even an uneven spread, if it still fits.
    Everything,
}

/// A worker that the user has described.
#[derive(Clone, Debug, Default)]
pub struct Pin {
    pub host: Option<String>,
    /// The supervisors that suit it; any, if empty. Nimbus adds those on `host`.
    pub nodes: BTreeSet<String>,
    pub port: Option<u16>,
    pub memory_bytes: Option<i64>,
    pub cpu: Option<i32>,
    pub jvm: Option<String>,
    /// How many tasks of each component.
    pub tasks: BTreeMap<String, usize>,
}

impl Request {
    /// `conf` is the cluster's overlaid with the topology's.
    pub fn new(conf: &Conf, code: &StormTopology, tasks: Tasks, runtime: Runtime) -> Result<Self> {
        let workers = match conf.int_or::<i32>(WORKERS, 1)? {
            workers @ 1.. => (workers as usize).min(tasks.len().saturating_sub(1)).max(1),
            workers => {
                return Err(invalid(format!("{WORKERS} is {workers}; it must be at least 1")));
            }
        };
        let mut apart = BTreeSet::new();
        for component in components(code) {
            if component_conf(component.id, component.common)?
                .bool_or("task.on.differ.node", false)?
            {
                apart.insert(component.id.to_owned());
            }
        }
        let listed = entries(conf, PINS_KEY);
        let mut pins =
            listed.iter().map(Pin::parse).collect::<Result<Vec<_>>>().context(PINS_KEY)?;
        if pins.len() > workers {
            warn!(
                "ignoring {PINS_KEY}: it describes {} workers, but the topology has {workers}",
                pins.len()
            );
            pins.clear();
        }
        let memory_bytes =
            positive(conf.int("worker.memory.size")?).unwrap_or(MEMORY_BYTES_DEFAULT);
        let busy_master = runtime == Runtime::Jstorm && workers >= LONE_MASTER_FROM;
        Ok(Self {
            tasks,
            workers,
            lone_master: conf.bool_or("topology.master.single.worker", busy_master)?,
            memory_bytes,
            master_memory_bytes: positive(conf.int("topology.master.worker.memory.size")?)
                .unwrap_or(memory_bytes),
            cpu: positive(conf.int("worker.cpu.slot.num")?).unwrap_or(1),
            apart,
            pins,
            previous: Vec::new(),
            keep: Keep::Nothing,
        })
    }

    /// Takes the previous placement from an earlier run. Ids may have shifted since, so the nth
    /// task of a component stands for its nth task then.
    pub fn inherit(&mut self, earlier: &AssignmentBackup, keep: Keep) {
        let now = by_component(&self.tasks);
        let pairs = earlier
            .component_tasks
            .iter()
            .filter_map(|(id, old)| Some(old.iter().zip(now.get(id.as_str())?)));
        let renumbered: BTreeMap<_, _> = pairs.flatten().collect();
        let renumber = |worker: &WorkerSlot| WorkerSlot {
            tasks: worker.tasks.iter().filter_map(|id| renumbered.get(id).map(|id| **id)).collect(),
            ..worker.clone()
        };
        self.previous = earlier.assignment.workers.iter().map(renumber).collect();
        self.keep = keep;
    }
}

impl Pin {
    fn parse(value: &Value) -> Result<Self> {
        let fields = object(value)?;
        let text = |key| {
            anyhow::Ok(fields.string(key)?.filter(|text| !matches!(text.trim(), "" | "null")))
        };
        let counts = fields.get("componentToNum").map(object).transpose()?.unwrap_or_default();
        let tasks = counts.iter().map(|(id, _)| Ok((id.clone(), counts.int_or(id, 0)?)));
        Ok(Self {
            host: text("hostName")?,
            nodes: text("nodeId")?.into_iter().collect(),
            port: positive(fields.int("port")?),
            memory_bytes: positive(fields.int("mem")?),
            cpu: positive(fields.int("cpu")?),
            jvm: text("jvm")?,
            tasks: tasks.collect::<Result<_>>()?,
        })
    }
}

/// Stock's client nests JSON as text; a YAML file would hold the map itself.
fn object(value: &Value) -> Result<Conf> {
    match value {
        Value::Map(fields) => Ok(fields.clone().into()),
        text => crate::topology::conf::parse(Some(&text.to_string())),
    }
}

/// Stock writes 0 for "not set".
fn positive<T: Default + PartialOrd>(number: Option<T>) -> Option<T> {
    number.filter(|number| *number > T::default())
}
