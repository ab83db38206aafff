//! Plain HTTP to a daemon, one request to a connection. Redirects are not followed.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::body::Bytes;
use axum::http::{HeaderMap, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(45);
const REPLY_BYTES_MAX: usize = 32 << 20;

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The reply if it tells of success, and otherwise what the daemon said.
    pub fn successful(self) -> Result<Reply, Failure> {
        if self.status.is_success() {
            return Ok(self);
        }
        let json: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let said = json["error"].as_str().map(str::to_owned);
        let said = said.unwrap_or_else(|| format!("{} {:.300}", self.status, self.text()));
        Err(Failure::new(self.status, said.trim()))
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        let body = self.successful()?.body;
        Ok(serde_json::from_slice(&body).context("the reply is not the JSON that was expected")?)
    }
}

/// `path?query`, with the query's fields escaped.
pub fn with_query(path: &str, query: &impl Serialize) -> String {
    format!("{path}?{}", serde_urlencoded::to_string(query).expect("a query is flat"))
}

/// `address` is `host:port`.
pub async fn get(address: &str, path: &str) -> Result<Reply> {
    send(address, Request::get(path).body(Bytes::new())?).await
}

pub async fn send(address: &str, mut request: Request<Bytes>) -> Result<Reply> {
    request.headers_mut().entry(header::HOST).or_insert(address.try_into()?);
    let exchange = async {
        let connecting = timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
        let stream = connecting.await.context("connecting timed out")??;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        // Moving the sender in makes the connection end with the reply.
        let asking = async move {
            let (head, body) = sender.send_request(request.map(Full::new)).await?.into_parts();
            let body = Limited::new(body, REPLY_BYTES_MAX).collect().await;
            let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
            Ok(Reply { status: head.status, headers: head.headers, body })
        };
        tokio::join!(asking, connection).0
    };
    let reply = timeout(REPLY_TIMEOUT, exchange).await;
    let reply = reply.unwrap_or_else(|_| Err(anyhow!("no reply in {REPLY_TIMEOUT:?}")));
    reply.with_context(|| format!("cannot reach http://{address}"))
}
