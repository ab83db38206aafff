//! Carries messages between hosts, late or not at all.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jstorm_thrift::{Call, Service};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::kernel::{self, Process};
use super::{Host, dice};

pub const RESEND_DELAY: Duration = Duration::from_millis(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Listener = (Arc<Process>, Weak<dyn Service>);

static LISTENERS: Mutex<BTreeMap<String, Listener>> = Mutex::new(BTreeMap::new());
static TROUBLES: Mutex<Vec<Trouble>> = Mutex::new(Vec::new());
static CHANGED: Notify = Notify::const_new();
static REQUESTS_OPEN: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Cut(Host, Host),
    Isolated(Host),
    /// Each message to or from the host takes up to this many milliseconds.
    Slow(Host, u64),
}

/// Lasts until it is dropped.
pub struct Troubled(Trouble);

impl Trouble {
    pub fn begin(self) -> Troubled {
        TROUBLES.lock().push(self);
        CHANGED.notify_waiters();
        Troubled(self)
    }
}

impl Drop for Troubled {
    fn drop(&mut self) {
        let mut troubles = TROUBLES.lock();
        let index = troubles.iter().position(|trouble| *trouble == self.0).unwrap();
        troubles.remove(index);
        CHANGED.notify_waiters();
    }
}

pub fn is_isolated(host: Host) -> bool {
    TROUBLES.lock().contains(&Trouble::Isolated(host))
}

pub fn connects(from: Host, to: Host) -> bool {
    let parts = |trouble: &Trouble| match *trouble {
        Trouble::Cut(a, b) => [a, b] == [from, to] || [b, a] == [from, to],
        Trouble::Isolated(host) => host == from || host == to,
        Trouble::Slow(..) => false,
    };
    from == to || !TROUBLES.lock().iter().any(parts)
}

/// Waits until the two hosts are, or are not, connected.
pub async fn until(connected: bool, from: Host, to: Host) {
    while connects(from, to) != connected {
        CHANGED.notified().await;
    }
}

pub fn latency(from: Host, to: Host) -> Duration {
    let delay_ms = |trouble: &Trouble| match *trouble {
        Trouble::Slow(host, ms) if host == from || host == to => Some(ms),
        _ => None,
    };
    let longest_ms = TROUBLES.lock().iter().filter_map(delay_ms).max().unwrap_or(2);
    Duration::from_millis(dice(|it| it.u64(1..=longest_ms)))
}

/// As TCP does, a message waits out a partition.
pub async fn travel(from: Host, to: Host) {
    sleep(latency(from, to)).await;
    until(true, from, to).await;
}

/// The running process answers Thrift calls to `address` for as long as it keeps `service`.
pub fn listen(address: &str, service: &Arc<dyn Service>) {
    jstorm_thrift::detour::CARRIER.get_or_init(|| |address, call| Box::pin(carry(address, call)));
    LISTENERS.lock().insert(address.to_owned(), (kernel::current(), Arc::downgrade(service)));
}

/// Whether some nimbus is working on a request, even one whose caller has given up.
pub fn has_open_requests() -> bool {
    REQUESTS_OPEN.load(SeqCst) > 0
}

struct OpenRequest;

impl OpenRequest {
    fn of(call: &Call) -> Option<OpenRequest> {
        let is_routine = call.name().contains("Blob") || call.name() == "updateTaskHeartbeat";
        (!is_routine).then(|| {
            REQUESTS_OPEN.fetch_add(1, SeqCst);
            OpenRequest
        })
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        REQUESTS_OPEN.fetch_sub(1, SeqCst);
    }
}

async fn carry(address: String, call: Call) -> io::Result<Vec<u8>> {
    let (from, to) = (kernel::current().host, Host::of(&address));
    timeout(CONNECT_TIMEOUT, travel(from, to)).await?;
    let listener = LISTENERS.lock().get(&address).cloned().filter(|(it, _)| it.is_alive());
    let (server, service) = listener.ok_or(ErrorKind::ConnectionRefused)?;
    let (service, open) =
        (service.upgrade().ok_or(ErrorKind::ConnectionRefused)?, OpenRequest::of(&call));
    let answering = server.runtime.spawn(async move {
        let _open = open;
        service.dispatch(call).await
    });
    let reply = answering.await.or(Err(ErrorKind::ConnectionReset));
    travel(to, from).await;
    Ok(reply?)
}
