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
    /// CPU time, bytes sent and bytes received: of the process at the last reading, and our part.
    seen: [i64; 3],
    own: [i64; 3],
}

impl ProcessMeter {
    pub fn new(host: &str) -> Self {
        WORKERS.fetch_add(1, Relaxed);
        let mut system = System::new().ok();
        Self {
            seen: usage(&mut system).0,
            own: [0; 3],
            started: Instant::now(),
            system,
            address: address::resolve(host).map_or_else(|_| host.to_owned(), |ip| ip.to_string()),
            incarnation: fastrand::i64(..),
        }
    }

    pub fn read(&mut self) -> ProcessLoad {
        let ((totals, resident_bytes), workers) = (usage(&mut self.system), WORKERS.load(Relaxed));
        for ((own, seen), total) in self.own.iter_mut().zip(&mut self.seen).zip(totals) {
            let part = (total - *seen).max(0) / workers;
            (*own, *seen) = (*own + part, *seen + part * workers);
        }
        let [cpu_ms, sent_bytes, received_bytes] = self.own;
        ProcessLoad {
            address: self.address.clone(),
            incarnation: self.incarnation,
            uptime_ms: self.started.elapsed().as_millis() as i64,
            cpu_ms,
            resident_bytes: resident_bytes / workers,
            sent_bytes,
            received_bytes,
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

/// The process's totals, and its resident bytes.
fn usage(system: &mut Option<System>) -> ([i64; 3], i64) {
    let own = Pid::from_u32(std::process::id());
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    let process = system.as_mut().and_then(|system| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
        system.process(own)
    });
    let (cpu_ms, resident) = process.map_or((0, 0), |it| (it.accumulated_cpu_time(), it.memory()));
    ([cpu_ms as i64, SENT_BYTES.load(Relaxed), RECEIVED_BYTES.load(Relaxed)], resident as i64)
}
