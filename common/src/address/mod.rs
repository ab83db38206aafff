//! The address a daemon gives out, the one it listens on, and who may connect.

mod allowed_networks;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs, UdpSocket};

use anyhow::{Context, Result, anyhow};

pub use self::allowed_networks::AllowedNetworks;
use crate::conf::Conf;

/// The address others should dial: `storm.local.hostname`, else what the host name resolves to.
/// If that is loopback and ZooKeeper is remote, it is the address that reaches ZooKeeper.
pub fn advertised(conf: &Conf) -> Result<String> {
    if let Some(host) = configured(conf, "storm.local.hostname")? {
        return Ok(host);
    }
    let host_name = host_name()?;
    let own = resolve(&host_name).ok();
    if let Some(address) = own.filter(|address| !address.is_loopback()) {
        return Ok(address.to_string());
    }
    let servers = conf.comma_list("storm.zookeeper.servers")?;
    let hosts = servers.iter().map(|server| server.split(':').next().unwrap_or(server));
    let zookeepers: Vec<_> = hosts.filter_map(|host| resolve(host).ok()).collect();
    let route = match zookeepers.iter().find(|address| !address.is_loopback()) {
        Some(remote) => address_towards(*remote),
        None if zookeepers.is_empty() => None,
        None => own.or(Some(Ipv4Addr::LOCALHOST.into())),
    };
    route.map(|address| address.to_string()).ok_or_else(|| {
        anyhow!(
            "{host_name} resolves to no outside address and there is no route to ZooKeeper; \
             check storm.zookeeper.servers or set storm.local.hostname"
        )
    })
}

/// [`advertised`], or a name when `<daemon>.use.ip` is false. `daemon` is `nimbus` or `supervisor`.
pub fn advertised_by(daemon: &str, conf: &Conf) -> Result<String> {
    let overridden = configured(conf, "storm.local.hostname")?.is_some();
    if overridden || conf.bool_or(&format!("{daemon}.use.ip"), true)? {
        return advertised(conf);
    }
    configured(conf, &format!("{daemon}.hostname"))?.map_or_else(host_name, Ok)
}

/// The address to listen on: `storm.bind.address`, else all interfaces, unless the daemon
/// advertises a loopback address, which nobody else could use.
pub fn bind(conf: &Conf, advertised: &str) -> Result<IpAddr> {
    if let Some(host) = configured(conf, "storm.bind.address")? {
        return resolve(&host).context("storm.bind.address must be an address of this host");
    }
    // A name is resolved by each peer, perhaps to another address than here.
    let literal = advertised.parse::<IpAddr>().ok();
    let address = literal.or((advertised == "localhost").then_some(Ipv4Addr::LOCALHOST.into()));
    Ok(address.filter(IpAddr::is_loopback).unwrap_or(Ipv4Addr::UNSPECIFIED.into()))
}

/// Looks a host up, preferring IPv4: stock splits addresses at `:`.
pub fn resolve(host: &str) -> Result<IpAddr> {
    let found = (host, 0).to_socket_addrs().with_context(|| format!("cannot resolve {host}"))?;
    let best = found.map(|address| address.ip()).min_by_key(IpAddr::is_ipv6);
    best.with_context(|| format!("{host} has no address"))
}

fn configured(conf: &Conf, key: &str) -> Result<Option<String>> {
    Ok(conf.string(key)?.map(|host| host.trim().to_owned()).filter(|host| !host.is_empty()))
}

pub fn host_name() -> Result<String> {
    Ok(nix::unistd::gethostname()?.to_string_lossy().into_owned())
}

/// Connecting a UDP socket picks the route and sends nothing.
fn address_towards(peer: IpAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.connect(SocketAddr::new(peer, 2181)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_that_advertises_loopback_listens_only_there() {
        let bound = |conf: &Conf, host| bind(conf, host).unwrap().to_string();
        assert_eq!(bound(&Conf::new(), "127.0.1.2"), "127.0.1.2");
        assert_eq!(bound(&Conf::new(), "10.0.0.5"), "0.0.0.0");
        assert_eq!(bound(&Conf::new().with("storm.bind.address", "10.0.0.5"), "a"), "10.0.0.5");
    }

    #[test]
    fn a_configured_name_counts_only_without_use_ip() {
        let conf =
            Conf::new().with("supervisor.hostname", "node7").with("supervisor.use.ip", false);
        assert_eq!(advertised_by("supervisor", &conf).unwrap(), "node7");
        let conf = conf.with("storm.local.hostname", "10.0.0.5");
        assert_eq!(advertised_by("supervisor", &conf).unwrap(), "10.0.0.5");
    }
}
