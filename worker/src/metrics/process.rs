//! What the worker's process as a whole uses.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use jstorm_common::address;
use jstorm_thrift::types::ProcessLoad;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

static SENT_BYTES: AtomicI64 = AtomicI64::new(0);
static RECEIVED_BYTES: AtomicI64 = AtomicI64::new(0);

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
    cpu_ms_at_start: u64,
}

impl ProcessMeter {
    pub fn new(host: &str) -> Self {
        let mut system = System::new().ok();
        Self {
            cpu_ms_at_start: cpu_ms_and_resident_bytes(&mut system).0,
            started: Instant::now(),
            system,
            address: address::resolve(host).map_or_else(|_| host.to_owned(), |ip| ip.to_string()),
            incarnation: fastrand::i64(..),
        }
    }

    pub fn read(&mut self) -> ProcessLoad {
        let (cpu_ms, resident_bytes) = cpu_ms_and_resident_bytes(&mut self.system);
        ProcessLoad {
            address: self.address.clone(),
            incarnation: self.incarnation,
            uptime_ms: self.started.elapsed().as_millis() as i64,
            cpu_ms: cpu_ms.saturating_sub(self.cpu_ms_at_start) as i64,
            resident_bytes: resident_bytes as i64,
            sent_bytes: SENT_BYTES.load(Relaxed),
            received_bytes: RECEIVED_BYTES.load(Relaxed),
            #[cfg(feature = "java")]
            jvm: crate::java::jvm_load(),
            #[cfg(not(feature = "java"))]
            jvm: None,
        }
    }
}

fn cpu_ms_and_resident_bytes(system: &mut Option<System>) -> (u64, u64) {
    let Some(system) = system else { return (0, 0) };
    let own = Pid::from_u32(std::process::id());
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
    system.process(own).map_or((0, 0), |it| (it.accumulated_cpu_time(), it.memory()))
}
