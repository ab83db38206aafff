//! Settings, with their secrets masked.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State as Shared};
use jstorm_common::conf::Conf;
use jstorm_http::Failure;
use serde::Serialize;

use super::leading::{Leading, Named};
use super::{Api, Reply};
use crate::errors::no_supervisor;

#[derive(Serialize)]
pub struct Settings {
    settings: Vec<Setting>,
}

#[derive(Serialize)]
struct Setting {
    key: String,
    value: serde_json::Value,
    is_default: bool,
}

pub async fn of_nimbus(Shared(api): Shared<Arc<Api>>) -> Reply<Settings> {
    Ok(over(&Conf::defaults(), &api.data.conf))
}

pub async fn of_supervisor(Leading(leader): Leading, Path(id): Path<String>) -> Reply<Settings> {
    let alive = leader.supervisors_and_blacklist().await?.0.contains_key(&id);
    let supervisor = if alive { leader.cluster.supervisor(&id).await? } else { None };
    let supervisor =
        supervisor.ok_or_else(|| Failure::not_found(no_supervisor(&id).to_string()))?;
    Ok(over(&Conf::defaults(), &leader.data.conf.overlaid(&supervisor.conf)))
}

/// For a topology, the defaults are the cluster's settings.
pub async fn of_topology(Named(leader, topology): Named) -> Reply<Settings> {
    Ok(over(&leader.data.conf, &leader.data.blobs.read_conf(&topology.id).await?))
}

fn over(defaults: &Conf, own: &Conf) -> Json<Settings> {
    let (conf, masked) = (defaults.overlaid(own), defaults.overlaid(own).masked());
    let settings = masked.iter().map(|(key, value)| Setting {
        key: key.clone(),
        value: value.to_json(),
        is_default: conf.get(key) == defaults.get(key),
    });
    Json(Settings { settings: settings.collect() })
}
