//! Tumbling and sliding windows, as a bolt that holds its inputs.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::ensure;

use crate::topology::{DEFAULT_TIMEOUT, TIMEOUT_KEY};
use crate::value::Value;
use crate::{Bolt, Context, Held, Output, OwnedTuple, Result, Tuple};

/// How often a count window looks for tuples that are about to time out.
const COUNT_WINDOW_TICK: Duration = Duration::from_millis(100);

/// Processes tuples a window at a time. See [`set_windowed_bolt`](crate::TopologyBuilder::set_windowed_bolt).
pub trait WindowedBolt {
    /// Handles one window, which is never empty. What it emits is anchored to every tuple of the
    /// window. `Err` fails them all.
    fn execute(&mut self, window: &Window<'_>, out: &mut Output) -> Result<()>;

    /// Called when the task is stopped in good order. Unfinished windows are not executed.
    fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The tuples of one window, oldest first.
#[derive(Debug)]
pub struct Window<'a>(Vec<&'a OwnedTuple>);

impl<'a> Window<'a> {
    /// The tuples.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Tuple<'a>> + ExactSizeIterator {
        self.0.iter().map(|tuple| tuple.as_tuple())
    }

    /// How many there are.
    #[expect(clippy::len_without_is_empty, reason = "a window is never empty")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The oldest tuple.
    pub fn first(&self) -> Tuple<'a> {
        self.0[0].as_tuple()
    }
}

/// How a task cuts its input into windows. Time is that of arrival, counted from the task's start.
///
/// A tuple is acked once it has left its last window. One that waits half the message timeout in
/// a count window is acked early and stays there, since a replay would count it twice.
#[derive(Debug, Clone)]
pub struct Windows {
    shape: Shape,
    split_by: Option<String>,
}

#[derive(Debug, Clone, Copy)]
enum Shape {
    Count { length: usize, slide: usize },
    Time { length: Duration, slide: Duration },
}

impl Windows {
    /// Each `length` tuples make a window.
    pub fn tumbling_count(length: usize) -> Self {
        Self::sliding_count(length, length)
    }

    /// After every `slide` tuples, the last `length`, or all so far, make a window.
    pub fn sliding_count(length: usize, slide: usize) -> Self {
        Self { shape: Shape::Count { length, slide }, split_by: None }
    }

    /// The tuples of each `length` of time make a window.
    pub fn tumbling_time(length: Duration) -> Self {
        Self::sliding_time(length, length)
    }

    /// Every `slide`, the tuples of the last `length` make a window. `length` must be a multiple
    /// of `slide`.
    pub fn sliding_time(length: Duration, slide: Duration) -> Self {
        Self { shape: Shape::Time { length, slide }, split_by: None }
    }

    /// Executes each window in parts, one for each value of `field`. A result for each key is
    /// then anchored to that key's tuples alone, which is far cheaper.
    #[must_use]
    pub fn split_by(self, field: impl Into<String>) -> Self {
        Self { split_by: Some(field.into()), ..self }
    }

    pub(crate) fn split_field(&self) -> Option<&str> {
        self.split_by.as_deref()
    }

    pub(crate) fn problem(&self) -> Option<&'static str> {
        let whole_millis =
            |time: Duration| !time.is_zero() && time.subsec_nanos().is_multiple_of(1_000_000);
        match self.shape {
            Shape::Count { length, slide } if !(1..=length).contains(&slide) => {
                Some("needs a window whose slide is from 1 to its length")
            }
            Shape::Time { length, slide }
                if !(whole_millis(length)
                    && whole_millis(slide)
                    && length.as_millis() % slide.as_millis() == 0) =>
            {
                Some(
                    "needs a window whose length is a multiple of its slide, in whole milliseconds",
                )
            }
            _ => None,
        }
    }

    pub(crate) fn tick(&self) -> Duration {
        match self.shape {
            Shape::Count { .. } => COUNT_WINDOW_TICK,
            Shape::Time { slide, .. } => slide,
        }
    }

    /// How long a tree must be able to stay open here.
    pub(crate) fn time_held(&self) -> Duration {
        match self.shape {
            Shape::Count { .. } => Duration::ZERO,
            Shape::Time { length, .. } => length,
        }
    }
}

pub(crate) struct Windowed<B> {
    bolt: B,
    windows: Windows,
    context: Context,
    entries: VecDeque<Entry>,
    ticks: u64,
    /// A tuple leaves a time window, or is acked early in a count window, after this many ticks.
    ticks_held: u64,
    since_slide: usize,
}

struct Entry {
    tuple: OwnedTuple,
    hold: Hold,
    key: String,
    tick: u64,
}

struct Hold {
    held: Option<Held>,
    failed: bool,
}

impl<B: WindowedBolt> Windowed<B> {
    pub fn new(bolt: B, windows: Windows, context: &Context) -> Result<Self> {
        let timeout = context.config().get_or(TIMEOUT_KEY, DEFAULT_TIMEOUT.as_secs_f64())?;
        let timeout = Duration::try_from_secs_f64(timeout)?;
        let held = match windows.shape {
            Shape::Count { .. } => timeout / 2,
            Shape::Time { length, .. } => length,
        };
        ensure!(
            held < timeout,
            "its window of {held:?} outlasts the message timeout; raise {TIMEOUT_KEY}"
        );
        let ticks_held = (held.as_millis() / windows.tick().as_millis()).max(1) as u64;
        let context = context.clone();
        Ok(Self {
            bolt,
            windows,
            context,
            entries: VecDeque::new(),
            ticks: 0,
            ticks_held,
            since_slide: 0,
        })
    }

    /// Executes the window, then acks its first `leaving` tuples.
    fn slide(&mut self, leaving: usize, out: &mut Output) {
        let (mut parts, mut positions) = (Vec::<(Vec<_>, Vec<_>)>::new(), HashMap::new());
        for Entry { tuple, hold, key, .. } in &mut self.entries {
            let position = *positions.entry(key.as_str()).or_insert_with(|| {
                parts.push(Default::default());
                parts.len() - 1
            });
            parts[position].0.push(&*tuple);
            parts[position].1.push(hold);
        }
        for (tuples, mut holds) in parts {
            let anchors = holds.iter_mut().filter_map(|hold| hold.held.as_mut());
            // The tuple that completed the window may belong to another part.
            let result = out.without_anchors(|out| {
                out.with_anchors(anchors, |out| self.bolt.execute(&Window(tuples), out))
            });
            if let Err(error) = out.verdict(result) {
                self.context.report_error(error);
                for hold in holds {
                    hold.failed = hold.held.take().map(|held| out.fail(held)).is_some();
                }
            }
        }
        self.entries
            .drain(..leaving)
            .filter_map(|entry| entry.hold.held)
            .for_each(|held| out.ack(held));
        // What failed comes again, and must not be in the window twice.
        self.entries.retain(|entry| !entry.hold.failed);
    }
}

impl<B: WindowedBolt> Bolt for Windowed<B> {
    fn execute(&mut self, input: &Tuple<'_>, out: &mut Output) -> Result<()> {
        let key =
            self.windows.split_field().map(|field| input.get::<Value<'_>>(field)).transpose()?;
        let key = key.map(|key| key.to_string()).unwrap_or_default();
        let hold = Hold { held: Some(out.hold()), failed: false };
        self.entries.push_back(Entry { tuple: input.to_owned(), hold, key, tick: self.ticks });
        if let Shape::Count { length, slide } = self.windows.shape {
            self.since_slide = (self.since_slide + 1) % slide;
            if self.since_slide == 0 {
                self.slide(self.entries.len().saturating_sub(length - slide), out);
            }
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<()> {
        self.ticks += 1;
        let old = self.entries.partition_point(|entry| self.ticks - entry.tick >= self.ticks_held);
        match self.windows.shape {
            Shape::Time { .. } => self.slide(old, out),
            Shape::Count { .. } => {
                let newest_first = self.entries.range_mut(..old).rev();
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
