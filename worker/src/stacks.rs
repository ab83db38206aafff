//! Gives the supervisor the stack of every thread, for a worker that has no JVM to do so.
//!
//! A thread can walk only its own stack. So each in turn gets a signal, whose handler notes the
//! return addresses. They are turned into names afterwards, where allocating is safe.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use jstorm_common::launch::stacks_socket;
use jstorm_common::local::files;
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// Hardly any program uses it, and one that arrives late harms nothing.
const SIGNAL: Signal = Signal::SIGURG;
const FRAMES_MAX: usize = 96;
/// A thread in disk I/O takes no signal until that ends.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// The thread whose stack is wanted, and then the one whose stack is in `FRAMES`.
static ASKED: AtomicI32 = AtomicI32::new(0);
static ANSWERED: AtomicI32 = AtomicI32::new(0);
/// Ends at the first zero.
static FRAMES: [AtomicUsize; FRAMES_MAX] = [const { AtomicUsize::new(0) }; FRAMES_MAX];

/// Starts a thread that answers each connection with a dump.
pub fn serve() -> io::Result<()> {
    let name = stacks_socket(process::id());
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name[1..])?)?;
    thread::Builder::new().name("stacks".into()).spawn(move || {
        for mut asker in listener.incoming().map_while(Result::ok) {
            let dump = dump().unwrap_or_else(|cause| format!("There are no stacks: {cause}.\n"));
            let _ = asker.set_write_timeout(Some(WRITE_TIMEOUT));
            let _ = asker.write_all(dump.as_bytes());
        }
    })?;
    Ok(())
}

fn dump() -> io::Result<String> {
    let action =
        SigAction::new(SigHandler::Handler(note_frames), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler neither allocates nor waits, and touches only atomics and errno.
    unsafe { sigaction(SIGNAL, &action) }?;
    let mut text = String::new();
    for id in files::numbers::<i32>("/proc/self/task".as_ref())? {
        let Ok(name) = fs::read(format!("/proc/self/task/{id}/comm")) else { continue };
        if id == own_id() {
            continue;
        }
        let _ = writeln!(text, "\"{}\" tid={id}", String::from_utf8_lossy(name.trim_ascii_end()));
        match frames_of(id) {
            Some(frames) => frames.into_iter().for_each(|address| describe(address, &mut text)),
            None => text.push_str("\tdoes not answer\n"),
        }
        text.push('\n');
    }
    Ok(text)
}

fn frames_of(id: i32) -> Option<Vec<usize>> {
    ANSWERED.store(0, Relaxed);
    ASKED.store(id, Release);
    // SAFETY: this sends a signal that has a handler to a thread of our own, or fails.
    let sent = unsafe { libc::syscall(libc::SYS_tgkill, process::id(), id, SIGNAL as i32) } == 0;
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    while ANSWERED.load(Acquire) != id {
        // Once the handler has taken the request it is waited for, so that no two run at once.
        if (!sent || Instant::now() >= deadline) && ASKED.swap(0, Relaxed) == id {
            return None;
        }
        thread::sleep(Duration::from_micros(200));
    }
    Some(FRAMES.iter().map(|frame| frame.load(Relaxed)).take_while(|it| *it != 0).collect())
}

extern "C" fn note_frames(_: libc::c_int) {
    let (errno, id) = (Errno::last_raw(), own_id());
    if ASKED.compare_exchange(id, 0, Acquire, Relaxed).is_ok() {
        let mut slots = FRAMES.iter();
        let mut is_interrupted_code = false;
        let note = |frame: &backtrace::Frame| {
            if !is_interrupted_code {
                is_interrupted_code = frame.symbol_address() == note_frames as *mut c_void;
                return true;
            }
            slots.next().map(|slot| slot.store(frame.ip() as usize, Relaxed)).is_some()
        };
        // SAFETY: `ASKED` lets one thread in at a time, and on Linux this only calls the system's
        // unwinder, which profilers use from signal handlers in the same way.
        unsafe { backtrace::trace_unsynchronized(note) };
        slots.for_each(|slot| slot.store(0, Relaxed));
        ANSWERED.store(id, Release);
    }
    Errno::set_raw(errno);
}

fn own_id() -> i32 {
    nix::unistd::gettid().as_raw()
}

/// One line for each function at the address, inlined ones included. Nameless ones are left out.
fn describe(address: usize, text: &mut String) {
    backtrace::resolve(address as *mut c_void, |symbol| {
        let Some(name) = symbol.name() else { return };
        let _ = match symbol.filename().zip(symbol.lineno()) {
            Some((file, line)) => writeln!(text, "\tat {name:#} ({}:{line})", file.display()),
            None => writeln!(text, "\tat {name:#}"),
        };
    });
}
