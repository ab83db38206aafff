//! Watches that are safe to select on and to drop.
//!
//! One task for each watched path sets ZooKeeper's one-shot watch again and again, and always
//! awaits it to the end. Callers only listen to that task.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_all;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::link::Current;
use super::parent_of;
use super::session::{Fault, Interest};

const RETRY_DELAY: Duration = Duration::from_millis(200);

/// A hint to read again. Make the watch, then loop: read, and await [`Watch::changed`].
///
/// No change is missed that way. A watch also fires when it is first set, after a new session,
/// and, while its node is absent, when a sibling comes or goes.
#[derive(Clone)]
pub struct Watch(Vec<watch::Receiver<()>>);

impl Watch {
    /// Fires when any of the watches does.
    pub fn any(watches: impl IntoIterator<Item = Watch>) -> Watch {
        Watch(watches.into_iter().flat_map(|watch| watch.0).collect())
    }

    /// Waits for a change since the last call. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        let changes = self.0.iter_mut().map(|receiver| Box::pin(receiver.changed()));
        if changes.len() == 0 || select_all(changes).await.0.is_err() {
            // The store is closed, so nothing will change again.
            std::future::pending::<()>().await;
        }
        self.take_change();
    }

    /// Whether something changed since the last call, without waiting.
    pub fn take_change(&mut self) -> bool {
        let changed = self.0.iter_mut().map(|receiver| receiver.borrow_and_update().has_changed());
        changed.filter(|changed| *changed).count() > 0
    }
}

type Target = (String, Interest);

pub struct Registry {
    current: watch::Receiver<Current>,
    targets: Mutex<HashMap<Target, watch::Sender<()>>>,
    runtime: tokio::runtime::Handle,
}

impl Registry {
    pub fn new(current: watch::Receiver<Current>) -> Arc<Registry> {
        let runtime = tokio::runtime::Handle::current();
        Arc::new(Registry { current, targets: Mutex::default(), runtime })
    }

    pub fn watch(self: &Arc<Self>, path: String, interest: Interest) -> Watch {
        let mut targets = self.targets.lock();
        let sender = targets.entry((path, interest)).or_insert_with_key(|target| {
            let sender = watch::Sender::new(());
            self.runtime.spawn(self.clone().follow(target.clone(), sender.clone()));
            sender
        });
        Watch(vec![sender.subscribe()])
    }

    /// Fires when the connection drops or returns.
    pub fn watch_connection(&self) -> Watch {
        let (sender, receiver) = watch::channel(());
        let mut current = self.current.clone();
        current.mark_unchanged();
        self.runtime.spawn(async move {
            loop {
                tokio::select! {
                    Ok(()) = current.changed() => sender.send_replace(()),
                    () = sender.closed() => return,
                }
            }
        });
        Watch(vec![receiver])
    }

    async fn follow(self: Arc<Self>, target: Target, listeners: watch::Sender<()>) {
        let (path, interest) = &target;
        let mut current = self.current.clone();
        // An absent node is awaited through its parent. A watch on the node itself could never be
        // taken back, and one would pile up for each topology ever removed.
        let mut parent: Option<Watch> = None;
        while !self.retire_if_unheard(&target) {
            let connected = current.wait_for(|current| current.session.is_some()).await;
            let Ok(Some(session)) = connected.map(|current| current.session.clone()) else {
                self.targets.lock().remove(&target);
                return;
            };
            let outcome = session.watch(path, *interest).await;
            drop(session);
            match (outcome, &mut parent) {
                (Ok(trigger), _) => {
                    parent = None;
                    listeners.send_replace(());
                    trigger.await;
                }
                (Err(Fault::NoNode), None) => {
                    parent = Some(self.watch(parent_of(path).to_owned(), Interest::Children));
                }
                (Err(Fault::NoNode), Some(parent)) => {
                    // It may have come and gone since we last looked, and a listener have read it.
                    listeners.send_replace(());
                    tokio::select! {
                        () = parent.changed() => {}
                        () = listeners.closed() => {}
                    }
                }
                (Err(_), _) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    /// Checked under the lock, so that nobody subscribes to a task that is leaving.
    fn retire_if_unheard(&self, target: &Target) -> bool {
        let mut targets = self.targets.lock();
        targets[target].is_closed() && targets.remove(target).is_some()
    }
}
