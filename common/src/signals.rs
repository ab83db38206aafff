//! Turns signals into the token that daemons and workers stop on.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The signals that ask a process to stop. SIGHUP is not one, since stock's scripts use nohup.
pub const STOP: [SignalKind; 2] = [SignalKind::terminate(), SignalKind::interrupt()];

/// The signals keep their handlers for the life of the process.
pub fn cancelled_by(kinds: impl IntoIterator<Item = SignalKind>) -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in kinds {
        let (mut arrivals, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            arrivals.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
