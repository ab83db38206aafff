//! Opens a Thrift port, for nimbus and for the DRPC server.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use jstorm_common::address::{self, AllowedNetworks};
use jstorm_common::conf::Conf;
use jstorm_thrift::Server;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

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
    // The other half is for files, ZooKeeper and HTTP, which must go on working in a flood.
    Ok((server.connections_max(raise_open_files_limit() / 2), port))
}

/// A JVM does this too, so hosts that ran stock may well have a soft limit of 1,024.
fn raise_open_files_limit() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}
