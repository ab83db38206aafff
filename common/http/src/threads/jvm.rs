//! HotSpot's attach protocol, which `jstack` and `jcmd` speak and every JRE answers.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::sleep;

const ATTACH_POLL: Duration = Duration::from_millis(20);
/// A column of `jstat -gc` without its `C` or `U`, and its counters.
const SPACES: [(&str, &str); 6] = [
    ("S0", "generation.0.space.1"),
    ("S1", "generation.0.space.2"),
    ("E", "generation.0.space.0"),
    ("O", "generation.1.space.0"),
    ("M", "metaspace"),
    ("CCS", "compressedclassspace"),
];

pub async fn is_in(pid: u32) -> bool {
    let maps = fs::read(format!("/proc/{pid}/maps")).await.unwrap_or_default();
    memchr::memmem::find(&maps, b"/libjvm.so").is_some()
}

pub async fn thread_dump(pid: u32) -> Result<String> {
    ask(pid, "threaddump", "").await
}

pub async fn collector_figures(pid: u32) -> Result<String> {
    let printed = ask(pid, "jcmd", "PerfCounter.print").await?;
    let counters: HashMap<_, _> = printed.lines().filter_map(|line| line.split_once('=')).collect();
    let counter = |name: &str| counters.get(name).and_then(|it| it.parse().ok()).unwrap_or(0.0);
    let ticks_per_second: f64 = counter("sun.os.hrt.frequency");
    ensure!(ticks_per_second > 0.0, "the JVM runs with -XX:-UsePerfData");

    let mut columns = Vec::new();
    for (title, space) in SPACES {
        for (letter, figure) in [('C', "capacity"), ('U', "used")] {
            let kib = counter(&format!("sun.gc.{space}.{figure}")) / 1024.0;
            columns.push((format!("{title}{letter}"), format!("{kib:.1}")));
        }
    }
    // Both survivors' capacities come before their use.
    columns.swap(1, 2);
    let mut total_secs = 0.0;
    for (index, title) in ["YGC", "FGC"].into_iter().enumerate() {
        let runs = counter(&format!("sun.gc.collector.{index}.invocations"));
        let secs = counter(&format!("sun.gc.collector.{index}.time")) / ticks_per_second;
        columns.push((title.to_owned(), runs.to_string()));
        columns.push((format!("{title}T"), format!("{secs:.3}")));
        total_secs += secs;
    }
    columns.push(("GCT".to_owned(), format!("{total_secs:.3}")));
    let cells =
        columns.iter().map(|(title, value)| (format!(" {title:>10}"), format!(" {value:>10}")));
    let (titles, values): (String, String) = cells.unzip();
    Ok(format!("{titles}\n{values}\n"))
}

async fn ask(pid: u32, command: &str, argument: &str) -> Result<String> {
    let mut socket = attach(pid).await?;
    // The protocol's version, the command, and always three arguments.
    socket.write_all(format!("1\0{command}\0{argument}\0\0\0").as_bytes()).await?;
    let reply = super::reply(socket, pid).await?;
    let (status, text) = reply.split_once('\n').context("the JVM gave no reply")?;
    ensure!(status == "0", "the JVM refused: {}", text.trim());
    Ok(text.to_owned())
}

/// A JVM under `-Xrs` listens from its start. Others begin to at a SIGQUIT, if a file asks them.
async fn attach(pid: u32) -> Result<UnixStream> {
    let path = format!("/proc/{pid}/root/tmp/.java_pid{pid}");
    if let Ok(socket) = UnixStream::connect(&path).await {
        return Ok(socket);
    }
    // The signal ends a process that does not catch it.
    ensure!(catches_quit(pid).await, "the JVM is starting, or /tmp/.java_pid{pid} was removed");
    let request = Request(format!("/proc/{pid}/root/tmp/.attach_pid{pid}").into());
    let _ = fs::remove_file(&request.0).await;
    fs::File::create_new(&request.0).await.context("cannot write to /tmp")?;
    kill(Pid::from_raw(pid.cast_signed()), Signal::SIGQUIT)?;
    loop {
        sleep(ATTACH_POLL).await;
        if let Ok(socket) = UnixStream::connect(&path).await {
            return Ok(socket);
        }
    }
}

async fn catches_quit(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).await.unwrap_or_default();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    let caught = caught.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    caught.is_some_and(|mask| mask >> (Signal::SIGQUIT as i32 - 1) & 1 == 1)
}

struct Request(PathBuf);

impl Drop for Request {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
