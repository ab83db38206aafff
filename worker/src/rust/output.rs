//! What a bolt emits, holds and acks through.
#![warn(missing_docs)]

use std::sync::Arc;
use std::{fmt, mem};

use jstorm_common::cluster::TaskId;

use super::held::{Dropped, Held};
use super::sender::{EmitError, Found, Sender};
use crate::metrics::{Counter, Registry, Sample};
use crate::tuple::{Anchor, Values};

/// A bolt's way out. Everything emitted in `execute` is anchored to the input, so the input's
/// spout hears `ack` only once that has been processed too.
///
/// An emit that does not suit its stream, such as one with too few fields, is not sent. It makes
/// the call count as having returned an error: its anchors fail, and so does what the call acks
/// from then on. To handle that yourself, use [`try_emit`](Self::try_emit).
pub struct Output {
    pub(super) sender: Sender,
    /// What emits are anchored to.
    pub(super) anchor: Anchor,
    /// The tally of the input being executed. The first belongs to no input.
    pub(super) input: usize,
    pub(super) fate: Fate,
    /// Set while the input being executed is timed, until it is held.
    pub(super) sample: Option<Sample>,
    pub(super) tallies: Vec<Tally>,
    /// How many `Held`s are neither acked nor failed.
    pub(super) held: u64,
    dropped: Arc<Dropped>,
    /// The anchors that `anchor` stands in for. They are kept here so that a panic finds them.
    outer: Vec<Anchor>,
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

/// One of a bolt's streams, from [`Output::stream`].
#[derive(Debug)]
#[must_use = "nothing is sent until `emit`"]
pub struct StreamOutput<'a> {
    out: &'a mut Output,
    stream: Found,
    direct: Option<TaskId>,
}

impl Output {
    pub(super) fn new(sender: Sender) -> Self {
        let tallies = vec![Tally::default()];
        Self {
            sender,
            anchor: Anchor::default(),
            input: 0,
            fate: Fate::Done,
            sample: None,
            tallies,
            held: 0,
            dropped: Arc::default(),
            outer: Vec::new(),
        }
    }

    /// Emits on the default stream: `out.emit((word, count))`, or `out.emit([word])` for one
    /// field. Blocks while a receiver has no room.
    #[inline]
    pub fn emit(&mut self, values: impl Values) {
        let stream = self.sender.find_default();
        StreamOutput { out: self, stream, direct: None }.emit(values);
    }

    /// As [`emit`](Self::emit), but a refusal is returned and has no other effect.
    #[inline]
    pub fn try_emit(&mut self, values: impl Values) -> Result<(), EmitError> {
        let stream = self.sender.find_default();
        StreamOutput { out: self, stream, direct: None }.try_emit(values)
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
        let anchor = self.sender.emitter.fork(&mut self.anchor);
        Held::new(anchor, self.input, self.sample.take(), &self.dropped)
    }

    /// Says that a held input has been processed.
    pub fn ack(&mut self, held: Held) {
        self.answer(held, self.sender.refusal.is_none());
    }

    /// Has a held input replayed.
    pub fn fail(&mut self, held: Held) {
        self.answer(held, false);
    }

    /// Has the input being executed replayed, without storing an error as `Err` would. Inside
    /// [`with_anchors`](Self::with_anchors) those inputs are replayed too, and in a windowed bolt
    /// the whole window is.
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

    /// Logs a problem and stores it as a task error, without failing any tuple.
    pub fn report_error(&self, error: impl fmt::Display) {
        self.sender.report(error);
    }

    /// Fails the `Held`s that have been dropped. Tells whether any was in a tree.
    pub(super) fn fail_dropped(&mut self) -> bool {
        let dropped = self.dropped.take();
        let tracked = dropped.iter().any(|(anchor, _)| anchor.is_tracked());
        dropped.into_iter().for_each(|input| self.settle(input, false));
        tracked
    }

    /// Fails every anchor of a call that has panicked.
    pub(super) fn abandon_call(&mut self) {
        self.sample = None;
        for anchor in self.outer.drain(..).chain([mem::take(&mut self.anchor)]) {
            self.sender.emitter.fail(&anchor);
        }
    }

    fn anchored_to<R>(&mut self, anchor: Anchor, emit: impl FnOnce(&mut Self) -> R) -> R {
        let (depth, failed_before) = (self.outer.len(), self.fate == Fate::Failed);
        self.outer.push(mem::replace(&mut self.anchor, anchor));
        let result = emit(self);
        // Anything deeper is left from a panic that the bolt has caught, and will time out.
        let outer = self.outer.drain(depth..).next().expect("it was pushed above");
        let inner = mem::replace(&mut self.anchor, outer);
        if self.sender.refusal.is_some() || (self.fate == Fate::Failed && !failed_before) {
            self.sender.emitter.fail(&inner);
        } else {
            self.sender.emitter.ack(&inner);
        }
        result
    }

    fn answer(&mut self, held: Held, acked: bool) {
        if let Some(sample) = held.sample {
            self.sender.timing().processed(sample.elapsed(), sample.weight);
        }
        self.settle(held.release(), acked);
    }

    fn settle(&mut self, (anchor, input): (Anchor, usize), acked: bool) {
        self.held = self.held.saturating_sub(1);
        let input = if input < self.tallies.len() { input } else { 0 };
        if acked {
            self.sender.emitter.ack(&anchor);
            self.tallies[input].acked += 1;
        } else {
            self.sender.emitter.fail(&anchor);
            self.tallies[input].failed += 1;
        }
    }
}

/// Runs `work` as a call of its own whose inputs are `held`, and tells whether it went well. The
/// input being executed has no part in it. An error is stored.
pub fn attempt<'a>(
    out: &mut Output,
    held: impl IntoIterator<Item = &'a mut Held>,
    work: impl FnOnce(&mut Output) -> anyhow::Result<()>,
) -> bool {
    let fate = mem::replace(&mut out.fate, Fate::Done);
    let joined = out.sender.emitter.join(held.into_iter().map(|held| &mut held.anchor));
    let result = out.anchored_to(joined, work);
    let failed = mem::replace(&mut out.fate, fate) == Fate::Failed;
    out.sender.verdict(result).map_err(|error| out.report_error(error)).is_ok() && !failed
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
        let Self { out, stream, direct } = self;
        if let Err(error) = (StreamOutput { out: &mut *out, stream, direct }).try_emit(values) {
            out.sender.spoil(error);
        }
    }

    /// As [`Output::try_emit`].
    #[inline]
    pub fn try_emit(self, values: impl Values) -> Result<(), EmitError> {
        let Self { out: Output { sender, anchor, .. }, stream, direct } = self;
        sender.checked(stream?, direct, values.field_count(), |emitter, stream| {
            emitter.emit(stream, direct, anchor, &values)
        })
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
