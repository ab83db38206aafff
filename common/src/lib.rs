//! What the daemons share.
//!
//! | Topic | Modules |
//! |---|---|
//! | Settings | [`conf`], [`address`] |
//! | Stored state | [`cluster`] in ZooKeeper and [`local`] on disk, both through [`java_serial`] |
//! | Sending a topology to nimbus | [`submit`], [`graph_rules`], [`nimbus_client`], [`jar`] |
//! | Starting a worker | [`launch`], [`worker_jvm`], [`java_home`] |
//! | What nimbus and workers compute alike | [`java_hash`], [`latencies`] |
//! | Being a process | [`logging`], [`signals`], [`blocking`] |

pub mod address;
pub mod blocking;
pub mod cluster;
pub mod conf;
pub mod graph_rules;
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
