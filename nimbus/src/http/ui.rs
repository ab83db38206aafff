//! The web UI's files, which are built into the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use jstorm_http::Failure;
use rust_embed::Embed;

/// Only our own files run or load, and Trusted Types leave no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(Embed)]
#[folder = "ui"]
struct Files;

pub fn routes() -> Router {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/ui/{*path}", get(async |Path(path): Path<String>| file(&path)))
}

fn file(path: &str) -> Result<Response, Failure> {
    let file = Files::get(path).ok_or_else(|| Failure::not_found("the web UI has no such file"))?;
    let kind = format!("{}; charset=utf-8", file.metadata.mimetype());
    let headers = [(CONTENT_TYPE, kind.as_str()), (CONTENT_SECURITY_POLICY, POLICY)];
    Ok((headers, file.data).into_response())
}
