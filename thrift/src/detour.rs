//! Lets a simulation carry this process's calls itself, in place of TCP.

use std::io;
use std::sync::OnceLock;

use futures::future::BoxFuture;

use crate::Call;

/// Takes a call to a server's address, and gives the reply as a whole frame.
pub type Carrier = fn(String, Call) -> BoxFuture<'static, io::Result<Vec<u8>>>;

pub static CARRIER: OnceLock<Carrier> = OnceLock::new();
