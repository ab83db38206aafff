//! The connections that wait for their client, and what they hold meanwhile.
//!
//! When connections or memory run short, the client that has been silent longest is cut off. So
//! those that stall can neither lock the others out nor make them wait.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

pub struct Waiting {
    bytes_max: usize,
    queue: Mutex<Queue>,
}

/// Both maps are in the order in which the waits began.
#[derive(Default)]
struct Queue {
    next_turn: u64,
    waits: BTreeMap<u64, CancellationToken>,
    /// The bytes of those that are in the middle of a call or a reply.
    held: BTreeMap<u64, usize>,
    bytes: usize,
}

struct Place<'a>(&'a Waiting, u64);

impl Waiting {
    pub fn new(bytes_max: usize) -> Self {
        Self { bytes_max, queue: Mutex::default() }
    }

    /// Waits for a client while holding `bytes` for it. Fails if the room is needed.
    pub async fn on<T>(
        &self,
        bytes: usize,
        client: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        let cut_off = CancellationToken::new();
        let _place = self.enter(bytes, cut_off.clone());
        let outcome = cut_off.run_until_cancelled(client).await;
        // The server waits for a cut-off connection to end, so it fails even if bytes just came.
        outcome
            .filter(|_| !cut_off.is_cancelled())
            .unwrap_or_else(|| Err(io::ErrorKind::QuotaExceeded.into()))
    }

    /// False if no connection is waiting.
    pub fn cut_off_longest_silent(&self) -> bool {
        let mut queue = self.queue.lock().unwrap();
        let oldest = queue.waits.keys().next().copied();
        oldest.and_then(|turn| queue.remove(turn)).map(|wait| wait.cancel()).is_some()
    }

    fn enter(&self, bytes: usize, cut_off: CancellationToken) -> Place<'_> {
        let mut queue = self.queue.lock().unwrap();
        while queue.bytes + bytes > self.bytes_max
            && let Some(oldest) = queue.held.keys().next().copied()
        {
            queue.remove(oldest).inspect(|wait| wait.cancel());
        }
        let turn = queue.next_turn;
        queue.next_turn += 1;
        queue.waits.insert(turn, cut_off);
        if bytes > 0 {
            queue.held.insert(turn, bytes);
            queue.bytes += bytes;
        }
        Place(self, turn)
    }
}

impl Queue {
    fn remove(&mut self, turn: u64) -> Option<CancellationToken> {
        self.bytes -= self.held.remove(&turn).unwrap_or(0);
        self.waits.remove(&turn)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().unwrap().remove(self.1);
    }
}
