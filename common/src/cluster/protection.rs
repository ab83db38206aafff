//! Changes who may write the nodes that exist already.

use futures::future::try_join_all;

use super::paths::{
    self, BLACKLIST, BLOB_SEQUENCES, DIRECTORIES, LEADER, PENDING_REQUESTS, TASK_ERRORS,
};
use super::root::{self, DEFAULT_ROOT, Occupant, STOCK_ROOT};
use super::{Access, ClusterState, Result, Store};

impl ClusterState {
    /// Applies `access` to the cluster's nodes, but for the errors of the topologies whose ids are
    /// `spared`. Others that share its root are left alone.
    pub async fn set_access(&self, access: Access, spared: &[String]) -> Result<()> {
        let spared = spared.iter().map(|id| paths::child(TASK_ERRORS, id));
        let spared = spared.collect::<Result<Vec<_>>>()?;
        let signpost = self.store.rooted_at(STOCK_ROOT);
        let has_signpost = match (signpost.get(LEADER).await?, self.store.get(LEADER).await?) {
            (Some(sign), Some(leader)) => sign.owner == leader.owner,
            // Its folder outlives the leader that made it.
            (None, _) if access == Access::Open && self.root() == DEFAULT_ROOT => {
                root::survey(&signpost).await? == Occupant::Nothing
            }
            _ => false,
        };
        if has_signpost {
            signpost.set_access("/", access).await?;
            signpost.set_access(LEADER, access).await?;
        }
        // Whoever may write a node's parent can delete the node and put another in its place.
        if self.root() != "/" {
            self.store.set_access("/", access).await?;
        }
        let (blacklist, _) = BLACKLIST.rsplit_once('/').expect("it lies in a directory");
        for path in [LEADER, BLOB_SEQUENCES, PENDING_REQUESTS, blacklist].iter().chain(&DIRECTORIES)
        {
            set_below(&self.store, path, access, &spared).await?;
        }
        Ok(())
    }

    /// Lets stock's worker, which never logs in, store the errors of a topology.
    pub async fn open_task_errors(&self, id: &str) -> Result<()> {
        set_below(&self.store, &paths::child(TASK_ERRORS, id)?, Access::Open, &[]).await
    }
}

/// The parent first, so that no open child can appear after the listing.
async fn set_below(store: &Store, path: &str, access: Access, spared: &[String]) -> Result<()> {
    store.set_access(path, access).await?;
    let names = store.children(path).await?;
    let paths = names.iter().map(|name| format!("{path}/{name}"));
    let paths: Vec<_> = paths.filter(|path| !spared.contains(path)).collect();
    Box::pin(try_join_all(paths.iter().map(|path| set_below(store, path, access, spared)))).await?;
    Ok(())
}
