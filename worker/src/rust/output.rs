//! What a bolt emits, holds and acks through.
#![warn(missing_docs)]

use std::{fmt, mem};

use jstorm_common::cluster::TaskId;

use super::sender::Sender;
use crate::metrics::{Counter, Registry};
use crate::tuple::{Anchor, Values};

/// A bolt's way out. Everything emitted in `execute` is anchored to the input, so the input's
/// spout hears `ack` only once that has been processed too.
///
/// An emit that does not suit its stream, such as one with too few fields, is not sent. It makes
/// the call count as having returned an error.
pub struct Output {
    pub(super) sender: Sender,
    /// What emits are anchored to.
    pub(super) anchor: Anchor,
    /// The tally of the input being executed. The first belongs to no input.
    pub(super) input: usize,
    pub(super) fate: Fate,
    pub(super) tallies: Vec<Tally>,
    /// How many `Held`s are neither acked nor failed.
    pub(super) held: u64,
}

/// What the bolt has done with its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Done,
    Held,
    Failed,
}

/// The counts of one input stream that are not yet published.
#[derive(Default)]
pub(super) struct Tally {
    pub received: i64,
    pub acked: i64,
    pub failed: i64,
    counters: [Counter; 3],
}

/// Keeps an input's tree open past `execute`, until it is given to [`Output::ack`] or
/// [`Output::fail`] in the same task. If it is dropped, the tree times out and is replayed.
#[derive(Debug)]
#[must_use = "the tuple is replayed after the message timeout unless this is acked"]
pub struct Held {
    anchor: Anchor,
    input: usize,
}

/// One of a bolt's streams, from [`Output::stream`].
#[derive(Debug)]
#[must_use = "nothing is sent until `emit`"]
pub struct StreamOutput<'a> {
    out: &'a mut Output,
    stream: Option<usize>,
    direct: Option<TaskId>,
}

impl Output {
    pub(super) fn new(sender: Sender) -> Self {
        let tallies = vec![Tally::default()];
        Self { sender, anchor: Anchor::default(), input: 0, fate: Fate::Done, tallies, held: 0 }
    }

    /// Emits on the default stream: `out.emit((word, count))`, or `out.emit([word])` for one
    /// field. Blocks while a receiver has no room.
    #[inline]
    pub fn emit(&mut self, values: impl Values) {
        let stream = self.sender.find_default();
        StreamOutput { out: self, stream, direct: None }.emit(values);
    }

    /// Chooses a named stream: `out.stream("errors").emit([line])`.
    #[inline]
    pub fn stream(&mut self, name: &str) -> StreamOutput<'_> {
        let stream = self.sender.find(name);
        StreamOutput { out: self, stream, direct: None }
    }

    /// A component's tasks right now, in ascending order, for direct emits.
    pub fn tasks_of(&self, component: &str) -> &[TaskId] {
        self.sender.plan.tasks_of(component)
    }

    /// Delays the ack of the input being executed, as a join or a batched write must.
    pub fn hold(&mut self) -> Held {
        if self.fate == Fate::Done {
            self.fate = Fate::Held;
        }
        self.held += 1;
        Held { anchor: self.sender.emitter.fork(&mut self.anchor), input: self.input }
    }

    /// Says that a held input has been processed.
    pub fn ack(&mut self, held: Held) {
        self.sender.emitter.ack(&held.anchor);
        self.release(&held).acked += 1;
    }

    /// Has a held input replayed.
    pub fn fail(&mut self, held: Held) {
        self.sender.emitter.fail(&held.anchor);
        self.release(&held).failed += 1;
    }

    /// Has the input being executed replayed, without storing an error as `Err` would.
    pub fn fail_input(&mut self) {
        self.fate = Fate::Failed;
    }

    /// Anchors what `emit` emits to `held`, as well as to the input being executed. Each emitted
    /// tuple takes 16 bytes for every tree that it is in.
    pub fn with_anchors<'a, R>(
        &mut self,
        held: impl IntoIterator<Item = &'a mut Held>,
        emit: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let others = held.into_iter().map(|held| &mut held.anchor);
        let joined = self.sender.emitter.join(others.chain([&mut self.anchor]));
        self.anchored_to(joined, emit)
    }

    /// Anchors what `emit` emits to nothing, so that losing it replays nothing.
    pub fn without_anchors<R>(&mut self, emit: impl FnOnce(&mut Self) -> R) -> R {
        self.anchored_to(Anchor::default(), emit)
    }

    /// `result`, unless an emit has been refused since the last verdict.
    #[doc(hidden)]
    pub fn verdict(&mut self, result: anyhow::Result<()>) -> anyhow::Result<()> {
        self.sender.verdict(result)
    }

    fn anchored_to<R>(&mut self, anchor: Anchor, emit: impl FnOnce(&mut Self) -> R) -> R {
        // Counted as held, so that a panic in `emit` has the trees of both anchors replayed.
        self.held += 1;
        let outer = mem::replace(&mut self.anchor, anchor);
        let result = emit(self);
        let inner = mem::replace(&mut self.anchor, outer);
        self.sender.emitter.ack(&inner);
        self.held = self.held.saturating_sub(1);
        result
    }

    fn release(&mut self, held: &Held) -> &mut Tally {
        self.held = self.held.saturating_sub(1);
        let input = if held.input < self.tallies.len() { held.input } else { 0 };
        &mut self.tallies[input]
    }
}

impl StreamOutput<'_> {
    /// Sends to this task alone. It must have a direct grouping on the stream.
    #[inline]
    pub fn direct(self, task: TaskId) -> Self {
        Self { direct: Some(task), ..self }
    }

    /// As [`Output::emit`].
    #[inline]
    pub fn emit(self, values: impl Values) {
        let Self { out: Output { sender, anchor, .. }, stream: Some(stream), direct } = self else {
            return;
        };
        sender.checked(stream, direct, values.field_count(), |emitter, stream| {
            emitter.emit(stream, direct, anchor, &values)
        });
    }
}

impl Tally {
    pub fn new(metrics: &Registry, source: &str, stream: &str) -> Self {
        let counters =
            [metrics.received(source, stream), metrics.acked(stream), metrics.failed(stream)];
        Self { counters, ..Self::default() }
    }

    /// For a spout, which receives nothing.
    pub fn of_trees(metrics: &Registry, stream: &str) -> Self {
        let counters = [Counter::default(), metrics.acked(stream), metrics.failed(stream)];
        Self { counters, ..Self::default() }
    }

    pub fn publish(&mut self) {
        let counts = [&mut self.received, &mut self.acked, &mut self.failed].map(mem::take);
        let changed = self.counters.iter().zip(counts).filter(|(_, count)| *count > 0);
        changed.for_each(|(counter, count)| counter.add(count));
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Output").field("held", &self.held).finish_non_exhaustive()
    }
}
