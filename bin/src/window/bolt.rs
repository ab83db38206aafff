//! The bolt that holds a window's tuples.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use jstorm_worker::engine::{MESSAGE_TIMEOUT_DEFAULT, MESSAGE_TIMEOUT_KEY};
use jstorm_worker::rust::attempt;

use super::{Shape, Window, WindowedBolt, Windows};
use crate::topology::Budget;
use crate::value::Value;
use crate::{Bolt, Clock, Error, Held, Output, OwnedTuple, Result, TopologyContext, Tuple};

pub(crate) struct Windowed<B> {
    bolt: B,
    windows: Windows,
    clock: Clock,
    entries: VecDeque<Entry>,
    /// How many of the newest entries have been in no window yet.
    added: usize,
    /// How long a count window may hold a tuple.
    patience: Duration,
    started: Instant,
    /// The time of the last tick, which stands for the present so that no tuple reads the clock.
    now: Instant,
    system_now: SystemTime,
}

struct Entry {
    tuple: OwnedTuple,
    hold: Hold,
    key: String,
    came: Instant,
}

struct Hold {
    held: Option<Held>,
    failed: bool,
}

/// The entries of one key.
#[derive(Default)]
struct Part<'a> {
    tuples: Vec<&'a OwnedTuple>,
    holds: Vec<&'a mut Hold>,
    seen: usize,
}

impl<B: WindowedBolt> Windowed<B> {
    pub fn new(
        bolt: B,
        windows: Windows,
        budget: Budget,
        context: &TopologyContext,
    ) -> Result<Self> {
        // Read here, because the cluster or the command line may have set it.
        let timeout = context.config().get(MESSAGE_TIMEOUT_KEY)?;
        let timeout = timeout.map_or(Ok(MESSAGE_TIMEOUT_DEFAULT), Duration::try_from_secs_f64)?;
        let patience = budget.count_window_share(timeout).map_err(Error::msg)?;
        let (clock, entries) = (context.clock(), VecDeque::new());
        let (now, system_now) = (clock.now(), clock.system_time());
        Ok(Self {
            bolt,
            windows,
            clock,
            entries,
            added: 0,
            patience,
            started: now,
            now,
            system_now,
        })
    }

    /// How many entries are at least this old.
    fn older_than(&self, age: Duration) -> usize {
        self.entries.partition_point(|entry| self.now - entry.came >= age)
    }

    fn evict(&mut self, count: usize, out: &mut Output) {
        let leaving = self.entries.drain(..count);
        leaving.filter_map(|entry| entry.hold.held).for_each(|held| out.ack(held));
    }

    fn slide_by_count(&mut self, length: usize, slide: usize, out: &mut Output) {
        self.slide(self.entries.len().saturating_sub(length - slide), out);
    }

    /// Executes the window, then acks its first `leaving` tuples.
    fn slide(&mut self, leaving: usize, out: &mut Output) {
        let Some(oldest) = self.entries.front() else { return };
        let length = self.windows.time_held().min(self.now - self.started);
        let (start, end) = (self.system_now - length.max(self.now - oldest.came), self.system_now);
        let seen = self.entries.len() - std::mem::take(&mut self.added);
        let split_by = self.windows.split_field();
        let (mut parts, mut positions) = (Vec::<Part<'_>>::new(), HashMap::new());
        for (index, Entry { tuple, hold, key, .. }) in self.entries.iter_mut().enumerate() {
            let position = split_by.map_or(0, |_| *positions.entry(&**key).or_insert(parts.len()));
            if position == parts.len() {
                parts.push(Part::default());
            }
            let part = &mut parts[position];
            part.tuples.push(tuple);
            part.holds.push(hold);
            part.seen += usize::from(index < seen);
        }
        for Part { tuples, mut holds, seen } in parts {
            let window = Window { tuples, seen, split_by, start, end };
            let anchors = holds.iter_mut().filter_map(|hold| hold.held.as_mut());
            if !attempt(out, anchors, |out| self.bolt.execute(&window, out)) {
                for hold in holds {
                    hold.failed = hold.held.take().map(|held| out.fail(held)).is_some();
                }
            }
        }
        self.evict(leaving, out);
        // What failed comes again, and must not be in the window twice.
        self.entries.retain(|entry| !entry.hold.failed);
    }
}

impl<B: WindowedBolt> Bolt for Windowed<B> {
    fn execute(&mut self, input: &Tuple<'_>, out: &mut Output) -> Result<()> {
        let key = match self.windows.split_field().map(|field| input.get(field)).transpose()? {
            None => String::new(),
            // JSON has no word for these that tells them from null.
            Some(Value::Double(number)) if !number.is_finite() => number.to_string(),
            Some(Value::Float(number)) if !number.is_finite() => number.to_string(),
            Some(key) => key.to_string(),
        };
        let hold = Hold { held: Some(out.hold()), failed: false };
        self.entries.push_back(Entry { tuple: input.to_owned(), hold, key, came: self.now });
        self.added += 1;
        if let Shape::Count { length, slide } = self.windows.shape
            && self.added == slide
        {
            self.slide_by_count(length, slide, out);
        }
        Ok(())
    }

    /// Goes by the clock, since a busy task misses ticks.
    fn tick(&mut self, out: &mut Output) -> Result<()> {
        (self.now, self.system_now) = (self.clock.now(), self.clock.system_time());
        let seen = self.entries.len() - self.added;
        match self.windows.shape {
            // Half a slide absorbs the jitter of ticks.
            Shape::Time { length, slide } => {
                self.evict(self.older_than(length + slide / 2).min(seen), out);
                self.slide(self.older_than(length - slide / 2), out);
            }
            Shape::Count { length, slide } => {
                if self.older_than(self.patience) > seen {
                    self.slide_by_count(length, slide, out);
                }
                let due = self.older_than(self.patience);
                let newest_first = self.entries.range_mut(..due).rev();
                newest_first
                    .map_while(|entry| entry.hold.held.take())
                    .for_each(|held| out.ack(held));
            }
        }
        Ok(())
    }

    fn cleanup(&mut self) -> Result<()> {
        self.bolt.cleanup()
    }
}
