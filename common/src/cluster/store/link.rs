//! The current session of a store, as published by the task that keeps it alive.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::session::Session;
use super::watch::Registry;

#[derive(Clone)]
pub struct Current {
    pub session_id: i64,
    /// `None` while disconnected.
    pub session: Option<Arc<dyn Session>>,
}

impl Current {
    pub fn connected(session: Arc<dyn Session>) -> Current {
        Current { session_id: session.id(), session: Some(session) }
    }
}

/// The keeping task's end of a [`Link`]. Dropping it tells that the session is closed.
pub struct Keeper {
    pub current: watch::Sender<Current>,
    pub closing: CancellationToken,
}

impl Keeper {
    pub fn disconnect(&self) {
        self.current.send_if_modified(|current| current.session.take().is_some());
    }
}

pub struct Link {
    pub servers: String,
    /// How long a call waits for a connection.
    pub patience: Duration,
    pub current: watch::Receiver<Current>,
    pub watches: Arc<Registry>,
    closing: DropGuard,
}

impl Link {
    pub fn new(servers: String, patience: Duration, session: Arc<dyn Session>) -> (Link, Keeper) {
        let (sender, current) = watch::channel(Current::connected(session));
        let closing = CancellationToken::new();
        let keeper = Keeper { current: sender, closing: closing.clone() };
        let watches = Registry::new(current.clone());
        (Link { servers, patience, current, watches, closing: closing.drop_guard() }, keeper)
    }

    pub async fn close(&self) {
        self.closing.token().cancel();
        let mut current = self.current.clone();
        while current.changed().await.is_ok() {}
    }
}
