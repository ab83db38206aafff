//! A task as its host sees it: a source of events and a place to ship batches.
//!
//! The host gives each task a thread that loops on [`Task::next`]. It gathers tuples in one lane
//! per target task, and acks in one more, and hands a lane over when it is full or on
//! [`Event::Flush`]. Nothing here is called once per tuple.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use jstorm_common::cluster::{Status, TaskId};
use parking_lot::Mutex;

use super::Shared;
use super::credit::Credit;
use super::graph::Component;
use super::inbox::Inbox;
use super::ledger::Ledger;
use super::pacer::Pulse;
use super::plan::Plan;
use super::reports::{Severity, TaskFault, Throttle};
use super::scheduling;
use super::settings::TaskSettings;
use super::turns::{Asker, Decision, Event, Turn, Turns};
use crate::metrics::{Registry, TimeUse, Wait};

/// The host's side of a running task, for calls from the engine's threads.
pub trait Executor: Send + Sync {
    /// Ships what the task has emitted and acked so far, while its thread is still in user code.
    /// Must not wait for credit. Tells whether there was anything.
    fn rescue(&self) -> bool;

    /// The task's thread has not answered `Event::Stop`. Runs the clean-up some other way, if
    /// there is one, and calls `Task::finish` after it.
    fn abandon(&self);

    /// Copies figures that are kept outside Rust into [`Task::metrics`]. Runs on a thread of its
    /// own before each report, and once more after the clean-up.
    fn refresh_metrics(&self, _metrics: &Registry) {}
}

pub struct Task {
    id: TaskId,
    component: String,
    is_spout: bool,
    pub(super) shared: Arc<Shared>,
    pub(super) inbox: Arc<Inbox>,
    /// Locked only while the mail is.
    pub(super) turns: Mutex<Turns>,
    plan: Mutex<Arc<Plan>>,
    /// Dropped with the task's end, which frees the user's objects.
    executor: Mutex<Option<Arc<dyn Executor>>>,
    /// Odd while the task's thread is in its host.
    turn: AtomicU64,
    turn_at_last_beat: AtomicU64,
    foreign_dirty: AtomicBool,
    pub(super) overdrawn: Mutex<Vec<Arc<Credit>>>,
    /// The layout that the host has prepared for.
    ready_for: Mutex<Option<u64>>,
    finished: AtomicBool,
    errors: Mutex<Throttle>,
    metrics: Registry,
    time_use: TimeUse,
}

impl Task {
    pub(super) fn new(
        id: TaskId,
        component: &Component,
        plan: &Arc<Plan>,
        shared: &Arc<Shared>,
    ) -> anyhow::Result<Arc<Self>> {
        let now = Instant::now();
        let settings = TaskSettings::new(plan, component)?;
        let ledger = component.is_spout.then(|| Ledger::new(id, settings.message_timeout, now));
        Ok(Arc::new(Self {
            id,
            component: component.name.clone(),
            is_spout: component.is_spout,
            shared: shared.clone(),
            inbox: Inbox::new(ledger),
            turns: Mutex::new(Turns::new(settings, now)),
            plan: Mutex::new(plan.clone()),
            executor: Mutex::default(),
            turn: AtomicU64::new(1),
            turn_at_last_beat: AtomicU64::new(0),
            foreign_dirty: AtomicBool::new(false),
            overdrawn: Mutex::default(),
            ready_for: Mutex::default(),
            finished: AtomicBool::new(false),
            errors: Mutex::new(Throttle::new(now)),
            metrics: Registry::default(),
            time_use: TimeUse::default(),
        }))
    }

    pub fn id(&self) -> TaskId {
        self.id
    }

    pub fn component(&self) -> &str {
        &self.component
    }

    pub fn is_spout(&self) -> bool {
        self.is_spout
    }

    /// The plan that the host was last given.
    pub fn plan(&self) -> Arc<Plan> {
        self.plan.lock().clone()
    }

    /// The plan that the host has, or is about to be given.
    pub fn latest_plan(&self) -> Arc<Plan> {
        let waiting = self.inbox.mail.lock().new_plan.clone();
        waiting.unwrap_or_else(|| self.plan())
    }

    /// Nothing once the topology is gone.
    pub fn topology_status(&self) -> Option<Status> {
        *self.shared.status.lock()
    }

    pub fn settings(&self) -> TaskSettings {
        self.turns.lock().settings().clone()
    }

    pub fn metrics(&self) -> &Registry {
        &self.metrics
    }

    pub(crate) fn time_use(&self) -> &TimeUse {
        &self.time_use
    }

    pub fn refresh_metrics(&self) {
        self.executor().inspect(|executor| executor.refresh_metrics(&self.metrics));
    }

    /// Call once, before any user code runs.
    pub fn attach(&self, executor: Box<dyn Executor>) {
        *self.executor.lock() = Some(executor.into());
        self.shared.pacer.ring();
    }

    /// True when the host should call [`Task::interrupt`], or end a round of calls to a spout.
    pub fn attention(&self) -> &Arc<AtomicBool> {
        &self.inbox.attention
    }

    /// Waits for the next event. The first call says that the component is prepared.
    pub fn next(&self, turn: Turn) -> Event {
        self.note_readiness();
        self.await_credit();
        self.turn.fetch_add(1, Ordering::SeqCst);
        let event =
            self.decide(Asker::Main, turn).expect("only an interruption finds nothing to do");
        self.turn.fetch_add(1, Ordering::SeqCst);
        self.shared.pacer.ring();
        event
    }

    /// What a bolt must do before the next tuple of its batch, if anything. Ask until it is nothing.
    pub fn interrupt(&self, dirty: bool) -> Option<Event> {
        self.turn.fetch_add(2, Ordering::SeqCst);
        self.decide(Asker::Interrupted, Turn { dirty, ..Turn::default() })
    }

    /// Says that outcomes and later announcements are taken by a thread in [`Task::next_for_acker`].
    pub fn use_two_threads(&self) {
        self.inbox.signal(|mail| mail.two_threads = true);
    }

    pub fn next_for_acker(&self) -> Event {
        self.decide(Asker::Acker, Turn::default())
            .expect("only an interruption finds nothing to do")
    }

    /// Ends a spout's back-off, because it has something to emit.
    pub fn wake(&self) {
        self.inbox.mail.lock().woken = true;
        self.inbox.main.notify_one();
    }

    /// Has the task's own thread take an `Event::Flush`, even if it is idle.
    pub fn flush_now(&self) {
        self.inbox.signal(|mail| mail.flush_wanted = true);
    }

    /// Brings a bolt's next tick forward.
    pub fn tick_now(&self) {
        self.turns.lock().tick_at(Instant::now());
        self.wake();
    }

    /// Replaces the back-off after the spout's current round with `pause`. A wake or a fail ends it.
    pub fn rest(&self, pause: Duration) {
        self.turns.lock().rest = Some(pause);
    }

    /// Fails the open trees of every spout, because this task has lost tuples that it held.
    pub fn tuples_lost(&self) {
        self.shared.router.tuples_lost();
    }

    /// Asks for a rescue soon, because a thread other than the task's own has filled a lane.
    pub fn flush_soon(&self) {
        self.foreign_dirty.store(true, Ordering::SeqCst);
        self.shared.pacer.ring();
    }

    /// Logs an error and stores it for `jstorm list`. A flood of errors is thinned out.
    pub fn report(&self, severity: Severity, message: String) {
        // The last gasp of a task that a rescale removed must not end the tasks that stay.
        let is_stopping = self.inbox.stopping.load(Ordering::Acquire);
        let severity =
            if is_stopping && severity == Severity::Fatal { Severity::Error } else { severity };
        let (admitted, withheld) = self.errors.lock().admit(Instant::now());
        if withheld > 0 {
            log::warn!("task {} ({}) had {withheld} more errors", self.id, self.component);
        }
        if admitted || severity == Severity::Fatal {
            log::error!("task {} ({}): {message}", self.id, self.component);
            self.shared.reports.add(TaskFault { task: self.id, message, severity });
        }
    }

    /// Says that the component's clean-up has run.
    pub fn finish(&self) {
        self.refresh_metrics();
        let unread = std::mem::take(&mut self.inbox.mail.lock().data);
        let executor = self.executor.lock().take();
        drop((unread, executor));
        self.finished.store(true, Ordering::SeqCst);
        self.shared.reports.changed.notify_one();
    }

    fn decide(&self, asker: Asker, turn: Turn) -> Option<Event> {
        let (own, other) = match asker {
            Asker::Acker => (&self.inbox.acker, &self.inbox.main),
            Asker::Main | Asker::Interrupted => (&self.inbox.main, &self.inbox.acker),
        };
        let mut mail = self.inbox.mail.lock();
        let mut now = Instant::now();
        let mut turns = self.turns.lock();
        match turns.round_began().filter(|_| asker == Asker::Main) {
            Some(began) if turn.polled.hits == 0 => self.time_use.idled(now - began),
            Some(began) => self.metrics.timing().executed_together(now - began, turn.polled.hits),
            None => {}
        }
        if turns.returned(asker, turn.polled, &mut mail, now) {
            other.notify_one();
        }
        drop(turns);
        loop {
            if asker != Asker::Acker {
                self.inbox.attention.store(false, Ordering::Relaxed);
            }
            if self.inbox.stopping.load(Ordering::Acquire) {
                return Some(Event::Stop);
            }
            let decision = self.turns.lock().decide(asker, turn, &mut mail, now);
            match decision {
                Decision::Do(event, charge) => {
                    drop(mail);
                    if let (Event::Tuples(batch), Some(charge)) = (&event, charge) {
                        self.metrics.timing().batch_taken(charge.age(now), batch.count, now);
                    }
                    if let Event::Replan(plan) = &event {
                        *self.plan.lock() = plan.clone();
                    }
                    return Some(event);
                }
                Decision::Wait(_) if asker == Asker::Interrupted => return None,
                Decision::Wait(deadline) => {
                    let is_throttled = self.turns.lock().is_throttled();
                    let wait = if is_throttled { Wait::Throttled } else { Wait::Idle };
                    let wait = Some(wait).filter(|_| asker == Asker::Main);
                    wait.inspect(|&wait| self.time_use.enter(wait, now));
                    match deadline {
                        Some(deadline) => drop(own.wait_until(&mut mail, deadline)),
                        None => own.wait(&mut mail),
                    }
                    now = Instant::now();
                    wait.inspect(|&wait| self.time_use.leave(wait, now));
                }
            }
        }
    }

    fn executor(&self) -> Option<Arc<dyn Executor>> {
        self.executor.lock().clone()
    }

    fn note_readiness(&self) {
        let layout = Some(self.plan.lock().layout);
        if std::mem::replace(&mut *self.ready_for.lock(), layout) != layout {
            self.time_use.start();
            // Only now, so that the threads and processes which `prepare` started do not inherit it.
            if !self.is_spout {
                scheduling::yield_to_senders();
            }
            self.shared.reports.changed.notify_one();
        }
    }

    pub(super) fn ready_for(&self) -> Option<u64> {
        *self.ready_for.lock()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.finished.load(Ordering::SeqCst)
    }

    pub(super) fn replan(&self, settings: TaskSettings, plan: &Arc<Plan>) {
        self.inbox.signal(|mail| {
            self.turns.lock().configure(settings, mail);
            mail.new_plan = Some(plan.clone());
        });
    }

    pub(super) fn stop(&self) {
        self.inbox.stop();
        self.overdrawn.lock().iter().for_each(|credit| credit.interrupt());
    }

    pub(super) fn abandon(&self) {
        match self.executor() {
            Some(executor) => executor.abandon(),
            None => self.finish(),
        }
    }

    /// The pacer's visit.
    pub(super) fn beat(&self) -> Pulse {
        let turn = self.turn.load(Ordering::SeqCst);
        let in_host = turn % 2 == 1;
        let stuck = self.turn_at_last_beat.swap(turn, Ordering::Relaxed) == turn && in_host;
        if stuck {
            self.inbox.attention.store(true, Ordering::Relaxed);
        }
        let foreign = self.foreign_dirty.swap(false, Ordering::SeqCst);
        let rescued =
            (stuck || foreign) && self.executor().is_some_and(|executor| executor.rescue());
        match (rescued, in_host, stuck) {
            (false, false, _) => Pulse::Parked,
            (false, true, true) => Pulse::Blocked,
            _ => Pulse::Busy,
        }
    }
}
