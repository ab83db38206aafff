//! The conf keys that steer a task, read once per plan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use jstorm_common::cluster::TaskId;
use jstorm_thrift::types::Grouping;

use super::graph::Component;
use super::ledger::OPEN_TREES_MAX;
use super::plan::Plan;

pub const MESSAGE_TIMEOUT_KEY: &str = "topology.message.timeout.secs";
pub const MESSAGE_TIMEOUT_DEFAULT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct TaskSettings {
    pub acking: bool,
    pub message_timeout: Duration,
    pub pending_max: usize,
    /// The user asked for `ack`, `fail` and `nextTuple` on one thread.
    pub single_thread: bool,
    pub tick: Option<Duration>,
    /// A shuffle leaves this worker when its own targets are loaded above this share.
    pub shuffle_load_mark: f64,
    /// The tasks on this host that subscribe by local-or-shuffle, ascending.
    pub neighbours: Arc<[TaskId]>,
}

impl TaskSettings {
    pub fn new(plan: &Plan, component: &Component) -> anyhow::Result<Self> {
        let conf = plan.conf_of(component);
        let acking = plan.acking()?;
        let pending = conf.int::<i64>("topology.max.spout.pending")?;
        let tick = match conf.millis("topology.tick.tuple.freq.ms")? {
            Some(period) => Some(period),
            None => conf.secs("topology.tick.tuple.freq.secs")?,
        };
        let pending_max = match pending {
            Some(limit) if limit < 1 && acking && component.is_spout => {
                bail!(
                    "topology.max.spout.pending is {limit}, so {} could never emit; raise or unset it",
                    component.name
                )
            }
            Some(limit) if acking => usize::try_from(limit).unwrap_or(0).min(OPEN_TREES_MAX),
            _ => OPEN_TREES_MAX,
        };
        Ok(Self {
            acking,
            message_timeout: conf
                .secs(MESSAGE_TIMEOUT_KEY)?
                .unwrap_or(MESSAGE_TIMEOUT_DEFAULT)
                .max(Duration::from_secs(1)),
            pending_max,
            single_thread: conf.bool_or("spout.single.thread", false)? || pending == Some(1),
            tick: tick.filter(|period| !period.is_zero() && !component.is_spout),
            shuffle_load_mark: conf.float_or("shuffle.inter.load.mark", 0.5)?,
            neighbours: neighbours(plan, component),
        })
    }
}

fn neighbours(plan: &Plan, component: &Component) -> Arc<[TaskId]> {
    let subscribers = component.streams.iter().flat_map(|stream| &stream.subscribers);
    let local = subscribers.filter(|it| matches!(it.grouping, Grouping::LocalOrShuffle(_)));
    let tasks = local.flat_map(|subscriber| plan.tasks_of(&subscriber.component)).copied();
    let mut near: Vec<_> =
        tasks.filter(|task| plan.tasks[task].slot.node == plan.slot.node).collect();
    near.sort_unstable();
    near.into()
}
