//! Runs the tasks of one plan, whatever their language. Hosts run the user's code; all policy
//! (targets, load, the ledger, timeouts, credit, flushing) is here.

mod backoff;
mod batch;
pub(crate) mod credit;
mod graph;
mod inbox;
mod ledger;
mod load;
mod pacer;
mod plan;
mod reports;
mod round;
pub(crate) mod router;
mod scheduling;
mod settings;
mod shipping;
mod task;
#[cfg(test)]
mod tests;
mod turns;
pub(crate) mod window;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use jstorm_common::cluster::{Status, TaskId};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

pub use self::backoff::Polled;
pub use self::batch::{BATCH_BYTES_MAX, BATCH_TUPLES_MAX, Batch, Payload, TUPLE_BYTES_MAX};
pub use self::graph::{Component, Graph, Language, RUST_COMPONENT_CLASS, Stream, Subscriber};
#[doc(hidden)]
pub use self::ledger::Ledger;
pub use self::ledger::{AckRecord, Outcome, Root};
use self::pacer::Pacer;
pub use self::plan::{Placement, Plan, Route, Rule, Slot};
pub(crate) use self::reports::Reports;
pub use self::reports::{Severity, TaskFault};
pub use self::round::Round;
use self::router::{Place, Router};
pub use self::settings::{MESSAGE_TIMEOUT_DEFAULT, MESSAGE_TIMEOUT_KEY, TaskSettings};
pub use self::task::{Executor, Task};
pub use self::turns::{Event, Turn};
use self::window::WINDOW_MIN;
use crate::transport::{Link, Transport};

/// One unit of `topology.executor.receive.buffer.size` buys this much credit.
const WINDOW_UNIT_BYTES: usize = 512;
/// How long a task's own thread has to begin its clean-up.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// Starts the user's code for a task.
pub trait Host: Send + Sync {
    /// Must return at once. A failure to start is reported through the task.
    fn start(&self, task: Arc<Task>);
}

/// What every task of a worker uses.
pub(crate) struct Shared {
    pub router: Router,
    pub reports: Reports,
    pub window_max: usize,
    pacer: Arc<Pacer>,
    /// Nothing once the topology is gone.
    status: Mutex<Option<Status>>,
}

/// Something that the rest of the cluster should hear of.
pub enum Report {
    Fault(TaskFault),
    /// More tasks are prepared than before.
    Prepared,
}

pub struct Engine {
    shared: Arc<Shared>,
    host: Arc<dyn Host>,
    transport: Transport,
    plan: Arc<Plan>,
    tasks: BTreeMap<TaskId, Arc<Task>>,
    links: Vec<Arc<Link>>,
    /// Spouts are held until every worker is ready for the layout, or until this time.
    held_until: Option<Instant>,
    ever_released: bool,
    prepared: usize,
}

impl Engine {
    pub fn start(
        plan: Plan,
        status: Status,
        listener: TcpListener,
        host: Arc<dyn Host>,
    ) -> anyhow::Result<Self> {
        let plan = Arc::new(plan);
        let slots = plan.conf.int_or::<u32>("topology.executor.receive.buffer.size", 1024)?;
        let window_max = slots.max(1) as usize * WINDOW_UNIT_BYTES;
        let shared = Arc::new(Shared {
            router: Router::default(),
            reports: Reports::default(),
            window_max,
            pacer: Pacer::spawn()?,
            status: Mutex::new(Some(status)),
        });
        let mut engine = Self {
            transport: Transport::start(
                &plan,
                WINDOW_MIN.min(window_max),
                listener,
                shared.clone(),
            )?,
            shared,
            host,
            plan: plan.clone(),
            tasks: BTreeMap::new(),
            links: Vec::new(),
            held_until: None,
            ever_released: false,
            prepared: 0,
        };
        engine.hold_spouts()?;
        engine.install(plan)?;
        Ok(engine)
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks.values()
    }

    /// Whether a local task is past `open` or `prepare`. System tasks always are.
    pub fn is_prepared(&self, task: TaskId) -> bool {
        self.tasks.get(&task).is_none_or(|task| task.ready_for().is_some())
    }

    pub fn set_status(&mut self, status: Option<Status>) {
        if std::mem::replace(&mut *self.shared.status.lock(), status) != status {
            self.tell_spouts();
        }
    }

    /// Switches to a new plan. Tasks that stay keep their objects and their queues.
    pub fn replan(&mut self, plan: Plan) -> anyhow::Result<()> {
        if plan.layout != self.plan.layout {
            self.hold_spouts()?;
        }
        self.install(Arc::new(plan))
    }

    /// Keeps the engine going. Safe to cancel.
    pub async fn next_report(&mut self) -> Report {
        loop {
            self.release_spouts_when_ready();
            if let Some(fault) = self.shared.reports.take() {
                return Report::Fault(fault);
            }
            let prepared = self.tasks.keys().filter(|&&task| self.is_prepared(task)).count();
            if std::mem::replace(&mut self.prepared, prepared) < prepared {
                return Report::Prepared;
            }
            let changed = self.shared.reports.changed.notified();
            match self.held_until.filter(|&deadline| deadline > Instant::now()) {
                Some(deadline) => drop(timeout_at(deadline, changed).await),
                None => changed.await,
            }
        }
    }

    /// Has every component clean up, and waits for that as long as the supervisor would.
    pub async fn stop(&mut self) {
        let limit = self.plan.conf.secs_or("task.cleanup.timeout.sec", 10).unwrap_or(STOP_GRACE);
        let deadline = Instant::now() + limit.max(STOP_GRACE * 2);
        let tasks = self.tasks.values().cloned().collect();
        stop_tasks(tasks);
        while self.tasks.values().any(|task| !task.is_finished()) {
            if timeout_at(deadline, self.shared.reports.changed.notified()).await.is_err() {
                return log::warn!("some tasks did not finish their clean-up in {limit:?}");
            }
        }
    }

    fn install(&mut self, plan: Arc<Plan>) -> anyhow::Result<()> {
        let leaves = |id: &TaskId, task: &mut Arc<Task>| {
            !plan.is_local(*id)
                || plan.component_of(*id).is_none_or(|component| component.name != task.component())
        };
        stop_tasks(self.tasks.extract_if(.., leaves).map(|(_, task)| task).collect());

        let links = self.transport.connect(&plan);
        let mut places = Vec::new();
        let (mut new_tasks, mut survivors) = (Vec::new(), Vec::new());
        for (&id, placement) in &plan.tasks {
            let Some(component) = plan.component_of(id) else { continue };
            let place = if let Some(task) = self.tasks.get(&id) {
                survivors.push((task.clone(), TaskSettings::new(&plan, component)?));
                Place::Local(task.inbox.clone())
            } else if plan.is_local(id) {
                let task = Task::new(id, component, &plan, &self.shared)?;
                new_tasks.push(task.clone());
                Place::Local(self.tasks.entry(id).or_insert(task).inbox.clone())
            } else if let Some(link) = links.get(&placement.slot) {
                Place::Remote(link.clone())
            } else {
                continue;
            };
            places.push((id, component.rank, place));
        }
        self.links = links.into_values().collect();
        self.shared.router.switch(places, self.links.clone(), self.shared.window_max, || {
            survivors.into_iter().for_each(|(task, settings)| task.replan(settings, &plan));
        });
        self.shared.pacer.watch(self.tasks.values().cloned().collect());
        self.transport.open(&self.links);
        self.plan = plan;
        self.tell_spouts();
        new_tasks.into_iter().for_each(|task| self.host.start(task));
        Ok(())
    }

    fn hold_spouts(&mut self) -> anyhow::Result<()> {
        self.held_until = Some(Instant::now() + self.plan.conf.secs_or("spout.delay.run", 30)?);
        self.tell_spouts();
        Ok(())
    }

    fn release_spouts_when_ready(&mut self) {
        let layout = Some(self.plan.layout);
        let bolts_ready =
            self.tasks.values().all(|task| task.is_spout() || task.ready_for() == layout);
        if bolts_ready {
            self.links.iter().for_each(|link| link.announce(self.plan.layout));
        }
        let Some(deadline) = self.held_until else { return };
        let all_ready = bolts_ready && self.links.iter().all(|link| link.peer_layout() == layout);
        let overdue = Instant::now() >= deadline
            && (self.ever_released || self.links.iter().all(|link| link.is_up()));
        if all_ready || overdue {
            // Tuples of trees opened under the old layout may have gone with their tasks.
            if std::mem::replace(&mut self.ever_released, true) {
                for task in self.tasks.values() {
                    task.inbox.signal(|mail| {
                        mail.ledger.iter_mut().for_each(|ledger| ledger.fail_open())
                    });
                }
            }
            self.held_until = None;
            self.tell_spouts();
        }
    }

    fn tell_spouts(&self) {
        let active = self.shared.status.lock().is_some_and(Status::runs_tasks);
        for task in self.tasks.values().filter(|task| task.is_spout()) {
            task.inbox
                .signal(|mail| (mail.active, mail.released) = (active, self.held_until.is_none()));
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.tasks.values().for_each(|task| task.stop());
        self.shared.router.switch(Vec::new(), Vec::new(), self.shared.window_max, || {});
        self.shared.pacer.close();
    }
}

fn stop_tasks(tasks: Vec<Arc<Task>>) {
    if tasks.is_empty() {
        return;
    }
    tasks.iter().for_each(|task| task.stop());
    tokio::spawn(async move {
        tokio::time::sleep(STOP_GRACE).await;
        for task in tasks.into_iter().filter(|task| !task.is_finished()) {
            // The host may have to wait for its JVM, which must not hold up this runtime.
            std::thread::spawn(move || task.abandon());
        }
    });
}
