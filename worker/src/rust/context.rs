//! What a component is told when it is made.
#![warn(missing_docs)]

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use jstorm_common::cluster::TaskId;

use super::clock::Clock;
use super::config::Config;
use super::site::Site;
use crate::engine::{Plan, Severity};
use crate::metrics::{Counter, Gauge, Histogram, USER_GROUP};

/// A task's place in its topology, as it is when the component is made. Clone it to keep it.
#[derive(Clone)]
pub struct TopologyContext {
    pub(super) site: Arc<dyn Site>,
    pub(super) plan: Arc<Plan>,
    pub(super) task: TaskId,
    pub(super) component: String,
    pub(super) config: Config,
    pub(super) clock: Clock,
    pub(super) resources: PathBuf,
    /// The component has asked for its share among its tasks.
    pub(super) counts_tasks: Arc<AtomicBool>,
}

impl TopologyContext {
    /// The id that nimbus gave this run of the topology.
    pub fn topology_id(&self) -> &str {
        &self.plan.topology_id
    }

    /// The id of this task's component.
    pub fn component_id(&self) -> &str {
        &self.component
    }

    /// The task's id, unique in the topology.
    pub fn task_id(&self) -> TaskId {
        self.task
    }

    /// The task's position among its component's tasks, from 0: its share of a partitioned source.
    /// Asking has the same effect as asking for [`task_count`](Self::task_count).
    pub fn task_index(&self) -> usize {
        self.counts_tasks.store(true, Ordering::Relaxed);
        self.plan.tasks_of(&self.component).partition_point(|&task| task < self.task)
    }

    /// How many tasks the component has. A spout that asks is closed and made again when a
    /// rebalance changes that, so that it takes its new share.
    pub fn task_count(&self) -> usize {
        self.counts_tasks.store(true, Ordering::Relaxed);
        self.plan.tasks_of(&self.component).len()
    }

    /// The task's settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The clock to read, so that tests can move it.
    pub fn clock(&self) -> Clock {
        self.clock.clone()
    }

    /// This host's copy of the folder given to the builder's `resources`.
    pub fn resources(&self) -> &Path {
        &self.resources
    }

    /// Ends a spout's [`Next::Wait`](super::Next::Wait), from any thread. A wake that comes while
    /// the spout is running is not lost.
    pub fn waker(&self) -> Waker {
        struct SiteWaker(Arc<dyn Site>);
        impl Wake for SiteWaker {
            fn wake(self: Arc<Self>) {
                self.0.wake();
            }
        }
        Arc::new(SiteWaker(self.site.clone())).into()
    }

    /// Logs a problem and stores it as a task error, without failing any tuple.
    pub fn report_error(&self, error: impl fmt::Display) {
        self.site.report(Severity::Error, format!("{error:#}"));
    }

    /// A metric that is a total.
    pub fn counter(&self, name: &str) -> Counter {
        self.site.metrics().counter(USER_GROUP, name)
    }

    /// A counter that is shown as a rate.
    pub fn meter(&self, name: &str) -> Counter {
        self.site.metrics().meter(USER_GROUP, name)
    }

    /// A metric that is the latest reading.
    pub fn gauge(&self, name: &str) -> Gauge {
        self.site.metrics().gauge(USER_GROUP, name)
    }

    /// A metric that is shown as percentiles.
    pub fn histogram(&self, name: &str) -> Histogram {
        self.site.metrics().histogram(USER_GROUP, name)
    }
}

impl fmt::Debug for TopologyContext {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = out.debug_struct("TopologyContext");
        out.field("component", &self.component).field("task", &self.task).finish_non_exhaustive()
    }
}
