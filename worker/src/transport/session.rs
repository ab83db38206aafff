//! One connection to a peer, from the end of the handshake until it breaks.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use foldhash::HashMap;
use futures::StreamExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::codec::FramedRead;

use super::debt::Debt;
use super::frame::{self, Frame};
use super::handshake::Peer;
use super::link::Link;
use crate::engine::Shared;
use crate::engine::credit::Charge;
use crate::engine::window::{WINDOW_MIN, Window};
use crate::metrics::process;

const READ_BUFFER_BYTES: usize = 256 << 10;
const PING_PERIOD: Duration = Duration::from_secs(3);
/// Counted in our own pings and not by the clock, so that our own pause never condemns a peer.
const SILENT_PINGS_MAX: u32 = 8;

/// Ends the link's session however the connection ends, cancellation included.
struct Ending<'a>(&'a Link, &'a Shared);

/// Returns why the connection ended.
pub async fn run(
    link: &Arc<Link>,
    socket: TcpStream,
    peer: Peer,
    shared: &Shared,
) -> anyhow::Error {
    let (reader, writer) = socket.into_split();
    let writer = Arc::new(writer);
    link.begin_session(writer.clone());
    let _ending = Ending(link, shared);
    shared.reports.changed.notify_one();
    let silent_pings = AtomicU32::new(0);
    tokio::select! {
        Err(error) = read(reader, link, &writer, &peer, shared, &silent_pings) => error,
        Err(error) = write_backlog(link, &writer) => error,
        error = ping(link, &silent_pings) => error,
    }
}

/// Never waits for a task: the peer's credit bounds what it can send.
async fn read(
    reader: OwnedReadHalf,
    link: &Arc<Link>,
    writer: &Arc<OwnedWriteHalf>,
    peer: &Peer,
    shared: &Shared,
    silent_pings: &AtomicU32,
) -> anyhow::Result<()> {
    let mut frames = FramedRead::with_capacity(reader, frame::codec(), READ_BUFFER_BYTES);
    let mut debts = HashMap::default();
    // A peer that starts with a large window keeps to it.
    let window_max = if peer.window > WINDOW_MIN { peer.window } else { shared.window_max };
    let window = Window::new(peer.window, window_max);
    loop {
        let bytes = frames.next().await.ok_or_else(|| anyhow!("it closed the connection"))??;
        silent_pings.store(0, Ordering::Relaxed);
        process::note_received(size_of::<u32>() + bytes.len());
        match Frame::decode(&bytes)? {
            Frame::Batch(task, batch) => {
                let debt = debts
                    .entry(task)
                    .or_insert_with(|| Debt::new(link.clone(), writer, task, window));
                let charge = Charge::new(debt.clone(), batch.cost());
                shared.router.receive(task, batch, charge);
            }
            Frame::Acks(records) => shared.router.receive_acks(&records),
            Frame::Credit { task, amount, window } => link.repaid(task, amount, window),
            Frame::Ready(layout) => {
                link.set_peer_layout(layout);
                shared.reports.changed.notify_one();
            }
            Frame::Loss => shared.router.fail_open_trees(),
            // The peer's window is smaller than it was told if the task has left and come back.
            Frame::Ping => debts.values().for_each(|debt| debt.pay()),
        }
    }
}

async fn write_backlog(link: &Link, writer: &OwnedWriteHalf) -> anyhow::Result<()> {
    loop {
        match link.write() {
            Ok(()) => link.backlog.notified().await,
            Err(error) if error.kind() == ErrorKind::WouldBlock => writer.writable().await?,
            Err(error) => return Err(error.into()),
        }
    }
}

async fn ping(link: &Link, silent_pings: &AtomicU32) -> anyhow::Error {
    while silent_pings.fetch_add(1, Ordering::Relaxed) < SILENT_PINGS_MAX {
        tokio::time::sleep(PING_PERIOD).await;
        link.ping();
    }
    anyhow!("it has been silent for {:?}", PING_PERIOD * SILENT_PINGS_MAX)
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.end_session();
        if !self.0.retired.is_cancelled() {
            self.1.router.tuples_lost();
        }
    }
}
