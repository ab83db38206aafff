//! Replaces the C library's clock, randomness and waiting, so that the daemons need no seam for them.
//!
//! The linker prefers these definitions to the library's. Until [`take_over`] they pass calls on.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::task::{Poll, Waker};

use nix::errno::Errno;
use nix::libc::{self, c_int, c_uint, c_void};
use parking_lot::Mutex;

use super::dice;

const EPOCH_MS: i64 = 1_700_000_000_000;

static SIMULATED: AtomicBool = AtomicBool::new(false);
static NOW_MS: AtomicU64 = AtomicU64::new(0);
/// Of the running process's time of day.
static SKEW_MS: AtomicI64 = AtomicI64::new(0);
static IDLER: Mutex<Option<Waker>> = Mutex::new(None);
static IDLE_FOR_MS: Mutex<Option<c_int>> = Mutex::new(None);

pub fn take_over() {
    SIMULATED.store(true, SeqCst);
}

pub fn now_ms() -> u64 {
    NOW_MS.load(SeqCst)
}

pub fn set_now(ms: u64) {
    NOW_MS.store(ms, SeqCst);
}

pub fn set_skew(ms: i64) {
    SKEW_MS.store(ms, SeqCst);
}

/// Resolves when the runtime has nothing left to do, with the time of its next timer.
pub async fn idle() -> Option<u64> {
    let wait_ms = std::future::poll_fn(|context| {
        *IDLER.lock() = Some(context.waker().clone());
        IDLE_FOR_MS.lock().take().map_or(Poll::Pending, Poll::Ready)
    });
    u64::try_from(wait_ms.await).ok().map(|ms| now_ms() + ms)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    if !SIMULATED.load(SeqCst) {
        // SAFETY: the system call has this function's contract.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) } as c_int;
    }
    let start_ms = if clock == libc::CLOCK_REALTIME { EPOCH_MS + SKEW_MS.load(SeqCst) } else { 0 };
    let ms = start_ms + now_ms() as i64;
    // SAFETY: the caller passes room for a time.
    unsafe { time.write(libc::timespec { tv_sec: ms / 1000, tv_nsec: ms % 1000 * 1_000_000 }) };
    0
}

/// Behind hash orders, UUIDs and the branch that `select!` tries first.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    if !SIMULATED.load(SeqCst) {
        // SAFETY: the system call has this function's contract.
        return unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) } as isize;
    }
    for index in 0..length {
        // SAFETY: the caller passes room for `length` bytes.
        unsafe { buffer.cast::<u8>().add(index).write(dice(|it| it.u8(..))) };
    }
    length as isize
}

/// Tokio waits here for its next timer. Nothing in a simulation uses a socket, so no event is lost.
#[unsafe(no_mangle)]
extern "C" fn epoll_wait(_: c_int, _: *mut libc::epoll_event, _: c_int, wait_ms: c_int) -> c_int {
    if wait_ms != 0 {
        *IDLE_FOR_MS.lock() = Some(wait_ms);
        IDLER.lock().take().into_iter().for_each(Waker::wake);
    }
    0
}

/// The simulated addresses are not ours, so what bypasses the simulated network must go nowhere.
#[unsafe(no_mangle)]
extern "C" fn connect(_: c_int, _: *const libc::sockaddr, _: libc::socklen_t) -> c_int {
    Errno::ECONNREFUSED.set();
    -1
}
