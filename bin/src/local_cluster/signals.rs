//! Catches Ctrl-C and SIGTERM for the length of a local run, and no longer.
//!
//! Tokio's handlers stay for the life of the process, which would leave a program that goes on
//! after its run deaf to both.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use parking_lot::Mutex;

const SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

static CAUGHT: AtomicI32 = AtomicI32::new(0);
/// How many runs are catching, and the actions from before the first.
static CATCHING: Mutex<(usize, Vec<SigAction>)> = Mutex::new((0, Vec::new()));

/// While one lives, each signal is noted once. Sent again, it ends the process.
pub struct Catcher(());

impl Catcher {
    pub fn new() -> Self {
        let (count, earlier) = &mut *CATCHING.lock();
        if *count == 0 {
            let flags = SaFlags::SA_RESETHAND | SaFlags::SA_RESTART;
            let ours = SigAction::new(SigHandler::Handler(note), flags, SigSet::empty());
            *earlier = SIGNALS.map(|signal| replace(signal, &ours)).into();
        }
        *count += 1;
        Self(())
    }

    /// The number of the signal that has come.
    pub fn caught(&self) -> Option<i32> {
        Some(CAUGHT.load(Ordering::Relaxed)).filter(|&number| number != 0)
    }
}

impl Drop for Catcher {
    fn drop(&mut self) {
        let (count, earlier) = &mut *CATCHING.lock();
        *count -= 1;
        if *count > 0 {
            return;
        }
        for (signal, earlier) in SIGNALS.into_iter().zip(earlier) {
            let latest = replace(signal, earlier);
            // A handler that the program has set meanwhile stays. Ours is known by this flag.
            if !latest.flags().contains(SaFlags::SA_RESETHAND) {
                replace(signal, &latest);
            }
        }
    }
}

extern "C" fn note(number: c_int) {
    CAUGHT.store(number, Ordering::Relaxed);
}

#[expect(unsafe_code)]
fn replace(signal: Signal, action: &SigAction) -> SigAction {
    // SAFETY: an action is either `note`, which only stores to an atomic, or one that the kernel
    // has handed back. We never call the latter.
    unsafe { sigaction(signal, action) }.expect("both signals can be caught")
}
