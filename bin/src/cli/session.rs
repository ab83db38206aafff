//! A verb's connection to the cluster.

use anyhow::Result;
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::Conf;
use jstorm_common::nimbus_client;
use jstorm_thrift::NimbusClient;

/// Ends the ZooKeeper session after `work`, so that the server does not wait for it to expire.
pub async fn with_cluster<T>(
    conf: &Conf,
    work: impl AsyncFnOnce(&ClusterState) -> Result<T>,
) -> Result<T> {
    let cluster = ClusterState::connect(conf).await?;
    let outcome = work(&cluster).await;
    cluster.close().await;
    outcome
}

pub async fn leader(conf: &Conf) -> Result<NimbusClient> {
    with_cluster(conf, async |cluster| nimbus_client::connect(cluster, conf).await).await
}
