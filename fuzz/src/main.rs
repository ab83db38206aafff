//! Fuzzes the parser that `FUZZ_PARSER` names, from its seeds and the corpus in `FUZZ_CORPUS`.
#![no_main]

mod parsers;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use parsers::{PARSERS, Parser};

static PARSER: LazyLock<&Parser> = LazyLock::new(|| {
    let name = env::var("FUZZ_PARSER").expect("FUZZ_PARSER must name a parser");
    PARSERS.iter().find(|parser| parser.name == name).expect("there is no such parser")
});

fn sow() {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    for (number, seed) in (PARSER.seeds)().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |bytes: &[u8]| {
    PARSER.check(bytes);
});
