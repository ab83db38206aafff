use std::net::SocketAddr;

use anyhow::{Context, Result};
use jstorm_common::address::{self, AllowedNetworks};
use jstorm_common::conf::Conf;
use jstorm_thrift::Server;

/// Opens the Thrift port that `key` names, to `storm.allowed.networks` only.
/// Also returns the port, which the system picks when the key is 0.
pub fn listen(
    conf: &Conf,
    host: &str,
    key: &str,
    default: u16,
    frame_bytes_max: usize,
) -> Result<(Server, u16)> {
    let allowed = AllowedNetworks::from_conf(conf)?;
    let address = SocketAddr::new(address::bind(conf, host)?, conf.int_or(key, default)?);
    let server = Server::bind(address, frame_bytes_max, move |peer| allowed.admits(peer.ip()))
        .map_err(|error| {
            anyhow::anyhow!(
                "cannot listen on {address}: {error}; stop what uses the port, or change {key}"
            )
        })?;
    let port = server.local_addr().context("cannot read the listening address")?.port();
    Ok((server, port))
}
