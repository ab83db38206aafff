//! The loop that calls a spout, and tells it how its trees ended.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;

use super::components::Make;
use super::context::Context;
use super::driver::Runner;
use super::output::Tally;
use super::sender::Sender;
use super::spout::{Next, Spout};
use super::spout_output::SpoutOutput;
use crate::engine::{Outcome, Polled};

const REST_AFTER_ERROR: Duration = Duration::from_secs(1);
/// Stands for no limit, and is safe to add to a clock.
const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(super) struct SpoutRunner<S: Spout> {
    make: Make<S>,
    spout: Option<S>,
    context: Context,
    out: SpoutOutput<S::Id>,
    tallies: Vec<Tally>,
    next: Next,
    active: bool,
    settled: u64,
}

impl<S: Spout> SpoutRunner<S> {
    pub fn new(make: Make<S>, context: &Context, sender: Sender) -> Result<Self> {
        let streams = sender.emitter.schemas();
        let tallies =
            streams.map(|schema| Tally::of_trees(context.site.metrics(), &schema.stream)).collect();
        let out = SpoutOutput::new(sender, context.plan.acking()?);
        let context = context.clone();
        Ok(Self {
            make,
            spout: None,
            context,
            out,
            tallies,
            next: Next::Continue,
            active: false,
            settled: 0,
        })
    }

    #[inline]
    fn tell(&mut self, id: S::Id, stream: Option<usize>, acked: bool) {
        let spout = self.spout.as_mut().expect("the driver has opened the spout");
        if let Some(stream) = stream {
            let tally = &mut self.tallies[stream];
            *if acked { &mut tally.acked } else { &mut tally.failed } += 1;
        }
        if !acked && self.next == Next::Done {
            self.next = Next::Continue;
        }
        if let Err(error) = if acked { spout.ack(id) } else { spout.fail(id) } {
            self.context.report_error(error);
        }
    }

    #[inline]
    fn call(&mut self) {
        let spout = self.spout.as_mut().expect("the driver has opened the spout");
        let result = spout.next_tuple(&mut self.out);
        self.next = self.out.sender.verdict(result).unwrap_or_else(|error| {
            self.context.report_error(error);
            Next::After(REST_AFTER_ERROR)
        });
        if !self.out.untracked.is_empty() {
            let mut untracked = std::mem::take(&mut self.out.untracked);
            untracked.drain(..).for_each(|(id, stream)| self.tell(id, stream, stream.is_some()));
            self.out.untracked = untracked;
            if self.next == Next::Wait {
                self.next = Next::Continue;
            }
        }
    }
}

impl<S: Spout> Runner for SpoutRunner<S> {
    fn sender(&mut self) -> &mut Sender {
        &mut self.out.sender
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let spout = self.spout.insert((self.make)(context)?);
        self.next = Next::Continue;
        context.site.wake();
        if self.active { spout.activate() } else { Ok(()) }
    }

    fn discard(&mut self) {
        self.out.open.clear();
        self.out.untracked.clear();
        self.spout = None;
    }

    fn close(&mut self) -> Result<()> {
        self.spout.take().map_or(Ok(()), |mut spout| spout.close())
    }

    fn publish_counts(&mut self) {
        self.out.sender.publish_counts();
        self.tallies.iter_mut().for_each(Tally::publish);
    }

    fn poll(&mut self, roots: usize, hits: u32, patience: u32) -> Polled {
        let site = self.context.site.clone();
        let attention = site.attention();
        let opened_max = self.out.sender.emitter.opened() + roots as u64;
        let (mut polled, mut misses) = (Polled::default(), 0);
        while self.next != Next::Done {
            self.call();
            if std::mem::take(&mut self.out.has_emitted) {
                polled.hits += 1;
                misses = 0;
            } else {
                polled.misses_before_hit += u32::from(polled.hits == 0);
                misses += 1;
                polled.ran_dry = misses > patience;
            }
            let enough = polled.hits >= hits || self.out.sender.emitter.opened() >= opened_max;
            if enough
                || polled.ran_dry
                || self.next != Next::Continue
                || attention.load(Ordering::Relaxed)
            {
                break;
            }
        }
        match self.next {
            Next::Continue => {}
            Next::After(pause) => site.rest(pause.min(FOREVER)),
            Next::Wait | Next::Done => site.rest(FOREVER),
        }
        polled
    }

    fn settle(&mut self, outcomes: &mut &[Outcome]) {
        while let Some(outcome) = outcomes.split_off_first() {
            self.settled += 1;
            let open = self.out.open.get_mut(outcome.root().slot());
            if let Some((id, stream)) = open.and_then(Option::take) {
                self.tell(id, Some(stream), outcome.is_acked());
            }
        }
        if self.next == Next::Wait {
            self.context.site.wake();
        }
    }

    fn set_active(&mut self, active: bool) {
        self.active = active;
        let spout = self.spout.as_mut().expect("the driver has opened the spout");
        if let Err(error) = if active { spout.activate() } else { spout.deactivate() } {
            self.context.report_error(error);
        }
        self.context.site.wake();
    }

    fn is_exhausted(&self) -> bool {
        self.next == Next::Done && self.settled == self.out.sender.emitter.opened()
    }
}
