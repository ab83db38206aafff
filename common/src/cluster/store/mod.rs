//! Paths and bytes, over a session that is resumed or renewed when it breaks.
//!
//! A call that is interrupted is sent again, so every write here is safe to repeat. A fenced store
//! repeats it only on the session it was fenced to.

mod credentials;
mod link;
mod memory;
mod session;
mod watch;
mod zookeeper;

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use tokio::time::{Instant, sleep, timeout_at};

pub use self::credentials::{digest_login, has_login};
use self::link::{Current, Link};
pub use self::memory::MemoryStore;
pub use self::session::{Access, Node};
use self::session::{Fault, Interest, Lifetime, Session};
pub use self::watch::Watch;
use self::zookeeper::Ensemble;
use super::{Error, Result};
use crate::conf::Conf;

/// What another store than ZooKeeper or memory is made of, such as a simulation's.
pub mod backend {
    pub use super::link::{Current, Keeper, Link};
    pub use super::session::*;
}

/// ZooKeeper drops the connection, with no reason given, for a packet of 1 MiB.
pub const NODE_BYTES_MAX: usize = 1_000_000;

/// What stock puts into a node that only has children.
const DIRECTORY: &[u8] = &[7];
const RETRY_DELAY: Duration = Duration::from_millis(20);

/// Clones share the session, which ends when the last one is dropped.
#[derive(Clone)]
pub struct Store {
    link: Arc<Link>,
    /// Put before every path. Empty, or without a slash at the end.
    root: Arc<str>,
    fence: Option<i64>,
}

impl Store {
    /// Connects to the ZooKeeper of `conf`, or fails after trying each server once.
    pub async fn connect(conf: &Conf) -> Result<Store> {
        Ensemble::from_conf(conf)?.link().await.map(Store::over)
    }

    pub async fn connect_waiting(conf: &Conf) -> Result<Store> {
        Ensemble::from_conf(conf)?.link_waiting().await.map(Store::over)
    }

    pub fn in_memory(memory: &MemoryStore) -> Store {
        Store::over(memory.link())
    }

    #[doc(hidden)]
    pub fn over(link: Link) -> Store {
        Store { link: Arc::new(link), root: "".into(), fence: None }
    }

    /// The same session, with paths taken from `root`.
    pub fn rooted_at(&self, root: &str) -> Store {
        Store { root: root.trim_end_matches('/').into(), ..self.clone() }
    }

    pub fn unrooted(&self) -> Store {
        self.rooted_at("/")
    }

    /// A store whose calls go through the present session or fail with [`Error::Fenced`].
    pub fn fenced(&self) -> Store {
        Store { fence: Some(self.session_id()), ..self.clone() }
    }

    pub fn root(&self) -> &str {
        if self.root.is_empty() { "/" } else { &self.root }
    }

    pub fn session_id(&self) -> i64 {
        self.fence.unwrap_or_else(|| self.link.current.borrow().session_id)
    }

    pub fn is_connected(&self) -> bool {
        let current = self.link.current.borrow();
        current.session.is_some() && !self.is_fenced_from(&current)
    }

    /// Ends the session for all clones, which removes its ephemeral nodes.
    pub async fn close(&self) {
        self.link.close().await;
    }

    pub async fn get(&self, path: &str) -> Result<Option<Node>> {
        let path = &self.full_path(path);
        match self.call(|session| async move { session.get(path).await }).await? {
            Ok(node) => Ok(Some(node)),
            Err(Fault::NoNode) => Ok(None),
            Err(fault) => Err(refused(path, fault)),
        }
    }

    /// Sorted names. An absent node has none.
    pub async fn children(&self, path: &str) -> Result<Vec<String>> {
        let path = &self.full_path(path);
        match self.call(|session| async move { session.children(path).await }).await? {
            Ok(mut names) => {
                names.sort_unstable();
                Ok(names)
            }
            Err(Fault::NoNode) => Ok(Vec::new()),
            Err(fault) => Err(refused(path, fault)),
        }
    }

    /// Sets the data in place, since readers detect a change by the version, or creates the node
    /// and its parents.
    pub async fn put(&self, path: &str, data: &[u8]) -> Result<()> {
        while !self.set(path, data, None).await? {
            match self.create(path, data, Lifetime::Persistent).await? {
                Created::Yes => break,
                Created::NoParent => self.make_directory(parent_of(path)).await?,
                Created::Exists => {}
            }
        }
        Ok(())
    }

    /// Whether the node existed, at `version` if one is given, and now holds the data.
    pub(super) async fn set(&self, path: &str, data: &[u8], version: Option<i32>) -> Result<bool> {
        let path = &self.writable_path(path, data)?;
        match self.call(|session| async move { session.set(path, data, version).await }).await? {
            Ok(()) => Ok(true),
            Err(Fault::NoNode | Fault::BadVersion) => Ok(false),
            Err(fault) => Err(refused(path, fault)),
        }
    }

    /// Creates a persistent node, but not its parent.
    pub(super) async fn insert(&self, path: &str, data: &[u8]) -> Result<Created> {
        self.create(path, data, Lifetime::Persistent).await
    }

    pub(super) async fn insert_directory(&self, path: &str) -> Result<Created> {
        self.insert(path, DIRECTORY).await
    }

    pub async fn make_directory(&self, path: &str) -> Result<()> {
        let (store, path) = (self.unrooted(), self.full_path(path));
        if store.insert_directory(&path).await? == Created::NoParent {
            for (end, _) in path.match_indices('/').skip(1).chain([(path.len(), "")]) {
                store.insert_directory(&path[..end]).await?;
            }
        }
        Ok(())
    }

    /// Creates an ephemeral node unless another session has it. Tells whether it is ours.
    pub(super) async fn claim(&self, path: &str, data: &[u8]) -> Result<bool> {
        loop {
            match self.create(path, data, Lifetime::Ephemeral).await? {
                Created::Yes => return Ok(true),
                Created::NoParent => self.make_directory(parent_of(path)).await?,
                Created::Exists => match self.get(path).await? {
                    Some(node) => return Ok(self.owns(&node)),
                    None => continue,
                },
            }
        }
    }

    /// Makes an ephemeral node with a name that is ours alone. One left by an earlier session is
    /// replaced, or it would vanish when that session times out. False if the parent is absent.
    pub(super) async fn hold(&self, path: &str, data: &[u8]) -> Result<bool> {
        loop {
            match self.get(path).await? {
                Some(node) if !self.owns(&node) => self.delete_tree(path).await?,
                Some(node) if node.data == data || self.set(path, data, None).await? => {
                    return Ok(true);
                }
                _ => {}
            }
            match self.create(path, data, Lifetime::Ephemeral).await? {
                Created::Exists => {}
                outcome => return Ok(outcome == Created::Yes),
            }
        }
    }

    pub(super) fn owns(&self, node: &Node) -> bool {
        node.owner == Some(self.session_id())
    }

    /// Deletes a childless node if it passes the test. A repeated call tests it again, since the
    /// first attempt may have landed and another session may have made the node since.
    pub(super) async fn delete_if(
        &self,
        path: &str,
        test: &(dyn Fn(&Node) -> bool + Sync),
    ) -> Result<()> {
        let path = &self.full_path(path);
        let deleting = self.call(|session| async move {
            let node = session.get(path).await?;
            if test(&node) { session.delete(path).await } else { Ok(()) }
        });
        match deleting.await? {
            Ok(()) | Err(Fault::NoNode) => Ok(()),
            Err(fault) => Err(refused(path, fault)),
        }
    }

    /// Deletes a node with all below it. An absent node is fine.
    pub async fn delete_tree(&self, path: &str) -> Result<()> {
        let full_path = &self.full_path(path);
        loop {
            match self.call(|session| async move { session.delete(full_path).await }).await? {
                Ok(()) | Err(Fault::NoNode) => return Ok(()),
                Err(Fault::NotEmpty) => {}
                Err(fault) => return Err(refused(full_path, fault)),
            }
            let parent = path.trim_end_matches('/');
            let names = self.children(path).await?;
            let paths: Vec<_> = names.iter().map(|name| format!("{parent}/{name}")).collect();
            Box::pin(try_join_all(paths.iter().map(|path| self.delete_tree(path)))).await?;
        }
    }

    /// An absent node is fine.
    pub(super) async fn set_access(&self, path: &str, access: Access) -> Result<()> {
        let path = &self.full_path(path);
        match self.call(|session| async move { session.set_access(path, access).await }).await? {
            Ok(()) | Err(Fault::NoNode) => Ok(()),
            Err(fault) => Err(refused(path, fault)),
        }
    }

    /// Fires when the node is created, set or deleted.
    pub fn watch_node(&self, path: &str) -> Watch {
        self.link.watches.watch(self.full_path(path), Interest::Data)
    }

    pub fn watch_children(&self, path: &str) -> Watch {
        self.link.watches.watch(self.full_path(path), Interest::Children)
    }

    pub fn watch_connection(&self) -> Watch {
        self.link.watches.watch_connection()
    }

    pub(super) fn full_path(&self, path: &str) -> String {
        if path == "/" { self.root().to_owned() } else { format!("{}{path}", self.root) }
    }

    fn writable_path(&self, path: &str, data: &[u8]) -> Result<String> {
        let (path, bytes) = (self.full_path(path), data.len());
        if bytes > NODE_BYTES_MAX { Err(Error::TooLarge { path, bytes }) } else { Ok(path) }
    }

    async fn create(&self, path: &str, data: &[u8], lifetime: Lifetime) -> Result<Created> {
        let path = &self.writable_path(path, data)?;
        match self.call(|session| async move { session.create(path, data, lifetime).await }).await?
        {
            Ok(()) => Ok(Created::Yes),
            Err(Fault::NodeExists) => Ok(Created::Exists),
            Err(Fault::NoNode) => Ok(Created::NoParent),
            Err(fault) => Err(refused(path, fault)),
        }
    }

    /// Sends a call until the server answers it. A call is handed to the client only while it is
    /// connected, because the client would queue it and send it long after we gave up.
    async fn call<T, Sent>(
        &self,
        send: impl Fn(Arc<dyn Session>) -> Sent,
    ) -> Result<std::result::Result<T, Fault>>
    where
        Sent: Future<Output = std::result::Result<T, Fault>>,
    {
        let deadline = Instant::now() + self.link.patience;
        let mut current = self.link.current.clone();
        loop {
            let connected = async {
                let connected = current.wait_for(|current| current.session.is_some()).await;
                connected.ok().map(|current| current.clone())
            };
            let Ok(Some(now)) = timeout_at(deadline, connected).await else { break };
            if self.is_fenced_from(&now) {
                return Err(Error::Fenced);
            }
            match send(now.session.expect("waited for a session")).await {
                Err(Fault::Interrupted) if Instant::now() >= deadline => break,
                Err(Fault::Interrupted) => {}
                answer => return Ok(answer),
            }
            sleep(RETRY_DELAY).await;
        }
        Err(Error::Unavailable { servers: self.link.servers.clone() })
    }

    fn is_fenced_from(&self, current: &Current) -> bool {
        self.fence.is_some_and(|session_id| session_id != current.session_id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Created {
    Yes,
    /// Possibly by an earlier, interrupted attempt of the same call.
    Exists,
    NoParent,
}

fn parent_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((parent, _)) if !parent.is_empty() => parent,
        _ => "/",
    }
}

fn refused(path: &str, fault: Fault) -> Error {
    let cause = match fault {
        Fault::Refused(cause) => cause,
        other => format!("{other:?}"),
    };
    Error::Refused { path: path.to_owned(), cause }
}
