//! The `jstorm` library as an author uses it.

mod failures;
mod flow;
mod local_cluster;
mod outside_crate;
mod simulated;
mod values;
mod windows;
mod wiring;

use jstorm::{Bolt, Next, Result, Spout, SpoutOutput, TopologyContext, bolt};

/// A bolt that only acks.
fn sink(_: &TopologyContext) -> Result<impl Bolt + use<>> {
    Ok(bolt::from_fn(|_, _| Ok(())))
}

/// A spout that emits nothing, for a test that sends in its name.
fn silent(_: &TopologyContext) -> Result<impl Spout + use<>> {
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
