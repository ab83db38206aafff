//! Accepts connections, up to a limit, and gives each a task.

mod conversation;
mod waiting;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use log::{debug, warn};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::conversation::{Rules, converse};
use self::waiting::Waiting;
use crate::Call;

/// Every worker and supervisor of a very large cluster keeps one open.
const CONNECTIONS_MAX: usize = 32_768;
const BACKLOG: u32 = 1024;
/// Half-read calls and unread replies may together take this many of the largest frames.
const FRAMES_HELD_MAX: usize = 16;
/// Whatever the frame limit, so that many supervisors can download at once.
const HELD_BYTES_MIN: usize = 256 << 20;
/// A flood must not fill the log.
const CROWDING_LOG_GAP: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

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
            let (stream, peer) = match accepted {
                Ok((_, peer)) if !(self.admit)(peer) => continue,
                Ok(accepted) => accepted,
                Err(error) => {
                    warn!("cannot accept a Thrift connection: {error}");
                    sleep(ACCEPT_RETRY).await;
                    continue;
                }
            };
            if connections.len() >= self.connections_max {
                if warned.is_none_or(|time| time.elapsed() >= CROWDING_LOG_GAP) {
                    warned = Some(Instant::now());
                    warn!(
                        "the limit of {} Thrift connections is reached, so the longest silent \
                         ones are closed; it is at most half of `ulimit -n`",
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
                if let Err(error) = converse(stream, peer, &*service, &waiting, rules).await {
                    debug!("the connection from {peer} ended: {error}");
                }
            });
        }
        connections.shutdown().await;
    }
}
