//! How a bolt's thread competes for a core.

use nix::libc;

/// Stops the calling thread from taking its sender's core each time it is woken. With a core free
/// it still runs at once. With none, it finds several batches when its turn comes, and so a busy
/// host switches threads far less often. Its share of the CPU stays the same.
#[allow(unsafe_code)]
pub(super) fn yield_to_senders() {
    let priority = libc::sched_param { sched_priority: 0 };
    // SAFETY: both calls act on the calling thread, and `priority` outlives the one that reads it.
    // A policy that an operator chose is left alone, and a refusal costs only speed.
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &priority);
        }
    }
}
