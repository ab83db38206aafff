//! Released Python packages, fetched with pip.

use std::path::PathBuf;
use std::process::Command;

use crate::{cached, run};

pub const PYSTORM: &str = "pystorm==3.1.4";

/// A folder for `PYTHONPATH` that holds the packages named, with their dependencies.
pub fn fetch(requirements: &[&str]) -> PathBuf {
    let version = run(Command::new("python3").arg("--version")).ok();
    cached("python", format!("{version}{requirements:?}").as_bytes(), |dir| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(dir);
        run(pip.args(requirements)).ok();
    })
}
