//! HotSpot's attach protocol, which `jstack` speaks and every JRE answers.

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

pub async fn is_in(pid: u32) -> bool {
    let maps = fs::read(format!("/proc/{pid}/maps")).await.unwrap_or_default();
    memchr::memmem::find(&maps, b"/libjvm.so").is_some()
}

pub async fn thread_dump(pid: u32) -> Result<String> {
    let mut socket = attach(pid).await?;
    // The protocol's version, the command, and always three arguments.
    socket.write_all(b"1\0threaddump\0\0\0\0").await?;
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
