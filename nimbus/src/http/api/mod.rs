//! The JSON API that the web UI is built on. `openapi.json` describes it, and the routes for logs.

mod actions;
mod addresses;
mod cluster;
mod conf;
mod edges;
mod errors;
mod figures;
mod leading;
mod measured;
mod topology;
mod workers;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use jstorm_http::Failure;

use crate::data::NimbusData;

type Reply<T> = Result<axum::Json<T>, Failure>;

struct Api {
    data: Arc<NimbusData>,
    addresses: addresses::Addresses,
    edges: edges::Cache,
    errors: errors::Readers,
}

pub fn routes(data: &Arc<NimbusData>) -> Router {
    let api = Api {
        data: data.clone(),
        addresses: Default::default(),
        edges: Default::default(),
        errors: Default::default(),
    };
    let document = async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    let routes = Router::new()
        .route("/openapi.json", get(document))
        .route("/cluster", get(cluster::show))
        .route("/conf", get(conf::of_nimbus))
        .route("/supervisors/{id}", get(cluster::supervisor))
        .route("/supervisors/{id}/conf", get(conf::of_supervisor))
        .route("/topologies/{name}", get(topology::show))
        .route("/topologies/{name}/tasks", get(topology::tasks))
        .route("/topologies/{name}/history", get(topology::history))
        .route("/topologies/{name}/user-metrics", get(topology::user_metrics))
        .route("/topologies/{name}/errors", get(errors::list))
        .route("/topologies/{name}/conf", get(conf::of_topology))
        .route("/topologies/{name}/activate", post(actions::activate))
        .route("/topologies/{name}/deactivate", post(actions::deactivate))
        .route("/topologies/{name}/rebalance", post(actions::rebalance))
        .route("/topologies/{name}/kill", post(actions::kill));
    let unknown = async || Failure::not_found("no such call; /api/v1/openapi.json lists them all");
    Router::new().nest("/api/v1", routes.fallback(unknown).with_state(Arc::new(api)))
}
