//! Changes the workers and the parallelism of a running topology.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::cluster::{self, AssignmentKind, Status};
use jstorm_common::conf::Conf;
use jstorm_thrift::types::{RebalanceOptions, StormTopology};

use super::lifecycle;
use crate::leader::Leader;
use crate::leader::placement::Plan;
use crate::leader::running::{Pending, Running, Timer};
use crate::leader::status::Event;
use crate::scheduler::Keep;
use crate::topology::{conf, graph, tasks};

/// Spouts are paused meanwhile, and a live follower copies a conf and a graph in milliseconds.
const FOLLOWER_WAIT: Duration = Duration::from_secs(1);

/// A topology as a rebalance would leave it.
struct Rescaled {
    conf: Conf,
    code: StormTopology,
    plan: Plan,
}

impl Leader {
    /// What cannot work is refused now, before any spout is paused for the wait.
    pub async fn rebalance(&self, name: &str, options: RebalanceOptions) -> Result<()> {
        let topology = self.hold(name).await?;
        topology.after(Event::Rebalance)?;
        let reassign = options.reassign.unwrap_or(false);
        let changes = conf::rebalance_keys(&conf::parse(options.conf.as_deref())?);
        let rehearsal = async {
            self.settle_code(&topology).await?;
            self.rehearse(&topology.id, &self.rescale(&topology, &changes, reassign).await?.plan)
                .await
        };
        rehearsal.await.with_context(|| format!("cannot rebalance {name}"))?;

        let timer = Timer::after(lifecycle::wait(&topology, options.wait_secs));
        let (conf, inactive) = (Some(changes.to_json()), topology.status() == Status::Inactive);
        self.set_pending(&topology, Some(Pending::Rebalance { timer, reassign, conf, inactive }))
            .await?;
        self.apply(&topology, Event::Rebalance, timer.wait_secs).await?;
        match timer.left() {
            Some(_) => Ok(()),
            None => self.finish_rebalance(&topology, &changes, reassign, inactive).await,
        }
    }

    /// Every step may be repeated, so the request stays pending until the last.
    pub(in crate::leader) async fn finish_rebalance(
        &self,
        topology: &Running,
        changes: &Conf,
        reassign: bool,
        inactive: bool,
    ) -> Result<()> {
        let id = &topology.id;
        let placement = async {
            // The leader may have changed during the wait.
            if topology.state().places_every_task() {
                self.refuse_stale(topology).await?;
            }
            let rescaled = self.rescale(topology, changes, reassign).await?;
            let workers = self.reserve(id, None, &rescaled.plan).await?;
            anyhow::Ok((rescaled, workers))
        };
        let outcome = match placement.await {
            Ok((Rescaled { conf, code, plan }, workers)) => {
                let before = topology.state().tasks;
                let tasks = Arc::new(plan.request.tasks);
                self.store_code(id, &conf, Some(&code), FOLLOWER_WAIT).await?;
                self.cluster.set_tasks(id, &tasks).await?;
                topology.state.lock().tasks = tasks.clone();
                self.assign(topology, workers, Some(AssignmentKind::ScaleTopology)).await?;
                for task in before.keys().filter(|task| !tasks.contains_key(task)) {
                    self.cluster.remove_task_errors(id, *task).await?;
                }
                Ok(())
            }
            // Once an earlier attempt has written the tasks, the only way out is forward.
            Err(error) if error.is::<cluster::Error>() || !topology.state().places_every_task() => {
                return Err(error);
            }
            Err(error) => {
                // The slots went during the wait. The caller may have left, so `list` has to tell.
                let error =
                    error.context(format!("the rebalance of {} was called off", topology.name));
                self.report(topology, format!("{error:#}")).await?;
                Err(error)
            }
        };
        let resume = if inactive { Status::Inactive } else { Status::Active };
        self.apply(topology, Event::Rebalanced { resume }, 0).await?;
        self.set_pending(topology, None).await?;
        outcome
    }

    async fn rescale(
        &self,
        topology: &Running,
        changes: &Conf,
        reassign: bool,
    ) -> Result<Rescaled> {
        let (stored, mut code) = self.data.blobs.read_topology(&topology.id).await?;
        let conf = conf::rebalanced(&stored, changes, &code)?;
        graph::settle_parallelism(&mut code, &conf)?;
        let tasks = tasks::number(&code, &conf, &topology.state().tasks)?;
        let mut plan = self.plan(&conf, &code, tasks).await?;
        plan.request.previous = topology.state().assignment.workers.clone();
        plan.request.keep = match (plan.use_old, reassign) {
            (true, _) => Keep::Everything,
            (false, false) => Keep::Slots,
            (false, true) => Keep::Nothing,
        };
        Ok(Rescaled { conf, code, plan })
    }
}
