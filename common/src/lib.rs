//! What the daemons share.
pub mod conf;
pub mod address;
pub mod java_home;
pub mod logging;
pub mod java_hash;
