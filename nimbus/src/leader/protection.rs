//! Protects the ZooKeeper nodes that were made before the cluster had a login.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use jstorm_common::cluster::{Access, has_login};
use log::{info, warn};
use tokio::time::sleep;

use super::Leader;

const RETRY_DELAY: Duration = Duration::from_secs(1);

impl Leader {
    pub(super) async fn protect_nodes(self: Arc<Self>) {
        if !has_login(&self.data.conf) {
            return;
        }
        let mut reported = String::new();
        // The second pass finds what was created, below an open node, during the first.
        let mut passes = 0;
        while passes < 2 {
            match self.try_to_protect().await.map_err(|obstacle| format!("{obstacle:#}")) {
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

    /// Waits for those that write without a login, since they would be locked out.
    async fn try_to_protect(&self) -> Result<()> {
        if let Some(stock) = self.cluster.followers().await?.iter().find(|it| !it.native) {
            bail!("the stock nimbus {} cannot log in; replace it", stock.address);
        }
        for supervisor in self.cluster.supervisors().await?.into_iter().flat_map(|(_, info)| info) {
            let host = &supervisor.host;
            if !supervisor.runs_native() {
                bail!("the stock supervisor on {host} cannot log in; replace it");
            } else if !has_login(&supervisor.conf) {
                bail!("the supervisor on {host} lacks storm.zookeeper.auth.*; set it there");
            }
        }
        // One that does not run yet may be a submit for stock's worker, and is otherwise swept away.
        let is_native = |id: &String| self.by_id(id).is_ok_and(|topology| topology.is_native());
        let mut spared = Vec::from_iter(self.cluster.known_ids().await?);
        spared.retain(|id| !is_native(id));
        Ok(self.cluster.set_access(Access::Protected, &spared).await?)
    }
}
