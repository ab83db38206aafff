//! Logs and thread dumps: this nimbus's own, or with `supervisor=ID` those of a supervisor.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use jstorm_common::cluster::SupervisorInfo;
use jstorm_http::logs::{self, api};
use jstorm_http::threads::NoWorkers;
use jstorm_http::{Failure, Params, client};
use serde::Deserialize;

use crate::data::NimbusData;

#[derive(Deserialize)]
struct Target {
    supervisor: Option<String>,
}

pub fn routes(data: &Arc<NimbusData>) -> Result<Router> {
    let own = logs::routes(&data.conf, Arc::new(NoWorkers))?;
    Ok(own.route_layer(from_fn_with_state(data.clone(), pass_on)))
}

/// A caller names only an id, so nimbus connects to nothing but a registered supervisor.
async fn pass_on(
    State(data): State<Arc<NimbusData>>,
    Params(target): Params<Target>,
    request: Request,
    own: Next,
) -> Result<Response, Failure> {
    let can_pass = request.method() == Method::GET && api::PATHS.contains(&request.uri().path());
    let Some(id) = target.supervisor.filter(|id| can_pass && !id.is_empty()) else {
        return Ok(own.run(request).await);
    };
    let supervisor = match data.cluster.supervisor(&id).await {
        Err(error @ jstorm_common::cluster::Error::Unavailable { .. }) => {
            return Err(Failure::unavailable(error.to_string()));
        }
        read => read.ok().flatten(),
    };
    let Some(supervisor) = supervisor else {
        return Err(Failure::not_found(format!("supervisor {id} is down, or was never up")));
    };
    let Some(address) = supervisor_address(&supervisor) else {
        return Err(Failure::not_found(format!("supervisor {id} serves no HTTP")));
    };
    let path = request.uri().path_and_query().map_or("", |path| path.as_str());
    if !supervisor.runs_native() {
        let request = Request::get(path).body(Body::empty())?;
        return Ok(api::answer_for_stock(address, request).await);
    }
    let reply = client::get(&address, path).await.map_err(Failure::bad_gateway)?.successful()?;
    Ok(([(header::CONTENT_TYPE, "application/json")], reply.body).into_response())
}

pub fn supervisor_address(supervisor: &SupervisorInfo) -> Option<String> {
    Some(format!("{}:{}", supervisor.host, supervisor.http_port?))
}
