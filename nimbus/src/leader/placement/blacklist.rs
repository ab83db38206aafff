//! Keeps work off hosts: the blacklist and draining.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use jstorm_common::cluster::{self, Status};
use jstorm_http::timeline::{About, Kind};
use jstorm_thrift::Exception;

use super::Supervisor;
use super::host_names::matching_each;
use crate::leader::status::Event;
use crate::leader::{Leader, Running};
use crate::topology::workers::address;

impl Leader {
    /// The live supervisors that are not on the blacklist.
    pub(super) async fn usable_supervisors(&self) -> Result<BTreeMap<String, Arc<Supervisor>>> {
        let supervisors = self.listed_supervisors().await?;
        ensure!(
            self.last_blacklist.lock().is_some(),
            "the blacklist in ZooKeeper is unreadable; write a new one with `jstorm blacklist add` or `remove`"
        );
        Ok(supervisors)
    }

    /// The same for showing: all of them, if the blacklist is unknown.
    pub async fn listed_supervisors(&self) -> Result<BTreeMap<String, Arc<Supervisor>>> {
        let (mut supervisors, blacklist) = self.supervisors_and_blacklist().await?;
        supervisors.retain(|_, supervisor| !blacklist.contains(&supervisor.info.host));
        Ok(supervisors)
    }

    /// Every live supervisor, and the hosts that get no work.
    pub async fn supervisors_and_blacklist(
        &self,
    ) -> Result<(BTreeMap<String, Arc<Supervisor>>, Vec<String>)> {
        let blacklist = {
            let _reading = self.blacklist_edit.read().await;
            self.read_blacklist().await?
        };
        Ok((self.supervisors.alive().await?, blacklist))
    }

    /// The list holds hosts as supervisors spell them, since a stock nimbus compares only the text.
    pub async fn add_to_blacklist(&self, host: &str) -> Result<()> {
        ensure!(!host.trim().is_empty(), "name the host to blacklist");
        let known = self.known_hosts(host).await?;
        self.blacklist_all(if known.is_empty() { [host.trim().to_owned()].into() } else { known })
            .await
    }

    /// The last good list stands in for a damaged one, until an edit replaces that.
    async fn read_blacklist(&self) -> Result<Vec<String>> {
        match self.cluster.blacklist().await {
            Err(cluster::Error::Unreadable { .. }) => {}
            blacklist => *self.last_blacklist.lock() = Some(blacklist?),
        }
        Ok(self.last_blacklist.lock().clone().unwrap_or_default())
    }

    async fn write_blacklist(&self, blacklist: Vec<String>) -> Result<()> {
        self.cluster.set_blacklist(&blacklist).await?;
        self.data.timeline.record(
            Kind::Note,
            About::CLUSTER,
            format!("the blacklist is now {blacklist:?}"),
        );
        *self.last_blacklist.lock() = Some(blacklist);
        Ok(())
    }

    async fn blacklist_all(&self, hosts: BTreeSet<String>) -> Result<()> {
        let _editing = self.blacklist_edit.write().await;
        let mut blacklist = self.read_blacklist().await?;
        blacklist.retain(|listed| !hosts.contains(listed));
        blacklist.extend(hosts);
        self.write_blacklist(blacklist).await
    }

    pub async fn remove_from_blacklist(&self, host: &str) -> Result<()> {
        let _editing = self.blacklist_edit.write().await;
        let blacklist = self.read_blacklist().await?;
        let removed =
            matching_each(&[host], blacklist.iter().map(String::as_str).collect()).await?.remove(0);
        let left: Vec<_> =
            blacklist.iter().filter(|listed| !removed.contains(listed.as_str())).cloned().collect();
        self.write_blacklist(left).await
    }

    /// The hosts of supervisors and workers that `host` means.
    async fn known_hosts(&self, host: &str) -> Result<BTreeSet<String>> {
        let mut known: BTreeSet<_> =
            self.supervisors.alive().await?.values().map(|it| it.info.host.clone()).collect();
        for topology in self.topologies() {
            known.extend(
                topology.state().assignment.workers.iter().map(|worker| worker.hostname.clone()),
            );
        }
        let found = matching_each(&[host], known.iter().map(String::as_str).collect()).await?;
        Ok(found.into_iter().flatten().map(str::to_owned).collect())
    }

    /// Blacklists the host and moves its workers elsewhere. Returns the topologies that moved.
    pub async fn drain(&self, host: &str) -> Result<Vec<String>> {
        let hosts = self.known_hosts(host).await?;
        if hosts.is_empty() {
            return Err(Exception::NotAlive
                .with(format!("no supervisor runs on {host}; `jstorm list` shows the hosts"))
                .into());
        }
        self.blacklist_all(hosts.clone()).await?;
        let (mut moved, mut stuck) = (Vec::new(), Vec::new());
        for name in self.names_with_workers_on(&hosts).await {
            let Ok(topology) = self.hold(&name).await else { continue };
            let workers = &topology.state().assignment.workers;
            let evicted: Vec<_> = (0..workers.len())
                .filter(|index| hosts.contains(&workers[*index].hostname))
                .collect();
            if evicted.is_empty() || topology.status() == Status::Killed {
                continue;
            }
            match self.evict(&topology, &evicted).await {
                Ok(()) => moved.push(topology.id.clone()),
                Err(error) => stuck.push(format!("{error:#}")),
            }
        }
        ensure!(
            stuck.is_empty(),
            "{host} is blacklisted but not empty: {}; make room and drain it again",
            stuck.join("; ")
        );
        Ok(moved)
    }

    /// `evicted` are indices into the assignment.
    async fn evict(&self, topology: &Running, evicted: &[usize]) -> Result<()> {
        topology.after(Event::Move)?;
        let moves = self.relocate(topology, evicted).await?;
        for (old, new) in &moves {
            let (from, to) = (address(old), address(new));
            let text =
                format!("the worker on {from} was moved to {to}, since its host is being cleared");
            let about = About::worker(&topology.id, &old.node_id, old.port);
            self.data.timeline.record(Kind::Moved, about, text);
        }
        let left = evicted.len() - moves.len();
        ensure!(left == 0, "no other slot suits {left} of the workers of {}", topology.name);
        Ok(())
    }

    /// From the claims, so that a submit which chose the host just before is waited for.
    async fn names_with_workers_on(&self, hosts: &BTreeSet<String>) -> BTreeSet<String> {
        let claims = self.claims.lock().await;
        let on_hosts = claims
            .iter()
            .filter(|(_, claim)| claim.slots.iter().any(|slot| hosts.contains(&slot.hostname)));
        on_hosts.map(|(id, _)| cluster::topology_name(id).to_owned()).collect()
    }
}
