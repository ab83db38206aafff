//! A gray upgrade: new code for some workers at a time.

use std::collections::BTreeSet;

use super::paths::{self, UPGRADES};
use super::{ClusterState, Result, Watch};
use crate::java_serial::{self, FromJava, Java, ToJava, classes};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GrayUpgrade {
    /// The size of the next batch, when neither workers nor a component are named.
    pub worker_count: i32,
    pub component: Option<String>,
    /// Each as `host:port`.
    pub workers: BTreeSet<String>,
    /// Whether the next batch may start.
    pub proceed: bool,
    pub rollback: bool,
    pub expire_ms: i64,
    /// Above 0 once the upgrade is done.
    pub complete_secs: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpgradeStage {
    /// Its supervisor is to download the code again and restart the worker.
    Upgrading,
    Upgraded,
}

fn conf_path(id: &str) -> Result<String> {
    paths::child(&paths::child(UPGRADES, id)?, "conf")
}

fn stage_path(id: &str, stage: UpgradeStage) -> Result<String> {
    let name = match stage {
        UpgradeStage::Upgrading => "upgrading_workers",
        UpgradeStage::Upgraded => "upgraded_workers",
    };
    paths::child(&paths::child(UPGRADES, id)?, name)
}

impl ClusterState {
    pub async fn gray_upgrade(&self, id: &str) -> Result<Option<GrayUpgrade>> {
        self.read(&conf_path(id)?).await
    }

    pub async fn set_gray_upgrade(&self, id: &str, upgrade: &GrayUpgrade) -> Result<()> {
        self.write(&conf_path(id)?, upgrade).await
    }

    /// Leaves no upgrade, and both lists present and empty.
    pub async fn reset_gray_upgrade(&self, id: &str) -> Result<()> {
        self.store.delete_tree(&conf_path(id)?).await?;
        for stage in [UpgradeStage::Upgrading, UpgradeStage::Upgraded] {
            self.store.make_directory(&stage_path(id, stage)?).await?;
            for worker in self.upgrade_workers(id, stage).await? {
                self.remove_upgrade_worker(id, stage, &worker).await?;
            }
        }
        Ok(())
    }

    pub async fn upgrade_workers(&self, id: &str, stage: UpgradeStage) -> Result<BTreeSet<String>> {
        Ok(self.store.children(&stage_path(id, stage)?).await?.into_iter().collect())
    }

    pub async fn add_upgrade_worker(
        &self,
        id: &str,
        stage: UpgradeStage,
        worker: &str,
    ) -> Result<()> {
        self.store.put(&paths::child(&stage_path(id, stage)?, worker)?, &[]).await
    }

    pub async fn remove_upgrade_worker(
        &self,
        id: &str,
        stage: UpgradeStage,
        worker: &str,
    ) -> Result<()> {
        self.remove(&stage_path(id, stage)?, worker).await
    }

    /// Moves a worker to `Upgraded`, unless it was taken off the list meanwhile.
    pub async fn finish_worker_upgrade(&self, id: &str, worker: &str) -> Result<()> {
        let upgraded = stage_path(id, UpgradeStage::Upgraded)?;
        if self.upgrade_workers(id, UpgradeStage::Upgrading).await?.contains(worker) {
            // No parent is made, or a topology removed just now would leave nodes behind.
            self.store.insert_directory(&upgraded).await?;
            self.store.insert(&paths::child(&upgraded, worker)?, &[]).await?;
            self.remove_upgrade_worker(id, UpgradeStage::Upgrading, worker).await?;
        }
        Ok(())
    }

    /// Watches both lists of workers.
    pub fn watch_upgrade(&self, id: &str) -> Watch {
        let lists = [UpgradeStage::Upgrading, UpgradeStage::Upgraded].map(|at| stage_path(id, at));
        Watch::any(lists.iter().flatten().map(|path| self.store.watch_children(path)))
    }
}

impl ToJava for GrayUpgrade {
    fn to_java(&self) -> Java {
        let fields = [
            ("completeTime", self.complete_secs.to_java()),
            ("continueUpgrade", self.proceed.to_java()),
            ("rollback", self.rollback.to_java()),
            ("upgradeExpireTime", self.expire_ms.to_java()),
            ("workerNum", self.worker_count.to_java()),
            ("component", self.component.to_java()),
            ("workers", self.workers.to_java()),
        ];
        Java::object(&classes::GRAY_UPGRADE_CONFIG, fields)
    }
}

impl FromJava for GrayUpgrade {
    fn from_java(java: &Java) -> java_serial::Result<GrayUpgrade> {
        let object = java.as_object(&classes::GRAY_UPGRADE_CONFIG)?;
        Ok(GrayUpgrade {
            worker_count: object.get("workerNum")?,
            component: object.get("component")?,
            workers: object.get_or_default("workers")?,
            proceed: object.get("continueUpgrade")?,
            rollback: object.get("rollback")?,
            expire_ms: object.get("upgradeExpireTime")?,
            complete_secs: object.get("completeTime")?,
        })
    }
}
