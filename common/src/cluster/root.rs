//! Finds the cluster's root in ZooKeeper, and refuses one that holds something else.

use super::{Error, Result, Store, paths};
use crate::conf::{Conf, ConfError};

pub const ROOT_KEY: &str = "storm.zookeeper.root";
pub const DEFAULT_ROOT: &str = "/storm";
/// The default inside JStorm's jar, and so of stock clients.
pub const STOCK_ROOT: &str = "/jstorm";

/// What a root holds, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Occupant {
    ApacheStorm,
    Nothing,
    /// A nimbus has run here, but no daemon or topology is left.
    StoppedCluster,
    Cluster,
    /// JStorm 2.1 or older, which keeps topologies without a blob store.
    OldCluster,
}

pub fn configured(conf: &Conf) -> Result<Option<String>> {
    let Some(given) = conf.string(ROOT_KEY)? else { return Ok(None) };
    let mut names = given.trim().split('/').filter(|name| !name.is_empty());
    match names.try_fold(String::new(), |path, name| paths::child(&path, name)) {
        Ok(root) => Ok(Some(root)),
        Err(_) => Err(Error::Conf(ConfError::WrongType {
            key: ROOT_KEY.to_owned(),
            expected: "a path such as /jstorm",
            found: given,
        })),
    }
}

pub async fn resolve(store: &Store, configured: Option<&str>) -> Result<Store> {
    let (store, occupant) = match configured {
        Some(root) => {
            let store = store.rooted_at(root);
            let occupant = survey(&store).await?;
            (store, occupant)
        }
        None => choose(store).await?,
    };
    let root = store.root();
    match occupant {
        Occupant::ApacheStorm => Err(Error::Root(format!(
            "ZooKeeper's {root} belongs to an Apache Storm cluster; set {ROOT_KEY} to a path of \
             its own, such as {STOCK_ROOT}"
        ))),
        Occupant::OldCluster => Err(Error::Root(format!(
            "ZooKeeper's {root} holds a cluster of JStorm 2.1 or older, which has no blob store; \
             upgrade that cluster to JStorm 2.2.1 first, or set {ROOT_KEY} and storm.local.dir to \
             new paths and submit the topologies again"
        ))),
        _ => Ok(store),
    }
}

async fn choose(store: &Store) -> Result<(Store, Occupant)> {
    let (ours, stock) = (store.rooted_at(DEFAULT_ROOT), store.rooted_at(STOCK_ROOT));
    let (in_ours, in_stock) = tokio::try_join!(survey(&ours), survey(&stock))?;
    if in_ours >= Occupant::Cluster && in_stock >= Occupant::Cluster {
        return Err(Error::Root(format!(
            "ZooKeeper holds a cluster under both {DEFAULT_ROOT} and {STOCK_ROOT}; set {ROOT_KEY} \
             to the one you mean"
        )));
    }
    let adopt = in_stock > in_ours.max(Occupant::Nothing);
    Ok(if adopt { (stock, in_stock) } else { (ours, in_ours) })
}

pub async fn survey(store: &Store) -> Result<Occupant> {
    let names = store.children("/").await?;
    let has = |path: &str| names.iter().any(|name| *name == path[1..]);
    if has("/storms") || has("/workerbeats") {
        return Ok(Occupant::ApacheStorm);
    }
    let has_topologies = !store.children(paths::TOPOLOGIES).await?.is_empty();
    let has_supervisors = !store.children(paths::SUPERVISORS).await?.is_empty();
    // Joining an idle one would create the blob store's node, and so disguise it from then on.
    let has_old_daemons = has("/backpressure") && (has_supervisors || has(paths::LEADER));
    if (has_topologies || has_old_daemons) && !has(paths::BLOBS) {
        return Ok(Occupant::OldCluster);
    }
    if has_topologies || has_supervisors {
        return Ok(Occupant::Cluster);
    }
    Ok(match (has_own_leader(store).await?, has(paths::FOLLOWERS)) {
        (true, true) => Occupant::Cluster,
        (false, true) => Occupant::StoppedCluster,
        (_, false) => Occupant::Nothing,
    })
}

/// The leader of a cluster under the default root also signs the stock root, for stock clients.
async fn has_own_leader(store: &Store) -> Result<bool> {
    let Some(leader) = store.get(paths::LEADER).await? else { return Ok(false) };
    if store.root() != STOCK_ROOT {
        return Ok(true);
    }
    let other = store.rooted_at(DEFAULT_ROOT).get(paths::LEADER).await?;
    Ok(other.is_none_or(|other| other.owner != leader.owner))
}
