//! Measures our daemons and stock's in one run, on real processes.
//!
//! `cargo bench -- [FILTER] [--seconds N] [--warm-up N] [--repeats N] [--ours]`
//!
//! To add cases, write a module with a `cases()` and list it in `all_cases`.

mod frame;
mod libraries;
mod list;
mod python_bolt;
mod word_count;

use clap::Parser;

fn all_cases() -> Vec<frame::Case> {
    [word_count::cases(), python_bolt::cases(), libraries::cases(), list::cases()]
        .into_iter()
        .flatten()
        .collect()
}

fn main() {
    frame::run(all_cases(), &frame::Options::parse());
}
