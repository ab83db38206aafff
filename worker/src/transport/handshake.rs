//! Two workers prove to each other that they know the topology's secret, without sending it.

use anyhow::{Context, bail, ensure};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::engine::Slot;

const MAGIC: &[u8; 4] = b"JSRS";
const VERSION: u16 = 1;
/// Magic, version, nonce, window, port and the length of the supervisor id.
const HELLO_FIXED_BYTES: usize = 4 + 2 + 16 + 8 + 2 + 1;

/// This worker, as it presents itself.
pub struct Identity {
    pub topology_id: String,
    pub secret: String,
    pub slot: Slot,
    pub window: usize,
}

/// A peer that has proved the secret.
#[derive(Debug)]
pub struct Peer {
    pub slot: Slot,
    /// The credit that it starts with for each of our tasks.
    pub window: usize,
}

#[derive(Clone, Copy)]
pub enum Role {
    Dialer,
    Acceptor,
}

impl Identity {
    pub async fn shake(
        &self,
        role: Role,
        is_expected: impl FnOnce(&Slot) -> bool,
        socket: &mut (impl AsyncRead + AsyncWrite + Unpin),
    ) -> anyhow::Result<Peer> {
        let ours = self.hello()?;
        socket.write_all(&ours).await?;
        let (theirs, peer) = read_hello(socket).await?;
        // Before the proof, which would let the peer send batches that nobody reads.
        ensure!(is_expected(&peer.slot), "slot {:?} is not expected here", peer.slot.to_string());
        // A proof covers both nonces and its maker's role, so it can be neither replayed nor reflected.
        let (transcript, their_role) = match role {
            Role::Dialer => ([ours, theirs].concat(), Role::Acceptor),
            Role::Acceptor => ([theirs, ours].concat(), Role::Dialer),
        };
        socket.write_all(&self.proof(role, &transcript).finalize().into_bytes()).await?;
        let mut proof = [0; 32];
        socket.read_exact(&mut proof).await?;
        if self.proof(their_role, &transcript).verify_slice(&proof).is_err() {
            bail!("it is not a worker of {}", self.topology_id);
        }
        Ok(peer)
    }

    fn hello(&self) -> anyhow::Result<Vec<u8>> {
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce)
            .map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
        let node = self.slot.node.as_bytes();
        let node_length =
            u8::try_from(node.len()).context("the supervisor id is longer than 255 bytes")?;
        let (window, port) = ((self.window as u64).to_le_bytes(), self.slot.port.to_le_bytes());
        Ok([MAGIC, &VERSION.to_le_bytes()[..], &nonce, &window, &port, &[node_length], node]
            .concat())
    }

    fn proof(&self, role: Role, transcript: &[u8]) -> Hmac<Sha256> {
        let mut mac =
            Hmac::new_from_slice(self.secret.as_bytes()).expect("HMAC takes a key of any length");
        for part in [&[role as u8], transcript, self.topology_id.as_bytes()] {
            mac.update(part);
        }
        mac
    }
}

async fn read_hello(socket: &mut (impl AsyncRead + Unpin)) -> anyhow::Result<(Vec<u8>, Peer)> {
    use bytes::Buf;

    let mut hello = vec![0; HELLO_FIXED_BYTES];
    socket.read_exact(&mut hello).await?;
    let mut fields = hello.strip_prefix(MAGIC).context("it is not a native worker")?;
    let version = fields.get_u16_le();
    ensure!(
        version == VERSION,
        "it speaks worker protocol {version} and this worker {VERSION}; restart the topology"
    );
    fields.advance(16);
    let (window, port) = (fields.get_u64_le() as usize, fields.get_u16_le());
    let mut node = vec![0; fields.get_u8().into()];
    socket.read_exact(&mut node).await?;
    hello.extend(&node);
    Ok((hello, Peer { slot: Slot { node: String::from_utf8(node)?, port }, window }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(topology_id: &str, secret: &str, port: u16) -> Identity {
        let slot = Slot { node: "node".into(), port };
        Identity {
            topology_id: topology_id.into(),
            secret: secret.into(),
            slot,
            window: port.into(),
        }
    }

    async fn meet(
        dialer: Identity,
        acceptor: Identity,
    ) -> (anyhow::Result<Peer>, anyhow::Result<Peer>) {
        let (mut near, mut far) = tokio::io::duplex(1024);
        tokio::join!(
            dialer.shake(Role::Dialer, |_| true, &mut near),
            acceptor.shake(Role::Acceptor, |_| true, &mut far)
        )
    }

    #[tokio::test]
    async fn workers_of_one_topology_learn_who_the_other_is() {
        let (acceptor, dialer) = meet(worker("t-1-1", "s", 1), worker("t-1-1", "s", 2)).await;
        assert_eq!((acceptor.unwrap().slot.port, dialer.unwrap().window), (2, 1));
    }

    #[tokio::test]
    async fn another_secret_or_topology_is_refused_by_both_sides() {
        for other in [worker("t-1-1", "guess", 2), worker("t-2-2", "s", 2)] {
            let (near, far) = meet(worker("t-1-1", "s", 1), other).await;
            assert!(near.is_err() && far.is_err());
        }
    }

    #[tokio::test]
    async fn an_echo_is_refused() {
        let (mut near, far) = tokio::io::duplex(1024);
        let (mut from, mut to) = tokio::io::split(far);
        tokio::spawn(async move { tokio::io::copy(&mut from, &mut to).await });
        assert!(worker("t-1-1", "s", 1).shake(Role::Acceptor, |_| true, &mut near).await.is_err());
    }
}
