//! Protects the ZooKeeper nodes that were made before the cluster had a login.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use jstorm_common::cluster::{Access, has_login};
use log::{info, warn};
use tokio::time::sleep;

use super::Leader;

const RETRY_DELAY: Duration = Duration::from_secs(2);

impl Leader {
    pub(super) async fn protect_nodes(self: Arc<Self>) {
        if !has_login(&self.data.conf) {
            return;
        }
        let mut reported = String::new();
        while let Err(obstacle) = self.try_to_protect().await {
            let obstacle = format!("{obstacle:#}");
            if obstacle != reported {
                warn!("ZooKeeper's older nodes are still open to anyone: {obstacle}");
                reported = obstacle;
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
        if let Some(stock) = self.topologies().iter().find(|topology| !topology.is_native()) {
            let name = &stock.name;
            bail!("stock's worker cannot log in; run `jstorm restart --runtime native {name}`");
        }
        Ok(self.cluster.set_access(Access::Protected).await?)
    }
}
