//! How a call fails.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exceptions that `storm.thrift` declares. Each carries one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    AlreadyAlive,
    NotAlive,
    Authorization,
    InvalidTopology,
    TopologyAssign,
    KeyNotFound,
    KeyAlreadyExists,
    DrpcExecution,
}

impl Exception {
    pub fn with(self, message: impl Into<String>) -> Error {
        Error::Declared(self, message.into())
    }
}

/// Why a call failed, for clients and handlers alike.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// On a call that does not declare the exception, the client sees [`Error::Failed`].
    #[error("{1}")]
    Declared(Exception, String),
    /// Any other refusal or failure of the server: Thrift's application exception.
    #[error("{0}")]
    Failed(String),
    #[error("the server has no method {0}")]
    UnknownMethod(String),
    #[error("malformed Thrift data: {0}")]
    Protocol(String),
    #[error(
        "a Thrift message of {bytes} bytes is over the limit of {limit}; send less, or raise \
         nimbus.thrift.max_buffer_size (drpc.max_buffer_size for DRPC) on both sides"
    )]
    TooLarge { bytes: usize, limit: usize },
    /// The call may or may not have run.
    #[error("no answer from {address}: {cause}")]
    Transport { address: String, cause: io::Error },
}

impl Error {
    pub fn is(&self, exception: Exception) -> bool {
        matches!(self, Self::Declared(declared, _) if *declared == exception)
    }

    pub fn is_transport(&self) -> bool {
        matches!(self, Self::Transport { .. })
    }
}

impl From<thrift::Error> for Error {
    fn from(error: thrift::Error) -> Self {
        // The crate's own Display drops the message.
        Self::Protocol(match error {
            thrift::Error::Transport(_) => "it ends too early".to_owned(),
            thrift::Error::Protocol(error) => error.message,
            thrift::Error::Application(error) => error.message,
            thrift::Error::User(error) => error.to_string(),
        })
    }
}
