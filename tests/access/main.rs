//! Who may connect and change what, and input that is too large, too slow or damaged.

#[macro_use]
#[allow(dead_code)]
#[path = "../control/rig.rs"]
mod rig;

mod damaged_input;
mod limits;
#[path = "../../fuzz/src/parsers/mod.rs"]
mod parsers;
mod secrets;
mod stalls;
mod strangers;
mod zookeeper_login;

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::time::Duration;

/// The most memory that a process has had, in MiB.
fn peak_mib(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() / 1024
}

/// What the peer sends before it closes the connection, which it must do.
#[track_caller]
fn read_until_closed(socket: &mut TcpStream) -> Vec<u8> {
    socket.set_read_timeout(Some(Duration::from_secs(100))).unwrap();
    let mut bytes = Vec::new();
    if let Err(error) = socket.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    bytes
}
