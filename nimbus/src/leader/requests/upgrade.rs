//! Gray upgrade: new code for some workers at a time, with a way back.
//!
//! Nimbus lists a worker as upgrading; its supervisor downloads the code again, restarts it and
//! lists it as upgraded. For stock workers the 2.4.0 topology master picks the batches and ends
//! the upgrade, and nimbus only records what was asked for.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jstorm_common::cluster::UpgradeStage::{Upgraded, Upgrading};
use jstorm_common::cluster::{GrayUpgrade, Status, WorkerSlot, has_login, now_ms, now_secs};
use jstorm_common::conf::Conf;
use jstorm_http::timeline::Kind;

use super::Submission;
use crate::blobs::Upload;
use crate::errors::invalid;
use crate::leader::code::FOLLOWER_WAIT;
use crate::leader::driver::Next;
use crate::leader::status::Event;
use crate::leader::{Leader, Running, State};
use crate::topology::workers::address;
use crate::topology::{built_by_2_4, conf, graph, tasks};

const TTL_MS_DEFAULT: i64 = 86_400_000;
/// Beats wake nobody, so the last step looks for them.
const BEAT_POLL: Duration = Duration::from_millis(250);

/// Which workers to upgrade next: the named ones, else a component's, else any `count`.
#[derive(Default)]
pub struct Batch {
    pub workers: BTreeSet<String>,
    pub component: Option<String>,
    pub count: i32,
}

impl Batch {
    fn from_conf(conf: &Conf) -> Result<Self> {
        let listed = conf.strings("topology.upgrade.workers")?;
        Ok(Self {
            workers: listed.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect(),
            component: conf.string("topology.upgrade.component")?,
            count: conf.int_or("topology.upgrade.worker.num", 0)?,
        })
    }

    fn request(self, state: &State, upgrade: GrayUpgrade) -> Result<GrayUpgrade> {
        let workers: BTreeSet<_> = self
            .workers
            .iter()
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty())
            .collect();
        let known: BTreeSet<_> = state.assignment.workers.iter().map(address).collect();
        if let Some(unknown) = workers.difference(&known).next() {
            return Err(invalid(format!(
                "{unknown} is not one of the workers, which are {}",
                Vec::from_iter(known.clone()).join(", ")
            )));
        }
        let component = self.component.filter(|component| !component.trim().is_empty());
        if let Some(unknown) =
            component.as_ref().filter(|id| state.tasks.values().all(|task| task.component != **id))
        {
            return Err(invalid(format!("the topology has no component {unknown}")));
        }
        Ok(GrayUpgrade {
            workers,
            component,
            worker_count: self.count.max(0),
            proceed: true,
            ..upgrade
        })
    }
}

/// The workers that `upgrade` asks for, of those that are `waiting`.
fn pick(upgrade: &GrayUpgrade, state: &State, waiting: &BTreeSet<String>) -> Vec<String> {
    if !upgrade.workers.is_empty() {
        return upgrade.workers.intersection(waiting).cloned().collect();
    }
    let runs_component = |worker: &&WorkerSlot| {
        let mut tasks = worker.tasks.iter().filter_map(|id| state.tasks.get(id));
        upgrade.component.as_ref().is_none_or(|id| tasks.any(|task| task.component == *id))
    };
    let count = if upgrade.component.is_some() && upgrade.worker_count == 0 {
        usize::MAX
    } else {
        upgrade.worker_count as usize
    };
    state
        .assignment
        .workers
        .iter()
        .filter(runs_component)
        .map(address)
        .filter(|it| waiting.contains(it))
        .take(count)
        .collect()
}

impl Leader {
    pub(super) async fn begin_upgrade(
        &self,
        topology: &Running,
        submission: Submission,
        upload: Upload,
    ) -> Result<String> {
        let (id, state, blobs) = (&topology.id, topology.state(), &self.data.blobs);
        topology.after(Event::Upgrade).map_err(|refusal| invalid(refusal.to_string()))?;
        self.settle_code(topology).await?;
        let Submission { name, conf: submitted, mut code, .. } = submission;
        let (old_conf, old_code) = blobs.read_topology(id).await?;
        let master_is_alone = state
            .assignment
            .workers
            .iter()
            .any(|it| it.tasks.iter().copied().eq(tasks::master(&state.tasks)));
        if !topology.is_native() && has_login(&self.data.conf) {
            return Err(invalid(format!(
                "stock's topology master cannot log in to ZooKeeper, so it cannot run a gray upgrade; \
                 submit with {} instead",
                conf::HOT_DEPLOY
            )));
        }
        if !(topology.is_native() || built_by_2_4(&old_code) && master_is_alone) {
            return Err(invalid(
                "on the jstorm runtime a gray upgrade needs JStorm 2.4.0 and topology.master.single.worker; \
                 convert the topology with `jstorm restart --runtime native`, or use topology.hot.deploy.enable",
            ));
        }
        graph::fit_upgrade(&mut code, &old_code)?;
        let conf = conf::for_upgrade(
            &old_conf,
            conf::normalize(&self.data.conf, &submitted, &code, id, &name)?,
        )?;
        self.check_conf(topology, &conf).await?;
        self.check_libs(id, &conf, &upload)?;
        let expire_ms =
            now_ms().saturating_add(submitted.int_or("topology.upgrade.ttl", TTL_MS_DEFAULT)?);
        let upgrade = Batch::from_conf(&submitted)?
            .request(&state, GrayUpgrade { expire_ms, ..GrayUpgrade::default() })?;

        self.back_up_blobs(id, &old_conf).await?;
        self.cluster.reset_gray_upgrade(id).await?;
        // From here until the request is written, an interruption leads to a rollback.
        self.apply(topology, Event::Upgrade, 0).await?;
        topology.beats.lock().forget_restarts();
        self.store_upload(id, &upload).await?;
        self.store_code(id, &conf, Some(&code), FOLLOWER_WAIT).await?;
        self.cluster.set_gray_upgrade(id, &upgrade).await?;
        self.advance_upgrade(topology).await?;
        Ok(id.clone())
    }

    pub async fn release_batch(&self, name: &str, batch: Batch) -> Result<()> {
        let topology = self.hold(name).await?;
        topology.after(Event::Release)?;
        self.request_batch(&topology, batch).await
    }

    async fn request_batch(&self, topology: &Running, batch: Batch) -> Result<()> {
        let upgrade = self
            .cluster
            .gray_upgrade(&topology.id)
            .await?
            .context("the upgrade was interrupted and is being rolled back")?;
        self.cluster
            .set_gray_upgrade(&topology.id, &batch.request(&topology.state(), upgrade)?)
            .await?;
        self.advance_upgrade(topology).await.map(drop)
    }

    /// Upgrades all the workers that are left. A rollback ends by itself, and cutting it short
    /// would leave workers on the new code.
    pub async fn complete_upgrade(&self, name: &str) -> Result<()> {
        let topology = self.hold(name).await?;
        topology.after(Event::Complete)?;
        match topology.status() {
            Status::Upgrading => {
                self.request_batch(&topology, Batch { count: i32::MAX, ..Batch::default() }).await
            }
            _ => Ok(()),
        }
    }

    pub async fn rollback(&self, name: &str) -> Result<()> {
        let topology = self.hold(name).await?;
        self.apply(&topology, Event::Rollback, 0).await?;
        self.advance_upgrade(&topology).await.map(drop)
    }

    pub(in crate::leader) async fn advance_upgrade(&self, topology: &Running) -> Result<Next> {
        let upgrade = self.cluster.gray_upgrade(&topology.id).await?;
        if topology.status() == Status::Upgrading {
            let reason = match upgrade.clone() {
                Some(upgrade) if self.confirmed_dead_workers(topology).await?.is_empty() => {
                    return if topology.is_native() {
                        self.advance_forward(topology, upgrade).await
                    } else {
                        Ok(None)
                    };
                }
                Some(_) => "a worker stopped reporting",
                None => "it was interrupted while its code was stored",
            };
            self.report(topology, format!("the upgrade is rolled back, because {reason}")).await?;
            self.apply(topology, Event::Rollback, 0).await?;
        }
        self.advance_back(topology, upgrade.unwrap_or_default()).await
    }

    async fn advance_forward(&self, topology: &Running, upgrade: GrayUpgrade) -> Result<Next> {
        let (id, state) = (&topology.id, topology.state());
        let (upgrading, upgraded) = self.upgrade_lists(topology).await?;
        let listed = |worker: &String| upgrading.contains(worker) || upgraded.contains(worker);
        let waiting: BTreeSet<_> =
            state.assignment.workers.iter().map(address).filter(|worker| !listed(worker)).collect();
        let time_left = u64::try_from(upgrade.expire_ms.saturating_sub(now_ms()))
            .ok()
            .map(Duration::from_millis);
        let batch = match time_left {
            // The new code is what any restarted worker would get, so none is left on the old.
            None => waiting.iter().cloned().collect(),
            Some(_) if upgrade.proceed => pick(&upgrade, &state, &waiting),
            Some(_) => Vec::new(),
        };
        for worker in &batch {
            self.data.timeline.record(
                Kind::Status,
                id,
                format!("{id}: upgrading the worker on {worker}"),
            );
            self.cluster.add_upgrade_worker(id, Upgrading, worker).await?;
        }
        if upgrade.proceed {
            self.cluster
                .set_gray_upgrade(id, &GrayUpgrade { proceed: false, ..upgrade.clone() })
                .await?;
        }
        if !waiting.is_empty() || !upgrading.is_empty() {
            topology.state.lock().replaced_at = None;
            return Ok(time_left);
        }
        // A rollback stays possible until the last of the new workers has proved that it runs.
        let replaced_at = *topology.state.lock().replaced_at.get_or_insert_with(Instant::now);
        if !topology.beats.lock().all_heard_since(replaced_at) {
            return Ok(Some(BEAT_POLL));
        }
        self.end_upgrade(
            topology,
            Some(GrayUpgrade { complete_secs: now_secs().into(), proceed: false, ..upgrade }),
        )
        .await?;
        Ok(None)
    }

    /// `upgrade.rollback` says that the old blobs are back, and `proceed` that the workers are yet
    /// to be told.
    async fn advance_back(&self, topology: &Running, mut upgrade: GrayUpgrade) -> Result<Next> {
        let id = &topology.id;
        if topology.is_native() && topology.beats.lock().awaits_restarts(Instant::now()) {
            return Ok(Some(BEAT_POLL));
        }
        if !upgrade.rollback {
            self.restore_blobs(id).await?;
            upgrade.proceed = true;
        }
        let (upgrading, upgraded) = self.upgrade_lists(topology).await?;
        // A supervisor that is still fetching the new code would miss the news. Stock's topology
        // master does not wait for that: it ends the rollback as soon as the list is empty.
        let tell_workers = upgrade.proceed && (upgrading.is_empty() || !topology.is_native());
        if tell_workers {
            // One that crashed meanwhile came back with whatever code its host had.
            let assignment = topology.state().assignment;
            let restarted: Vec<_> = assignment
                .workers
                .iter()
                .filter(|it| topology.beats.lock().has_restarted(it))
                .map(address)
                .collect();
            for worker in upgraded.iter().chain(&restarted).collect::<BTreeSet<_>>() {
                let text = format!("{id}: rolling back the worker on {worker}");
                self.data.timeline.record(Kind::Status, id, text);
                self.cluster.add_upgrade_worker(id, Upgrading, worker).await?;
            }
        }
        if tell_workers || !upgrade.rollback {
            self.cluster
                .set_gray_upgrade(
                    id,
                    &GrayUpgrade { rollback: true, proceed: !tell_workers, ..upgrade },
                )
                .await?;
            return Ok(Some(Duration::ZERO));
        }
        if upgrading.is_empty() && topology.is_native() {
            return self.end_upgrade(topology, None).await.map(|()| None);
        }
        self.move_dead_workers(topology).await.map(|()| None)
    }

    /// Upgrading, then upgraded, less any worker that has since been moved.
    async fn upgrade_lists(
        &self,
        topology: &Running,
    ) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
        let current: BTreeSet<_> =
            topology.state().assignment.workers.iter().map(address).collect();
        // A supervisor adds to the second before it takes from the first, so nobody is missed.
        let upgrading = self.cluster.upgrade_workers(&topology.id, Upgrading).await?;
        let upgraded = self.cluster.upgrade_workers(&topology.id, Upgraded).await?;
        for gone in upgrading.difference(&current) {
            self.cluster.remove_upgrade_worker(&topology.id, Upgrading, gone).await?;
        }
        Ok((&upgrading & &current, &upgraded & &current))
    }

    async fn end_upgrade(&self, topology: &Running, completed: Option<GrayUpgrade>) -> Result<()> {
        topology.state.lock().replaced_at = None;
        self.apply(topology, Event::Complete, 0).await?;
        match completed {
            Some(upgrade) => Ok(self.cluster.set_gray_upgrade(&topology.id, &upgrade).await?),
            None => Ok(self.cluster.reset_gray_upgrade(&topology.id).await?),
        }
    }
}
