//! The tracked tuples that a bolt's child has been sent and has not yet settled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::metrics::{Counter, Registry, Sample};
use crate::tuple::{Anchor, Emitter};

/// A tuple that the child has yet to ack or fail.
pub struct Input {
    pub anchor: Anchor,
    pub origin: Arc<Origin>,
    pub sample: Option<Sample>,
}

/// The stream that a tuple came on, with its counters.
pub struct Origin {
    pub component: String,
    pub stream: String,
    pub received: Counter,
    acked: Counter,
    failed: Counter,
}

impl Input {
    pub fn ack(self, emitter: &mut Emitter) {
        self.origin.acked.increment();
        emitter.ack(&self.anchor);
    }

    pub fn fail(self, emitter: &mut Emitter) {
        self.origin.failed.increment();
        emitter.fail(&self.anchor);
    }
}

impl Origin {
    pub fn new(component: &str, stream: &str, metrics: &Registry) -> Self {
        Self {
            component: component.to_owned(),
            stream: stream.to_owned(),
            received: metrics.received(component, stream),
            acked: metrics.acked(stream),
            failed: metrics.failed(stream),
        }
    }
}

/// An id that was never sent, or that was settled before.
pub struct Unknown;

pub struct Inputs {
    open: HashMap<i64, Input>,
    newest: i64,
    /// Ids up to this one need no tracking: they belong to no tree, or to one that has timed out.
    forgotten: i64,
    /// The newest id at some moment, and that moment.
    mark: (i64, Instant),
}

impl Inputs {
    pub fn new(now: Instant) -> Self {
        Self { open: HashMap::default(), newest: 0, forgotten: 0, mark: (0, now) }
    }

    pub fn extend(&mut self, inputs: impl Iterator<Item = (i64, Input)>) {
        self.open.extend(inputs.inspect(|(id, _)| self.newest = *id));
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Input> {
        self.open.drain().map(|(_, input)| input)
    }

    pub fn knows(&self, id: i64) -> bool {
        id <= self.forgotten || self.open.contains_key(&id)
    }

    pub fn take(&mut self, id: i64) -> Result<Option<Input>, Unknown> {
        if self.knows(id) { Ok(self.open.remove(&id)) } else { Err(Unknown) }
    }

    /// Calls `emit` with an anchor in the trees of all of `ids`.
    pub fn with_anchor<T>(
        &mut self,
        ids: &[i64],
        emitter: &mut Emitter,
        emit: impl FnOnce(&mut Emitter, &mut Anchor) -> T,
    ) -> T {
        if let [id] = ids
            && let Some(input) = self.open.get_mut(id)
        {
            return emit(emitter, &mut input.anchor);
        }
        let mut parents: Vec<_> = ids.iter().filter_map(|id| self.open.remove_entry(id)).collect();
        let mut joined = emitter.join(parents.iter_mut().map(|(_, input)| &mut input.anchor));
        self.open.extend(parents);
        let outcome = emit(emitter, &mut joined);
        emitter.ack(&joined);
        outcome
    }

    /// Keeps a child that never acks from filling the worker's memory.
    pub fn forget_old(&mut self, now: Instant, tree_lifetime: Duration) {
        if now - self.mark.1 > tree_lifetime * 2 {
            self.forgotten = std::mem::replace(&mut self.mark, (self.newest, now)).0;
            self.open.retain(|&id, _| id > self.forgotten);
        }
    }
}
