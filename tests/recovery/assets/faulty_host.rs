//! Preloaded into daemons and their workers, to step their clock and fill their disk without root.
//!
//! `JSTORM_TEST_FAULTS` names a file of two native `i64`s: seconds to add to the time of day, and
//! whether writes to `data/` and `logs/` in `JSTORM_HOME` find no room. The test changes it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::{env, fs, mem, ptr};

const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;
const CLOCK_REALTIME: c_int = 0;
const ENOSPC: c_int = 28;
const PROT_READ: c_int = 1;
const MAP_SHARED: c_int = 1;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn mmap(
        at: *mut c_void,
        bytes: usize,
        prot: c_int,
        flags: c_int,
        fd: c_int,
        from: i64,
    ) -> *mut c_void;
    fn __errno_location() -> *mut c_int;
}

static FAULTS: LazyLock<&[AtomicI64; 2]> = LazyLock::new(|| {
    let file = fs::File::open(env::var_os("JSTORM_TEST_FAULTS").unwrap()).unwrap();
    // SAFETY: the file has these 16 bytes, and the mapping is never removed.
    unsafe { &*mmap(ptr::null_mut(), 16, PROT_READ, MAP_SHARED, file.as_raw_fd(), 0).cast() }
});

/// Calls libc's own function of this name and type.
macro_rules! real {
    ($name:literal, $type:ty, $($argument:expr),*) => {{
        static REAL: LazyLock<$type> =
            // SAFETY: each caller states the type that libc declares.
            LazyLock::new(|| unsafe { mem::transmute(dlsym(RTLD_NEXT, $name.as_ptr())) });
        REAL($($argument),*)
    }};
}

fn has_no_room(path: impl FnOnce() -> Vec<u8>) -> bool {
    let is_on_disk = |path: Vec<u8>| {
        let home = env::var_os("JSTORM_HOME").unwrap();
        let below = path.strip_prefix(home.as_bytes()).unwrap_or_default();
        below.starts_with(b"/data/") || below.starts_with(b"/logs/")
    };
    let is_full = FAULTS[1].load(Ordering::Relaxed) != 0 && is_on_disk(path());
    if is_full {
        // SAFETY: it points at this thread's errno.
        unsafe { *__errno_location() = ENOSPC };
    }
    is_full
}

#[unsafe(no_mangle)]
pub extern "C" fn clock_gettime(clock: c_int, time: &mut [i64; 2]) -> c_int {
    let status = real!(c"clock_gettime", extern "C" fn(c_int, &mut [i64; 2]) -> c_int, clock, time);
    if clock == CLOCK_REALTIME {
        time[0] += FAULTS[0].load(Ordering::Relaxed);
    }
    status
}

#[unsafe(no_mangle)]
pub extern "C" fn gettimeofday(time: &mut [i64; 2], _zone: *mut c_void) -> c_int {
    let status = clock_gettime(CLOCK_REALTIME, time);
    time[1] /= 1000;
    status
}

#[unsafe(no_mangle)]
pub extern "C" fn write(fd: c_int, bytes: *const c_void, count: usize) -> isize {
    let path = || fs::read_link(format!("/proc/self/fd/{fd}")).unwrap_or_default();
    if has_no_room(|| path().as_os_str().as_bytes().to_vec()) {
        return -1;
    }
    real!(c"write", extern "C" fn(c_int, *const c_void, usize) -> isize, fd, bytes, count)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn mkdir(path: *const c_char, mode: u32) -> c_int {
    // SAFETY: the caller gives a C string.
    let name = unsafe { CStr::from_ptr(path) }.to_bytes();
    let exists = || fs::exists(std::ffi::OsStr::from_bytes(name)).unwrap_or(true);
    if !exists() && has_no_room(|| name.to_vec()) {
        return -1;
    }
    real!(c"mkdir", extern "C" fn(*const c_char, u32) -> c_int, path, mode)
}
