//! The trait of components that bring tuples in.
#![warn(missing_docs)]

use std::time::Duration;

use anyhow::Result;

use super::spout_output::SpoutOutput;

/// A source of tuples. Each task has its own instance, made and called on one thread, so a spout
/// need not be `Send`.
///
/// If a method panics, the panic is stored as a task error and the instance is replaced by a new
/// one. That hears no `ack` for the old one's ids, but does hear `fail`, so that it can replay them.
pub trait Spout {
    /// What the spout knows a tuple by. It is kept in this task, handed back to `ack` or `fail`
    /// and never sent, so it can be anything, the record itself included.
    type Id;

    /// Emits whatever is ready, usually one tuple, and says when to be called again.
    ///
    /// It may block, and what it has emitted still leaves, but `ack`, `fail` and `close` wait
    /// for it. After `Err`, which is stored as a task error, it rests: for a millisecond at
    /// first, and up to a second while errors go on.
    fn next_tuple(&mut self, out: &mut SpoutOutput<Self::Id>) -> Result<Next>;

    /// The tuple and everything anchored to it have been processed.
    fn ack(&mut self, id: Self::Id) -> Result<()> {
        let _ = id;
        Ok(())
    }

    /// Part of the tuple's tree has failed, timed out or gone with a worker. To replay the tuple,
    /// emit it again from `next_tuple`, which is called next.
    fn fail(&mut self, id: Self::Id) -> Result<()> {
        let _ = id;
        Ok(())
    }

    /// Called before the first `next_tuple`, and when the topology is resumed.
    fn activate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called when the topology is paused. Acks and fails go on.
    fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called when the task is stopped in good order. A crash skips it, and so does a spout that
    /// stays blocked in `next_tuple` for another second.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// When a spout wants `next_tuple` to be called again. The call may come earlier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// At once. Calls that emit nothing are spaced out, to at most 10 ms.
    Continue,
    /// When its [waker](super::TopologyContext::waker) is woken, or after an ack or a fail.
    Wait,
    /// After this long, or when its waker is woken or a tuple fails.
    After(Duration),
    /// Only after a fail, since the source has ended. A local run ends once every spout has
    /// said this and all tuples are processed.
    Done,
}

impl<S: Spout + ?Sized> Spout for Box<S> {
    type Id = S::Id;

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutOutput<S::Id>) -> Result<Next> {
        (**self).next_tuple(out)
    }

    fn ack(&mut self, id: S::Id) -> Result<()> {
        (**self).ack(id)
    }

    fn fail(&mut self, id: S::Id) -> Result<()> {
        (**self).fail(id)
    }

    fn activate(&mut self) -> Result<()> {
        (**self).activate()
    }

    fn deactivate(&mut self) -> Result<()> {
        (**self).deactivate()
    }

    fn close(&mut self) -> Result<()> {
        (**self).close()
    }
}
