//! The `jstorm` library as an author uses it.

mod local_cluster;
mod outside_crate;
mod simulated;
mod windows;
mod wiring;

use jstorm::{Bolt, Context, Next, Result, Spout, SpoutOutput, bolt};

/// A bolt that only acks.
fn sink(_: &Context) -> Result<impl Bolt + use<>> {
    Ok(bolt::from_fn(|_, _| Ok(())))
}

/// A spout that emits nothing, for a test that sends in its name.
fn silent(_: &Context) -> Result<impl Spout + use<>> {
    Ok(spout_from_fn(|_| Ok(Next::Done)))
}

fn spout_from_fn(next: impl FnMut(&mut SpoutOutput<()>) -> Result<Next>) -> impl Spout {
    struct FromFn<F>(F);
    impl<F: FnMut(&mut SpoutOutput<()>) -> Result<Next>> Spout for FromFn<F> {
        type Id = ();
        fn next_tuple(&mut self, out: &mut SpoutOutput<()>) -> Result<Next> {
            self.0(out)
        }
    }
    FromFn(next)
}
