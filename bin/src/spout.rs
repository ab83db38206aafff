//! Ready-made spouts, and the rest of a spout's output.
//!
//! Each emits its items on the default stream, keeps them until they are acked, and emits again
//! those that fail. They keep them in memory, so after a crash it is up to their source to give
//! them again. An item that cannot be emitted is skipped with a task error, since no replay
//! would mend it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, SendError, SyncSender, TryRecvError};
use std::task::{self, Poll, Waker};

use anyhow::Context as _;
pub use jstorm_worker::rust::SpoutStreamOutput;

use crate::value::Values;
use crate::{Error, Next, Result, Spout, SpoutOutput, TopologyContext};

/// A spout that emits these items, and is then [done](Next::Done). Every task of the component
/// runs its own iterator.
pub fn from_iter<T: Values>(items: impl IntoIterator<Item = T>) -> impl Spout<Id = T> {
    from_results(items.into_iter().map(Ok::<T, Error>))
}

/// As [`from_iter`], for items that may be errors. An error is stored as a task error, and the
/// spout goes on to the next item.
pub fn from_results<T: Values, E: Into<Error>>(
    items: impl IntoIterator<Item = Result<T, E>>,
) -> impl Spout<Id = T> {
    let mut items = items.into_iter();
    Replaying::new(move || Poll::Ready(items.next().map(|item| item.map_err(Into::into))))
}

/// A spout that polls an async source, such as `|cx| receiver.poll_recv(cx)` for a Tokio channel.
/// It sleeps while that is pending, and is done at `None`.
pub fn from_poll<T: Values, F: FnMut(&mut task::Context<'_>) -> Poll<Option<T>>>(
    context: &TopologyContext,
    mut poll: F,
) -> impl Spout<Id = T> + use<T, F> {
    let waker = context.waker();
    Replaying::new(move || poll(&mut task::Context::from_waker(&waker)).map(|item| item.map(Ok)))
}

/// A spout that other threads feed, through a queue of `capacity` items. It sleeps while that is
/// empty, and is done when every sender is gone.
pub fn channel<T: Values>(
    context: &TopologyContext,
    capacity: usize,
) -> (Sender<T>, impl Spout<Id = T> + use<T>) {
    let (queue, receiver) = mpsc::sync_channel(capacity.max(1));
    let spout = Replaying::new(move || match receiver.try_recv() {
        Err(TryRecvError::Empty) => Poll::Pending,
        received => Poll::Ready(received.ok().map(Ok)),
    });
    (Sender { queue, waker: WakesOnDrop(context.waker()) }, spout)
}

/// Feeds the spout of a [`channel`].
#[derive(Debug)]
pub struct Sender<T> {
    queue: SyncSender<T>,
    /// Dropped after the queue, so that the spout then finds it closed.
    waker: WakesOnDrop,
}

impl<T> Sender<T> {
    /// Queues an item and wakes the spout. Blocks while the queue is full, and gives the item
    /// back once the spout is gone.
    pub fn send(&self, item: T) -> Result<(), SendError<T>> {
        self.queue.send(item).inspect(|()| self.waker.0.wake_by_ref())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), waker: self.waker.clone() }
    }
}

#[derive(Debug, Clone)]
struct WakesOnDrop(Waker);

impl Drop for WakesOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

struct Replaying<T, F> {
    /// Dropped at its end, since a source need not bear being polled past that.
    source: Option<F>,
    failed: VecDeque<T>,
}

impl<T, F: FnMut() -> Poll<Option<Result<T>>>> Replaying<T, F> {
    fn new(source: F) -> Self {
        Self { source: Some(source), failed: VecDeque::new() }
    }
}

impl<T: Values, F: FnMut() -> Poll<Option<Result<T>>>> Spout for Replaying<T, F> {
    type Id = T;

    #[inline]
    fn next_tuple(&mut self, out: &mut SpoutOutput<T>) -> Result<Next> {
        let item = match self.failed.pop_front() {
            Some(item) => item,
            None => match self.source.as_mut().map(|source| source()) {
                Some(Poll::Ready(Some(Ok(item)))) => item,
                Some(Poll::Ready(Some(Err(error)))) => {
                    out.report_error(error);
                    return Ok(Next::Continue);
                }
                Some(Poll::Pending) => return Ok(Next::Wait),
                Some(Poll::Ready(None)) | None => {
                    self.source = None;
                    return Ok(Next::Done);
                }
            },
        };
        out.try_emit_as_id(item).context("an item is skipped")?;
        Ok(Next::Continue)
    }

    fn fail(&mut self, item: T) -> Result<()> {
        self.failed.push_back(item);
        Ok(())
    }
}
