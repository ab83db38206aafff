//! Errors travel as `anyhow` inside nimbus. Those that the IDL declares keep their kind on the way.

use jstorm_common::conf::ConfError;
use jstorm_thrift::{Error, Exception};

pub fn invalid(message: impl Into<String>) -> anyhow::Error {
    Exception::InvalidTopology.with(message).into()
}

pub fn not_alive(topology: &str) -> anyhow::Error {
    Exception::NotAlive
        .with(format!("no topology {topology} is running; `jstorm list` shows those that are"))
        .into()
}

pub fn no_supervisor(which: &str) -> anyhow::Error {
    Exception::NotAlive
        .with(format!("no supervisor {which} is running; `jstorm list` shows those that are"))
        .into()
}

/// What the caller is told: one line with every cause.
pub fn to_thrift(error: anyhow::Error, otherwise: Option<Exception>) -> Error {
    let exception = match error.downcast_ref() {
        Some(Error::Declared(exception, _)) => Some(*exception),
        _ if error.is::<ConfError>() => Some(Exception::InvalidTopology),
        _ => otherwise,
    };
    let message = format!("{error:#}");
    match exception {
        Some(exception) => exception.with(message),
        None => Error::Failed(message),
    }
}
