//! What the daemons share.
pub mod conf;
pub mod address;
pub mod java_home;
pub mod logging;
pub mod java_hash;
pub mod cluster;
pub mod java_serial;
pub mod launch;
pub mod local;
pub mod nimbus_client;
pub mod worker_jvm;
pub mod submit;
