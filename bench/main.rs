//! Measures our daemons and their peers in one run, on real processes.
//!
//! `cargo bench -- [FILTER...] [--seconds N] [--warm-up N] [--repeats N] [--ours]`
//!
//! To add cases, write a module with a `cases()` and list it in `all_cases`.

mod control;
mod frame;
mod instructions;
mod libraries;
mod list;
mod metrics;
mod overload;
mod pages;
mod peers;
mod python_bolt;
mod recovery;
mod relay;
mod rust_word_count;
mod shapes;
mod usage;
mod word_count;

use clap::Parser;

fn all_cases() -> Vec<frame::Case> {
    [
        word_count::cases(),
        rust_word_count::cases(),
        instructions::cases(),
        relay::cases(),
        shapes::cases(),
        overload::cases(),
        python_bolt::cases(),
        libraries::cases(),
        list::cases(),
        pages::cases(),
        control::cases(),
        metrics::cases(),
        recovery::cases(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn main() -> anyhow::Result<()> {
    // This executable is also the Rust topologies that the cases submit.
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match arguments.split_first().map(|(first, rest)| (first.as_str(), rest)) {
        Some((rust_word_count::AS_PROGRAM, rest)) => return rust_word_count::program(rest),
        Some((instructions::AS_PROGRAM, rest)) => return instructions::program(rest),
        Some((first, rest)) if first == recovery::AS_PROGRAM[0] => {
            return recovery::program::main(rest);
        }
        _ => {}
    }
    frame::run(all_cases(), &frame::Options::parse());
    Ok(())
}
