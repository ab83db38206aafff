//! Transfers that span several calls. They belong to no connection, so idle ones have to expire.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

/// Enough for every supervisor of a very large cluster to download at once.
const SESSIONS_MAX: usize = 4096;

pub struct Sessions<T> {
    open: Mutex<HashMap<String, Session<T>>>,
}

struct Session<T> {
    used: Instant,
    state: Arc<AsyncMutex<T>>,
}

impl<T> Default for Sessions<T> {
    fn default() -> Self {
        Self { open: Mutex::default() }
    }
}

impl<T> Sessions<T> {
    /// Returns the new session's id.
    pub fn open(&self, state: T) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        self.open_as(&id, state)?;
        Ok(id)
    }

    pub fn open_as(&self, id: &str, state: T) -> Result<()> {
        let mut open = self.open.lock();
        ensure!(
            open.len() < SESSIONS_MAX,
            "{SESSIONS_MAX} transfers are open already; try again later"
        );
        open.insert(id.to_owned(), Session { used: Instant::now(), state: Arc::new(state.into()) });
        Ok(())
    }

    pub async fn resume(&self, id: &str) -> Result<OwnedMutexGuard<T>> {
        let state = self.open.lock().get_mut(id).map(|session| {
            session.used = Instant::now();
            session.state.clone()
        });
        Ok(state.with_context(|| unknown(id))?.lock_owned().await)
    }

    pub fn close(&self, id: &str) -> Result<T> {
        let session = self.open.lock().remove(id).with_context(|| unknown(id))?;
        let state = Arc::into_inner(session.state);
        Ok(state
            .with_context(|| format!("{id} was closed while another call used it"))?
            .into_inner())
    }

    /// Closes the sessions that have been idle for `idle`, and returns their ids.
    pub fn expire(&self, idle: Duration) -> Vec<String> {
        self.open
            .lock()
            .extract_if(|_, session| session.used.elapsed() >= idle)
            .map(|(id, _)| id)
            .collect()
    }
}

fn unknown(id: &str) -> String {
    format!(
        "no transfer {id} is open; it may have idled past nimbus.file.copy.expiration.secs, so begin again"
    )
}
