//! Preloaded into stock's JVMs to make each a host of its own on loopback, without root.
//! Stock takes its address from the host name, refuses 127.0.0.1, and listens on all interfaces.

use std::ffi::{c_char, c_int, c_void};
use std::net::Ipv4Addr;

const AF_INET: u16 = 2;
const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Address {
    family: u16,
    port: u16,
    ip: [u8; 4],
    padding: [u8; 8],
}

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
}

fn host() -> Ipv4Addr {
    std::env::var("JSTORM_TEST_HOST").map_or(Ipv4Addr::LOCALHOST, |host| host.parse().unwrap())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gethostname(name: *mut u8, capacity: usize) -> c_int {
    let host = format!("{}\0", host());
    // SAFETY: the caller gives `capacity` writable bytes.
    unsafe { name.copy_from(host.as_ptr(), host.len().min(capacity)) };
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bind(socket: c_int, address: *const Address, length: u32) -> c_int {
    type Bind = unsafe extern "C" fn(c_int, *const Address, u32) -> c_int;
    // SAFETY: libc's bind has this type, and an AF_INET address has the layout of `Address`.
    unsafe {
        let real: Bind = std::mem::transmute(dlsym(RTLD_NEXT, c"bind".as_ptr()));
        if address.cast::<u16>().read_unaligned() != AF_INET || (*address).ip != [0; 4] {
            return real(socket, address, length);
        }
        real(socket, &Address { ip: host().octets(), ..*address }, length)
    }
}
