//! Finds the hosts that a user's names mean: by the same name, or else the same address.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::stream::{self, StreamExt};
use jstorm_common::address;
use jstorm_common::blocking::blocking;
use tokio::time::timeout;

use super::Supervisor;

/// More than any cluster has.
const HOSTS_MAX: usize = 10_000;
/// Each takes a thread.
const LOOKUPS_AT_ONCE: usize = 32;
/// The topology's other requests wait meanwhile.
const LOOKUPS_TIMEOUT: Duration = Duration::from_secs(10);

/// For each host, the ids of its supervisors.
pub async fn supervisors_on(
    hosts: &[&str],
    supervisors: &BTreeMap<String, Arc<Supervisor>>,
) -> Result<Vec<BTreeSet<String>>> {
    if hosts.is_empty() {
        return Ok(Vec::new());
    }
    let mut by_host = BTreeMap::<_, Vec<_>>::new();
    for (id, supervisor) in supervisors {
        by_host.entry(supervisor.info.host.as_str()).or_default().push(id.clone());
    }
    let found = matching_each(hosts, by_host.keys().copied().collect()).await?;
    let ids = |hosts: &BTreeSet<_>| hosts.iter().flat_map(|host| by_host[host].clone()).collect();
    Ok(found.iter().map(ids).collect())
}

/// For showing: those of `known` that `wanted` means, or none if DNS does not answer.
pub async fn matching<'a>(wanted: &str, known: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let found = matching_each(&[wanted], known.collect()).await;
    found.ok().and_then(|mut found| found.pop()).unwrap_or_default()
}

/// For each of `wanted`, those of `known` that it means.
pub async fn matching_each<'a>(
    wanted: &[&str],
    known: BTreeSet<&'a str>,
) -> Result<Vec<BTreeSet<&'a str>>> {
    match_with(wanted, known, |host| async { blocking(move || address::resolve(&host)).await.ok() })
        .await
}

async fn match_with<'a, Lookup: Future<Output = Option<IpAddr>>>(
    wanted: &[&str],
    known: BTreeSet<&'a str>,
    look_up: impl Fn(String) -> Lookup,
) -> Result<Vec<BTreeSet<&'a str>>> {
    ensure!(
        wanted.len() <= HOSTS_MAX,
        "{} hosts are named; name at most {HOSTS_MAX}",
        wanted.len()
    );
    let by_name: HashMap<_, _> =
        known.iter().map(|host| (host.to_ascii_lowercase(), *host)).collect();
    let wanted: Vec<_> = wanted.iter().map(|host| host.trim().to_ascii_lowercase()).collect();
    let others = wanted.iter().filter(|host| !by_name.contains_key(*host)).cloned().collect();
    let lookups = async {
        let others = addresses(others, &look_up).await;
        let known = known.iter().filter(|_| !others.is_empty()).map(|host| host.to_string());
        let known = addresses(known.collect(), &look_up).await;
        (others, known)
    };
    let (others, of_known) = match timeout(LOOKUPS_TIMEOUT, lookups).await {
        Ok(found) => found,
        // A lost host's workers must be able to move to the others while DNS is away.
        Err(_) if wanted.iter().any(|host| by_name.contains_key(host)) => Default::default(),
        Err(_) => bail!(
            "looking the hosts up takes too long; check DNS, or spell them as `jstorm list` does"
        ),
    };
    let mut by_address = HashMap::<_, BTreeSet<_>>::new();
    for (host, address) in known.iter().filter_map(|host| Some((*host, of_known.get(*host)?))) {
        by_address.entry(address).or_default().insert(host);
    }
    let meant_by = |host| match by_name.get(host) {
        Some(named) => [*named].into(),
        None => others.get(host).and_then(|at| by_address.get(at)).cloned().unwrap_or_default(),
    };
    Ok(wanted.iter().map(meant_by).collect())
}

/// Less the hosts that have none.
async fn addresses<Lookup: Future<Output = Option<IpAddr>>>(
    hosts: BTreeSet<String>,
    look_up: &impl Fn(String) -> Lookup,
) -> BTreeMap<String, IpAddr> {
    let with_address = |host: String| async move {
        let address = match host.parse() {
            Ok(address) => address,
            Err(_) => look_up(host.clone()).await?,
        };
        Some((host, address))
    };
    let found = stream::iter(hosts).map(with_address).buffer_unordered(LOOKUPS_AT_ONCE);
    found.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tokio::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn names_are_looked_up_side_by_side_and_once_each() {
        let names: Vec<_> = (0..2 * LOOKUPS_AT_ONCE).map(|index| format!("node{index}")).collect();
        let mut wanted = vec![" Listed ", "127.0.0.9", "node1"];
        wanted.extend(names.iter().map(String::as_str));
        let (lookups, all_begun) = (AtomicUsize::new(0), Barrier::new(LOOKUPS_AT_ONCE));
        let look_up = async |host: String| {
            lookups.fetch_add(1, Ordering::Relaxed);
            let Some(number) = host.strip_prefix("node") else { return "127.0.0.9".parse().ok() };
            all_begun.wait().await;
            format!("127.0.1.{number}").parse().ok()
        };
        let found = match_with(&wanted, ["listed", "127.0.1.1"].into(), &look_up).await.unwrap();
        let found: Vec<_> = found.iter().map(|hosts| hosts.first().copied()).collect();
        assert_eq!(found[..4], [Some("listed"), Some("listed"), Some("127.0.1.1"), None]);
        assert_eq!(lookups.into_inner(), names.len() + 1);
    }

    #[tokio::test]
    async fn too_long_a_list_is_refused_before_any_lookup() {
        let wanted = vec!["node"; HOSTS_MAX + 1];
        let refused = match_with(&wanted, ["a"].into(), |_| async { unreachable!() }).await;
        assert!(refused.unwrap_err().to_string().contains("name at most 10000"));
    }
}
