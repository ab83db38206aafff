//! TCP between the workers of a topology: one connection for each pair, dialed by the lower slot.
//!
//! It has a thread of its own, so that data never delays heartbeats.

mod debt;
pub(crate) mod frame;
mod handshake;
mod link;
mod session;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Handle};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::handshake::{Identity, Peer, Role};
pub(crate) use self::link::{Link, Outgoing};
use crate::engine::{Plan, Shared, Slot};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Strangers that connect and stay silent can hold no more sockets than this. The oldest gives way.
const HANDSHAKES_MAX: usize = 256;
const REDIAL_MIN: Duration = Duration::from_millis(10);
const REDIAL_MAX: Duration = Duration::from_millis(200);

type Connection = (TcpStream, Peer);
/// An open link, with the way to hand it an accepted connection.
type Line = (Arc<Link>, mpsc::Sender<Connection>);

pub(crate) struct Transport {
    runtime: Handle,
    switchboard: Arc<Switchboard>,
    _stop: DropGuard,
}

struct Switchboard {
    identity: Identity,
    shared: Arc<Shared>,
    lines: Mutex<BTreeMap<Slot, Line>>,
}

impl Transport {
    pub fn start(
        plan: &Plan,
        window: usize,
        listener: std::net::TcpListener,
        shared: Arc<Shared>,
    ) -> anyhow::Result<Self> {
        let secret =
            plan.secret.clone().context("the topology's conf has no secret; submit it again")?;
        let identity = Identity {
            topology_id: plan.topology_id.clone(),
            secret,
            slot: plan.slot.clone(),
            window,
        };
        let switchboard = Arc::new(Switchboard { identity, shared, lines: Mutex::default() });

        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _entered = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let stop = CancellationToken::new();
        let accepting =
            stop.clone().run_until_cancelled_owned(switchboard.clone().accept(listener));
        let transport =
            Self { runtime: runtime.handle().clone(), switchboard, _stop: stop.drop_guard() };
        std::thread::Builder::new()
            .name("transport".into())
            .spawn(move || runtime.block_on(accepting))?;
        Ok(transport)
    }

    /// A link to each peer of the plan: the open one, or a new one that is not open yet.
    pub fn connect(&self, plan: &Plan) -> BTreeMap<Slot, Arc<Link>> {
        let lines = self.switchboard.lines.lock();
        let link = |slot: &Slot, host: &str| match lines.get(slot) {
            Some((link, _)) if link.host == host => link.clone(),
            _ => Link::new(slot.clone(), host.to_owned()),
        };
        plan.peers().into_iter().map(|(slot, host)| (slot.clone(), link(slot, host))).collect()
    }

    /// Lets new links carry traffic. The router must know their tasks by now.
    pub fn open(&self, links: &[Arc<Link>]) {
        let mut lines = self.switchboard.lines.lock();
        lines.retain(|_, (link, _)| !link.retired.is_cancelled());
        for link in links {
            lines.entry(link.peer.clone()).or_insert_with(|| {
                let (sender, accepted) = mpsc::channel(1);
                let upkeep = self.switchboard.clone().keep_up(link.clone(), accepted);
                self.runtime.spawn(link.retired.clone().run_until_cancelled_owned(upkeep));
                (link.clone(), sender)
            });
        }
    }
}

impl Switchboard {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut handshakes = VecDeque::<JoinHandle<()>>::new();
        loop {
            let (socket, address) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    log::warn!("cannot accept a connection: {error}");
                    sleep(REDIAL_MAX).await;
                    continue;
                }
            };
            handshakes.retain(|handshake| !handshake.is_finished());
            if handshakes.len() >= HANDSHAKES_MAX {
                handshakes.pop_front().inspect(|oldest| oldest.abort());
            }
            let switchboard = self.clone();
            handshakes.push_back(tokio::spawn(async move {
                // A peer that is ahead of our assignment is refused, and dials again.
                let is_peer = |slot: &Slot| switchboard.lines.lock().contains_key(slot);
                match switchboard.shake(Role::Acceptor, is_peer, socket).await {
                    Ok(connection) => {
                        if let Some((_, line)) = switchboard.lines.lock().get(&connection.1.slot) {
                            let _ = line.try_send(connection);
                        }
                    }
                    Err(error) => log::warn!("refused a connection from {address}: {error:#}"),
                }
            }));
        }
    }

    async fn keep_up(self: Arc<Self>, link: Arc<Link>, mut accepted: mpsc::Receiver<Connection>) {
        let address = format!("{}:{}", link.host, link.peer.port);
        let mut replacement = None;
        loop {
            let (socket, peer) = match replacement.take() {
                Some(connection) => connection,
                None if self.identity.slot < link.peer => {
                    self.dial_until_answered(&link, &address).await
                }
                None => match accepted.recv().await {
                    Some(connection) => connection,
                    None => return,
                },
            };
            log::info!("connected to the worker at {address}");
            tokio::select! {
                error = session::run(&link, socket, peer, &self.shared) => log::warn!("lost the worker at {address}: {error:#}"),
                // The peer came back before we noticed that it was gone.
                Some(connection) = accepted.recv() => replacement = Some(connection),
            }
        }
    }

    async fn dial_until_answered(&self, link: &Link, address: &str) -> Connection {
        let mut pause = REDIAL_MIN;
        let mut last_error = String::new();
        loop {
            sleep(pause).await;
            match self.dial(link).await {
                Ok(connection) => return connection,
                Err(error) => {
                    let error = format!("{error:#}");
                    if error != last_error {
                        log::info!("waiting for the worker at {address}: {error}");
                        last_error = error;
                    }
                }
            }
            pause = (pause * 3 / 2).min(REDIAL_MAX);
        }
    }

    async fn dial(&self, link: &Link) -> anyhow::Result<Connection> {
        let connecting = TcpStream::connect((link.host.as_str(), link.peer.port));
        let socket = timeout(HANDSHAKE_TIMEOUT, connecting).await.context("no answer")??;
        self.shake(Role::Dialer, |slot| *slot == link.peer, socket).await
    }

    async fn shake(
        &self,
        role: Role,
        is_expected: impl FnOnce(&Slot) -> bool,
        mut socket: TcpStream,
    ) -> anyhow::Result<Connection> {
        socket.set_nodelay(true)?;
        let peer = timeout(HANDSHAKE_TIMEOUT, self.identity.shake(role, is_expected, &mut socket))
            .await
            .context("no handshake")??;
        Ok((socket, peer))
    }
}
