//! A spout's child: one command at a time, each answered by `sync`.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jstorm_common::cluster::TaskId;
use serde::Serialize;
use serde_json::value::RawValue;

use super::ShellTask;
use super::fault::Fault;
use super::keeper::{self, Role};
use super::message::{Command, Message};
use super::output::{Output, stream_of};
use super::program::Program;
use super::session::Session;
use crate::engine::{Event, Polled, Root, Round, Turn};
use crate::metrics::Counter;
use crate::tuple::Anchor;

/// The engine allows many empty calls in a round, as suits calls that take nanoseconds. These are
/// round trips to a process.
const PATIENCE_DIVISOR: u32 = 16;
/// A round of `next` commands ends after this long, so that acks do not wait behind it.
const ROUND_TIME_MAX: Duration = Duration::from_millis(2);

pub fn run(shell: &ShellTask) -> anyhow::Result<()> {
    let mut spout = Spout {
        shell,
        output: Output::new(shell)?,
        acking: shell.task.settings().acking,
        open: HashMap::default(),
        untracked: Vec::new(),
        counters: HashMap::default(),
        peers: Vec::new(),
        active: false,
        wants_activation: false,
    };
    keeper::keep(shell, &mut spout)
}

struct Spout<'a> {
    shell: &'a ShellTask,
    output: Output<'a>,
    acking: bool,
    open: HashMap<Root, Tree>,
    /// Without ackers, these are acked as soon as the child listens again.
    untracked: Vec<Tree>,
    counters: HashMap<String, Outcomes>,
    /// The component's tasks, as the child was told them.
    peers: Vec<TaskId>,
    active: bool,
    wants_activation: bool,
}

struct Tree {
    id: Box<RawValue>,
    outcomes: Outcomes,
}

#[derive(Clone)]
struct Outcomes {
    acked: Counter,
    failed: Counter,
}

#[derive(Serialize)]
struct Order<Id> {
    command: &'static str,
    id: Id,
}

impl Role for Spout<'_> {
    fn prepare(&mut self, session: &mut Session<'_>, program: &Program) -> Result<(), Fault> {
        self.wants_activation = program.wants_activation;
        self.peers = self.shell.task.plan().tasks_of(self.shell.task.component()).to_vec();
        session.await_listening().map(drop)
    }

    fn serve(&mut self, session: &mut Session<'_>) -> Result<Infallible, Fault> {
        if self.active && self.wants_activation {
            self.order(session, "activate", "")?;
        }
        let mut polled = Polled::default();
        loop {
            let emitter = &self.output.emitter;
            let turn = Turn { dirty: emitter.is_dirty(), opened: emitter.opened(), polled };
            polled = Polled::default();
            match self.shell.task.next(turn) {
                Event::Emit { roots, hits, patience } => {
                    polled = self.round(session, roots, hits, patience / PATIENCE_DIVISOR)?;
                }
                Event::Outcomes(outcomes) => {
                    for outcome in outcomes {
                        if let Some(tree) = self.open.remove(&outcome.root()) {
                            self.settle(session, tree, outcome.is_acked())?;
                        }
                    }
                }
                Event::Activate => self.set_active(session, true)?,
                Event::Deactivate => self.set_active(session, false)?,
                Event::Flush => self.output.emitter.flush(),
                Event::Replan(plan) => {
                    self.output.replan(&plan)?;
                    self.acking = self.shell.task.settings().acking;
                    // The child may have picked its share of the source by its handshake.
                    if plan.tasks_of(self.shell.task.component()) != self.peers {
                        return Err(Fault::Stopped);
                    }
                }
                Event::Stop => return Err(self.shell.stop()),
                Event::Tuples(_) | Event::Tick => {}
            }
            for tree in std::mem::take(&mut self.untracked) {
                self.settle(session, tree, true)?;
            }
        }
    }

    /// The next child never emitted these ids, as after the restart of a worker.
    fn drop_tuples(&mut self) {
        self.output.emitter.flush();
        self.open.clear();
        self.untracked.clear();
    }
}

impl Spout<'_> {
    fn round(
        &mut self,
        session: &mut Session<'_>,
        roots: usize,
        hits: u32,
        patience: u32,
    ) -> Result<Polled, Fault> {
        let mut round = Round::new(self.output.emitter.opened(), roots, hits, patience);
        let deadline = Instant::now() + ROUND_TIME_MAX;
        loop {
            let emitted = self.order(session, "next", "")?;
            let goes_on = round.goes_on(emitted, self.output.emitter.opened());
            let overdue = Instant::now() >= deadline;
            round.polled.ran_dry |= overdue && round.polled.hits == 0;
            if overdue || !goes_on {
                return Ok(round.polled);
            }
        }
    }

    fn set_active(&mut self, session: &mut Session<'_>, active: bool) -> Result<(), Fault> {
        if std::mem::replace(&mut self.active, active) != active && self.wants_activation {
            self.order(session, if active { "activate" } else { "deactivate" }, "")?;
        }
        Ok(())
    }

    fn settle(&mut self, session: &mut Session<'_>, tree: Tree, acked: bool) -> Result<(), Fault> {
        let Outcomes { acked: acks, failed: fails } = &tree.outcomes;
        let (command, counter) = if acked { ("ack", acks) } else { ("fail", fails) };
        counter.increment();
        self.order(session, command, &tree.id).map(drop)
    }

    /// Tells whether the child emitted anything in answer.
    fn order(
        &mut self,
        session: &mut Session<'_>,
        command: &'static str,
        id: impl Serialize,
    ) -> Result<bool, Fault> {
        session.send(&Order { command, id });
        let mut emitted = false;
        loop {
            let message = session.await_message()?;
            match message.command {
                Some(Command::Sync) if message.follows_error && !session.await_listening()? => {
                    continue;
                }
                Some(Command::Sync) => return Ok(emitted),
                Some(Command::Emit) => self.emit(session, message)?,
                _ => {
                    return Err(
                        session.refuse("a spout's commands are emit, sync, log, error and metrics")
                    );
                }
            }
            emitted = true;
        }
    }

    fn emit(&mut self, session: &mut Session<'_>, mut message: Message) -> Result<(), Fault> {
        let (id, mut root) = (message.id.take(), None);
        let tracked = self.acking && id.is_some();
        self.output.emit(session, &message, |emitter, (stream, direct, values)| {
            if !tracked {
                return emitter.emit(stream, direct, &mut Anchor::default(), values);
            }
            root = Some(emitter.emit_root(stream, direct, values)?);
            Ok(())
        })?;
        if let Some(id) = id {
            let tree = Tree { id, outcomes: self.outcomes_of(stream_of(&message)) };
            match root {
                Some(root) => drop(self.open.insert(root, tree)),
                None => self.untracked.push(tree),
            }
        }
        Ok(())
    }

    fn outcomes_of(&mut self, stream: &str) -> Outcomes {
        if !self.counters.contains_key(stream) {
            let metrics = self.shell.task.metrics();
            let outcomes =
                Outcomes { acked: metrics.acked(stream), failed: metrics.failed(stream) };
            self.counters.insert(stream.to_owned(), outcomes);
        }
        self.counters[stream].clone()
    }
}
