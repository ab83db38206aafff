//! The trait of components that process tuples.
#![warn(missing_docs)]

use anyhow::Result;

use super::output::Output;
use crate::tuple::Tuple;

/// Processes tuples. Each task has its own instance, made and called on one thread, so a bolt
/// need not be `Send`.
///
/// If a method panics, the input and all that the bolt holds fail, the panic is stored as a task error, and the instance is
/// replaced by a new one.
pub trait Bolt {
    /// Handles one tuple. What it emits is anchored to `input`.
    ///
    /// `Ok` acks the input. `Err` fails it, so that its spout can replay it, and is stored as a
    /// task error. A record that will never be valid should therefore be skipped with `Ok`.
    fn execute(&mut self, input: &Tuple<'_>, out: &mut Output) -> Result<()>;

    /// Called at the period given to `tick_every`, even while tuples are queued. A tick that
    /// is a whole period late is skipped. Before a local run ends, a bolt that has had input since
    /// its last tick gets one more at once.
    fn tick(&mut self, out: &mut Output) -> Result<()> {
        let _ = out;
        Ok(())
    }

    /// Called when the task is stopped in good order. A crash skips it. It cannot emit, because
    /// the receivers are stopping too.
    fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}

impl<B: Bolt + ?Sized> Bolt for Box<B> {
    #[inline]
    fn execute(&mut self, input: &Tuple<'_>, out: &mut Output) -> Result<()> {
        (**self).execute(input, out)
    }

    fn tick(&mut self, out: &mut Output) -> Result<()> {
        (**self).tick(out)
    }

    fn cleanup(&mut self) -> Result<()> {
        (**self).cleanup()
    }
}
