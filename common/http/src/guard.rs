//! What every request passes: a known host name, no other site behind it, and a deadline.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::time::timeout;

use crate::Failure;
use crate::host_names::{HOSTS_KEY, HostNames};

pub const HEALTH_PATH: &str = "/health";
/// Load balancers ask for these under any name, and they give nothing away.
const PROBE_PATHS: [&str; 2] = [HEALTH_PATH, "/ready"];
/// For the body to arrive and the reply to begin.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A route may set its own. With these, a log line that holds markup cannot act as a page.
const DEFAULT_HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(State(names): State<Arc<HostNames>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&names, &request) {
        Some(reason) => Failure::new(StatusCode::FORBIDDEN, reason).into_response(),
        None => timeout(REQUEST_TIMEOUT, next.run(request)).await.unwrap_or_else(|_| {
            let message = format!("gave up after {REQUEST_TIMEOUT:?}; try again");
            Failure::new(StatusCode::GATEWAY_TIMEOUT, message).into_response()
        }),
    };
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn refusal(names: &HostNames, request: &Request) -> Option<String> {
    if PROBE_PATHS.contains(&request.uri().path()) {
        return None;
    }
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = header("host");
    if let Some(host) = host.filter(|host| !names.contains(host)) {
        return Some(format!(
            "this daemon does not know itself as {host}; use its IP address, or add the name to \
             {HOSTS_KEY}"
        ));
    }
    // Browsers send Sec-Fetch-Site only to HTTPS and to localhost. It outranks Origin, which no
    // longer matches Host behind a proxy.
    let is_foreign = match header("sec-fetch-site") {
        Some(site) => !matches!(site, "same-origin" | "none"),
        None => header("origin").is_some_and(|it| it.split_once("://").map(|it| it.1) != host),
    };
    let follows_link = request.method().is_safe() && header("sec-fetch-mode") == Some("navigate");
    (is_foreign && !follows_link)
        .then(|| "pages of other sites may not call this daemon".to_owned())
}
