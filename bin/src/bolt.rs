//! Bolts made from closures, and the rest of a bolt's output.

pub use jstorm_worker::rust::StreamOutput;

use crate::{Bolt, Output, Result, Tuple};

/// A bolt whose [`execute`](Bolt::execute) is this closure.
pub fn from_fn(execute: impl FnMut(&Tuple<'_>, &mut Output) -> Result<()>) -> impl Bolt {
    struct FromFn<F>(F);

    impl<F: FnMut(&Tuple<'_>, &mut Output) -> Result<()>> Bolt for FromFn<F> {
        #[inline]
        fn execute(&mut self, input: &Tuple<'_>, out: &mut Output) -> Result<()> {
            self.0(input, out)
        }
    }

    FromFn(execute)
}
