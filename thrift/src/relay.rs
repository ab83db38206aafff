//! Passes calls on to another server, as a follower does to the leader.

use std::sync::Mutex;

use crate::client::Connection;
use crate::{Call, ClientOptions, Result, frame};

/// More calls than this at once get connections that are not kept.
const IDLE_MAX: usize = 16;

/// Has another server answer calls, without decoding them.
pub struct Relay {
    options: ClientOptions,
    /// Workers report every two seconds; a connection for each report would run out of ports.
    idle: Mutex<Vec<Connection>>,
}

impl Relay {
    pub fn new(options: ClientOptions) -> Self {
        Self { options, idle: Mutex::default() }
    }

    /// Returns the reply as a whole frame.
    pub async fn forward(&self, call: &Call, address: &str) -> Result<Vec<u8>> {
        let kept = self.idle.lock().unwrap().pop().filter(|kept| kept.address == address);
        let mut connection = match kept {
            Some(connection) => connection,
            None => Connection::open(address, self.options).await?,
        };
        let reply = connection.exchange(call.to_frame()).await?;
        let mut idle = self.idle.lock().unwrap();
        if idle.len() < IDLE_MAX {
            idle.push(connection);
        }
        Ok(frame::build(|bytes| bytes.extend(reply)))
    }

    pub fn close_idle(&self) {
        self.idle.lock().unwrap().clear();
    }
}
