//! Protects the ZooKeeper nodes that were made before the cluster had a login.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use jstorm_common::cluster::{Access, has_login};
use log::{info, warn};
use tokio::time::{Instant, sleep};

use super::Leader;

const RETRY_DELAY: Duration = Duration::from_secs(1);

impl Leader {
    pub(super) async fn protect_nodes(self: Arc<Self>) {
        if !has_login(&self.data.conf) {
            return;
        }
        let mut reported = String::new();
        // The second pass finds what was created, below an open node, during the first.
        let (mut passes, mut clear_since) = (0, None);
        while passes < 2 {
            match self
                .try_to_protect(&mut clear_since)
                .await
                .map_err(|obstacle| format!("{obstacle:#}"))
            {
                Ok(()) => passes += 1,
                Err(obstacle) if obstacle == reported => {}
                Err(obstacle) => {
                    warn!("the cluster in ZooKeeper is still open to anyone: {obstacle}");
                    reported = obstacle;
                }
            }
            sleep(RETRY_DELAY).await;
        }
        info!("only the login of storm.zookeeper.auth.* can change the cluster in ZooKeeper");
    }

    /// Names one that writes without a login, and so would be locked out.
    async fn all_can_log_in(&self) -> Result<()> {
        if let Some(stock) = self.cluster.followers().await?.iter().find(|it| !it.native) {
            bail!("the stock nimbus {} cannot log in; replace it", stock.address);
        }
        let supervisors = self.cluster.supervisors().await?;
        for supervisor in supervisors.iter().flat_map(|(_, info)| info) {
            let host = &supervisor.host;
            if !supervisor.runs_native() {
                bail!("the stock supervisor on {host} cannot log in; replace it");
            } else if !has_login(&supervisor.conf) {
                bail!("the supervisor on {host} lacks storm.zookeeper.auth.*; set it there");
            }
        }
        let registered: BTreeSet<_> = supervisors.iter().map(|(id, _)| id).collect();
        for topology in self.topologies() {
            let assignment = topology.state().assignment;
            if let Some(it) = assignment.workers.iter().find(|it| !registered.contains(&it.node_id))
            {
                bail!(
                    "the supervisor on {} is away, and may lack the login; start it",
                    it.hostname
                );
            }
        }
        Ok(())
    }

    async fn try_to_protect(&self, clear_since: &mut Option<Instant>) -> Result<()> {
        self.all_can_log_in().await.inspect_err(|_| *clear_since = None)?;
        // After an outage, an idle stock supervisor shows itself only at its next heartbeat.
        let (clear_for, wait) = (
            clear_since.get_or_insert_with(Instant::now).elapsed(),
            self.data.settings.supervisor_timeout,
        );
        if clear_for < wait && self.topologies().iter().any(|topology| !topology.is_native()) {
            bail!(
                "stock's workers run, so any stock daemon gets {} s to show itself",
                wait.as_secs()
            );
        }
        // One that does not run yet may be a submit for stock's worker, and is otherwise swept away.
        let is_native = |id: &String| self.by_id(id).is_ok_and(|topology| topology.is_native());
        let mut spared = Vec::from_iter(self.cluster.known_ids().await?);
        spared.retain(|id| !is_native(id));
        Ok(self.cluster.set_access(Access::Protected, &spared).await?)
    }
}
