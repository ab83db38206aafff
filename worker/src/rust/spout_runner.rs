//! The loop that calls a spout, and tells it how its trees ended.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;

use super::components::Make;
use super::context::TopologyContext;
use super::driver::Runner;
use super::output::Tally;
use super::sender::Sender;
use super::spout::{Next, Spout};
use super::spout_output::SpoutOutput;
use crate::engine::{Outcome, Polled, Round};

/// The rest after an error doubles from the first to the second of these, while errors go on.
const REST_MIN: Duration = Duration::from_millis(1);
const REST_MAX: Duration = Duration::from_secs(1);
/// Stands for no limit, and is safe to add to a clock.
const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(super) struct SpoutRunner<S: Spout> {
    make: Make<S>,
    spout: Option<S>,
    context: TopologyContext,
    out: SpoutOutput<S::Id>,
    tallies: Vec<Tally>,
    next: Next,
    rest: Duration,
    active: bool,
    settled: u64,
}

impl<S: Spout> SpoutRunner<S> {
    pub fn new(make: Make<S>, context: &TopologyContext, sender: Sender) -> Result<Self> {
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
            rest: Duration::ZERO,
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
        (self.next, self.rest) = match self.out.sender.verdict(result) {
            Ok(next) => (next, Duration::ZERO),
            Err(error) => {
                self.context.report_error(error);
                let rest = (self.rest * 2).clamp(REST_MIN, REST_MAX);
                (Next::After(rest), rest)
            }
        };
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

    fn open(&mut self, context: &TopologyContext) -> Result<()> {
        self.spout = Some((self.make)(context)?);
        self.next = Next::Continue;
        if self.active {
            self.set_active(true);
        }
        context.site.wake();
        Ok(())
    }

    fn replan(&mut self) -> Result<()> {
        self.out.acking = self.out.sender.plan.acking()?;
        Ok(())
    }

    fn discard(&mut self) {
        self.out.open.iter_mut().flatten().for_each(|tree| tree.inherited = true);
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
        let mut round = Round::new(self.out.sender.emitter.opened(), roots, hits, patience);
        while self.next != Next::Done {
            self.call();
            let emitted = std::mem::take(&mut self.out.has_emitted);
            if !round.goes_on(emitted, self.out.sender.emitter.opened())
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
        round.polled
    }

    fn settle(&mut self, outcomes: &mut &[Outcome]) {
        while let Some(outcome) = outcomes.split_off_first() {
            self.settled += 1;
            let open = self.out.open.get_mut(outcome.root().slot());
            let open = open.and_then(Option::take);
            // A new instance resumes from its source's record, which an old id's ack could corrupt.
            if let Some(tree) = open.filter(|tree| !(tree.inherited && outcome.is_acked())) {
                self.tell(tree.id, Some(tree.stream), outcome.is_acked());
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
