//! The cluster's shared state, in two layers. [`Store`] knows paths and bytes, in ZooKeeper or in
//! memory. [`ClusterState`] knows assignments and heartbeats, so no daemon spells a path.
//!
//! An absent node is `Ok(None)`. A node that cannot be read is an error, never absent.
//!
//! ```
//! use jstorm_common::cluster::{ClusterState, MemoryStore};
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let cluster = ClusterState::in_memory(&MemoryStore::new());
//! let leadership = cluster.claim_leadership("127.0.0.1:8627").await?.expect("no rival");
//! leadership.cluster().set_blacklist(&["worn-out".to_owned()]).await?;
//! assert_eq!(cluster.blacklist().await?, ["worn-out"]);
//! # Ok::<(), jstorm_common::cluster::Error>(()) }).unwrap();
//! ```

mod assignment;
mod blobs;
mod error;
mod nimbuses;
mod paths;
mod protection;
mod root;
mod state;
mod store;
mod supervisors;
mod task_errors;
mod topology;
mod upgrade;

use std::time::{SystemTime, UNIX_EPOCH};

pub use assignment::{Assignment, AssignmentBackup, AssignmentKind, WorkerSlot};
pub use blobs::{BlobHolder, BlobVersions, blob_key};
pub use error::{Error, Result};
pub use nimbuses::{Follower, Leadership};
pub use root::{DEFAULT_ROOT, ROOT_KEY, STOCK_ROOT};
pub use state::ClusterState;
#[doc(hidden)]
pub use store::backend;
pub use store::{Access, MemoryStore, NODE_BYTES_MAX, Node, Store, Watch, digest_login, has_login};
pub use supervisors::SupervisorInfo;
pub use task_errors::{ErrorKind, TaskError};
pub use topology::{ComponentKind, Status, StormBase, TaskId, TaskInfo, Tasks, topology_name};
pub use upgrade::{GrayUpgrade, UpgradeStage};

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Epoch seconds, in the 32 bits that JStorm's formats give them.
pub fn now_secs() -> i32 {
    (now_ms() / 1000) as i32
}
