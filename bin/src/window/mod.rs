//! Tumbling and sliding windows, as their users see them.

mod bolt;

use std::time::{Duration, SystemTime};

use anyhow::Context as _;

pub(crate) use self::bolt::Windowed;
use crate::value::FromValue;
use crate::{Output, OwnedTuple, Result, Tuple};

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

impl<B: WindowedBolt + ?Sized> WindowedBolt for Box<B> {
    fn execute(&mut self, window: &Window<'_>, out: &mut Output) -> Result<()> {
        (**self).execute(window, out)
    }

    fn cleanup(&mut self) -> Result<()> {
        (**self).cleanup()
    }
}

/// The tuples of one window, oldest first.
#[derive(Debug)]
pub struct Window<'a> {
    tuples: Vec<&'a OwnedTuple>,
    /// How many of them were in the window before.
    seen: usize,
    split_by: Option<&'a str>,
    start: SystemTime,
    end: SystemTime,
}

impl<'a> Window<'a> {
    /// The tuples.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Tuple<'a>> + ExactSizeIterator {
        self.tuples.iter().map(|tuple| tuple.as_tuple())
    }

    /// How many there are.
    #[expect(clippy::len_without_is_empty, reason = "a window is never empty")]
    pub fn len(&self) -> usize {
        self.tuples.len()
    }

    /// The oldest tuple.
    pub fn first(&self) -> Tuple<'a> {
        self.tuples[0].as_tuple()
    }

    /// The tuples that were in no earlier window.
    pub fn added(&self) -> impl DoubleEndedIterator<Item = Tuple<'a>> + ExactSizeIterator {
        self.tuples[self.seen..].iter().map(|tuple| tuple.as_tuple())
    }

    /// The value that the tuples share, in a window that is [split](Windows::split_by).
    pub fn key<T: FromValue<'a>>(&self) -> Result<T> {
        Ok(self.first().get(self.split_by.context("the window has no key; use split_by")?)?)
    }

    /// When the window began. For a count window that is when its oldest tuple came, to about a
    /// tenth of a second.
    pub fn start(&self) -> SystemTime {
        self.start
    }

    /// When it ended. A task that has fallen behind ends a time window late, so for a rate divide
    /// by the time from [`start`](Self::start) to this.
    pub fn end(&self) -> SystemTime {
        self.end
    }
}

/// How a task cuts its input into windows. Time is that of arrival, counted from the task's start.
///
/// A tuple is acked once it has left its last window. A count window cannot wait past the
/// message timeout, so one whose new tuples have waited half of that is executed as it is, short
/// of its length. A sliding one then acks them and keeps them for its later windows. Where there
/// are several windows, count windows share that half of what time windows leave.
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
    /// then anchored to that key's tuples alone, which is far cheaper. A count window still
    /// counts the tuples of all keys together.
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
