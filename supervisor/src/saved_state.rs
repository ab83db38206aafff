//! The supervisor's `LocalState`, kept so that a stock supervisor can take the directory back.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Context, Result};
use jstorm_common::java_serial::ToJava;
use jstorm_common::launch::Launch;
use jstorm_common::local::{LocalAssignment, LocalDir, files};
use log::warn;

use crate::assignments::Wanted;

/// The id that assignments name this host by. It is made once and must then never change.
pub fn supervisor_id(local: &LocalDir) -> Result<String> {
    let id = match local.supervisor_id() {
        Ok(Some(id)) => return Ok(id),
        Ok(None) => uuid::Uuid::new_v4().to_string(),
        Err(cause) => {
            let Some(id) = id_given_to_workers(local) else {
                return Err(cause).context(
                    "cannot read this supervisor's id; restore its localstate folder, or remove \
                     that folder to join the cluster as a new supervisor",
                );
            };
            warn!("taking this supervisor's id from a worker's launch file, because of {cause}");
            id
        }
    };
    SavedState::default().write(local, &id)?;
    Ok(id)
}

fn id_given_to_workers(local: &LocalDir) -> Option<String> {
    let workers = files::names(&local.workers()).ok()?;
    let launch = workers.iter().find_map(|id| Launch::read(&local.worker(id).launch_file()).ok());
    Some(launch?.supervisor_id)
}

#[derive(Debug, Default, PartialEq)]
pub struct SavedState {
    pub assignments: BTreeMap<u16, LocalAssignment>,
    pub cleanup_timeout_secs: BTreeMap<String, i32>,
}

impl SavedState {
    pub fn new(wanted: &Wanted, cleanup_timeout_secs: BTreeMap<String, i32>) -> SavedState {
        let mut assignments = BTreeMap::new();
        for (id, share) in &wanted.topologies {
            for (port, slot) in &share.slots {
                let local = LocalAssignment {
                    topology_id: id.clone(),
                    tasks: slot.tasks.clone(),
                    memory_bytes: slot.memory_bytes,
                    cpu: slot.cpu,
                    jvm: slot.jvm.clone(),
                    timestamp_ms: share.timestamp_ms,
                };
                assignments.insert(*port, local);
            }
        }
        SavedState { assignments, cleanup_timeout_secs }
    }

    pub fn write(&self, local: &LocalDir, supervisor_id: &str) -> io::Result<()> {
        let entries = [
            (LocalDir::SUPERVISOR_ID_KEY, supervisor_id.to_java()),
            ("local-assignments", self.assignments.to_java()),
            ("task-cleanup-timeout", self.cleanup_timeout_secs.to_java()),
        ];
        local.supervisor_state().write(&entries.map(|(key, value)| (key.to_owned(), value)).into())
    }
}
