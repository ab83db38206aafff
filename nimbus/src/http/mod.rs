//! Everything on nimbus's HTTP port.

mod api;
mod logs;
mod prometheus;
mod token;
mod ui;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use jstorm_common::conf::Conf;
use jstorm_common::nimbus_client;
use jstorm_http::Failure;

pub use self::logs::supervisor_address;
pub use self::token::Token;
use crate::data::NimbusData;

pub const PORT_KEY: &str = "nimbus.deamon.logview.port";

pub fn routes(data: &Arc<NimbusData>) -> Result<Router> {
    let routes = Router::new()
        .route("/ready", get(ready))
        .route("/metrics", get(prometheus::scrape))
        .with_state(data.clone());
    Ok(routes
        .merge(data.timeline.routes())
        .merge(logs::routes(data)?)
        .merge(api::routes(data))
        .merge(ui::routes()))
}

/// Ready means that a Thrift call would be answered, by this nimbus or through it.
async fn ready(State(data): State<Arc<NimbusData>>) -> Result<&'static str, Failure> {
    if !data.cluster.is_connected() {
        return Err(Failure::unavailable("not connected to ZooKeeper"));
    }
    if data.leader().is_some() {
        return Ok("leading\n");
    }
    match data.other_leader().await {
        Ok(Some(_)) => Ok("following\n"),
        Ok(None) => Err(Failure::unavailable("no nimbus leads the cluster yet")),
        Err(error) => Err(Failure::unavailable(error.to_string())),
    }
}

/// Where the nimbus with the Thrift address `nimbus` serves HTTP, as `host:port`.
pub async fn http_address_of(nimbus: &str, conf: &Conf) -> Result<String> {
    let its_conf = nimbus_client::connect_to(nimbus, conf).await?.get_nimbus_conf().await?;
    let port: u16 = Conf::from_json(&its_conf)?.require(PORT_KEY, Conf::int)?;
    let (host, _) = nimbus.rsplit_once(':').context("a nimbus's address has no port")?;
    Ok(format!("{host}:{port}"))
}
