//! Takes one task's component through the engine's events, and replaces it when it panics.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use jstorm_common::cluster::TaskId;

use super::components::Components;
use super::config::Config;
use super::context::TopologyContext;
use super::panics::caught;
use super::sender::Sender;
use super::site::Site;
use crate::engine::{Batch, Event, Outcome, Payload, Plan, Polled, Severity, Turn};
use crate::tuple::{Records, Rescuer};

/// The pause before a replacement doubles from the first to the second of these, so that a tuple
/// which panics on every replay cannot take a whole core.
const COOL_DOWN_MIN: Duration = Duration::from_millis(5);
const COOL_DOWN_MAX: Duration = Duration::from_millis(500);
/// A component that has lasted this long starts again from the shortest pause.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);

/// A spout or a bolt with its output. A call that takes a cursor moves it before it enters user
/// code, so that the driver can go on from there after a panic.
pub(super) trait Runner {
    fn sender(&mut self) -> &mut Sender;
    /// Makes the user's component.
    fn open(&mut self, context: &TopologyContext) -> Result<()>;
    /// Gives up what the component was doing, and drops it.
    fn discard(&mut self);
    fn close(&mut self) -> Result<()>;
    fn publish_counts(&mut self);
    /// Follows the plan that its sender has just been given.
    fn replan(&mut self) -> Result<()> {
        Ok(())
    }

    /// Executes tuples until none is left or the engine asks for attention.
    fn execute(&mut self, _source: TaskId, _records: &mut Records<'_>) {}
    fn tick(&mut self) {}
    /// The inputs that a bolt holds.
    fn held(&self) -> u64 {
        0
    }

    fn poll(&mut self, _roots: usize, _hits: u32, _patience: u32) -> Polled {
        Polled::default()
    }
    fn settle(&mut self, _outcomes: &mut &[Outcome]) {}
    fn set_active(&mut self, _active: bool) {}
    /// Whether a spout has ended and has no open tree.
    fn is_exhausted(&self) -> bool {
        false
    }
}

pub(super) struct Driver {
    context: TopologyContext,
    site: Arc<dyn Site>,
    runner: Box<dyn Runner>,
    polled: Polled,
    executed: u64,
    /// The ticks so far.
    pub ticks: u64,
    /// Tuples have been executed since the last tick.
    pub owes_tick: bool,
    last_panic: Option<(Instant, Duration)>,
}

impl Driver {
    /// Prepares the task's output. No user code runs before [`Driver::open`].
    pub fn new(context: TopologyContext, components: &Components) -> Result<Self> {
        let factory = components.factories.get(&context.component).with_context(|| {
            format!(
                "this program has no Rust component {:?}; submit it with `jstorm submit`, and \
                 have it build the same topology on every host from its arguments alone",
                context.component
            )
        })?;
        let sender = Sender::new(&context, components.groupings.clone())?;
        let (runner, site) = (factory.0(&context, sender)?, context.site.clone());
        Ok(Self {
            context,
            site,
            runner,
            polled: Polled::default(),
            executed: 0,
            ticks: 0,
            owes_tick: false,
            last_panic: None,
        })
    }

    pub fn rescuer(&mut self) -> Rescuer {
        self.runner.sender().emitter.rescuer()
    }

    pub fn open(&mut self) -> ControlFlow<()> {
        let opened = caught(&self.site, || self.runner.open(&self.context));
        let opened = opened.unwrap_or_else(|panic| Err(anyhow!(panic)));
        self.end_on(opened.with_context(|| format!("{} could not start", self.context.component)))
    }

    pub fn turn(&mut self) -> Turn {
        self.runner.publish_counts();
        let emitter = &self.runner.sender().emitter;
        let polled = std::mem::take(&mut self.polled);
        Turn { dirty: emitter.is_dirty(), opened: emitter.opened(), polled }
    }

    /// The inputs so far that the component has let go of.
    pub fn finished_inputs(&self) -> i64 {
        self.executed as i64 - self.runner.held() as i64
    }

    pub fn is_exhausted(&self) -> bool {
        self.runner.is_exhausted()
    }

    /// Breaks once the task has ended.
    pub fn handle(&mut self, event: Event) -> ControlFlow<()> {
        match event {
            Event::Tuples(batch) => self.execute(&batch)?,
            Event::Tick => {
                (self.ticks, self.owes_tick) = (self.ticks + 1, false);
                self.guarded(|runner| runner.tick())?;
            }
            Event::Flush => self.runner.sender().emitter.flush(),
            Event::Replan(plan) => self.replan(plan)?,
            Event::Activate => self.guarded(|runner| runner.set_active(true))?,
            Event::Deactivate => self.guarded(|runner| runner.set_active(false))?,
            Event::Outcomes(outcomes) => {
                let mut rest = outcomes.as_slice();
                while !rest.is_empty() {
                    self.guarded(|runner| runner.settle(&mut rest))?;
                }
            }
            Event::Emit { roots, hits, patience } => {
                self.polled = self.guarded(|runner| runner.poll(roots, hits, patience))?;
            }
            Event::Stop => {
                self.close();
                return Break(());
            }
        }
        Continue(())
    }

    fn execute(&mut self, batch: &Batch) -> ControlFlow<()> {
        let Payload::Bytes(bytes) = &batch.payload else {
            return self.end_on(Err(anyhow!("task {} sent Java objects", batch.source)));
        };
        let mut records = Records::new(bytes);
        loop {
            self.owes_tick = true;
            self.guarded(|runner| runner.execute(batch.source, &mut records))?;
            if records.is_empty() {
                self.executed += u64::from(batch.count);
                return Continue(());
            }
            self.runner.publish_counts();
            while let Some(event) = self.site.interrupt(self.runner.sender().emitter.is_dirty()) {
                self.handle(event)?;
            }
        }
    }

    fn replan(&mut self, plan: Arc<Plan>) -> ControlFlow<()> {
        let mut reshared = false;
        if let Some(component) = plan.component_of(self.context.task) {
            self.context.config = Config(plan.conf_of(component));
            reshared = component.is_spout
                && self.context.counts_tasks.load(Ordering::Relaxed)
                && plan.tasks_of(&component.name) != self.context.plan.tasks_of(&component.name);
        }
        let sender = self.runner.sender();
        let rerouted = sender.emitter.replan(&plan);
        (sender.plan, self.context.plan) = (plan.clone(), plan);
        let followed = rerouted.and_then(|()| self.runner.replan());
        self.end_on(followed)?;
        if reshared {
            self.close();
            let _ = caught(&self.site, || self.runner.discard());
            self.open()?;
        }
        Continue(())
    }

    fn close(&mut self) {
        self.runner.sender().emitter.flush();
        match caught(&self.site, || self.runner.close()) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.context.report_error(error),
            Err(panic) => self.site.report(Severity::Grave, panic),
        }
    }

    fn guarded<T: Default>(
        &mut self,
        work: impl FnOnce(&mut dyn Runner) -> T,
    ) -> ControlFlow<(), T> {
        let panic = match caught(&self.site, || work(&mut *self.runner)) {
            Ok(result) => return Continue(result),
            Err(panic) => panic,
        };
        let panic = format!("{} {panic}", self.context.component);
        self.site.report(Severity::Grave, panic.clone());
        let _ = caught(&self.site, || self.runner.discard());
        self.runner.sender().refusal = None;
        self.runner.sender().emitter.flush();
        let recent = self.last_panic.filter(|(at, _)| at.elapsed() < HEALTHY_AFTER);
        let pause = recent.map_or(COOL_DOWN_MIN, |(_, pause)| COOL_DOWN_MAX.min(pause * 2));
        self.last_panic = Some((Instant::now(), pause));
        self.site.cool_down(pause, &panic);
        self.open()?;
        Continue(T::default())
    }

    fn end_on(&self, result: Result<()>) -> ControlFlow<()> {
        let Err(error) = result else { return Continue(()) };
        self.site.report(Severity::Fatal, format!("{error:#}"));
        Break(())
    }
}
