use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use log::{debug, warn};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::message::Call;
use crate::{Error, frame};

/// Every worker and supervisor of a very large cluster keeps one open.
const CONNECTIONS_MAX: usize = 32_768;
const BACKLOG: u32 = 1024;
/// A connection may idle for ever between calls, but not inside a frame.
const FRAME_TIMEOUT: Duration = Duration::from_secs(120);
/// Enough of an oversized frame to learn which call it is.
const HEADER_BYTES_MAX: usize = 128;
/// A client reads our refusal only after it has written its whole frame.
const REFUSAL_LINGER: Duration = Duration::from_secs(2);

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
        Ok(Self { listener: socket.listen(BACKLOG)?, admit: Box::new(admit), rules })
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
        loop {
            let accepted = tokio::select! {
                () = shutdown.cancelled() => break,
                Some(_) = connections.join_next() => continue,
                accepted = self.listener.accept() => accepted,
            };
            match accepted {
                Ok((_, peer)) if !(self.admit)(peer) => {}
                Ok((_, peer)) if connections.len() >= CONNECTIONS_MAX => {
                    warn!("refused {peer}: {CONNECTIONS_MAX} Thrift connections are open already");
                }
                Ok((stream, peer)) => {
                    let (service, rules) = (service.clone(), self.rules);
                    connections.spawn(async move {
                        if let Err(error) = converse(stream, peer, &*service, rules).await {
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
    rules: Rules,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::with_capacity(2048, stream);
    while !stream.fill_buf().await?.is_empty() {
        let length = timeout(FRAME_TIMEOUT, frame::read_length(&mut stream)).await??;
        if length > rules.frame_bytes_max {
            let error = Error::TooLarge { bytes: length, limit: rules.frame_bytes_max };
            warn!("refused a call from {peer}, which must use the framed binary protocol: {error}");
            return timeout(REFUSAL_LINGER, refuse(&mut stream, length, &error)).await?;
        }
        let payload = timeout(FRAME_TIMEOUT, frame::read_payload(&mut stream, length)).await??;
        let call = Call::parse(payload).map_err(|error| {
            warn!("refused a call from {peer}, which must use the framed binary protocol: {error}");
            io::Error::other(error)
        })?;
        let reply = tokio::select! {
            biased;
            () = disconnected(&mut stream), if rules.cancel_on_disconnect => break,
            reply = service.dispatch(call) => reply,
        };
        timeout(FRAME_TIMEOUT, stream.write_all(&reply)).await??;
    }
    Ok(())
}

async fn disconnected(stream: &mut BufReader<TcpStream>) {
    if stream.fill_buf().await.is_ok_and(|next_call| !next_call.is_empty()) {
        std::future::pending().await
    }
}

async fn refuse(stream: &mut BufReader<TcpStream>, length: usize, error: &Error) -> io::Result<()> {
    let header = frame::read_payload(stream, length.min(HEADER_BYTES_MAX)).await?;
    let call = Call::parse(header).map_err(io::Error::other)?;
    stream.write_all(&call.refuse(error)).await?;
    stream.shutdown().await?;
    tokio::io::copy(stream, &mut tokio::io::sink()).await.map(drop)
}
