//! Shows what a submitting JVM says, and how far its upload has come.

use std::fs;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::output::{Event, JarOutput};
use crate::cli::terminal;

const TICK: Duration = Duration::from_millis(100);
/// A stack trace is taken as complete after this long without a line.
const SILENCE: Duration = Duration::from_secs(3);

/// Shows the JVM's standard error until it exits, and ends it on `stop`.
pub async fn until_exit(child: &mut Child, stop: &CancellationToken) -> Result<JarOutput> {
    let pid = child.id().context("the JVM has no pid")?;
    let mut stderr = BufReader::new(child.stderr.take().context("the JVM has no stderr")?);
    let (mut output, mut line, mut upload) = (JarOutput::default(), Vec::new(), None::<Upload>);
    let (mut last_line, mut signalled, mut exited) = (Instant::now(), false, false);
    loop {
        if stop.is_cancelled() && !signalled && !exited {
            signalled = true;
            kill(Pid::from_raw(pid as i32), Signal::SIGTERM)?;
        }
        match timeout(TICK, stderr.read_until(b'\n', &mut line)).await {
            Ok(Ok(0)) if line.is_empty() => break,
            Ok(read) => {
                read?;
                last_line = Instant::now();
                show(output.read(&String::from_utf8_lossy(&line)), pid, &mut upload)?;
                line.clear();
            }
            // A process that the JVM left behind may hold the pipe open.
            Err(_) if exited => break,
            Err(_) => {
                exited = child.try_wait()?.is_some();
                upload.iter().for_each(Upload::refresh);
                if last_line.elapsed() > SILENCE {
                    show(output.pause(), pid, &mut upload)?;
                }
            }
        }
    }
    show(output.pause(), pid, &mut upload)?;
    Ok(output)
}

fn show(event: Option<Event>, pid: u32, upload: &mut Option<Upload>) -> Result<()> {
    match event {
        None => {}
        Some(Event::Show(text)) => _ = std::io::stderr().write_all(text.as_bytes()),
        Some(Event::UploadStarted(jar)) => *upload = Upload::start(pid, &jar),
        Some(Event::UploadEnded) => *upload = None,
        Some(Event::Submitted(name)) => {
            terminal::print(format_args!("Finished submitting topology: {name}"))?;
        }
    }
    Ok(())
}

/// Stock's client reports no progress, so the bar follows how much the JVM has read.
struct Upload {
    pid: u32,
    read_before: u64,
    bar: ProgressBar,
}

impl Upload {
    fn start(pid: u32, jar: &str) -> Option<Upload> {
        let bar = terminal::upload_bar(fs::metadata(jar).ok()?.len());
        bar.tick();
        Some(Upload { pid, read_before: bytes_read(pid)?, bar })
    }

    fn refresh(&self) {
        let read = bytes_read(self.pid).unwrap_or(0).saturating_sub(self.read_before);
        self.bar.set_position(read.min(self.bar.length().unwrap_or(0)));
    }
}

fn bytes_read(pid: u32) -> Option<u64> {
    let counters = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    counters.lines().find_map(|line| line.strip_prefix("rchar: "))?.parse().ok()
}
