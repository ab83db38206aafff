//! Who may connect to a daemon.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use ipnet::IpNet;
use parking_lot::Mutex;

use crate::conf::Conf;

const ALLOWED_KEY: &str = "storm.allowed.networks";
const PRIVATE_NETWORKS: [&str; 4] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];
/// A port scan must not fill the log.
const REFUSAL_LOG_GAP: Duration = Duration::from_secs(1);

/// The peers that a daemon serves: `storm.allowed.networks`, and loopback unless that narrows it.
#[derive(Clone, Debug)]
pub struct AllowedNetworks {
    networks: Vec<IpNet>,
    last_logged: Arc<Mutex<Option<Instant>>>,
}

impl AllowedNetworks {
    pub fn from_conf(conf: &Conf) -> Result<AllowedNetworks> {
        let entries = match conf.get(ALLOWED_KEY) {
            Some(_) => conf.comma_list(ALLOWED_KEY)?,
            None => PRIVATE_NETWORKS.map(String::from).to_vec(),
        };
        let parse = |entry: &String| {
            entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
                anyhow!(
                    "{ALLOWED_KEY} holds {entry:?}; write networks like 10.1.0.0/16 or 10.1.2.3"
                )
            })
        };
        let networks = entries.iter().map(parse).collect::<Result<_>>()?;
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
}
