//! A verb's calls to the leader's JSON API.

use anyhow::{Context, Result, anyhow, ensure};
use jstorm_common::cluster::ClusterState;
use jstorm_common::conf::Conf;
use jstorm_common::nimbus_client;
use jstorm_http::{Failure, client};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

/// Finds the leader again after a failure, so that a verb that keeps watching survives a failover.
pub struct WebApi<'a> {
    cluster: &'a ClusterState,
    conf: &'a Conf,
    address: Mutex<Option<String>>,
}

impl<'a> WebApi<'a> {
    pub fn new(cluster: &'a ClusterState, conf: &'a Conf) -> WebApi<'a> {
        WebApi { cluster, conf, address: Mutex::default() }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let known = self.address.lock().clone();
        let address = match known {
            Some(address) => address,
            None => self.find_leader().await?,
        };
        let reply = client::get(&address, path).await;
        let is_leader = reply.as_ref().is_ok_and(|reply| reply.status.as_u16() != 503);
        *self.address.lock() = is_leader.then_some(address);
        reply?.json().map_err(|failure: Failure| anyhow!("{failure}"))
    }

    async fn find_leader(&self) -> Result<String> {
        let mut nimbus = nimbus_client::connect(self.cluster, self.conf).await?;
        let version = nimbus.get_version().await.context("cannot ask nimbus for its version")?;
        ensure!(
            !nimbus_client::is_stock_version(&version),
            "the leader is JStorm's own nimbus, which has no JSON API; use `jstorm list`"
        );
        jstorm_nimbus::http_address_of(nimbus.address(), self.conf).await
    }
}
