//! What nimbus and the supervisor both serve over HTTP. It is a crate of its own so that a Rust
//! topology, which links `jstorm-common`, builds none of it.

pub mod client;
mod failure;
mod guard;
mod host_names;
pub mod logs;
mod server;
pub mod threads;
pub mod timeline;

pub use failure::{Failure, Params};
pub use server::Server;
