//! Stored state: its formats against the released jar, and its rules against real ZooKeepers.

mod codec;
mod local;
mod roots;
mod sample;
mod sessions;
mod stock;

use std::time::Duration;

use jstorm_common::cluster::Watch;

const DEADLINE: Duration = Duration::from_secs(60);

async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.unwrap_or_else(|_| panic!("waited for {what}"))
}

/// Looks again only when the watch fires, so a missed change is a timeout.
async fn watch_until(what: &str, watch: &mut Watch, holds: impl AsyncFn() -> bool) {
    soon(what, async {
        loop {
            watch.changed().await;
            if holds().await {
                return;
            }
        }
    })
    .await;
}
