//! Runs a topology's own components, routes and ledgers on the caller's thread, on a manual clock.
#![warn(missing_docs)]

mod layout;
mod world;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use jstorm_common::cluster::TaskId;
use jstorm_common::conf::Conf;
use jstorm_thrift::types::{Grouping, MetricValue, StormTopology};

use self::world::{Stage, World};
use super::clock::Clock;
use super::components::Components;
use super::config::Config;
use super::context::TopologyContext;
use super::driver::Driver;
use super::sender::Sender;
use super::site::Site;
use crate::engine::{
    BATCH_TUPLES_MAX, Batch, Component, Event, Language, Payload, Plan, TaskSettings,
};
use crate::metrics::USER_GROUP;
use crate::spelling::suggest;
use crate::tuple::{
    Anchor, DEFAULT_STREAM, Emitter, FromValues, OwnedTuple, Records, Schema, StreamRef, Tuple,
    Values,
};

/// A drain that has moved this many tuples is taken to be endless.
const DRAIN_TUPLES_MAX: u64 = 2_000_000;
/// A spout that says `Continue` and emits nothing this many times in a row is taken to be idle.
const PATIENCE: u32 = 1000;

/// A topology under test. Nothing runs, and no time passes, except inside its methods, and the
/// same calls give the same tuples in the same order.
///
/// Methods that run components return the first error or panic that one of them has. The input
/// has then been failed, as on a cluster, and the simulation can go on.
pub struct Simulation {
    plan: Arc<Plan>,
    clock: Clock,
    world: Arc<World>,
    tasks: BTreeMap<TaskId, Running>,
    /// Emits in the name of other components, for `send`.
    senders: BTreeMap<String, Sender>,
    components: Components,
    /// Acks and fails in the name of bolts that do not run.
    acker: Emitter,
    /// Tuples that were sent to those bolts.
    pending: Vec<Anchor>,
    emitted: BTreeMap<(String, String), Vec<OwnedTuple>>,
    acked: u64,
    failed: u64,
}

struct Running {
    driver: Driver,
    stage: Arc<Stage>,
    settings: TaskSettings,
    is_spout: bool,
    next_tick: Option<Instant>,
    /// How many of its trees have ended.
    settled: u64,
}

impl Simulation {
    /// Runs the component `only`, or all.
    #[doc(hidden)]
    pub fn new(
        topology: StormTopology,
        conf: Conf,
        components: Components,
        resources: &Path,
        only: Option<&str>,
    ) -> Result<Self> {
        let plan = Arc::new(layout::plan(topology, conf)?);
        let (clock, world) = (Clock::manual(), Arc::new(World::default()));
        let tap = world.stage(layout::TAP_TASK, &plan, &clock)?;
        let mut simulation = Self {
            acker: Emitter::new(tap, &plan, layout::TAP)?,
            plan: plan.clone(),
            clock,
            world,
            tasks: BTreeMap::new(),
            senders: BTreeMap::new(),
            components,
            pending: Vec::new(),
            emitted: BTreeMap::new(),
            acked: 0,
            failed: 0,
        };
        if let Some(only) = only {
            simulation.check_stream(only, None)?;
        }
        for component in plan.graph.components.values() {
            if component.language != Language::Rust
                || only.is_some_and(|only| only != component.name)
            {
                continue;
            }
            for &task in plan.tasks_of(&component.name) {
                simulation.start(task, component, resources)?;
            }
        }
        Ok(simulation)
    }

    /// Emits a tracked tuple on the default stream of `source`, as if that component had, and
    /// drains.
    pub fn send(&mut self, source: &str, values: impl Values) -> Result<()> {
        self.send_on(source, DEFAULT_STREAM, values)
    }

    /// As [`Simulation::send`], on a named stream.
    pub fn send_on(&mut self, source: &str, stream: &str, values: impl Values) -> Result<()> {
        self.check_stream(source, Some(stream))?;
        if !self.senders.contains_key(source) {
            let task = self.plan.tasks_of(source)[0];
            let context = self.context(self.world.impostor(task, &self.clock), task, Path::new(""));
            let sender = Sender::new(&context, self.components.groupings.clone())?;
            self.senders.insert(source.to_owned(), sender);
        }
        let sender = self.senders.get_mut(source).expect("it was just added");
        sender.checked(sender.find(stream)?, None, values.field_count(), |emitter, stream| {
            emitter.emit_root(stream, None, &values)
        })?;
        sender.emitter.flush();
        self.drain()
    }

    /// Runs until nothing more can happen without the clock: every spout is done, waiting or
    /// idle, and every tuple has been executed.
    pub fn drain(&mut self) -> Result<()> {
        let mut moved = 0;
        loop {
            while let Some((target, batch)) = self.world.next_batch() {
                moved += u64::from(batch.count);
                ensure!(
                    moved <= DRAIN_TUPLES_MAX,
                    "the topology has not drained after {DRAIN_TUPLES_MAX} tuples; a spout never \
                     ends, or a tuple fails on every replay"
                );
                self.deliver(target, batch)?;
            }
            if !(self.settle_trees()? | self.poll_spouts()?) {
                return Ok(());
            }
        }
    }

    /// Moves the clock forward, through each tick, spout pause and timeout on the way, and drains
    /// after each.
    pub fn advance(&mut self, time: Duration) -> Result<()> {
        let end = self.clock.now() + time;
        self.drain()?;
        while self.clock.now() < end {
            let now = self.clock.now();
            let ticks = self.tasks.values().filter_map(|task| task.next_tick);
            let rests = self.tasks.values().filter_map(|task| task.stage.resting_until());
            let due = ticks.chain(rests).filter(|&due| due > now).min().unwrap_or(end);
            // Timeouts and idle spouts are looked at each second.
            self.clock.advance(due.min(end).min(now + Duration::from_secs(1)) - now);
            self.world.expire(self.clock.now());
            for task in self.tasks.keys().copied().collect::<Vec<_>>() {
                let Running { next_tick, settings, .. } =
                    self.tasks.get_mut(&task).expect("it is listed");
                if next_tick.is_some_and(|due| due <= self.clock.now()) {
                    *next_tick = settings.tick.map(|period| self.clock.now() + period);
                    self.run(task, Event::Tick)?;
                    self.drain()?;
                }
            }
            self.drain()?;
        }
        Ok(())
    }

    /// Acks the tuples sent so far to components that are not running, and drains.
    pub fn ack_pending(&mut self) -> Result<()> {
        self.end_pending(Emitter::ack)
    }

    /// Fails the tuples sent so far to components that are not running, and drains.
    pub fn fail_pending(&mut self) -> Result<()> {
        self.end_pending(Emitter::fail)
    }

    /// All that `component` has emitted on its default stream, each tuple read as `T`.
    ///
    /// # Panics
    /// If there is no such stream, or a tuple is not a `T`.
    #[track_caller]
    pub fn emitted<'a, T: FromValues<'a>>(&'a self, component: &str) -> Vec<T> {
        self.emitted_on(component, DEFAULT_STREAM)
    }

    /// As [`Simulation::emitted`], for a named stream.
    #[track_caller]
    pub fn emitted_on<'a, T: FromValues<'a>>(&'a self, component: &str, stream: &str) -> Vec<T> {
        let tuples = self.emitted.get(&(component.to_owned(), stream.to_owned()));
        let read = || {
            Ok(tuples.into_iter().flatten().map(OwnedTuple::values).collect::<Result<_, _>>()?)
        };
        match self.check_stream(component, Some(stream)).and_then(|()| read()) {
            Ok(values) => values,
            Err(error) => panic!("{error}"),
        }
    }

    /// How many trees have been acked, of those that spouts and `send` opened.
    pub fn acked(&self) -> u64 {
        self.acked
    }

    /// How many trees have failed or timed out.
    pub fn failed(&self) -> u64 {
        self.failed
    }

    /// The total of a component's counter or meter, over its tasks.
    pub fn counter(&self, component: &str, name: &str) -> i64 {
        let tasks = self.plan.tasks_of(component).iter().filter_map(|task| self.tasks.get(task));
        let samples = tasks.flat_map(|task| task.stage.metrics().samples());
        let named = samples.filter(|sample| sample.group == USER_GROUP && sample.name == name);
        named
            .map(|sample| match sample.value {
                MetricValue::Counter(total) | MetricValue::Meter(total) => total,
                _ => 0,
            })
            .sum()
    }

    /// Runs each component's `close` or `cleanup`. Dropping the simulation skips them.
    pub fn stop(mut self) -> Result<()> {
        self.tasks.values_mut().for_each(|task| _ = task.driver.handle(Event::Stop));
        self.world.take_error()
    }

    fn start(&mut self, task: TaskId, component: &Component, resources: &Path) -> Result<()> {
        let stage = self.world.stage(task, &self.plan, &self.clock)?;
        let context = self.context(stage.clone(), task, resources);
        let mut driver = Driver::new(context, &self.components)?;
        if driver.open().is_continue() && component.is_spout {
            let _ = driver.handle(Event::Activate);
        }
        self.world.take_error()?;
        let settings = TaskSettings::new(&self.plan, component)?;
        let next_tick = settings.tick.map(|period| self.clock.now() + period);
        let is_spout = component.is_spout;
        self.tasks
            .insert(task, Running { driver, stage, settings, is_spout, next_tick, settled: 0 });
        Ok(())
    }

    fn context(&self, site: Arc<dyn Site>, task: TaskId, resources: &Path) -> TopologyContext {
        let component =
            self.plan.component_of(task).expect("the layout gives each task a component");
        TopologyContext {
            site,
            plan: self.plan.clone(),
            task,
            component: component.name.clone(),
            config: Config(self.plan.conf_of(component)),
            clock: self.clock.clone(),
            counts_tasks: Arc::default(),
            resources: resources.to_owned(),
        }
    }

    fn check_stream(&self, id: &str, stream: Option<&str>) -> Result<()> {
        let components = &self.plan.graph.components;
        let component = components.get(id).with_context(|| {
            format!(
                "there is no component {id:?}; {}",
                suggest(id, components.keys().filter(|id| *id != layout::TAP))
            )
        })?;
        let mut names = component.streams.iter().map(|stream| &stream.name);
        match stream.filter(|stream| !names.clone().any(|name| name == stream)) {
            Some(stream) => {
                bail!("{id:?} has no stream {stream:?}; {}", suggest(stream, &mut names))
            }
            None => Ok(()),
        }
    }

    fn run(&mut self, task: TaskId, event: Event) -> Result<()> {
        let driver = &mut self.tasks.get_mut(&task).expect("only running tasks get events").driver;
        if driver.handle(event).is_break() || driver.handle(Event::Flush).is_break() {
            self.tasks.remove(&task);
        }
        self.world.take_error()
    }

    fn deliver(&mut self, target: TaskId, batch: Batch) -> Result<()> {
        let (Payload::Bytes(bytes), Some(source)) =
            (&batch.payload, self.plan.component_of(batch.source))
        else {
            unreachable!("simulated tasks ship bytes");
        };
        let (schemas, runs) = (Schema::all_of(source), self.tasks.contains_key(&target));
        for record in Records::new(bytes) {
            let record = record?;
            let StreamRef::Declared(index) = record.stream else { continue };
            let stream = &source.streams[index];
            // A direct stream has no tap, and each of its tuples has one target.
            let is_direct =
                stream.subscribers.iter().any(|s| matches!(s.grouping, Grouping::Direct(_)));
            if target == layout::TAP_TASK || is_direct {
                let tuples =
                    self.emitted.entry((source.name.clone(), stream.name.clone())).or_default();
                tuples.push(Tuple::new(&schemas[index], batch.source, &record).to_owned());
            }
            if target == layout::TAP_TASK {
                self.acker.ack(&record.anchor());
            } else if !runs {
                self.pending.push(record.anchor());
            }
        }
        self.acker.flush();
        if runs { self.run(target, Event::Tuples(batch)) } else { Ok(()) }
    }

    fn settle_trees(&mut self) -> Result<bool> {
        let mut any = false;
        while let Some((task, outcomes)) = self.world.take_outcomes() {
            any = true;
            let acked = outcomes.iter().filter(|outcome| outcome.is_acked()).count();
            self.acked += acked as u64;
            self.failed += (outcomes.len() - acked) as u64;
            if let Some(running) = self.tasks.get_mut(&task) {
                running.settled += outcomes.len() as u64;
                if acked < outcomes.len() {
                    running.stage.wake();
                }
                self.run(task, Event::Outcomes(outcomes))?;
            }
        }
        Ok(any)
    }

    fn poll_spouts(&mut self) -> Result<bool> {
        let spouts = self.tasks.iter().filter(|(_, running)| running.is_spout);
        let mut any = false;
        for task in spouts.map(|(&task, _)| task).collect::<Vec<_>>() {
            let running = self.tasks.get_mut(&task).expect("it is listed");
            let open = running.driver.turn().opened - running.settled;
            let roots = running.settings.pending_max.saturating_sub(open as usize);
            if roots > 0 && running.stage.take_turn() {
                self.run(
                    task,
                    Event::Emit { roots, hits: BATCH_TUPLES_MAX as u32, patience: PATIENCE },
                )?;
                any |= self
                    .tasks
                    .get_mut(&task)
                    .is_some_and(|running| running.driver.turn().polled.hits > 0);
            }
        }
        Ok(any)
    }

    fn end_pending(&mut self, end: fn(&mut Emitter, &Anchor)) -> Result<()> {
        self.pending.drain(..).for_each(|anchor| end(&mut self.acker, &anchor));
        self.acker.flush();
        self.drain()
    }
}

impl std::fmt::Debug for Simulation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut out = out.debug_struct("Simulation");
        out.field("acked", &self.acked).field("failed", &self.failed).finish_non_exhaustive()
    }
}
