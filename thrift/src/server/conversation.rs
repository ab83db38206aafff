//! One connection to the server: read a call, answer it, and again.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use log::warn;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Service;
use super::waiting::Waiting;
use crate::{Call, Error, frame};

/// A connection may idle for ever between calls, but not inside a frame.
const FRAME_TIMEOUT: Duration = Duration::from_secs(120);
/// Enough of an oversized frame to learn which call it is.
const HEADER_BYTES_MAX: usize = 128;
/// A peer that speaks another protocol may never send that much.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Rules {
    pub frame_bytes_max: usize,
    pub cancel_on_disconnect: bool,
}

pub async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    service: &dyn Service,
    waiting: &Waiting,
    rules: Rules,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::with_capacity(2048, stream);
    while !waiting.on(0, stream.fill_buf()).await?.is_empty() {
        let length =
            timeout(FRAME_TIMEOUT, waiting.on(0, frame::read_length(&mut stream))).await??;
        if length > rules.frame_bytes_max {
            let error = Error::TooLarge { bytes: length, limit: rules.frame_bytes_max };
            warn!("refused a call from {peer}, which is too large or is not framed: {error}");
            return timeout(FRAME_TIMEOUT, waiting.on(0, refuse(&mut stream, length, &error)))
                .await?;
        }
        let payload = timeout(FRAME_TIMEOUT, receive(&mut stream, peer, length, waiting)).await??;
        let call = Call::parse(payload).map_err(|error| {
            warn!("refused a call from {peer}, which must use the framed binary protocol: {error}");
            io::Error::other(error)
        })?;
        let reply = tokio::select! {
            biased;
            () = disconnected(&mut stream), if rules.cancel_on_disconnect => break,
            reply = service.dispatch(call) => reply,
        };
        timeout(FRAME_TIMEOUT, send(&mut stream, peer, &reply, waiting)).await??;
    }
    Ok(())
}

async fn receive(
    stream: &mut BufReader<TcpStream>,
    peer: SocketAddr,
    length: usize,
    waiting: &Waiting,
) -> io::Result<Vec<u8>> {
    let mut payload = Vec::new();
    while payload.len() < length {
        frame::make_room(&mut payload, length);
        let read = waiting.on(payload.capacity(), frame::read_more(stream, &mut payload, length));
        read.await.inspect_err(|error| warn_if_cut_off(error, "half-sent call", peer))?;
    }
    Ok(payload)
}

async fn send(
    stream: &mut BufReader<TcpStream>,
    peer: SocketAddr,
    reply: &[u8],
    waiting: &Waiting,
) -> io::Result<()> {
    let mut rest = reply;
    while !rest.is_empty() {
        let written = waiting.on(reply.len(), stream.write_buf(&mut rest)).await;
        if written.inspect_err(|error| warn_if_cut_off(error, "unread reply", peer))? == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
    }
    Ok(())
}

fn warn_if_cut_off(error: &io::Error, what: &str, peer: SocketAddr) {
    if error.kind() == io::ErrorKind::QuotaExceeded {
        warn!("dropped the {what} of {peer}, to make room for other clients");
    }
}

async fn disconnected(stream: &mut BufReader<TcpStream>) {
    if stream.fill_buf().await.is_ok_and(|next_call| !next_call.is_empty()) {
        std::future::pending().await
    }
}

async fn refuse(stream: &mut BufReader<TcpStream>, length: usize, error: &Error) -> io::Result<()> {
    let header = timeout(HEADER_TIMEOUT, frame::read_payload(stream, length.min(HEADER_BYTES_MAX)))
        .await??;
    let call = Call::parse(header).map_err(io::Error::other)?;
    stream.write_all(&call.refuse(error)).await?;
    stream.shutdown().await?;
    // A client reads our refusal only after it has written its whole frame.
    tokio::io::copy(stream, &mut tokio::io::sink()).await.map(drop)
}
