//! What the worker's process as a whole uses.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use jstorm_common::address;
use jstorm_thrift::types::ProcessLoad;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

static SENT_BYTES: AtomicI64 = AtomicI64::new(0);
static RECEIVED_BYTES: AtomicI64 = AtomicI64::new(0);
/// The workers of a `LocalCluster` share one process, and each reports an equal part of it.
static WORKERS: AtomicI64 = AtomicI64::new(0);

/// Counts a frame to another worker.
pub(crate) fn note_sent(bytes: usize) {
    SENT_BYTES.fetch_add(bytes as i64, Relaxed);
}

pub(crate) fn note_received(bytes: usize) {
    RECEIVED_BYTES.fetch_add(bytes as i64, Relaxed);
}

/// Its calls may block, on the name service or on the JVM.
pub(super) struct ProcessMeter {
    system: Option<System>,
    address: String,
    incarnation: i64,
    started: Instant,
    cpu_ms: Share,
    sent_bytes: Share,
    received_bytes: Share,
}

/// One worker's part of a total that the whole process adds to.
struct Share {
    /// How much of the total has been shared out.
    seen: i64,
    own: i64,
}

impl Share {
    fn starting_at(total: i64) -> Self {
        Self { seen: total, own: 0 }
    }

    fn update(&mut self, total: i64, workers: i64) -> i64 {
        let part = (total - self.seen).max(0) / workers;
        self.seen += part * workers;
        self.own += part;
        self.own
    }
}

impl ProcessMeter {
    pub fn new(host: &str) -> Self {
        WORKERS.fetch_add(1, Relaxed);
        let mut system = System::new().ok();
        Self {
            cpu_ms: Share::starting_at(usage(&mut system).0),
            sent_bytes: Share::starting_at(SENT_BYTES.load(Relaxed)),
            received_bytes: Share::starting_at(RECEIVED_BYTES.load(Relaxed)),
            started: Instant::now(),
            system,
            address: address::resolve(host).map_or_else(|_| host.to_owned(), |ip| ip.to_string()),
            incarnation: fastrand::i64(..),
        }
    }

    pub fn read(&mut self) -> ProcessLoad {
        let (cpu_ms, resident_bytes) = usage(&mut self.system);
        let workers = WORKERS.load(Relaxed);
        ProcessLoad {
            address: self.address.clone(),
            incarnation: self.incarnation,
            uptime_ms: self.started.elapsed().as_millis() as i64,
            cpu_ms: self.cpu_ms.update(cpu_ms, workers),
            resident_bytes: resident_bytes / workers,
            sent_bytes: self.sent_bytes.update(SENT_BYTES.load(Relaxed), workers),
            received_bytes: self.received_bytes.update(RECEIVED_BYTES.load(Relaxed), workers),
            #[cfg(feature = "java")]
            jvm: crate::java::jvm_load(),
            #[cfg(not(feature = "java"))]
            jvm: None,
        }
    }
}

impl Drop for ProcessMeter {
    fn drop(&mut self) {
        WORKERS.fetch_sub(1, Relaxed);
    }
}

/// The process's CPU time in milliseconds, and its resident bytes.
fn usage(system: &mut Option<System>) -> (i64, i64) {
    let own = Pid::from_u32(std::process::id());
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    let process = system.as_mut().and_then(|system| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
        system.process(own)
    });
    process.map_or((0, 0), |it| (it.accumulated_cpu_time() as i64, it.memory() as i64))
}
