//! The nodes below the cluster's root.

use super::{Error, Result};

pub const LEADER: &str = "/nimbus_master";
pub const FOLLOWERS: &str = "/nimbus_slave";
pub const FOLLOWER_DETAILS: &str = "/nimbus_slave_detail";
pub const SUPERVISORS: &str = "/supervisors";
pub const TOPOLOGIES: &str = "/topology";
pub const ASSIGNMENTS: &str = "/assignments";
pub const ASSIGNMENT_BACKUPS: &str = "/assignments_bak";
pub const TASKS: &str = "/tasks";
pub const TASK_BEATS: &str = "/taskbeats";
pub const TASK_ERRORS: &str = "/taskerrors";
pub const METRICS: &str = "/metrics";
pub const BLOBS: &str = "/blobstore";
pub const BLOB_SEQUENCES: &str = "/blobstoremaxkeysequencenumber";
pub const BLACKLIST: &str = "/blacklist/blacklist";
pub const UPGRADES: &str = "/gray_upgrade";
/// Ours alone, as is the next. Stock never looks here.
pub const ELECTION: &str = "/nimbus_election";
pub const PENDING_REQUESTS: &str = "/pending_requests";

/// Stock's daemons expect these to exist.
pub const DIRECTORIES: [&str; 12] = [
    FOLLOWERS,
    FOLLOWER_DETAILS,
    SUPERVISORS,
    TOPOLOGIES,
    ASSIGNMENTS,
    ASSIGNMENT_BACKUPS,
    TASKS,
    TASK_BEATS,
    TASK_ERRORS,
    METRICS,
    BLOBS,
    UPGRADES,
];

/// Each has a child for each topology id. They are in the order of removal: workers stop when the
/// assignment goes, and a topology exists for as long as its base does.
pub const BY_TOPOLOGY: [&str; 8] =
    [ASSIGNMENTS, TASKS, TASK_BEATS, TASK_ERRORS, METRICS, UPGRADES, PENDING_REQUESTS, TOPOLOGIES];

/// Names come from callers, so one must never reach another node.
pub fn child(parent: &str, name: &str) -> Result<String> {
    if matches!(name, "" | "." | "..") || name.contains('/') || name.contains(char::is_control) {
        let cause = format!("{name:?} cannot be the name of a node");
        return Err(Error::Refused { path: parent.to_owned(), cause });
    }
    Ok(format!("{parent}/{name}"))
}
