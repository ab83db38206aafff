//! A store in memory, with ZooKeeper's rules for nodes, sessions and watches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::link::{Current, Link};
use super::parent_of;
use super::session::{Call, Fault, Interest, Lifetime, Node, Session, Trigger};

/// Stands in for a ZooKeeper ensemble within one process. Clones share the data.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tree>>);

impl MemoryStore {
    pub fn new() -> MemoryStore {
        MemoryStore::default()
    }

    /// Ends a session as a timeout would. Its client goes on with a new one.
    pub fn expire(&self, session_id: i64) {
        let mut tree = self.0.lock();
        if let Some(ended) = tree.sessions.remove(&session_id) {
            ended.cancel();
        }
        let owned = tree.entries.iter().filter(|(_, entry)| entry.node.owner == Some(session_id));
        for path in owned.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            tree.delete(&path).expect("an ephemeral node has no children");
        }
        for entry in tree.entries.values_mut() {
            entry.watchers.values_mut().for_each(|list| list.retain(|(id, _)| *id != session_id));
        }
    }

    pub(super) fn link(&self) -> Link {
        let mut session = self.open_session();
        let (link, keeper) = Link::new("memory".into(), Duration::from_secs(15), session.clone());
        let store = self.clone();
        tokio::spawn(async move {
            while keeper.closing.run_until_cancelled(session.ended.cancelled()).await.is_some() {
                session = store.open_session();
                keeper.current.send_replace(Current::connected(session.clone()));
            }
            keeper.disconnect();
            store.expire(session.id);
        });
        link
    }

    /// A bare session, which lasts until [`Self::expire`]. Its calls take effect as they are made.
    #[doc(hidden)]
    pub fn session(&self) -> Arc<dyn Session> {
        self.open_session()
    }

    fn open_session(&self) -> Arc<MemorySession> {
        let mut tree = self.0.lock();
        tree.last_session_id += 1;
        let (id, ended) = (tree.last_session_id, CancellationToken::new());
        tree.sessions.insert(id, ended.clone());
        Arc::new(MemorySession { store: self.clone(), id, ended })
    }
}

struct Entry {
    node: Node,
    children: BTreeSet<String>,
    /// Dropping a sender fires its trigger.
    watchers: HashMap<Interest, Vec<(i64, oneshot::Sender<()>)>>,
}

impl Entry {
    fn new(data: &[u8], owner: Option<i64>) -> Entry {
        let node = Node { data: data.to_vec(), version: 0, owner };
        Entry { node, children: BTreeSet::new(), watchers: HashMap::new() }
    }
}

struct Tree {
    entries: BTreeMap<String, Entry>,
    sessions: HashMap<i64, CancellationToken>,
    last_session_id: i64,
}

impl Default for Tree {
    fn default() -> Tree {
        let entries = BTreeMap::from([("/".to_owned(), Entry::new(&[], None))]);
        Tree { entries, sessions: HashMap::new(), last_session_id: 0 }
    }
}

impl Tree {
    fn entry(&mut self, path: &str) -> Result<&mut Entry, Fault> {
        self.entries.get_mut(path).ok_or(Fault::NoNode)
    }

    fn create(&mut self, path: &str, entry: Entry) -> Result<(), Fault> {
        if self.entries.contains_key(path) {
            return Err(Fault::NodeExists);
        }
        let parent = self.entry(parent_of(path))?;
        if parent.node.owner.is_some() {
            return Err(Fault::Refused("an ephemeral node has no children".to_owned()));
        }
        parent.children.insert(name_of(path).to_owned());
        parent.watchers.remove(&Interest::Children);
        self.entries.insert(path.to_owned(), entry);
        Ok(())
    }

    fn delete(&mut self, path: &str) -> Result<(), Fault> {
        if path == "/" {
            return Err(Fault::Refused("the top node stays".to_owned()));
        }
        if !self.entry(path)?.children.is_empty() {
            return Err(Fault::NotEmpty);
        }
        self.entries.remove(path);
        let parent = self.entry(parent_of(path))?;
        parent.children.remove(name_of(path));
        parent.watchers.remove(&Interest::Children);
        Ok(())
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct MemorySession {
    store: MemoryStore,
    id: i64,
    ended: CancellationToken,
}

impl MemorySession {
    fn call<'a, T: Send + 'a>(
        &self,
        operation: impl FnOnce(&mut Tree) -> Result<T, Fault>,
    ) -> Call<'a, T> {
        let mut tree = self.store.0.lock();
        let ended = self.ended.is_cancelled();
        std::future::ready(if ended { Err(Fault::Interrupted) } else { operation(&mut tree) })
            .boxed()
    }
}

impl Session for MemorySession {
    fn id(&self) -> i64 {
        self.id
    }

    fn get<'a>(&'a self, path: &'a str) -> Call<'a, Node> {
        self.call(|tree| Ok(tree.entry(path)?.node.clone()))
    }

    fn children<'a>(&'a self, path: &'a str) -> Call<'a, Vec<String>> {
        self.call(|tree| Ok(tree.entry(path)?.children.iter().cloned().collect()))
    }

    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], lifetime: Lifetime) -> Call<'a, ()> {
        let owner = (lifetime == Lifetime::Ephemeral).then_some(self.id);
        self.call(|tree| tree.create(path, Entry::new(data, owner)))
    }

    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: Option<i32>) -> Call<'a, ()> {
        self.call(|tree| {
            let entry = tree.entry(path)?;
            if version.is_some_and(|version| version != entry.node.version) {
                return Err(Fault::BadVersion);
            }
            entry.node.data = data.to_vec();
            entry.node.version += 1;
            entry.watchers.remove(&Interest::Data);
            Ok(())
        })
    }

    fn delete<'a>(&'a self, path: &'a str) -> Call<'a, ()> {
        self.call(|tree| tree.delete(path))
    }

    fn watch<'a>(&'a self, path: &'a str, interest: Interest) -> Call<'a, Trigger> {
        self.call(|tree| {
            let (sender, fired) = oneshot::channel();
            tree.entry(path)?.watchers.entry(interest).or_default().push((self.id, sender));
            Ok(fired.map(drop).boxed())
        })
    }
}
