//! One task for each topology, which compares it with ZooKeeper and does whatever is due.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::BoxFuture;
use jstorm_common::cluster::{self, AssignmentKind, Status, Watch};
use tokio::time::sleep;

use super::Leader;
use super::reload::readable;
use super::running::{Pending, Running, Successor, Timer};
use crate::scheduler::Keep;
use crate::topology::conf;

const RETRY: Duration = Duration::from_secs(2);

/// When to look again, if nothing else happens.
pub type Next = Option<Duration>;

impl Leader {
    pub(super) fn spawn_driver(self: &Arc<Self>, topology: Arc<Running>) {
        // Boxed, because a driver may start its successor's.
        let driver: BoxFuture<()> = Box::pin(self.clone().drive(topology));
        self.spawn(driver);
    }

    async fn drive(self: Arc<Self>, topology: Arc<Running>) {
        // Stock's followers and topology masters write these nodes too.
        let mut changes = self.cluster.watch_topology(&topology.id);
        let mut watches_upgrade = false;
        loop {
            if !watches_upgrade && matches!(topology.status(), Status::Upgrading | Status::Rollback)
            {
                changes = Watch::any([changes, self.cluster.watch_upgrade(&topology.id)]);
                watches_upgrade = true;
            }
            let name = self.names.lock(&topology.name).await;
            if self.by_id(&topology.id).is_err() {
                return;
            }
            let next = match self.reconcile(&topology).await {
                Ok(next) => next,
                Err(error) => {
                    topology.set_complaint(Some(format!("{error:#}")), &self.data.timeline);
                    Some(RETRY)
                }
            };
            drop(name);
            if self.by_id(&topology.id).is_err() {
                return;
            }
            tokio::select! {
                () = changes.changed() => {}
                () = topology.wake.notified() => {}
                () = sleep(next.unwrap_or_default()), if next.is_some() => {}
            }
        }
    }

    async fn reconcile(self: &Arc<Self>, topology: &Running) -> Result<Next> {
        let loaded = self.reload(topology).await?;
        if !loaded.exists {
            return self.erase(&topology.id).await.map(|()| None);
        }
        let stale = self.stale_blob(topology).await?;
        if stale.is_some() && topology.state().pending.is_none() && loaded.trouble.is_none() {
            // Hosts may fetch the older version now, so all must fetch again when the newest is back.
            self.set_pending(topology, Some(Pending::Update)).await?;
        }
        let next = self.do_what_is_due(topology, loaded.trouble, stale.is_some()).await?;
        if self.by_id(&topology.id).is_ok() {
            let held = self.data.blobs.keys_starting_with(&topology.id);
            self.drop_backups(topology, held.iter()).await?;
        }
        // No watch of this driver's tells when a holder returns.
        let next = next.or(stale.as_ref().map(|_| RETRY));
        topology.set_complaint(stale, &self.data.timeline);
        Ok(next)
    }

    async fn do_what_is_due(
        self: &Arc<Self>,
        topology: &Running,
        trouble: Option<anyhow::Error>,
        is_stale: bool,
    ) -> Result<Next> {
        if let Some(reset) = topology.state().pending.and_then(Pending::reset_if_skewed) {
            self.set_pending(topology, Some(reset)).await?;
        }
        let state = topology.state();
        // A stock leader leaves only the status and the wait.
        let inherited = Timer::after(Duration::from_secs(state.base.delay_secs.max(0) as u64));
        // A library that a half-stored conf names may be missing, and the undo is what mends that.
        let trouble =
            trouble.filter(|_| state.damaged || state.pending != Some(Pending::UndoUpdate));
        let is_held_up = |pending: &Pending| *pending == Pending::Update && is_stale;
        match (state.base.status, state.pending.filter(|pending| !is_held_up(pending))) {
            (status, Some(Pending::Kill { timer, successor })) => {
                if status != Status::Killed {
                    self.record_kill(topology, timer, successor.clone()).await?;
                }
                if timer.left().is_none() {
                    return self.remove(topology, successor.as_ref(), None).await.map(|()| None);
                }
                Ok(timer.left().or(Some(Duration::ZERO)))
            }
            (Status::Killed, _) => {
                // The request that named a successor may be what is unreadable.
                let successor =
                    if state.damaged { self.staged_namesake(topology).await? } else { None };
                self.record_kill(topology, inherited, successor).await?;
                Ok(Some(Duration::ZERO))
            }
            _ if let Some(trouble) = trouble => Err(trouble),
            (Status::Rebalancing, Some(Pending::Rebalance { timer, reassign, conf, inactive })) => {
                if let Some(left) = timer.left() {
                    return self.move_dead_workers(topology).await.map(|()| Some(left));
                }
                self.finish_rebalance(topology, &conf::parse(conf.as_deref())?, reassign, inactive)
                    .await
                    .map(|()| None)
            }
            (Status::Rebalancing, None) => {
                let pending = Pending::Rebalance {
                    timer: inherited,
                    reassign: false,
                    conf: None,
                    inactive: false,
                };
                self.set_pending(topology, Some(pending)).await.map(|()| Some(Duration::ZERO))
            }
            (_, Some(Pending::Rebalance { .. })) => {
                self.set_pending(topology, None).await.map(|()| Some(Duration::ZERO))
            }
            (_, Some(Pending::UndoUpdate)) => {
                let undone = self.undo_update(topology).await;
                if undone.is_err() {
                    // The backups may be out of reach for long.
                    self.move_dead_workers(topology).await?;
                }
                undone.map(|()| Some(Duration::ZERO))
            }
            (_, Some(Pending::Update)) => {
                self.resume_update(topology).await.map(|()| Some(Duration::ZERO))
            }
            (_, None) if state.assignment.workers.is_empty() => {
                self.place_anew(topology).await.map(|()| None)
            }
            (Status::Upgrading | Status::Rollback, None) => self.advance_upgrade(topology).await,
            (Status::Active | Status::Inactive, None) => {
                self.move_dead_workers(topology).await.map(|()| None)
            }
        }
    }

    /// The newest topology of the same name that is stored in full and not started.
    async fn staged_namesake(&self, topology: &Running) -> Result<Option<Successor>> {
        let age = |id: &str| -> Vec<Option<i64>> {
            id.rsplit('-').take(2).map(|number| number.parse().ok()).collect()
        };
        let mut ids = Vec::from_iter(self.cluster.known_ids().await?);
        ids.retain(|id| cluster::topology_name(id) == topology.name && self.by_id(id).is_err());
        ids.sort_by_key(|id| age(id));
        // Its tasks are stored after its blobs.
        while let Some(id) = ids.pop() {
            if readable(self.cluster.tasks(&id).await)?.is_some() {
                let conf = self.data.blobs.read_conf(&id).await.unwrap_or_default();
                let group = self.data.conf.overlaid(&conf).string(conf::GROUP)?;
                return Ok(Some(Successor { id, inactive: false, group }));
            }
        }
        Ok(None)
    }

    async fn place_anew(&self, topology: &Running) -> Result<()> {
        let tasks = topology.state().tasks;
        ensure!(!tasks.is_empty(), "ZooKeeper has no tasks for it; restart or kill it");
        let mut plan = self.plan_as_stored(&topology.id, &tasks).await?;
        if let Some(backup) = self.readable_backup(&topology.name).await? {
            plan.request.inherit(&backup, Keep::Slots);
        }
        let workers = self.reserve(&topology.id, None, &plan).await?;
        *topology.beats.lock() = Default::default();
        self.assign(topology, workers, Some(AssignmentKind::Assign)).await
    }
}
