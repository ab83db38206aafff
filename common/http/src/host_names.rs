//! The names under which a daemon answers.
//!
//! Whoever owns a public domain can point it at a private address, and so have a visitor's browser
//! read from that address (DNS rebinding). The request then carries that domain as its `Host`.
//! So the names accepted are those that no outsider can own.

use std::fs;
use std::net::IpAddr;

use anyhow::Result;
use axum::http::uri::Authority;
use jstorm_common::address;
use jstorm_common::conf::Conf;

pub const HOSTS_KEY: &str = "storm.http.allowed.hosts";
/// Nobody can register a name under these.
const PRIVATE_DOMAINS: [&str; 9] =
    ["localhost", "localdomain", "local", "internal", "home.arpa", "lan", "corp", "home", "svc"];

pub struct HostNames {
    /// Each is a name, or `*` and how a name ends.
    patterns: Vec<String>,
}

impl HostNames {
    pub fn of_this_host(conf: &Conf, advertised: &str) -> Result<HostNames> {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let listed = conf.comma_list(HOSTS_KEY)?;
        let own = address::host_name()?;
        let names = listed.iter().map(String::as_str).chain([advertised, &own]);
        Ok(HostNames::new(names, &read("/etc/hosts"), &read("/etc/resolv.conf")))
    }

    fn new<'a>(names: impl Iterator<Item = &'a str>, hosts: &str, resolv_conf: &str) -> HostNames {
        let mut patterns: Vec<String> = names.map(plain).collect();
        // Block lists map outsiders' domains to 0.0.0.0.
        let pinned = entries(hosts).filter(|(address, _)| *address != "0.0.0.0");
        patterns.extend(pinned.flat_map(|(_, names)| names).map(plain));
        let searched = entries(resolv_conf).filter(|(key, _)| matches!(*key, "search" | "domain"));
        let domains = searched.flat_map(|(_, domains)| domains).chain(PRIVATE_DOMAINS);
        patterns.extend(domains.map(|domain| format!("*.{}", plain(domain))));
        HostNames { patterns }
    }

    /// Judges the value of a `Host` header.
    pub fn contains(&self, header: &str) -> bool {
        let Ok(authority) = header.parse::<Authority>() else { return false };
        let name = plain(authority.host());
        let matches = |pattern: &String| match pattern.strip_prefix('*') {
            Some(ending) => name.ends_with(ending),
            None => name == *pattern,
        };
        // An IPv6 address has no dot either.
        !name.contains('.') || name.parse::<IpAddr>().is_ok() || self.patterns.iter().any(matches)
    }
}

/// The first word and the other words of each line.
fn entries(file: &str) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    file.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        Some((words.next()?, words))
    })
}

fn plain(name: &str) -> String {
    name.trim().trim_end_matches('.').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_no_outsider_can_own_are_accepted() {
        let names = HostNames::new(
            ["nimbus.example.org", "*.ui.example.org"].into_iter(),
            "10.0.0.5 a.example.net a # b.example.net\n0.0.0.0 ads.example.net\n",
            "nameserver 10.0.0.1\nsearch dc1.example.com .\n",
        );
        let ours = "10.0.0.5:8621 [::1]:8621 localhost node7:8621 Nimbus.Example.org.:80 \
                    a.example.net x.ui.example.org n1.dc1.example.com n.ns.svc.cluster.local";
        for host in ours.split(' ') {
            assert!(names.contains(host), "{host}");
        }
        let theirs = "example.org nimbus.example.org.example.net b.example.net ads.example.net \
                      10.0.0.5.example.net xdc1.example.com node7@example.net";
        for host in theirs.split(' ') {
            assert!(!names.contains(host), "{host}");
        }
    }
}
