//! Thread dumps, with no tool from a JDK.

mod jstat;
mod jvm;
mod kernel;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::conf::secret_text::masked;
use jstorm_common::launch::stacks_socket;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::Failure;

const DUMP_TIMEOUT: Duration = Duration::from_secs(20);
const DUMP_BYTES_MAX: u64 = 8 << 20;
/// Each dump halts its worker for a moment.
static DUMPS: Semaphore = Semaphore::const_new(2);

/// Tells which process runs a slot. It may block.
pub trait Workers: Send + Sync {
    fn on_port(&self, port: u16) -> Option<Process>;
}

pub struct NoWorkers;

impl Workers for NoWorkers {
    fn on_port(&self, _: u16) -> Option<Process> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Dump {
    pub text: String,
}

pub(crate) async fn find(workers: Arc<dyn Workers>, port: u16) -> Result<Option<Process>> {
    Ok(tokio::task::spawn_blocking(move || workers.on_port(port)).await?)
}

/// The threads of the worker on `port`, or else of this daemon.
pub(crate) async fn dump(workers: Arc<dyn Workers>, port: Option<u16>) -> Result<Dump, Failure> {
    let Some(port) = port else { return Ok(Process::current().dump().await) };
    match find(workers, port).await? {
        Some(process) => Ok(process.dump().await),
        None => Err(Failure::not_found(format!("no worker is on port {port}"))),
    }
}

impl Process {
    pub fn current() -> Process {
        Process { pid: std::process::id() }
    }

    /// The stacks, if the process can give them, and then what the kernel knows of each thread.
    pub(crate) async fn dump(self) -> Dump {
        let stacks = async {
            if jvm::is_in(self.pid).await {
                return jvm::thread_dump(self.pid).await;
            }
            let socket = UnixStream::connect(stacks_socket(self.pid)).await;
            reply(socket.context("only workers record them")?, self.pid).await
        };
        let stacks = in_turn(stacks).await;
        let stacks = stacks.unwrap_or_else(|cause| format!("There are no stacks: {cause:#}.\n"));
        Dump { text: masked(&format!("{stacks}\n{}", kernel::threads(self.pid).await)) }
    }

    /// As `jstat -gc` prints them.
    pub(crate) async fn gc_figures(self) -> String {
        let figures = jstat::figures(self.pid).await;
        figures.unwrap_or_else(|cause| format!("There are no figures: {cause:#}.\n"))
    }
}

async fn in_turn(asking: impl Future<Output = Result<String>>) -> Result<String> {
    let _turn = DUMPS.acquire().await?;
    timeout(DUMP_TIMEOUT, asking).await.context("the process does not answer")?
}

/// Reads to the end. Anyone could have made the socket, so its maker is checked first.
async fn reply(socket: UnixStream, pid: u32) -> Result<String> {
    let maker = socket.peer_cred()?.pid();
    anyhow::ensure!(maker == Some(pid.cast_signed()), "another process holds its socket");
    let mut bytes = Vec::new();
    socket.take(DUMP_BYTES_MAX).read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
