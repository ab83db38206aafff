//! A bolt's child: tuples are sent ahead of its work, and its answers are read in bulk.

use std::convert::Infallible;
use std::thread;
use std::time::{Duration, Instant};

use super::ShellTask;
use super::fault::Fault;
use super::feed::{Feed, Tray};
use super::frames::READ_BYTES;
use super::inputs::{Input, Inputs, Unknown};
use super::keeper::{self, Role};
use super::message::{Command, Message};
use super::output::Output;
use super::program::Program;
use super::session::Session;
use super::window::{Window, Worked};
use crate::engine::{Plan, Severity, TaskSettings};

/// A write to a pipe costs the child several times as much when it has to wake the reader. So
/// while the child has work and waits for nothing, its output is left to gather for this long.
const NAP: Duration = Duration::from_micros(500);
/// A child that has waited for task ids this recently probably will again.
const WAITING_MEMORY: Duration = Duration::from_millis(20);
/// A child that has read everything and been silent this long is idle.
const QUIET: Duration = Duration::from_millis(200);
/// Emits gather for this long, unless the child has run out of work.
const FLUSH_GAP: Duration = Duration::from_millis(1);

pub fn run(shell: &ShellTask) -> anyhow::Result<()> {
    let (feed, now) = (Feed::new()?, Instant::now());
    let mut bolt = Bolt {
        shell,
        feed: &feed,
        output: Output::new(shell)?,
        inputs: Inputs::new(now),
        tree_lifetime: tree_lifetime(&shell.task.plan())?,
        newest_id: 0,
        caught_up: false,
        last_flush: now,
        last_waited: now,
    };
    thread::scope(|scope| {
        let feeder = thread::Builder::new().name("shell-feed".into());
        feeder.spawn_scoped(scope, || shell.report_failure_of(|| feed.run(shell)))?;
        shell.report_failure_of(|| keeper::keep(shell, &mut bolt));
        feed.close();
        Ok(())
    })
}

/// The longest that any spout waits for a tree.
fn tree_lifetime(plan: &Plan) -> anyhow::Result<Duration> {
    let mut spouts = plan.graph.components.values().filter(|component| component.is_spout);
    spouts.try_fold(Duration::from_secs(1), |longest, spout| {
        Ok(longest.max(TaskSettings::new(plan, spout)?.message_timeout))
    })
}

struct Bolt<'a> {
    shell: &'a ShellTask,
    feed: &'a Feed,
    output: Output<'a>,
    inputs: Inputs,
    tree_lifetime: Duration,
    newest_id: i64,
    /// The child has settled the newest tuple, so nothing more is worth waiting for.
    caught_up: bool,
    last_flush: Instant,
    /// When the child last waited for task ids.
    last_waited: Instant,
}

impl Role for Bolt<'_> {
    /// Libraries answer the handshake before the user's set-up, and a heartbeat only after it.
    fn prepare(&mut self, session: &mut Session<'_>, program: &Program) -> Result<(), Fault> {
        {
            let mut tray = self.feed.tray.lock();
            tray.add_heartbeat();
            session.send_framed(&mut tray.messages);
        }
        loop {
            let message = session.await_message()?;
            self.handle(session, &message)?;
            if message.command == Some(Command::Sync) {
                break;
            }
        }
        self.feed.open_window(Window::new(program.run_tuples_max, Instant::now()));
        Ok(())
    }

    fn serve(&mut self, session: &mut Session<'_>) -> Result<Infallible, Fault> {
        let mut bytes_read = 0;
        loop {
            while let Some(message) = session.message()? {
                self.handle(session, &message)?;
            }
            let now = Instant::now();
            self.flush(now);
            let has_backlog =
                self.feed.tray.lock().window.as_ref().is_some_and(Window::has_backlog);
            let trickles = (1..READ_BYTES / 4).contains(&bytes_read);
            if has_backlog && trickles && now > self.last_waited + WAITING_MEMORY {
                thread::sleep(NAP);
            }
            let owed = self.empty_tray(session, now)?;
            bytes_read = session.exchange(Some(&self.feed.bell), owed)?;
            if bytes_read == 0 && now.elapsed() > QUIET && session.has_read_everything() {
                self.feed.update_window(|window| window.child_is_idle(Instant::now()));
            }
        }
    }

    fn drop_tuples(&mut self) {
        let mut tray = self.feed.tray.lock();
        tray.window = None;
        tray.messages.clear();
        self.inputs.extend(tray.inputs.drain(..));
        drop(tray);
        for input in self.inputs.drain() {
            input.fail(&mut self.output.emitter);
        }
        self.output.emitter.flush();
    }
}

impl Bolt<'_> {
    /// Takes over what the feed has left in the tray. Tells whether the child owes an answer.
    fn empty_tray(&mut self, session: &mut Session<'_>, now: Instant) -> Result<bool, Fault> {
        let mut tray = self.feed.tray.lock();
        if tray.window.as_ref().is_some_and(|window| window.heartbeat_is_due(now)) {
            tray.add_heartbeat();
        }
        session.send_framed(&mut tray.messages);
        self.inputs.extend(tray.inputs.drain(..));
        (self.newest_id, tray.rung) = (tray.newest_id, false);
        let (plan, owed) =
            (tray.plan.take(), tray.window.as_ref().is_some_and(Window::awaits_sync));
        self.fail_refused(&mut tray);
        drop(tray);
        if let Some(plan) = plan {
            self.tree_lifetime = tree_lifetime(&plan)?;
            self.output.replan(&plan)?;
        }
        self.inputs.forget_old(now, self.tree_lifetime);
        Ok(owed)
    }

    fn fail_refused(&mut self, tray: &mut Tray) {
        for input in tray.refused.drain(..) {
            input.fail(&mut self.output.emitter);
            self.shell.task.flush_soon();
        }
    }

    fn flush(&mut self, now: Instant) {
        let caught_up = std::mem::take(&mut self.caught_up);
        if !self.output.emitter.is_dirty() {
            return;
        }
        if caught_up || now >= self.last_flush + FLUSH_GAP {
            self.last_flush = now;
            self.output.emitter.flush();
            self.shell.task.await_credit();
        } else {
            self.shell.task.flush_soon();
        }
    }

    fn handle(&mut self, session: &mut Session<'_>, message: &Message) -> Result<(), Fault> {
        match message.command.ok_or_else(|| session.refuse("it has no command"))? {
            Command::Emit => self.emit(session, message)?,
            Command::Ack => self.settle(session, message, true),
            Command::Fail => self.settle(session, message, false),
            Command::Sync if message.follows_error => self.feed.update_window(Window::doubt_sync),
            Command::Sync => self.feed.update_window(|window| {
                if let Some(Worked { time, tuples }) = window.synced(Instant::now()) {
                    self.shell.task.time_use().worked_elsewhere(time);
                    self.shell.task.metrics().timing().executed_together(time, tuples.unwrap_or(0));
                }
            }),
            _ => {}
        }
        Ok(())
    }

    fn emit(&mut self, session: &mut Session<'_>, message: &Message) -> Result<(), Fault> {
        // Going on would let a tree count as done while this tuple can still be lost.
        let ids = message.anchors().filter(|ids| ids.iter().all(|&id| self.inputs.knows(id)));
        let ids =
            ids.ok_or_else(|| session.refuse("an anchor is unknown, or acked or failed already"))?;
        let waits = self.output.emit(session, message, |emitter, (stream, direct, values)| {
            self.inputs.with_anchor(&ids, emitter, |emitter, anchor| {
                emitter.emit(stream, direct, anchor, values)
            })
        })?;
        if waits {
            self.last_waited = Instant::now();
        }
        Ok(())
    }

    fn settle(&mut self, session: &Session<'_>, message: &Message, acked: bool) {
        let id = message.input_id();
        self.caught_up |= id == Some(self.newest_id);
        let input = id.ok_or(Unknown).and_then(|id| self.inputs.take(id));
        if let Ok(Some(Input { sample: Some(sample), .. })) = &input {
            self.shell.task.metrics().timing().processed(sample.elapsed(), sample.weight);
        }
        match input {
            Ok(Some(input)) if acked => input.ack(&mut self.output.emitter),
            Ok(Some(input)) => input.fail(&mut self.output.emitter),
            Ok(None) => {}
            Err(Unknown) => session
                .complain(Severity::Error, "the tuple is unknown, or acked or failed already"),
        }
    }
}
