//! HTTP calls to a test cluster's daemons.

use axum::body::Bytes;
use axum::http::Request;
use jstorm_common::local::LocalDir;
use jstorm_http::client::{self, Reply};
use jstorm_testkit::Node;
use serde_json::Value;

pub fn send(node: &Node, request: axum::http::request::Builder) -> anyhow::Result<Reply> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(client::send(&node.http_address(), request.body(Bytes::new())?))
}

#[track_caller]
pub fn get(node: &Node, path: &str) -> Reply {
    send(node, Request::get(path)).unwrap()
}

#[track_caller]
pub fn json(node: &Node, path: &str) -> Value {
    get(node, path).json().unwrap()
}

/// The id under which a supervisor of ours or of stock is registered.
pub fn supervisor_id(node: &Node) -> String {
    LocalDir::new(node.local_dir()).supervisor_id().unwrap().expect("the supervisor has started")
}

pub fn texts(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["text"].as_str().unwrap()).collect()
}
