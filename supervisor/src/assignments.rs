//! Follows the cluster's assignments, and publishes the part that falls on this host.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use jstorm_common::cluster::{self, AssignmentKind, UpgradeStage, Watch, WorkerSlot};
use log::{error, warn};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use crate::context::Context;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Numbers the requests to upgrade a worker, so that a second one differs from the first.
pub type Ticket = u64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    pub topologies: BTreeMap<String, Share>,
    /// Assignments that we could never read. Their workers and files are left alone.
    pub unreadable: BTreeSet<String>,
}

/// One topology's workers on this host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    pub kind: AssignmentKind,
    pub timestamp_ms: i64,
    pub slots: BTreeMap<u16, WorkerSlot>,
    /// The workers that a gray upgrade wants restarted on fresh code.
    pub upgrades: BTreeMap<u16, Ticket>,
}

/// Tells that a worker was restarted for its ticket.
pub struct Upgraded {
    pub topology_id: String,
    pub ticket: Ticket,
}

impl Wanted {
    pub fn ports(&self) -> BTreeSet<u16> {
        self.topologies.values().flat_map(|share| share.slots.keys().copied()).collect()
    }
}

/// One assignment of the cluster, whether or not it has workers here.
struct Followed {
    id: String,
    watch: Watch,
    /// Only for a topology with workers here.
    upgrade_watch: Option<Watch>,
    stale: bool,
    /// The last that could be read.
    share: Option<Share>,
    /// The workers to upgrade, by `host:port`. A new one has no ticket until the feed numbers it.
    tickets: BTreeMap<String, Option<Ticket>>,
    /// The tickets that the host has served, and ZooKeeper has yet to be told of.
    restarted: BTreeSet<Ticket>,
}

pub struct Feed {
    context: Arc<Context>,
    followed: BTreeMap<String, Followed>,
    last_ticket: Ticket,
}

impl Feed {
    pub fn new(context: Arc<Context>) -> Feed {
        Feed { context, followed: BTreeMap::new(), last_ticket: 0 }
    }

    /// Publishes only what was read in full, so an outage leaves the last picture standing.
    pub async fn run(
        mut self,
        wanted: watch::Sender<Option<Wanted>>,
        mut upgraded: mpsc::UnboundedReceiver<Upgraded>,
    ) -> Infallible {
        let mut ids = self.context.cluster.watch_assignments();
        loop {
            ids.take_change();
            match self.refresh().await {
                Ok(()) => {
                    let now = Some(self.wanted());
                    if *wanted.borrow() != now {
                        wanted.send_replace(now);
                    }
                }
                Err(cause) => {
                    warn!("cannot follow the assignments; workers keep running: {cause}");
                    sleep(RETRY_DELAY).await;
                    continue;
                }
            }
            let watches = self.followed.values().flat_map(Followed::watches).cloned();
            let mut any = Watch::any(watches.chain([ids.clone()]));
            tokio::select! {
                () = any.changed() => {}
                () = sleep(self.context.monitor_period) => {}
                Some(Upgraded { topology_id, ticket }) = upgraded.recv() => {
                    if let Some(followed) = self.followed.get_mut(&topology_id) {
                        followed.restarted.insert(ticket);
                        followed.stale = true;
                    }
                }
            }
        }
    }

    async fn refresh(&mut self) -> cluster::Result<()> {
        let context = &self.context;
        let ids = context.cluster.assignment_ids().await?;
        self.followed.retain(|id, _| ids.binary_search(id).is_ok());
        for id in ids {
            self.followed.entry(id).or_insert_with_key(|id| Followed::new(context, id));
        }
        try_join_all(self.followed.values_mut().map(|followed| followed.refresh(context))).await?;
        for ticket in self.followed.values_mut().flat_map(|followed| followed.tickets.values_mut())
        {
            ticket.get_or_insert_with(|| {
                self.last_ticket += 1;
                self.last_ticket
            });
        }
        Ok(())
    }

    fn wanted(&self) -> Wanted {
        let mut wanted = Wanted::default();
        for (id, followed) in &self.followed {
            match &followed.share {
                None => drop(wanted.unreadable.insert(id.clone())),
                Some(share) if share.slots.is_empty() => {}
                Some(share) => {
                    let tickets = followed.tickets.iter().filter_map(|(worker, ticket)| {
                        Some((share.port_of(worker, &self.context)?, (*ticket)?))
                    });
                    let share = Share { upgrades: tickets.collect(), ..share.clone() };
                    wanted.topologies.insert(id.clone(), share);
                }
            }
        }
        wanted
    }
}

impl Followed {
    fn new(context: &Context, id: &str) -> Followed {
        Followed {
            id: id.to_owned(),
            watch: context.cluster.watch_assignment(id),
            upgrade_watch: None,
            stale: true,
            share: None,
            tickets: BTreeMap::new(),
            restarted: BTreeSet::new(),
        }
    }

    fn watches(&self) -> impl Iterator<Item = &Watch> {
        self.upgrade_watch.iter().chain([&self.watch])
    }

    async fn refresh(&mut self, context: &Context) -> cluster::Result<()> {
        self.stale |= self.watch.take_change();
        self.stale |= self.upgrade_watch.as_mut().is_some_and(Watch::take_change);
        if !self.stale {
            return Ok(());
        }
        match context.cluster.assignment(&self.id).await {
            Ok(assignment) => {
                let assignment = assignment.unwrap_or_default();
                let ours = assignment.workers.into_iter().filter(|slot| slot.node_id == context.id);
                self.share = Some(Share {
                    kind: assignment.kind,
                    timestamp_ms: assignment.timestamp_ms,
                    slots: ours.map(|slot| (slot.port, slot)).collect(),
                    upgrades: BTreeMap::new(),
                });
            }
            Err(cause @ cluster::Error::Unavailable { .. }) => return Err(cause),
            Err(cause) => {
                error!("{cause}; the workers of {} are left as they are", self.id);
                // Nothing tells us when a refusal ends, so that is tried again.
                self.stale = !matches!(cause, cluster::Error::Unreadable { .. });
                return Ok(());
            }
        }
        match self.refresh_upgrades(context).await {
            Ok(()) => self.stale = false,
            Err(cause @ cluster::Error::Unavailable { .. }) => return Err(cause),
            // One topology's trouble must not keep this host from following the others.
            Err(cause) => error!("cannot follow the gray upgrade of {}: {cause}", self.id),
        }
        Ok(())
    }

    async fn refresh_upgrades(&mut self, context: &Context) -> cluster::Result<()> {
        let Some(share) = self.share.as_ref().filter(|share| !share.slots.is_empty()) else {
            (self.upgrade_watch, self.tickets) = Default::default();
            return Ok(());
        };
        let (cluster, id) = (&context.cluster, &self.id);
        self.upgrade_watch.get_or_insert_with(|| cluster.watch_upgrade(id));
        for (worker, ticket) in self.tickets.clone() {
            if ticket.is_some_and(|ticket| self.restarted.contains(&ticket)) {
                cluster.finish_worker_upgrade(id, &worker).await?;
                self.tickets.remove(&worker);
            }
        }
        self.restarted.clear();
        let listed = cluster.upgrade_workers(id, UpgradeStage::Upgrading).await?;
        self.tickets.retain(|worker, _| listed.contains(worker));
        for worker in listed.into_iter().filter(|worker| share.port_of(worker, context).is_some()) {
            self.tickets.entry(worker).or_default();
        }
        Ok(())
    }
}

impl Share {
    /// The port in `host:port`, if that names one of these workers.
    fn port_of(&self, worker: &str, context: &Context) -> Option<u16> {
        let (host, port) = worker.rsplit_once(':')?;
        let slot = self.slots.get(&port.parse().ok()?)?;
        (host == slot.hostname || host == context.options.host).then_some(slot.port)
    }
}
