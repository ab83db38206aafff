//! Java's object serialization, in which JStorm stores its state.
//!
//! A stream is read as data: no code runs, only the classes in [`classes`] are accepted, and
//! nesting and expansion are bounded.
//!
//! ```
//! use jstorm_common::{conf::Conf, java_serial};
//!
//! let conf = Conf::new().with("topology.workers", 2_i64);
//! let bytes = java_serial::to_bytes(&conf); // a java.util.HashMap
//! assert_eq!(java_serial::from_bytes::<Conf>(&bytes)?, conf);
//! # Ok::<(), java_serial::Error>(())
//! ```

pub mod classes;
mod convert;
mod grammar;
mod reader;
mod thrift_structs;
mod tree;
mod writer;

pub use convert::{FromJava, ToJava};
pub use reader::DEPTH_MAX;
pub use tree::{Java, Object};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not a Java serialization stream")]
    NotJava,
    #[error("the stream ends early")]
    Truncated,
    #[error("the stream is malformed at byte {offset}: {cause}")]
    Malformed { offset: usize, cause: &'static str },
    #[error("the stream holds a {0:?}, which is not a class of JStorm's state")]
    ClassRefused(String),
    #[error("the stream nests deeper than {DEPTH_MAX} levels")]
    TooDeep,
    #[error("the stream's shared references expand far beyond its size")]
    TooExpansive,
    #[error("{0}")]
    Mismatch(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// What `ObjectOutputStream.writeObject` would write for the value.
pub fn to_bytes(value: &(impl ToJava + ?Sized)) -> Vec<u8> {
    writer::write(&value.to_java())
}

/// Reads the first object of a stream.
pub fn from_bytes<T: FromJava>(bytes: &[u8]) -> Result<T> {
    T::from_java(&reader::read(bytes)?)
}
