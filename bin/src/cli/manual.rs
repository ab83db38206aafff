//! What the command tells of itself: its version, shell completions and man pages.

use std::env::consts::ARCH;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::arguments::Arguments;
use super::terminal;

/// As in `0.1.0 (jstorm-rs a68faa7 2027-01-02, x86_64, with the Java bridge)`.
pub fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let unnamed = if cfg!(debug_assertions) { "debug build" } else { "of no known commit" };
        let build = option_env!("JSTORM_COMMIT").unwrap_or(unnamed);
        let with = if jstorm_worker::HAS_JAVA_BRIDGE { "with" } else { "without" };
        format!("{} (jstorm-rs {build}, {ARCH}, {with} the Java bridge)", env!("CARGO_PKG_VERSION"))
    });
    &VERSION
}

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "jstorm", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())
}

pub fn pages(folder: &Path) -> Result<()> {
    let command = Arguments::command().version(env!("CARGO_PKG_VERSION"));
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
