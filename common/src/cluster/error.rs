//! Why cluster state could not be read or written.

use super::NODE_BYTES_MAX;
use crate::conf::ConfError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot reach ZooKeeper at {servers}; start it, or correct storm.zookeeper.servers and \
         storm.zookeeper.port"
    )]
    Unreachable { servers: String },
    /// A write that fails this way may still have landed.
    #[error("the connection to ZooKeeper at {servers} is down; try again once it is back")]
    Unavailable { servers: String },
    #[error("this nimbus is no longer the leader: its ZooKeeper session has ended")]
    Fenced,
    #[error("ZooKeeper node {path} is unreadable: {cause}")]
    Unreadable { path: String, cause: String },
    #[error("{path} would take {bytes} bytes, but a ZooKeeper node holds at most {NODE_BYTES_MAX}")]
    TooLarge { path: String, bytes: usize },
    #[error("ZooKeeper refused a call on {path}: {cause}")]
    Refused { path: String, cause: String },
    #[error("{0}")]
    Root(String),
    #[error(transparent)]
    Conf(#[from] ConfError),
}

pub type Result<T> = std::result::Result<T, Error>;
