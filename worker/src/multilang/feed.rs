//! The input side of a bolt: a thread that turns the task's events into messages for the child.
//!
//! It is apart from the thread that serves the child because the engine wakes a task by a
//! condition variable, which cannot be waited for together with pipes.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, bail};
use foldhash::HashMap;
use jstorm_common::cluster::{TaskId, now_secs};
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::Serialize;
use serde_json::Value;

use super::inputs::{Input, Origin};
use super::window::Window;
use super::{ShellTask, frames};
use crate::engine::{Batch, Event, Payload, Plan, Severity, Turn};
use crate::tuple::{Records, StreamRef};

const SYSTEM_TASK: TaskId = -1;
const SYSTEM_COMPONENT: &str = "__system";
/// The id of every heartbeat. Tuples count up from it if they belong to a tree, and down if not.
const HEARTBEAT_ID: i64 = 0;

/// What the two threads share.
pub struct Feed {
    pub tray: Mutex<Tray>,
    /// The window may have room, or the feed has closed.
    changed: Condvar,
    /// Can be read when the tray has something new.
    pub bell: PipeReader,
    ringer: PipeWriter,
}

/// What the feed has made ready, until the serving thread takes it.
#[derive(Default)]
pub struct Tray {
    /// None while there is no child.
    pub window: Option<Window>,
    pub messages: Vec<u8>,
    pub inputs: Vec<(i64, Input)>,
    /// Tuples that JSON cannot carry.
    pub refused: Vec<Input>,
    pub newest_id: i64,
    pub plan: Option<Arc<Plan>>,
    /// The bell has rung since the tray was last emptied.
    pub rung: bool,
    pub closed: bool,
}

#[derive(Serialize)]
struct Delivery<'a> {
    id: String,
    comp: &'a str,
    stream: &'a str,
    task: TaskId,
    tuple: &'a [Value],
}

impl Feed {
    pub fn new() -> io::Result<Self> {
        let (bell, ringer) = io::pipe()?;
        Ok(Self { tray: Mutex::default(), changed: Condvar::new(), bell, ringer })
    }

    /// Feeds the child until the task stops.
    pub fn run(&self, shell: &ShellTask) -> anyhow::Result<()> {
        let plan = shell.task.plan();
        let (previous_plan, origins) = (plan.clone(), HashMap::default());
        let mut feeder = Feeder { shell, feed: self, plan, previous_plan, origins, count: 0 };
        // Asking for an event tells the engine that the bolt is prepared, so wait for a child.
        drop(self.await_room());
        let outcome = feeder.serve();
        shell.stop();
        self.ring(self.tray.lock());
        outcome
    }

    pub fn open_window(&self, window: Window) {
        self.tray.lock().window = Some(window);
        self.changed.notify_one();
    }

    pub fn update_window(&self, update: impl FnOnce(&mut Window)) {
        self.tray.lock().window.as_mut().map(update);
        self.changed.notify_one();
    }

    pub fn close(&self) {
        self.tray.lock().closed = true;
        self.changed.notify_one();
    }

    fn await_room(&self) -> Option<MutexGuard<'_, Tray>> {
        let mut tray = self.tray.lock();
        self.changed.wait_while(&mut tray, |tray| !tray.closed && !tray.has_room());
        (!tray.closed).then_some(tray)
    }

    fn ring(&self, mut tray: MutexGuard<'_, Tray>) {
        if !std::mem::replace(&mut tray.rung, true) {
            drop(tray);
            let _ = (&self.ringer).write(&[0]);
        }
    }
}

impl Tray {
    fn has_room(&self) -> bool {
        self.window.as_ref().is_some_and(Window::has_room)
    }

    pub fn add_heartbeat(&mut self) {
        let (id, comp, task) = (HEARTBEAT_ID.to_string(), SYSTEM_COMPONENT, SYSTEM_TASK);
        frames::write(
            &mut self.messages,
            &Delivery { id, comp, stream: "__heartbeat", task, tuple: &[] },
        );
        self.window.iter_mut().for_each(|window| window.heartbeat_sent(Instant::now()));
    }

    /// Tells whether the tuple ended a run.
    fn add(
        &mut self,
        id: i64,
        (comp, stream, task): (&str, &str, TaskId),
        tuple: &[Value],
    ) -> bool {
        let before = self.messages.len();
        frames::write(
            &mut self.messages,
            &Delivery { id: id.to_string(), comp, stream, task, tuple },
        );
        self.newest_id = id;
        let bytes = self.messages.len() - before;
        let ends_run = self.window.as_mut().is_some_and(|window| window.add(bytes));
        if ends_run {
            self.add_heartbeat();
        }
        ends_run
    }
}

struct Feeder<'a> {
    shell: &'a ShellTask,
    feed: &'a Feed,
    plan: Arc<Plan>,
    /// Tuples of a task that has left may still be queued.
    previous_plan: Arc<Plan>,
    /// By source task and declared stream.
    origins: HashMap<(TaskId, usize), Arc<Origin>>,
    /// The tuples sent so far, which numbers them.
    count: i64,
}

impl Feeder<'_> {
    fn serve(&mut self) -> anyhow::Result<()> {
        while self.handle(self.shell.task.next(Turn::default()))? {}
        Ok(())
    }

    /// Tells whether to go on.
    fn handle(&mut self, event: Event) -> anyhow::Result<bool> {
        match event {
            Event::Tuples(batch) => return self.deliver(&batch),
            Event::Tick => {
                let Some(mut tray) = self.feed.await_room() else { return Ok(false) };
                self.count += 1;
                tray.add(
                    -self.count,
                    (SYSTEM_COMPONENT, "__tick", SYSTEM_TASK),
                    &[now_secs().into()],
                );
                self.feed.ring(tray);
            }
            Event::Replan(plan) => {
                self.previous_plan = std::mem::replace(&mut self.plan, plan.clone());
                self.origins.clear();
                let mut tray = self.feed.tray.lock();
                tray.plan = Some(plan);
                self.feed.ring(tray);
            }
            Event::Stop => return Ok(false),
            _ => {}
        }
        Ok(true)
    }

    fn deliver(&mut self, batch: &Batch) -> anyhow::Result<bool> {
        let Payload::Bytes(bytes) = &batch.payload else {
            bail!("task {} sent Java objects", batch.source)
        };
        let unreadable = || format!("cannot read a tuple from task {}", batch.source);
        let mut records = Records::new(bytes).peekable();
        let timing = self.shell.task.metrics().timing();
        let mut draw = timing.draw();
        loop {
            let Some(mut tray) = self.feed.await_room() else { return Ok(false) };
            for record in records.by_ref() {
                let record = record.with_context(unreadable)?;
                let Some(origin) = self.origin(batch.source, record.stream) else {
                    // Its worker is on another assignment.
                    self.shell.task.tuples_lost();
                    log::warn!(
                        "{} drops tuples of task {}, which it does not know",
                        self.shell.label,
                        batch.source
                    );
                    self.feed.ring(tray);
                    return Ok(true);
                };
                origin.received.increment();
                let anchor = record.anchor();
                let values: Vec<Value> = match record.values() {
                    Ok(values) => values.iter().map(|value| value.to_json()).collect(),
                    Err(cause) => {
                        self.shell
                            .task
                            .report(Severity::Error, format!("{}: {cause}", unreadable()));
                        tray.refused.push(Input { anchor, origin, sample: None });
                        continue;
                    }
                };
                self.count += 1;
                let id = if anchor.is_tracked() { self.count } else { -self.count };
                let ends_run =
                    tray.add(id, (&origin.component, &origin.stream, batch.source), &values);
                if anchor.is_tracked() {
                    let sample = draw.next_tuple();
                    if sample.is_some() {
                        draw = timing.sampled(None, None, 0);
                    }
                    tray.inputs.push((id, Input { anchor, origin, sample }));
                }
                if ends_run {
                    break;
                }
            }
            self.feed.ring(tray);
            if records.peek().is_none() {
                return Ok(true);
            }
            while !batch.urgent
                && let Some(event) = self.shell.task.interrupt(false)
            {
                if !self.handle(event)? {
                    return Ok(false);
                }
            }
        }
    }

    fn origin(&mut self, task: TaskId, stream: StreamRef<'_>) -> Option<Arc<Origin>> {
        let metrics = self.shell.task.metrics();
        let source =
            || self.plan.component_of(task).or_else(|| self.previous_plan.component_of(task));
        let describe = |component, stream| Arc::new(Origin::new(component, stream, metrics));
        match stream {
            StreamRef::Undeclared(name) => Some(describe(&source()?.name, name)),
            StreamRef::Declared(index) => {
                if let Some(known) = self.origins.get(&(task, index)) {
                    return Some(known.clone());
                }
                let source = source()?;
                let origin = describe(&source.name, &source.streams.get(index)?.name);
                self.origins.insert((task, index), origin.clone());
                Some(origin)
            }
        }
    }
}
