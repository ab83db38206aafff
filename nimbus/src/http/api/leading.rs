//! Only the leader knows the cluster. A follower answers with the way to it.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use jstorm_http::Failure;
use serde_json::json;
use tokio::time::timeout;

use super::Api;
use crate::data::NimbusData;
use crate::http::http_address_of;
use crate::leader::{Leader, Running};

const LEADER_LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// This nimbus, which leads.
pub struct Leading(pub Arc<Leader>);

/// The leader, and the topology whose name or id is in the path.
pub struct Named(pub Arc<Leader>, pub Arc<Running>);

impl FromRequestParts<Arc<Api>> for Leading {
    type Rejection = Response;

    async fn from_request_parts(_: &mut Parts, api: &Arc<Api>) -> Result<Self, Response> {
        if !api.data.cluster.is_connected() {
            let why = "this nimbus is cut off from ZooKeeper, so what it knows may be out of date";
            return Err(Failure::unavailable(why).into_response());
        }
        match api.data.leader() {
            Some(leader) => Ok(Leading(leader)),
            None => Err(referral(&api.data).await.into_response()),
        }
    }
}

impl FromRequestParts<Arc<Api>> for Named {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Response> {
        let Leading(leader) = Leading::from_request_parts(parts, api).await?;
        let name = Path::<String>::from_request_parts(parts, api).await;
        let name = name.map_err(|cause| Failure::bad_request(cause.body_text()).into_response())?;
        match leader.by_name(&name).or_else(|_| leader.by_id(&name)) {
            Ok(topology) => Ok(Named(leader, topology)),
            Err(error) => Err(Failure::not_found(error.to_string()).into_response()),
        }
    }
}

/// Not a redirect, which a page may not follow to another origin, and which would drop a token.
async fn referral(data: &NimbusData) -> Result<Response, Failure> {
    let leader = data.other_leader().await?;
    let leader = leader.ok_or_else(|| Failure::unavailable("no nimbus leads the cluster yet"))?;
    let Ok(Ok(address)) =
        timeout(LEADER_LOOKUP_TIMEOUT, http_address_of(&leader, &data.conf)).await
    else {
        let why = format!("this nimbus is a follower, and the leader at {leader} does not answer");
        return Err(Failure::unavailable(why));
    };
    let url = format!("http://{address}/");
    let error = format!("this nimbus is a follower; ask the leader at {url}");
    let body = Json(json!({ "error": error, "leader_url": url }));
    Ok((StatusCode::SERVICE_UNAVAILABLE, body).into_response())
}
