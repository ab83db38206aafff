//! The loop that feeds a bolt.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use jstorm_common::cluster::TaskId;

use super::bolt::Bolt;
use super::components::Make;
use super::context::TopologyContext;
use super::driver::Runner;
use super::output::{Fate, Output, Tally};
use super::sender::Sender;
use super::site::Site;
use crate::metrics::{Draw, Sample};
use crate::tuple::{Record, Records, Schema, StreamRef, Tuple};

pub(super) struct BoltRunner<B> {
    make: Make<B>,
    bolt: Option<B>,
    inputs: Inputs,
}

/// All of a runner that does not depend on the bolt's type.
struct Inputs {
    site: Arc<dyn Site>,
    out: Output,
    /// The streams of each source seen so far. Each has the tally at its index plus one.
    schemas: Vec<Arc<Schema>>,
    sources: HashMap<String, Range<usize>>,
}

impl<B> BoltRunner<B> {
    pub fn new(make: Make<B>, context: &TopologyContext, sender: Sender) -> Self {
        let (site, out) = (context.site.clone(), Output::new(sender));
        Self {
            make,
            bolt: None,
            inputs: Inputs { site, out, schemas: Vec::new(), sources: HashMap::default() },
        }
    }
}

impl<B: Bolt> Runner for BoltRunner<B> {
    fn sender(&mut self) -> &mut Sender {
        &mut self.inputs.out.sender
    }

    fn open(&mut self, context: &TopologyContext) -> Result<()> {
        self.bolt = Some((self.make)(context)?);
        Ok(())
    }

    fn discard(&mut self) {
        let out = &mut self.inputs.out;
        out.tallies[out.input].failed += 1;
        out.abandon_call();
        self.bolt = None;
        out.fail_dropped();
    }

    fn close(&mut self) -> Result<()> {
        self.bolt.take().map_or(Ok(()), |mut bolt| bolt.cleanup())
    }

    fn publish_counts(&mut self) {
        self.inputs.out.sender.publish_counts();
        self.inputs.out.tallies.iter_mut().for_each(Tally::publish);
    }

    fn execute(&mut self, source: TaskId, records: &mut Records<'_>) {
        let bolt = self.bolt.as_mut().expect("the driver has opened the bolt");
        let streams = self.inputs.streams_of(source);
        let Inputs { site, out, schemas, .. } = &mut self.inputs;
        let (schemas, attention) = (&schemas[streams.clone()], site.attention());
        let mut draw = out.sender.timing().draw();
        for record in records {
            let Ok(record) = record else {
                out.report_error(format_args!("task {source} sent a damaged batch"));
                site.tuples_lost();
                break;
            };
            out.anchor.load(&record);
            out.fate = Fate::Done;
            let sample = draw.next_tuple().inspect(|&sample| out.sample = Some(sample));
            let result = match record.stream {
                StreamRef::Declared(index) if index < schemas.len() => {
                    out.input = 1 + streams.start + index;
                    out.tallies[out.input].received += 1;
                    bolt.execute(&Tuple::new(&schemas[index], source, &record), out)
                }
                _ => refuse(source, &record, out),
            };
            if let Some(sample) = sample {
                draw = end_sample(sample, out);
            }
            match out.sender.verdict(result) {
                Ok(()) if out.fate != Fate::Failed => {
                    out.sender.emitter.ack(&out.anchor);
                    out.tallies[out.input].acked += i64::from(out.fate == Fate::Done);
                }
                result => {
                    fail_input(out);
                    report(out, result);
                }
            }
            if attention.load(Ordering::Relaxed) {
                break;
            }
        }
        fail_dropped(out);
    }

    fn tick(&mut self) {
        let bolt = self.bolt.as_mut().expect("the driver has opened the bolt");
        let out = &mut self.inputs.out;
        out.anchor.clear();
        (out.input, out.fate) = (0, Fate::Done);
        let result = bolt.tick(out);
        let result = out.sender.verdict(result);
        report(out, result);
        fail_dropped(out);
    }

    fn held(&self) -> u64 {
        self.inputs.out.held
    }
}

impl Inputs {
    fn streams_of(&mut self, source: TaskId) -> Range<usize> {
        let Output { sender, tallies, .. } = &mut self.out;
        let Some(component) = sender.plan.component_of(source) else { return 0..0 };
        if let Some(known) = self.sources.get(&component.name) {
            return known.clone();
        }
        let first = self.schemas.len();
        for (schema, stream) in Schema::all_of(component).into_iter().zip(&component.streams) {
            let subscribed =
                stream.subscribers.iter().any(|s| s.component == sender.emitter.component());
            let tally = || Tally::new(self.site.metrics(), &component.name, &stream.name);
            tallies.push(subscribed.then(tally).unwrap_or_default());
            self.schemas.push(schema);
        }
        self.sources.insert(component.name.clone(), first..self.schemas.len());
        first..self.schemas.len()
    }
}

/// An input that is not held is answered as its call ends.
#[cold]
fn end_sample(sample: Sample, out: &mut Output) -> Draw {
    let time = sample.elapsed();
    let process = out.sample.take().map(|_| time);
    out.sender.timing().sampled(Some(time), process, sample.weight)
}

#[cold]
fn refuse(source: TaskId, record: &Record<'_>, out: &mut Output) -> Result<()> {
    out.input = 0;
    Err(match record.stream {
        StreamRef::Undeclared(name) => {
            anyhow!("task {source} sent a tuple on stream {name:.80}; declare that stream")
        }
        StreamRef::Declared(_) => {
            anyhow!("a tuple of task {source} came while the topology was being changed")
        }
    })
}

#[cold]
fn fail_input(out: &mut Output) {
    out.sender.emitter.fail(&out.anchor);
    out.tallies[out.input].failed += 1;
}

fn fail_dropped(out: &mut Output) {
    if out.fail_dropped() {
        out.report_error("a Held was dropped, so its tuple is replayed; give each to ack or fail");
    }
}

fn report(out: &Output, result: Result<()>) {
    if let Err(error) = result {
        out.report_error(error);
    }
}
