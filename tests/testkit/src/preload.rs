//! Libraries for `LD_PRELOAD`, which change what a process sees of its host without root.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{cached, run};

/// Compiles one Rust file that replaces functions of the C library.
pub fn preload_library(source: &str) -> PathBuf {
    let dir = cached("preload", source.as_bytes(), |dir| {
        fs::write(dir.join("preload.rs"), source).unwrap();
        let options = ["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", "preload.rs"];
        run(Command::new("rustc").args(options).current_dir(dir)).ok();
    });
    dir.join("libpreload.so")
}
