//! What a spout emits through.
#![warn(missing_docs)]

use std::fmt;

use jstorm_common::cluster::TaskId;

use super::sender::{EmitError, Found, Sender};
use crate::engine::Root;
use crate::tuple::{Anchor, Values};

/// A spout's way out.
///
/// An emit that does not suit its stream, such as one with too few fields, is not sent. Its id
/// is failed, and the call counts as having returned an error. To handle that yourself, use the
/// `try_` methods.
pub struct SpoutOutput<Id> {
    pub(super) sender: Sender,
    pub(super) acking: bool,
    /// By the slot of their root.
    pub(super) open: Vec<Option<OpenTree<Id>>>,
    /// Ids that opened no tree, each with its stream if the tuple was sent.
    pub(super) untracked: Vec<(Id, Option<usize>)>,
    pub(super) has_emitted: bool,
}

pub(super) struct OpenTree<Id> {
    pub id: Id,
    pub stream: usize,
    /// An earlier instance of the spout has emitted it.
    pub inherited: bool,
}

/// The stream of a tuple that was sent, and its root if it is tracked.
type Sent = (usize, Option<Root>);

/// One of a spout's streams, from [`SpoutOutput::stream`].
#[derive(Debug)]
#[must_use = "nothing is sent until `emit`"]
pub struct SpoutStreamOutput<'a, Id> {
    out: &'a mut SpoutOutput<Id>,
    stream: Found,
    direct: Option<TaskId>,
}

impl<Id> SpoutOutput<Id> {
    pub(super) fn new(sender: Sender, acking: bool) -> Self {
        Self { sender, acking, open: Vec::new(), untracked: Vec::new(), has_emitted: false }
    }

    /// Emits on the default stream, and never hears of the tuple again. Blocks while a receiver
    /// has no room.
    #[inline]
    pub fn emit(&mut self, values: impl Values) {
        self.default_stream().emit(values);
    }

    /// Emits a tuple whose tree is tracked. `id` comes back once, to `ack` or to `fail`. With
    /// acking off, it is acked as soon as `next_tuple` returns.
    #[inline]
    pub fn emit_with_id(&mut self, values: impl Values, id: Id) {
        self.default_stream().emit_with_id(values, id);
    }

    /// Emits a tracked tuple that is its own id, so that `fail` is given what to emit again.
    #[inline]
    pub fn emit_as_id(&mut self, values: Id)
    where
        Id: Values,
    {
        self.default_stream().emit_as_id(values);
    }

    /// As [`emit`](Self::emit), but a refusal is returned and has no other effect.
    #[inline]
    pub fn try_emit(&mut self, values: impl Values) -> Result<(), EmitError> {
        self.default_stream().try_emit(values)
    }

    /// As [`emit_with_id`](Self::emit_with_id), but a refusal is returned and `id` is dropped.
    #[inline]
    pub fn try_emit_with_id(&mut self, values: impl Values, id: Id) -> Result<(), EmitError> {
        self.default_stream().try_emit_with_id(values, id)
    }

    /// As [`emit_as_id`](Self::emit_as_id), but a refusal is returned and the tuple is dropped.
    #[inline]
    pub fn try_emit_as_id(&mut self, values: Id) -> Result<(), EmitError>
    where
        Id: Values,
    {
        self.default_stream().try_emit_as_id(values)
    }

    /// Logs a problem and stores it as a task error, without the rest that follows `Err`.
    pub fn report_error(&self, error: impl fmt::Display) {
        self.sender.report(error);
    }

    /// Chooses a named stream: `out.stream("audit").emit([line])`.
    #[inline]
    pub fn stream(&mut self, name: &str) -> SpoutStreamOutput<'_, Id> {
        let stream = self.sender.find(name);
        SpoutStreamOutput { out: self, stream, direct: None }
    }

    /// A component's tasks right now, in ascending order, for direct emits.
    pub fn tasks_of(&self, component: &str) -> &[TaskId] {
        self.sender.plan.tasks_of(component)
    }

    #[inline]
    fn default_stream(&mut self) -> SpoutStreamOutput<'_, Id> {
        let stream = self.sender.find_default();
        SpoutStreamOutput { out: self, stream, direct: None }
    }
}

impl<Id> SpoutStreamOutput<'_, Id> {
    /// Sends to this task alone. It must have a direct grouping on the stream.
    #[inline]
    pub fn direct(self, task: TaskId) -> Self {
        Self { direct: Some(task), ..self }
    }

    /// As [`SpoutOutput::emit`].
    #[inline]
    pub fn emit(mut self, values: impl Values) {
        if let Err(error) = self.send(&values, false) {
            self.out.sender.spoil(error);
        }
    }

    /// As [`SpoutOutput::emit_with_id`].
    #[inline]
    pub fn emit_with_id(mut self, values: impl Values, id: Id) {
        let sent = self.send(&values, self.out.acking);
        self.keep_or_fail(id, sent);
    }

    /// As [`SpoutOutput::emit_as_id`].
    #[inline]
    pub fn emit_as_id(mut self, values: Id)
    where
        Id: Values,
    {
        let sent = self.send(&values, self.out.acking);
        self.keep_or_fail(values, sent);
    }

    /// As [`SpoutOutput::try_emit`].
    #[inline]
    pub fn try_emit(mut self, values: impl Values) -> Result<(), EmitError> {
        self.send(&values, false).map(drop)
    }

    /// As [`SpoutOutput::try_emit_with_id`].
    #[inline]
    pub fn try_emit_with_id(mut self, values: impl Values, id: Id) -> Result<(), EmitError> {
        self.send(&values, self.out.acking).map(|sent| self.keep(id, sent))
    }

    /// As [`SpoutOutput::try_emit_as_id`].
    #[inline]
    pub fn try_emit_as_id(mut self, values: Id) -> Result<(), EmitError>
    where
        Id: Values,
    {
        self.send(&values, self.out.acking).map(|sent| self.keep(values, sent))
    }

    #[inline]
    fn send(&mut self, values: &impl Values, tracked: bool) -> Result<Sent, EmitError> {
        let (index, direct) = (*self.stream.as_ref().map_err(EmitError::clone)?, self.direct);
        self.out.has_emitted = true;
        self.out.sender.checked(index, direct, values.field_count(), |emitter, stream| {
            if tracked {
                emitter.emit_root(stream, direct, values).map(|root| (index, Some(root)))
            } else {
                emitter.emit(stream, direct, &mut Anchor::default(), values).map(|()| (index, None))
            }
        })
    }

    #[inline]
    fn keep_or_fail(self, id: Id, sent: Result<Sent, EmitError>) {
        match sent {
            Ok(sent) => self.keep(id, sent),
            Err(error) => {
                self.out.sender.spoil(error);
                self.out.untracked.push((id, None));
            }
        }
    }

    #[inline]
    fn keep(self, id: Id, (stream, root): Sent) {
        let Some(root) = root else { return self.out.untracked.push((id, Some(stream))) };
        if root.slot() >= self.out.open.len() {
            self.out.open.resize_with(root.slot() + 1, || None);
        }
        self.out.open[root.slot()] = Some(OpenTree { id, stream, inherited: false });
    }
}

impl<Id> fmt::Debug for SpoutOutput<Id> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("SpoutOutput").field("acking", &self.acking).finish_non_exhaustive()
    }
}
