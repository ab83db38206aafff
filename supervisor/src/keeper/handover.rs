//! A stock worker that is told to stop closes its tasks, then its port, and then sleeps for three
//! seconds in its own clean-up. Its successor need not wait for that.

use std::net::SocketAddr;
use std::time::Duration;

use jstorm_common::address;
use tokio::time::sleep;

use crate::daemon::{Context, blocking};

const POLL_PERIOD: Duration = Duration::from_millis(50);

/// Where the worker listens. One that does not yet listen gives no sign of having closed.
pub async fn open_port(context: &Context, port: u16) -> Option<SocketAddr> {
    let (conf, host) = (context.conf.clone(), context.options.host.clone());
    let address = SocketAddr::new(blocking(move || address::bind(&conf, &host)).await.ok()?, port);
    context.launcher.is_taken(address).then_some(address)
}

pub async fn closed(context: &Context, address: SocketAddr) {
    while context.launcher.is_taken(address) {
        sleep(POLL_PERIOD).await;
    }
}
