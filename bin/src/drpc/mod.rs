//! Distributed RPC: a topology answers calls that clients make to a DRPC server.
//!
//! [`set_drpc_function`](crate::TopologyBuilder::set_drpc_function) answers with one closure. For
//! work that takes several bolts, start at
//! [`set_drpc_spout`](crate::TopologyBuilder::set_drpc_spout) and end at [`ReturnResults`].
//! The servers are those of `drpc.servers`.

mod client;
mod replies;
mod requests;

use jstorm_thrift::ClientOptions;

pub use self::client::Client;
pub use self::replies::ReturnResults;
pub(crate) use self::replies::function;
pub(crate) use self::requests::Requests;

/// The default of `drpc.max_buffer_size`.
const FRAME_BYTES_DEFAULT: usize = 30 << 20;

fn worker_options(config: &crate::Config) -> crate::Result<ClientOptions> {
    Ok(ClientOptions {
        frame_bytes_max: config.get_or("drpc.max_buffer_size", FRAME_BYTES_DEFAULT)?,
        call_timeout: std::time::Duration::from_secs(10),
        ..ClientOptions::default()
    })
}
