//! An input whose ack is put off.
#![warn(missing_docs)]

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::metrics::Sample;
use crate::tuple::Anchor;

/// Keeps an input's tree open past `execute`, until it is given to [`ack`](super::Output::ack) or
/// [`fail`](super::Output::fail) in the same task.
///
/// Dropping it fails the input and stores an error, once the bolt next returns from a call.
#[derive(Debug)]
#[must_use = "the tuple is replayed unless this is acked"]
pub struct Held {
    pub(super) anchor: Anchor,
    input: usize,
    pub(super) sample: Option<Sample>,
    /// `None` once it is released.
    dropped: Option<Arc<Dropped>>,
}

/// Where a task's dropped `Held`s wait to be failed, each with its tally.
#[derive(Debug, Default)]
pub(super) struct Dropped {
    any: AtomicBool,
    inputs: Mutex<Vec<(Anchor, usize)>>,
}

impl Held {
    pub(super) fn new(
        anchor: Anchor,
        input: usize,
        sample: Option<Sample>,
        dropped: &Arc<Dropped>,
    ) -> Self {
        Self { anchor, input, sample, dropped: Some(dropped.clone()) }
    }

    pub(super) fn release(mut self) -> (Anchor, usize) {
        self.dropped = None;
        (mem::take(&mut self.anchor), self.input)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(dropped) = &self.dropped {
            dropped.inputs.lock().push((mem::take(&mut self.anchor), self.input));
            dropped.any.store(true, Ordering::Release);
        }
    }
}

impl Dropped {
    pub fn take(&self) -> Vec<(Anchor, usize)> {
        let any = self.any.swap(false, Ordering::Acquire);
        if any { mem::take(&mut *self.inputs.lock()) } else { Vec::new() }
    }
}
