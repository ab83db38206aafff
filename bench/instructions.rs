//! The instructions that Rust tasks spend on a word. Unlike a time, this repeats on a busy machine.
//!
//! It counts the tasks' loops: decoding, routing, encoding and acking. The simulation that drives
//! them on one thread also listens on every stream, so each emit has two targets.

use std::process::Command;

use anyhow::Context;
use jstorm::{Result, TopologyBuilder, bolt, spout};
use jstorm_testkit::{Sandbox, run};

use crate::frame::{Case, Measure};

/// The first argument of this executable when it is the program under Valgrind.
pub const AS_PROGRAM: &str = "instructions-program";
const SENTENCE: &str = "the quick brown fox jumps over one very lazy dog";
const SENTENCES: usize = 20_000;

pub fn cases() -> Vec<Case> {
    let case = |(name, acked)| Case::ours(name, move |_| measure(acked));
    [("instructions/unacked", false), ("instructions/acked", true)].map(case).into()
}

fn measure(acked: bool) -> Vec<Measure> {
    let sandbox = Sandbox::new();
    let counts = sandbox.path().join("counts");
    let mut valgrind = Command::new("valgrind");
    valgrind.arg("--tool=callgrind").arg(format!("--callgrind-out-file={}", counts.display()));
    let loops = ["execute", "poll", "settle"];
    valgrind.args(loops.map(|name| format!("--toggle-collect=*driver::Runner>::{name}")));
    run(valgrind.arg(std::env::current_exe().unwrap()).args([AS_PROGRAM, &acked.to_string()])).ok();
    let counts = std::fs::read_to_string(counts).unwrap();
    let total = counts.lines().find_map(|line| line.strip_prefix("totals: ")?.parse::<f64>().ok());
    let total = total.filter(|&total| total > 0.0).expect("Valgrind found none of the loops");
    let words = SENTENCES * SENTENCE.split(' ').count();
    vec![Measure::cost("instructions a word", total / words as f64)]
}

/// Takes whether to ack.
pub fn program(arguments: &[String]) -> Result<()> {
    let mut builder = TopologyBuilder::new("words");
    builder.acking(arguments[0].parse()?);
    let sentences = |_: &_| Ok(spout::from_iter(std::iter::repeat_n([SENTENCE], SENTENCES)));
    builder.set_spout("sentences", sentences).fields(["sentence"]);
    let split = builder.set_bolt("split", |_| Ok(bolt::from_fn(crate::rust_word_count::split)));
    split.parallelism(2).fields(["word"]).shuffle_grouping("sentences");
    let read = builder.set_bolt("read", |_| {
        Ok(bolt::from_fn(|input, _| {
            input.get::<&str>("word")?.bytes().next().map(drop).context("an empty word")
        }))
    });
    read.parallelism(2).fields_grouping("split", ["word"]);
    builder.build()?.simulate()?.drain()
}
