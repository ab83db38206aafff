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
