//! The calls that change a topology. Each needs the token.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use jstorm_common::cluster::{self, ComponentKind};
use jstorm_http::Failure;
use jstorm_thrift::types::RebalanceOptions;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::oneshot;

use super::leading::Named;
use super::{Api, Reply};
use crate::leader::{Leader, Refused, Running};
use crate::topology::conf::{WORKERS, parallelism_key};

type Done = Reply<serde_json::Value>;

/// A request that has the token, for a topology that runs.
pub struct Change<T> {
    leader: Arc<Leader>,
    topology: Arc<Running>,
    options: T,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kill {
    wait_secs: Option<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rebalance {
    wait_secs: Option<u16>,
    workers: Option<i32>,
    #[serde(default)]
    parallelism: BTreeMap<String, i32>,
    #[serde(default)]
    reassign: bool,
}

pub async fn activate(change: Change<NoOptions>) -> Done {
    change.make(async |leader, name| leader.set_active(&name, true).await).await
}

pub async fn deactivate(change: Change<NoOptions>) -> Done {
    change.make(async |leader, name| leader.set_active(&name, false).await).await
}

pub async fn kill(change: Change<Kill>) -> Done {
    let wait_secs = change.options.wait_secs.map(i32::from);
    change.make(async move |leader, name| leader.kill(&name, wait_secs).await).await
}

pub async fn rebalance(change: Change<Rebalance>) -> Done {
    let (asked, tasks) = (&change.options, change.topology.state().tasks);
    let mut conf = asked.workers.map_or(json!({}), |workers| json!({ WORKERS: workers }));
    for (component, count) in &asked.parallelism {
        let task = tasks.values().find(|task| task.component == *component);
        let kind = task.map_or(ComponentKind::Bolt, |task| task.kind);
        conf[parallelism_key(kind)][component] = json!(count);
    }
    let options =
        RebalanceOptions::new(asked.wait_secs.map(i32::from), asked.reassign, conf.to_string());
    change.make(async |leader, name| leader.rebalance(&name, options).await).await
}

impl<T> Change<T> {
    /// The change goes on if the caller hangs up, and ends with the leader's term.
    async fn make<F>(self, change: impl FnOnce(Arc<Leader>, String) -> F) -> Done
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let Change { leader, topology, .. } = self;
        if leader.by_name(&topology.name).is_ok_and(|named| named.id != topology.id) {
            let why = format!("{} has been replaced by a newer {}", topology.id, topology.name);
            return Err(Failure::new(StatusCode::CONFLICT, why));
        }
        let (work, (finish, outcome)) =
            (change(leader.clone(), topology.name.clone()), oneshot::channel());
        leader.spawn(async move { drop(finish.send(work.await)) });
        let interrupted = "the leader changed during the call; look whether it took effect";
        outcome.await.map_err(|_| Failure::unavailable(interrupted))?.map_err(|error| {
            let status = match () {
                () if error.is::<Refused>() => StatusCode::CONFLICT,
                () if error.is::<cluster::Error>() => StatusCode::SERVICE_UNAVAILABLE,
                () => StatusCode::UNPROCESSABLE_ENTITY,
            };
            Failure::new(status, format!("{error:#}"))
        })?;
        Ok(axum::Json(json!({ "id": topology.id, "status": topology.status().as_str() })))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for Change<T> {
    type Rejection = Response;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        // A follower names the leader first, since the token to use is the leader's.
        let Named(leader, topology) = Named::from_request_parts(&mut parts, api).await?;
        if let Some(why) = lack_of_token(api, &parts.headers) {
            let failure = Failure::new(StatusCode::UNAUTHORIZED, why);
            return Err(([(WWW_AUTHENTICATE, "Bearer")], failure).into_response());
        }
        let body = Bytes::from_request(Request::from_parts(parts, body), api).await;
        let body = body.map_err(|it| Failure::new(it.status(), it.body_text()).into_response())?;
        let options = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
        let options = options.map_err(|cause| {
            Failure::bad_request(format!("cannot read the body as JSON options: {cause}"))
                .into_response()
        })?;
        Ok(Change { leader, topology, options })
    }
}

fn lack_of_token(api: &Api, headers: &HeaderMap) -> Option<&'static str> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    match header.and_then(|value| value.split_once(' ')) {
        Some((scheme, offered)) if scheme.eq_ignore_ascii_case("bearer") => {
            let wrong =
                "this is not the token of this nimbus; `jstorm token` prints it on its host";
            (!api.data.token.is(offered.trim())).then_some(wrong)
        }
        _ => Some(
            "a change needs the header `Authorization: Bearer TOKEN`; `jstorm token` prints the \
             token on the host of this nimbus",
        ),
    }
}
