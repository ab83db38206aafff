//! The server's limits and its handling of clients that get the protocol wrong.

use std::sync::Arc;

use jstorm_thrift::types::KillOptions;
use jstorm_thrift::{
    ClientOptions, Error, Exception, Nimbus, NimbusClient, NimbusService, Result, Server,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

const FRAME_BYTES_MAX: usize = 1000;

struct Handler;

impl Nimbus for Handler {
    async fn get_topology_id(&self, name: String) -> Result<String> {
        if name == "never" {
            std::future::pending::<()>().await;
        }
        Ok(format!("{name}-1"))
    }

    async fn kill_topology_with_opts(&self, name: String, _: Option<KillOptions>) -> Result<()> {
        Err(if name == "declared" { Exception::NotAlive } else { Exception::KeyNotFound }
            .with("why"))
    }
}

fn serve(admit: bool) -> String {
    let server =
        Server::bind("127.0.0.1:0".parse().unwrap(), FRAME_BYTES_MAX, move |_| admit).unwrap();
    let address = server.local_addr().unwrap().to_string();
    tokio::spawn(server.serve(Arc::new(NimbusService(Handler)), CancellationToken::new()));
    address
}

async fn client(address: &str) -> NimbusClient {
    NimbusClient::connect(address, ClientOptions::default()).await.unwrap()
}

/// Sends one call of `getTopologyId`, with the old unversioned header, and returns the reply as text.
async fn raw_call(address: &str, arguments: &[u8]) -> String {
    let payload = [b"\0\0\0\x0dgetTopologyId\x01\0\0\0\x07", arguments].concat();
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream
        .write_all(&[&(payload.len() as u32).to_be_bytes()[..], &payload].concat())
        .await
        .unwrap();
    let mut reply = vec![0; stream.read_u32().await.unwrap() as usize];
    stream.read_exact(&mut reply).await.unwrap();
    String::from_utf8_lossy(&reply).into_owned()
}

#[tokio::test]
async fn errors_keep_their_message_and_the_connection() {
    let mut client = client(&serve(true)).await;
    assert!(
        client.kill_topology_with_opts("declared", None).await.unwrap_err().is(Exception::NotAlive)
    );
    assert!(
        matches!(client.kill_topology_with_opts("other", None).await, Err(Error::Failed(why)) if why == "why")
    );
    assert!(matches!(client.get_version().await, Err(Error::UnknownMethod(_))));
    assert_eq!(client.get_topology_id("t").await.unwrap(), "t-1");
}

#[tokio::test]
async fn an_oversized_call_is_told_the_limit() {
    let mut client = client(&serve(true)).await;
    let error = client.get_topology_id(&"x".repeat(2000)).await.unwrap_err();
    assert!(error.to_string().contains("over the limit of 1000"), "{error}");
}

#[tokio::test]
async fn bad_arguments_are_refused_and_unknown_ones_skipped() {
    let address = serve(true);
    let nested = [b"\x0c\0\x09".repeat(200), vec![0; 201]].concat();
    for (arguments, expected) in [
        (&b"\x08\0\x09\0\0\0\0\x0b\0\x01\0\0\0\x01t\0"[..], "t-1"),
        (b"\0", "needs a value for name"),
        (b"\x08\0\x01\0\0\0\0\0", "needs a value for name"),
        (b"\x0b\0\x01\x7f\xff\xff\xff", "malformed"),
        (b"\x0f\0\x09\x0c\x7f\xff\xff\xff", "malformed"),
        (&nested, "malformed"),
    ] {
        let reply = raw_call(&address, arguments).await;
        assert!(reply.contains(expected), "{reply:?}");
    }
}

#[tokio::test]
async fn a_peer_that_is_not_admitted_gets_no_answer() {
    assert!(client(&serve(false)).await.get_topology_id("t").await.unwrap_err().is_transport());
}

#[tokio::test]
async fn a_cancelled_call_does_not_block_the_next() {
    let mut client = client(&serve(true)).await;
    assert!(
        tokio::time::timeout(std::time::Duration::from_millis(20), client.get_topology_id("never"))
            .await
            .is_err()
    );
    assert_eq!(client.get_topology_id("t").await.unwrap(), "t-1");
}
