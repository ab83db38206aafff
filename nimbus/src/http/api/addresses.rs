//! Stock's workers report under their IP address, whatever the assignment calls their host.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jstorm_common::address;
use parking_lot::Mutex;

const KEPT_FOR: Duration = Duration::from_secs(300);

/// By host name.
#[derive(Default)]
pub struct Addresses(Arc<Mutex<HashMap<String, Known>>>);

#[derive(Default)]
struct Known {
    asked: Option<Instant>,
    address: Option<IpAddr>,
}

impl Addresses {
    /// As last looked up. No page waits for DNS, so the first call for a name only starts that.
    pub fn of(&self, host: &str) -> Option<IpAddr> {
        if let Ok(address) = host.parse() {
            return Some(address);
        }
        let mut hosts = self.0.lock();
        let known = hosts.entry(host.to_owned()).or_default();
        if known.asked.is_none_or(|asked| asked.elapsed() > KEPT_FOR) {
            known.asked = Some(Instant::now());
            let (hosts, host) = (self.0.clone(), host.to_owned());
            tokio::task::spawn_blocking(move || {
                if let Ok(address) = address::resolve(&host) {
                    hosts.lock().entry(host).or_default().address = Some(address);
                }
            });
        }
        known.address
    }
}
