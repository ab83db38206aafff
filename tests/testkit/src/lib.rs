//! Starts real ZooKeeper, stock JStorm and our daemons for tests and benchmarks.
//!
//! Everything blocks and panics on failure. A failing test prints the logs of what it
//! started, and no process outlives the test.
//!
//! ```no_run
//! use jstorm_testkit::{Cluster, topology_jar, wait_until};
//!
//! let cluster = Cluster::builder().supervisors(2).start();
//! let jar = topology_jar("examples/word-count");
//! cluster.submit(&jar, "example.WordCount", &["words", "workers=2"]).ok();
//! wait_until("two workers", || cluster.workers().len() == 2);
//! cluster.kill("words");
//! ```

mod cache;
mod cluster;
pub mod debian;
mod java;
pub mod maven;
mod memory;
mod node;
mod preload;
mod process;
pub mod python;
pub mod release;
mod reports;
mod sandbox;
mod stock;
mod wait;
mod word_count;
mod zookeeper;

pub use cache::{cached, repository};
pub use cluster::{Cluster, ClusterBuilder};
pub use java::{Jdk, QUICK_JVM, class_path, compile_jar, topology_jar};
pub use jstorm_common::conf::{Conf, Value};
pub use memory::{peak_mebibytes, proportional_mebibytes, resident_mebibytes};
pub use nix::sys::signal::Signal;
pub use node::{Flavor, Node, Role};
pub use preload::preload_library;
pub use process::{Daemon, Outcome, is_running, is_stopped, run, signal};
pub use reports::Reports;
pub use sandbox::{Sandbox, files_under};
pub use wait::{wait_for, wait_for_up_to, wait_until};
pub use word_count::WordCount;
pub use zookeeper::{ZOOKEEPER_3_4, ZOOKEEPER_3_9, ZooKeeper};
