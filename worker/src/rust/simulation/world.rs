//! What stands in for the engine in a simulation: one queue, and a ledger for each spout task.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jstorm_common::cluster::TaskId;
use parking_lot::Mutex;

use super::layout::TAP_TASK;
use crate::engine::{
    AckRecord, Batch, Event, Ledger, Outcome, Payload, Plan, Root, Severity, TaskSettings,
};
use crate::metrics::Registry;
use crate::rust::clock::Clock;
use crate::rust::site::Site;
use crate::tuple::Outlet;

#[derive(Default)]
pub struct World {
    batches: Mutex<VecDeque<(TaskId, Batch)>>,
    ledgers: Mutex<BTreeMap<TaskId, Ledger>>,
    error: Mutex<Option<String>>,
}

/// One task's view of the world.
pub struct Stage {
    world: Arc<World>,
    task: TaskId,
    /// The task whose ledger has this one's trees.
    ledger: TaskId,
    clock: Clock,
    attention: AtomicBool,
    woken: AtomicBool,
    resting_until: Mutex<Option<Instant>>,
    metrics: Registry,
}

impl World {
    pub fn stage(self: &Arc<Self>, task: TaskId, plan: &Plan, clock: &Clock) -> Result<Arc<Stage>> {
        let component = plan.component_of(task).context("the task has no component")?;
        let timeout = TaskSettings::new(plan, component)?.message_timeout;
        self.ledgers.lock().insert(task, Ledger::new(task, timeout, clock.now()));
        Ok(self.stage_with(task, task, clock))
    }

    /// Emits as `task`, but opens its trees in the tap's ledger, so that no spout hears of them.
    pub fn impostor(self: &Arc<Self>, task: TaskId, clock: &Clock) -> Arc<Stage> {
        self.stage_with(task, TAP_TASK, clock)
    }

    pub fn next_batch(&self) -> Option<(TaskId, Batch)> {
        self.batches.lock().pop_front()
    }

    /// The ended trees of some task.
    pub fn take_outcomes(&self) -> Option<(TaskId, Vec<Outcome>)> {
        let mut ledgers = self.ledgers.lock();
        let (&task, ledger) = ledgers.iter_mut().find(|(_, ledger)| ledger.has_outcomes())?;
        let outcomes = ledger.take_outcomes();
        ledger.settle(&outcomes);
        Some((task, outcomes))
    }

    pub fn expire(&self, now: Instant) {
        // A ledger fails what is older than its timeout, and a test expects that at the timeout.
        let just_after = now + Duration::from_millis(1);
        self.ledgers.lock().values_mut().for_each(|ledger| ledger.expire(just_after));
    }

    pub fn take_error(&self) -> Result<()> {
        self.error.lock().take().map_or(Ok(()), |error| Err(anyhow!(error)))
    }

    fn stage_with(self: &Arc<Self>, task: TaskId, ledger: TaskId, clock: &Clock) -> Arc<Stage> {
        Arc::new(Stage {
            world: self.clone(),
            task,
            ledger,
            clock: clock.clone(),
            attention: AtomicBool::new(false),
            woken: AtomicBool::new(false),
            resting_until: Mutex::new(None),
            metrics: Registry::default(),
        })
    }
}

impl Stage {
    pub fn resting_until(&self) -> Option<Instant> {
        *self.resting_until.lock()
    }

    /// Whether the spout is to be called now. If so, its rest is over.
    pub fn take_turn(&self) -> bool {
        let mut until = self.resting_until.lock();
        let woken = self.woken.swap(false, Ordering::SeqCst);
        until.take_if(|until| woken || *until <= self.clock.now());
        until.is_none()
    }
}

impl Outlet for Stage {
    fn ship(&self, target: TaskId, count: u32, bytes: Vec<u8>) -> bool {
        let payload = Payload::Bytes(bytes);
        let batch = Batch { source: self.task, count, sent_ms: 0, urgent: false, payload };
        self.world.batches.lock().push_back((target, batch));
        false
    }

    fn ship_acks(&self, records: &mut Vec<AckRecord>) {
        let (mut ledgers, now) = (self.world.ledgers.lock(), self.clock.now());
        for record in records.drain(..) {
            ledgers.entry(record.task()).and_modify(|ledger| ledger.apply(&[record], now));
        }
    }

    fn await_credit(&self) {}

    fn lease_roots(&self, count: usize, roots: &mut Vec<Root>) {
        if let Some(ledger) = self.world.ledgers.lock().get_mut(&self.ledger) {
            roots.extend(std::iter::from_fn(|| ledger.lease()).take(count));
        }
    }

    fn shuffle_picks(&self, table: &[TaskId], picks: &mut Vec<usize>) {
        *picks = (0..table.len()).collect();
    }
}

impl Site for Stage {
    fn attention(&self) -> &AtomicBool {
        &self.attention
    }

    fn interrupt(&self, _: bool) -> Option<Event> {
        None
    }

    fn rest(&self, pause: Duration) {
        *self.resting_until.lock() = Some(self.clock.now() + pause);
    }

    fn wake(&self) {
        self.woken.store(true, Ordering::SeqCst);
    }

    fn report(&self, _: Severity, message: String) {
        self.world.error.lock().get_or_insert(message);
    }

    fn tuples_lost(&self) {
        self.world.ledgers.lock().values_mut().for_each(Ledger::fail_open);
    }

    fn metrics(&self) -> &Registry {
        &self.metrics
    }

    fn cool_down(&self, _: Duration, _: &str) {}
}
