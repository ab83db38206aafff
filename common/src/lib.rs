//! What the daemons share.
pub mod address;
pub mod cluster;
pub mod conf;
pub mod jar;
pub mod java_hash;
pub mod java_home;
pub mod java_serial;
pub mod latencies;
pub mod launch;
pub mod local;
pub mod logging;
pub mod nimbus_client;
pub mod signals;
pub mod submit;
pub mod worker_jvm;
