use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use log::{debug, warn};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::message::Call;
use crate::waiting::Waiting;
use crate::{Error, frame};

/// Every worker and supervisor of a very large cluster keeps one open.
const CONNECTIONS_MAX: usize = 32_768;
const BACKLOG: u32 = 1024;
/// A connection may idle for ever between calls, but not inside a frame.
const FRAME_TIMEOUT: Duration = Duration::from_secs(120);
/// Enough of an oversized frame to learn which call it is.
const HEADER_BYTES_MAX: usize = 128;
/// A peer that speaks another protocol may never send that much.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// Half-read calls and unread replies may together take this many of the largest frames.
const FRAMES_HELD_MAX: usize = 16;
/// Whatever the frame limit, so that many supervisors can download at once.
const HELD_BYTES_MIN: usize = 256 << 20;
/// A flood must not fill the log.
const CROWDING_LOG_GAP: Duration = Duration::from_secs(10);

/// A handler wrapped for serving, such as [`NimbusService`](crate::NimbusService).
pub trait Service: Send + Sync + 'static {
    /// Returns the reply as a whole frame.
    fn dispatch(&self, call: Call) -> BoxFuture<'_, Vec<u8>>;
}

type Admit = dyn Fn(SocketAddr) -> bool + Send + Sync;

/// Serves the calls of each connection in order, and connections side by side.
pub struct Server {
    listener: TcpListener,
    admit: Box<Admit>,
    connections_max: usize,
    rules: Rules,
}

#[derive(Clone, Copy)]
struct Rules {
    frame_bytes_max: usize,
    cancel_on_disconnect: bool,
}

impl Server {
    /// `admit` sees each peer before any of its bytes are read.
    pub fn bind(
        address: SocketAddr,
        frame_bytes_max: usize,
        admit: impl Fn(SocketAddr) -> bool + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit this, so the connections of a vanished host end.
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        let rules = Rules { frame_bytes_max, cancel_on_disconnect: false };
        let listener = socket.listen(BACKLOG)?;
        Ok(Self { listener, admit: Box::new(admit), connections_max: CONNECTIONS_MAX, rules })
    }

    /// Lowers the number of connections beyond which the longest silent one is closed.
    pub fn connections_max(mut self, count: usize) -> Self {
        self.connections_max = count.min(CONNECTIONS_MAX);
        self
    }

    /// Drops a call whose client has left. Without this, every call runs to its end.
    pub fn cancel_on_disconnect(mut self) -> Self {
        self.rules.cancel_on_disconnect = true;
        self
    }

    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// On shutdown, closes every connection and drops the calls in progress.
    pub async fn serve(self, service: Arc<dyn Service>, shutdown: CancellationToken) {
        let mut connections = JoinSet::new();
        let held_bytes_max = self.rules.frame_bytes_max.saturating_mul(FRAMES_HELD_MAX);
        let waiting = Arc::new(Waiting::new(held_bytes_max.max(HELD_BYTES_MIN)));
        let mut warned = None::<Instant>;
        loop {
            let accepted = tokio::select! {
                biased;
                () = shutdown.cancelled() => break,
                Some(_) = connections.join_next() => continue,
                accepted = self.listener.accept() => accepted,
            };
            match accepted {
                Ok((_, peer)) if !(self.admit)(peer) => {}
                Ok((stream, peer)) => {
                    if connections.len() >= self.connections_max {
                        if warned.is_none_or(|time| time.elapsed() >= CROWDING_LOG_GAP) {
                            warned = Some(Instant::now());
                            warn!(
                                "the limit of {} Thrift connections is reached, so the longest silent ones are closed; it is at most half of `ulimit -n`",
                                self.connections_max
                            );
                        }
                        if !waiting.cut_off_longest_silent() {
                            continue;
                        }
                        // Its descriptor is free only once its task has ended.
                        connections.join_next().await;
                    }
                    let (service, waiting, rules) = (service.clone(), waiting.clone(), self.rules);
                    connections.spawn(async move {
                        if let Err(error) = converse(stream, peer, &*service, &waiting, rules).await
                        {
                            debug!("the connection from {peer} ended: {error}");
                        }
                    });
                }
                Err(error) => {
                    warn!("cannot accept a Thrift connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        connections.shutdown().await;
    }
}

async fn converse(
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
