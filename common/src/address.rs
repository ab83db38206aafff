//! The address a daemon gives out, the one it listens on, and who may connect.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use ipnet::IpNet;
use parking_lot::Mutex;

use crate::conf::Conf;

const ALLOWED_KEY: &str = "storm.allowed.networks";
const PRIVATE_NETWORKS: [&str; 4] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];
/// A port scan must not fill the log.
const REFUSAL_LOG_GAP: Duration = Duration::from_secs(1);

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
    let servers = conf.strings("storm.zookeeper.servers")?;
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

fn host_name() -> Result<String> {
    Ok(nix::unistd::gethostname()?.to_string_lossy().into_owned())
}

/// Connecting a UDP socket picks the route and sends nothing.
fn address_towards(peer: IpAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.connect(SocketAddr::new(peer, 2181)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

/// The peers that a daemon serves: `storm.allowed.networks`, and loopback unless that narrows it.
#[derive(Clone, Debug)]
pub struct AllowedNetworks {
    networks: Vec<IpNet>,
    last_logged: Arc<Mutex<Option<Instant>>>,
}

impl AllowedNetworks {
    pub fn from_conf(conf: &Conf) -> Result<AllowedNetworks> {
        let entries = match conf.get(ALLOWED_KEY) {
            Some(_) => conf.strings(ALLOWED_KEY)?,
            None => PRIVATE_NETWORKS.map(String::from).to_vec(),
        };
        let entries = entries.iter().flat_map(|entry| entry.split(',')).map(str::trim);
        let parse = |entry: &str| {
            entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
                anyhow!(
                    "{ALLOWED_KEY} holds {entry:?}; write networks like 10.1.0.0/16 or 10.1.2.3"
                )
            })
        };
        let networks = entries.map(parse).collect::<Result<_>>()?;
        Ok(AllowedNetworks { networks, last_logged: Arc::default() })
    }

    /// Whether `peer` is in a listed network, or is loopback while no loopback address of its
    /// family is listed.
    pub fn contains(&self, peer: IpAddr) -> bool {
        let peer = peer.to_canonical();
        let narrows_loopback = |network: &IpNet| {
            network.addr().is_loopback() && network.addr().is_ipv4() == peer.is_ipv4()
        };
        self.networks.iter().any(|network| network.contains(&peer))
            || peer.is_loopback() && !self.networks.iter().any(narrows_loopback)
    }

    /// [`Self::contains`], logging a refusal.
    pub fn admits(&self, peer: IpAddr) -> bool {
        if self.contains(peer) {
            return true;
        }
        let mut last_logged = self.last_logged.lock();
        if last_logged.is_none_or(|time| time.elapsed() >= REFUSAL_LOG_GAP) {
            *last_logged = Some(Instant::now());
            log::warn!("refused a connection from {peer}; to allow it, add it to {ALLOWED_KEY}");
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(conf: &Conf, peer: &str) -> bool {
        AllowedNetworks::from_conf(conf).unwrap().admits(peer.parse().unwrap())
    }

    #[test]
    fn only_loopback_and_private_peers_are_allowed_by_default() {
        for peer in ["127.0.1.2", "::1", "10.9.8.7", "172.31.0.1", "::ffff:192.168.1.1", "fd00::1"]
        {
            assert!(allows(&Conf::defaults(), peer), "{peer}");
        }
        for peer in ["172.32.0.1", "203.0.113.5", "::ffff:203.0.113.5", "2001:db8::1"] {
            assert!(!allows(&Conf::defaults(), peer), "{peer}");
        }
    }

    #[test]
    fn the_key_replaces_the_private_ranges() {
        let conf = Conf::new().with(ALLOWED_KEY, vec!["203.0.113.0/24", "10.0.0.7"]);
        assert!(allows(&conf, "203.0.113.5") && allows(&conf, "10.0.0.7"));
        assert!(!allows(&conf, "10.0.0.8") && allows(&conf, "127.0.0.9"));
        let narrow = Conf::new().with(ALLOWED_KEY, "127.0.0.1");
        assert!(allows(&narrow, "127.0.0.1") && allows(&narrow, "::1"));
        assert!(!allows(&narrow, "127.0.0.9"));
        let error = AllowedNetworks::from_conf(&Conf::new().with(ALLOWED_KEY, "10.*")).unwrap_err();
        assert!(error.to_string().contains(ALLOWED_KEY));
    }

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
