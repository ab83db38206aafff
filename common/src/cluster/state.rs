//! Connecting, and the typed reads and writes that the other files build on.

use std::fmt::Display;

use futures::future::try_join_all;
use log::warn;

use super::{Error, MemoryStore, Result, Store, Watch, paths, root};
use crate::conf::Conf;
use crate::java_serial::{self, FromJava, ToJava};

/// One cluster's state. Clones share a session.
#[derive(Clone)]
pub struct ClusterState {
    pub(super) store: Store,
    /// The conf names no root, so stock clients that share it look under their own default.
    pub(super) root_is_implied: bool,
}

impl ClusterState {
    /// For commands: fails if ZooKeeper does not answer, and creates nothing.
    pub async fn connect(conf: &Conf) -> Result<ClusterState> {
        let root = root::configured(conf)?;
        let store = root::resolve(&Store::connect(conf).await?, root.as_deref()).await?;
        Ok(ClusterState { store, root_is_implied: root.is_none() })
    }

    /// For daemons: waits until ZooKeeper answers, and creates the directories.
    pub async fn connect_waiting(conf: &Conf) -> Result<ClusterState> {
        root::configured(conf)?;
        let store = Store::connect_waiting(conf).await?;
        loop {
            match ClusterState::settle(&store, conf).await {
                Err(error @ Error::Unavailable { .. }) => warn!("waiting for ZooKeeper: {error}"),
                settled => return settled,
            }
        }
    }

    /// Finds the root in an open store and creates the directories.
    pub async fn settle(store: &Store, conf: &Conf) -> Result<ClusterState> {
        let root = root::configured(conf)?;
        let store = root::resolve(store, root.as_deref()).await?;
        let present = store.children("/").await?;
        let missing = paths::DIRECTORIES.iter().filter(|path| !present.contains(&path[1..].into()));
        try_join_all(missing.map(|path| store.make_directory(path))).await?;
        Ok(ClusterState { store, root_is_implied: root.is_none() })
    }

    /// Opens a new session on `memory`. Must be called within a Tokio runtime.
    pub fn in_memory(memory: &MemoryStore) -> ClusterState {
        let store = Store::in_memory(memory).rooted_at(root::DEFAULT_ROOT);
        ClusterState { store, root_is_implied: false }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn root(&self) -> &str {
        self.store.root()
    }

    pub fn is_connected(&self) -> bool {
        self.store.is_connected()
    }

    /// Fires when the connection drops or returns.
    pub fn watch_connection(&self) -> Watch {
        self.store.watch_connection()
    }

    /// Ends the session for all clones, which removes its ephemeral nodes.
    pub async fn close(&self) {
        self.store.close().await;
    }

    pub(super) async fn read<T: FromJava>(&self, path: &str) -> Result<Option<T>> {
        let Some(node) = self.store.get(path).await? else { return Ok(None) };
        java_serial::from_bytes(&node.data).map(Some).map_err(|cause| self.unreadable(path, cause))
    }

    pub(super) async fn write(&self, path: &str, value: &(impl ToJava + ?Sized)) -> Result<()> {
        self.store.put(path, &java_serial::to_bytes(value)).await
    }

    /// Keeps an ephemeral node of ours, making its directory if need be.
    pub(super) async fn hold(&self, directory: &str, name: &str, data: &[u8]) -> Result<()> {
        while !self.store.hold(&paths::child(directory, name)?, data).await? {
            self.store.make_directory(directory).await?;
        }
        Ok(())
    }

    pub(super) async fn remove(&self, directory: &str, name: &str) -> Result<()> {
        self.store.delete_tree(&paths::child(directory, name)?).await
    }

    /// A name that no node can have gives a watch that never fires.
    pub(super) fn watch_child(&self, directory: &str, name: &str) -> Watch {
        Watch::any(paths::child(directory, name).map(|path| self.store.watch_node(&path)))
    }

    pub(super) fn unreadable(&self, path: &str, cause: impl Display) -> Error {
        Error::Unreadable { path: self.store.full_path(path), cause: cause.to_string() }
    }
}
