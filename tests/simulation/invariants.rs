//! What must hold after every step.

use std::collections::{BTreeMap, BTreeSet};

use jstorm_common::cluster::{Assignment, Node, topology_name};
use jstorm_common::java_serial;
use parking_lot::Mutex;

use crate::world::Host;
use crate::world::kernel::Process;

/// Only the leader may write below these.
const LEADERS_NODES: [&str; 7] = [
    "topology",
    "assignments",
    "assignments_bak",
    "tasks",
    "pending_requests",
    "blacklist",
    "blobstoremaxkeysequencenumber",
];

/// The store's slots and bases, by topology id.
static SLOTS: Mutex<BTreeMap<String, BTreeSet<(String, u16)>>> = Mutex::new(BTreeMap::new());
static BASES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static ELECTED: Mutex<Option<Host>> = Mutex::new(None);
/// The names that were accepted, and that nobody has asked to kill since.
pub static ACCEPTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// `node` is what the write has left at `path`.
pub fn after_write(process: &Process, leads: bool, path: &str, node: Option<Node>) {
    let writer = &process.name;
    if path == "/storm/nimbus_master" {
        let before =
            std::mem::replace(&mut *ELECTED.lock(), node.is_some().then_some(process.host));
        let is_own = node.is_some() || before == Some(process.host);
        assert!(is_own, "two writers: {writer} deposed a leader whose session lives on");
    }
    let ["", "storm", directory, id] = path.split('/').collect::<Vec<_>>()[..] else { return };
    assert!(
        leads || !LEADERS_NODES.contains(&directory),
        "two writers: {writer} wrote {path} without leading"
    );
    match (directory, node) {
        ("topology", Some(_)) => drop(BASES.lock().insert(id.to_owned())),
        ("topology", None) => drop(BASES.lock().remove(id)),
        ("assignments", Some(node)) => assigned(id, java_serial::from_bytes(&node.data).unwrap()),
        ("assignments", None) => drop(SLOTS.lock().remove(id)),
        _ => {}
    }
}

fn assigned(id: &str, assignment: Assignment) {
    let workers = assignment.workers.iter();
    let slots: BTreeSet<_> = workers.map(|worker| (worker.node_id.clone(), worker.port)).collect();
    assert_eq!(slots.len(), assignment.workers.len(), "slot given twice: within {id}");
    let mut all = SLOTS.lock();
    for (other, taken) in all.iter().filter(|(other, _)| *other != id) {
        assert!(slots.is_disjoint(taken), "slot given twice: to {other} and {id}");
        assert!(topology_name(other) != topology_name(id), "{other} and {id} run under one name");
    }
    all.insert(id.to_owned(), slots);
}

pub fn after_step() {
    let bases = BASES.lock();
    for name in ACCEPTED.lock().iter() {
        let is_there =
            bases.iter().any(|id| id.starts_with(name.as_str()) && topology_name(id) == name);
        assert!(is_there, "accepted topology lost: {name}");
    }
}
