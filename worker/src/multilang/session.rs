//! The conversation with one child, in the parts that spouts and bolts share.
//!
//! One thread serves both pipes and never blocks on either, so no order of reads and writes in
//! the child can deadlock.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use serde::Serialize;

use super::ShellTask;
use super::child::Child;
use super::fault::{Fault, excerpt};
use super::frames::{self, Frames};
use super::message::{Command, Message};
use super::user_metrics;
use super::watchdog::Watchdog;
use crate::engine::Severity;

/// How often a waiting thread looks for a stop, a due heartbeat or an exit.
const LOOK_MS: u16 = 250;
/// Nothing wakes us when a child reads its input, so that is looked for more often.
const LISTENING_LOOK_MS: u16 = 2;
/// Only task ids can pile up like this, since all else waits for an answer.
const UNREAD_BYTES_MAX: usize = 16 << 20;
/// A child closes its output a moment before its status can be read.
const EXIT_WAIT: Duration = Duration::from_secs(1);
const CLEANUP_WAIT: Duration = Duration::from_secs(3);

pub struct Session<'a> {
    shell: &'a ShellTask,
    child: Child,
    frames: Frames,
    outbox: Vec<u8>,
    /// How much of the outbox is in the pipe.
    written: usize,
    /// Bytes of task ids sent since the child last read anything.
    unread: usize,
    watchdog: Watchdog,
    look_ms: u16,
    /// A message that came before it was wanted.
    early: Option<Message>,
    after_error: bool,
}

impl<'a> Session<'a> {
    pub fn new(shell: &'a ShellTask, child: Child, timeout: Duration) -> Self {
        let (frames, watchdog) = (Frames::default(), Watchdog::new(timeout));
        let (outbox, look_ms) = (Vec::new(), LOOK_MS);
        Self {
            shell,
            child,
            frames,
            outbox,
            written: 0,
            unread: 0,
            watchdog,
            look_ms,
            early: None,
            after_error: false,
        }
    }

    pub fn shake_hands(&mut self, handshake: &impl Serialize) -> Result<(), Fault> {
        self.send(handshake);
        match self.await_message()?.pid {
            Some(_) => Ok(()),
            None => Err(self.refuse("the handshake must be answered with a pid")),
        }
    }

    /// Waits until the child asks for a command, or else tells that it has more to say. No command
    /// is free of effects, so the probe is a space, which JSON ignores.
    pub fn await_listening(&mut self) -> Result<bool, Fault> {
        self.outbox.push(b' ');
        self.look_ms = LISTENING_LOOK_MS;
        let mut listens = false;
        loop {
            self.early = self.message()?;
            if listens || self.early.is_some() {
                self.look_ms = LOOK_MS;
                return Ok(self.early.is_none());
            }
            // In this order, since what it wrote before it read the space must be seen.
            listens = self.has_read_everything();
            listens &= self.exchange(None, true)? == 0;
        }
    }

    pub fn has_read_everything(&self) -> bool {
        self.outbox.is_empty() && self.child.has_read_its_input()
    }

    pub fn send(&mut self, message: &impl Serialize) {
        frames::write(&mut self.outbox, message);
    }

    /// Sends and empties `messages`, which are framed already.
    pub fn send_framed(&mut self, messages: &mut Vec<u8>) {
        self.outbox.append(messages);
    }

    pub fn send_task_ids(&mut self, tasks: &[i32]) -> Result<(), Fault> {
        let before = self.outbox.len();
        self.send(&tasks);
        self.unread += self.outbox.len() - before;
        if self.unread > UNREAD_BYTES_MAX { Err(Fault::Deaf) } else { Ok(()) }
    }

    /// The next message that has been read. Logs, errors and metrics are dealt with here.
    pub fn message(&mut self) -> Result<Option<Message>, Fault> {
        if self.early.is_some() {
            return Ok(self.early.take());
        }
        while let Some(text) = self.frames.next()? {
            self.watchdog.heard();
            let mut message = Message::parse(text)?;
            let is_error = message.command == Some(Command::Error);
            message.follows_error = std::mem::replace(&mut self.after_error, is_error);
            let task = &self.shell.task;
            match message.command {
                Some(Command::Log) => {
                    let (level, text) = (message.level(), message.text());
                    log::log!(target: "shell", level, "{}: {text}", self.shell.label);
                    if level == log::Level::Error && !task.is_spout() {
                        task.report(Severity::Error, text);
                    }
                }
                Some(Command::Error) => task.report(Severity::Error, message.text()),
                Some(Command::Metrics) => {
                    if let Err(cause) = user_metrics::update(task.metrics(), &message) {
                        self.complain(Severity::Warning, cause);
                    }
                }
                _ => return Ok(Some(message)),
            }
        }
        Ok(None)
    }

    pub fn await_message(&mut self) -> Result<Message, Fault> {
        loop {
            match self.message()? {
                Some(message) => return Ok(message),
                None => self.exchange(None, true)?,
            };
        }
    }

    /// Writes what the child has room for, waits a while for output or for `bell`, and tells how
    /// many bytes it read. `owed` says that the child should not stay silent.
    pub fn exchange(
        &mut self,
        bell: Option<&std::io::PipeReader>,
        owed: bool,
    ) -> Result<usize, Fault> {
        if self.shell.is_stopping() {
            return Err(Fault::Stopped);
        }
        self.write();
        let began = Instant::now();
        let (has_output, rung) = self.wait(bell.map(AsFd::as_fd))?;
        if let Some(mut bell) = bell.filter(|_| rung) {
            let _ = bell.read(&mut [0; 256]);
        }
        if has_output {
            let count =
                self.frames.fill(&mut self.child.output).context("cannot read its output")?;
            return if count == 0 { Err(Fault::Closed) } else { Ok(count) };
        }
        // What the child started may hold its pipes open. It may also have written just now.
        if !rung && self.child.exit_within(Duration::ZERO).is_some() {
            self.child.kill();
            return if self.wait(None)?.0 { Ok(0) } else { Err(Fault::Closed) };
        }
        if owed {
            let waited = began.elapsed().min(Duration::from_millis(2 * u64::from(LOOK_MS)));
            self.watchdog.waited(waited, || self.child.activity()).map_err(Fault::Silent)?;
        }
        Ok(0)
    }

    /// The fault of having sent the last message.
    pub fn refuse(&self, cause: impl ToString) -> Fault {
        Fault::malformed(cause, self.frames.last())
    }

    /// Stores an error about the last message, for a slip that the child can go on from.
    pub fn complain(&self, severity: Severity, cause: &str) {
        self.shell.task.report(severity, format!("{cause}: {}", excerpt(self.frames.last())));
    }

    /// Ends the child, and says what became of it.
    pub fn kill_and_explain(mut self, fault: &Fault) -> String {
        let status = self.child.exit_within(if let Fault::Closed = fault {
            EXIT_WAIT
        } else {
            Duration::ZERO
        });
        self.child.kill();
        let mut story = match (fault, status) {
            (Fault::Closed, Some(status)) => format!("ended ({status})"),
            _ => fault.to_string(),
        };
        let unfinished = excerpt(self.frames.unfinished());
        if matches!(fault, Fault::Closed | Fault::Silent(_)) && !unfinished.is_empty() {
            story += &format!("\nIts output stops without an `end` line: {unfinished}");
        }
        let last_words = self.child.stderr.last_words();
        if !last_words.is_empty() {
            story += &format!("\nIts standard error ends with:\n{last_words}");
        }
        story
    }

    /// Gives the child time to clean up.
    pub fn close(mut self) {
        self.child.ask_to_end();
        let deadline = Instant::now() + CLEANUP_WAIT;
        // Its output is still read, or a child that logs on its way out could block.
        while Instant::now() < deadline {
            if self.wait(None).is_ok_and(|(has_output, _)| has_output) {
                if !matches!(self.frames.fill(&mut self.child.output), Ok(1..)) {
                    break;
                }
                while let Ok(Some(_)) = self.message() {}
            }
        }
        self.child.exit_within(deadline.saturating_duration_since(Instant::now()));
    }

    fn write(&mut self) {
        let unsent = &self.outbox[self.written..];
        let Some(input) = self.child.input.as_mut().filter(|_| !unsent.is_empty()) else { return };
        match input.write(unsent) {
            Ok(count) => (self.written, self.unread) = (self.written + count, 0),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // The child has stopped reading. Its output may still tell why.
            Err(_) => self.child.input = None,
        }
        if self.written >= self.outbox.len() / 2 {
            self.outbox.drain(..std::mem::take(&mut self.written));
        }
    }

    /// Tells whether the child's output and the bell can be read.
    fn wait(&self, bell: Option<BorrowedFd<'_>>) -> Result<(bool, bool), Fault> {
        let output = self.child.output.as_fd();
        let input = self.child.input.as_ref().filter(|_| self.written < self.outbox.len());
        let mut pipes = vec![PollFd::new(output, PollFlags::POLLIN)];
        pipes.extend(bell.map(|bell| PollFd::new(bell, PollFlags::POLLIN)));
        pipes.extend(input.map(|input| PollFd::new(input.as_fd(), PollFlags::POLLOUT)));
        match poll(&mut pipes, self.look_ms) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(anyhow::Error::from(error).into()),
        }
        let is_ready = |pipe: &PollFd<'_>| pipe.any() == Some(true);
        Ok((is_ready(&pipes[0]), bell.is_some() && is_ready(&pipes[1])))
    }
}
