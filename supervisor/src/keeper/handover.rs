//! A stock worker that is told to stop closes its tasks, then its port, and then sleeps for three
//! seconds in its own clean-up. Its successor need not wait for that.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::time::sleep;

use crate::context::Context;

const POLL_PERIOD: Duration = Duration::from_millis(50);

/// Where the worker listens. `None` if it does not yet, since a free port then proves nothing.
pub async fn open_port(context: &Context, port: u16) -> Option<SocketAddr> {
    let address = SocketAddr::new(context.worker_ip().await.ok()?, port);
    context.launcher.is_taken(address).then_some(address)
}

pub async fn closed(context: &Context, address: SocketAddr) {
    while context.launcher.is_taken(address) {
        sleep(POLL_PERIOD).await;
    }
}
