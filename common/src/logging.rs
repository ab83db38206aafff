//! Where log lines go. `JSTORM_LOG` sets the levels, as in `debug` or `info,jstorm_nimbus=debug`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use env_logger::{Builder, Env, Target};
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};

const FILE_BYTES_MAX: usize = 100 << 20;
const OLD_FILES_KEPT: usize = 5;
/// The ZooKeeper crate logs every failed attempt; we report outages once, in our own words.
const QUIET_CRATES: &str = "zookeeper_client=off,tracing::span=off";
/// In a local run, workers lose each other, and nimbus its supervisor, only as they stop.
const LOCAL_RUN: &str = "warn,jstorm_worker::transport=error,timeline=error";

/// Logs to standard error. Only the first call to this module in a process has an effect.
pub fn to_stderr() {
    let _ = builder("info").try_init();
}

/// Logs warnings and what multilang children say, to standard error.
pub fn children_to_stderr() {
    let _ = builder(&format!("{LOCAL_RUN},shell=info")).try_init();
}

/// Logs only warnings, to standard error: for verbs, whose output is their result.
pub fn warnings_to_stderr() {
    let mut builder = builder(LOCAL_RUN);
    builder.format(|out, record| writeln!(out, "jstorm: {}", harmless(&record.args().to_string())));
    let _ = builder.try_init();
}

/// Logs to a file that rotates by size, and to standard error too if asked.
pub fn to_file(path: &Path, also_stderr: bool) -> anyhow::Result<()> {
    // FileRotate panics without the folder and hides a failure to open the file.
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| OpenOptions::new().create(true).append(true).open(path))
        .with_context(|| {
            format!("cannot write {}; set jstorm.log.dir to a writable folder", path.display())
        })?;
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES_MAX);
    let file =
        FileRotate::new(path, AppendCount::new(OLD_FILES_KEPT), limit, Compression::None, None);
    let _ = builder("info").target(Target::Pipe(Box::new(Tee { file, also_stderr }))).try_init();
    Ok(())
}

/// The text with nothing left in it that a terminal would obey.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && c != '\n' && c != '\t' {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

fn builder(level: &str) -> Builder {
    let mut builder = Builder::new();
    builder.parse_filters(level).parse_filters(QUIET_CRATES);
    builder.parse_env(Env::new().filter("JSTORM_LOG"));
    builder.format(|out, record| {
        // Later lines are indented, so that a user's text cannot pass for a record.
        let message = harmless(&record.args().to_string().replace(['\n', '\r'], "\n    "));
        let (level, time) = (record.level(), out.timestamp_millis());
        writeln!(out, "[{level} {time} {}] {message}", record.target())
    });
    builder
}

struct Tee {
    file: FileRotate<AppendCount>,
    also_stderr: bool,
}

impl Write for Tee {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.also_stderr {
            // A closed terminal must not cost the file its line.
            let _ = io::stderr().write_all(line);
        }
        self.file.write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
