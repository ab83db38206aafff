//! Everything on the supervisor's HTTP port.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use jstorm_http::Failure;

use crate::daemon::Context;

pub const PORT_KEY: &str = "supervisor.deamon.logview.port";

pub fn routes(context: &Arc<Context>) -> Router {
    Router::new()
        .route("/ready", get(ready))
        .with_state(context.clone())
        .merge(context.timeline.routes())
}

async fn ready(State(context): State<Arc<Context>>) -> Result<&'static str, Failure> {
    if !context.cluster.is_connected() {
        return Err(Failure::unavailable("not connected to ZooKeeper"));
    }
    match context.cluster.supervisor(&context.id).await {
        Ok(Some(_)) => Ok("registered\n"),
        Ok(None) => Err(Failure::unavailable("not registered in ZooKeeper")),
        Err(error) => Err(Failure::unavailable(error.to_string())),
    }
}
