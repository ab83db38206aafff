//! The caller's side.

use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_thrift::{ClientOptions, DrpcClient};

use super::FRAME_BYTES_DEFAULT;
use crate::blocking::Blocking;

/// Just over the server's own default limit, so that its answer is the one seen.
const TIMEOUT_DEFAULT: Duration = Duration::from_secs(610);

/// A connection to a DRPC server, ours or JStorm's. It makes one call at a time, and dials again
/// after the connection is lost.
#[derive(Debug)]
pub struct Client {
    connection: DrpcClient,
    runtime: Blocking,
}

impl Client {
    /// Connects to `host:port`. A server's port is 4772 unless `drpc.port` says otherwise.
    pub fn connect(address: &str) -> Result<Self> {
        let runtime = Blocking::new()?;
        let options = ClientOptions {
            frame_bytes_max: FRAME_BYTES_DEFAULT,
            call_timeout: TIMEOUT_DEFAULT,
            ..ClientOptions::default()
        };
        let connection = runtime.run(DrpcClient::connect(address, options));
        Ok(Self {
            connection: connection.context("cannot reach the DRPC server; start `jstorm drpc`")?,
            runtime,
        })
    }

    /// Limits how long a call may take. A call to a function that no topology serves waits for one.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.connection.options_mut().call_timeout = timeout;
    }

    /// Calls a function, and blocks until its answer.
    pub fn execute(&mut self, function: &str, args: &str) -> Result<String> {
        let answer = self.runtime.run(self.connection.execute(function, args));
        answer.with_context(|| format!("the DRPC call to {function} failed"))
    }
}
