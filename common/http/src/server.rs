//! The listening socket, and the limits on each connection.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use jstorm_common::address::{self, AllowedNetworks};
use jstorm_common::conf::Conf;
use log::{debug, warn};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{Id, JoinSet};
use tokio::time::sleep;
use tokio_io_timeout::TimeoutWriter;

use crate::guard::{self, HEALTH_PATH};
use crate::host_names::HostNames;

/// A quarter of the usual limit on open files, so that HTTP cannot starve Thrift or ZooKeeper.
const CONNECTIONS_MAX: usize = 256;
/// A browser opens six.
const CONNECTIONS_PER_PEER_MAX: usize = 64;
/// Cookies of other sites on the same host come along.
const HEAD_BYTES_MAX: usize = 32 << 10;
const BODY_BYTES_MAX: usize = 64 << 10;
/// For a request's head to arrive, and so also for a connection to lie idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// For a client to take any more of a reply.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A flood must not fill the log.
const REFUSAL_LOG_GAP: Duration = Duration::from_secs(15);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Server {
    listener: TcpListener,
    port: u16,
    allowed: AllowedNetworks,
    names: Arc<HostNames>,
}

impl Server {
    /// Opens the port that `key` names. If it is taken the system picks another: stock's daemons
    /// run on in that case, so there are hosts where two share the key's value.
    pub async fn bind(conf: &Conf, advertised: &str, key: &str, default: u16) -> Result<Server> {
        let (ip, wanted) = (address::bind(conf, advertised)?, conf.int_or(key, default)?);
        let listener = match TcpListener::bind((ip, wanted)).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse => TcpListener::bind((ip, 0)).await,
            bound => bound,
        };
        let listener =
            listener.with_context(|| format!("cannot serve HTTP on {ip}:{wanted}; check {key}"))?;
        let port = listener.local_addr()?.port();
        if wanted != 0 && port != wanted {
            warn!("port {wanted} is taken, so HTTP is served on {port}; free it, or change {key}");
        }
        let names = Arc::new(HostNames::of_this_host(conf, advertised)?);
        Ok(Server { listener, port, allowed: AllowedNetworks::from_conf(conf)?, names })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Serves `routes` and `/health`. Dropping this closes the port and every connection.
    pub async fn serve(self, routes: Router) -> Infallible {
        let routes = routes
            .route(HEALTH_PATH, get(async || "ok\n"))
            .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
            .layer(from_fn_with_state(self.names.clone(), guard::guard));
        let mut connections = Connections::default();
        loop {
            tokio::select! {
                biased;
                Some(ended) = connections.tasks.join_next_with_id() => {
                    let id = ended.map_or_else(|panic| panic.id(), |(id, ())| id);
                    connections.peers.remove(&id);
                }
                accepted = self.listener.accept() => match accepted {
                    Ok((_, peer)) if !self.allowed.admits(peer.ip()) => {}
                    Ok((stream, peer)) => connections.open(stream, peer, &routes),
                    Err(error) => {
                        warn!("cannot accept an HTTP connection: {error}");
                        sleep(ACCEPT_RETRY).await;
                    }
                },
            }
        }
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    peers: HashMap<Id, IpAddr>,
    refusal_logged: Option<Instant>,
}

impl Connections {
    fn open(&mut self, stream: TcpStream, peer: SocketAddr, routes: &Router) {
        let of_peer = self.peers.values().filter(|other| **other == peer.ip()).count();
        if self.peers.len() >= CONNECTIONS_MAX || of_peer >= CONNECTIONS_PER_PEER_MAX {
            if self.refusal_logged.is_none_or(|time| time.elapsed() >= REFUSAL_LOG_GAP) {
                self.refusal_logged = Some(Instant::now());
                warn!(
                    "refused {peer}: HTTP takes {CONNECTIONS_MAX} connections at once, and \
                     {CONNECTIONS_PER_PEER_MAX} from one address"
                );
            }
            return;
        }
        let routes = routes.clone();
        let task = self.tasks.spawn(async move {
            if let Err(error) = converse(stream, routes).await {
                debug!("the HTTP connection from {peer} ended: {error}");
            }
        });
        self.peers.insert(task.id(), peer.ip());
    }
}

async fn converse(stream: TcpStream, routes: Router) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(STALL_TIMEOUT));
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(HEAD_BYTES_MAX)
        .serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(routes))
        .await
        .map_err(io::Error::other)
}
