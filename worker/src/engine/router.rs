//! Finds the way to any task: an inbox in this worker, or the link to another.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jstorm_common::cluster::TaskId;
use parking_lot::RwLock;

use super::batch::{Batch, Payload};
use super::credit::{Charge, Credit, Usage};
use super::inbox::Inbox;
use super::ledger::{self, AckRecord};
use crate::transport::{Link, Outgoing};

#[derive(Default)]
pub(crate) struct Router {
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    targets: HashMap<TaskId, Target>,
    /// The tasks of every plan so far. A host cannot read the tuples of any other.
    known: HashSet<TaskId>,
    links: Vec<Arc<Link>>,
}

struct Target {
    place: Place,
    rank: usize,
    credit: Arc<Credit>,
}

#[derive(Clone)]
pub(crate) enum Place {
    Local(Arc<Inbox>),
    Remote(Arc<Link>),
}

/// The state of a target's window after a send.
pub(crate) struct Sent {
    pub credit: Arc<Credit>,
    pub usage: Usage,
    pub rank: usize,
}

impl Router {
    /// Switches to new places. What retired links had not sent follows its tasks.
    ///
    /// No batch moves while `tell_tasks` runs, so tasks and router change plans at one instant.
    pub fn switch(
        &self,
        places: Vec<(TaskId, usize, Place)>,
        links: Vec<Arc<Link>>,
        window_max: usize,
        tell_tasks: impl FnOnce(),
    ) {
        let mut table = self.table.write();
        tell_tasks();
        let mut known = std::mem::take(&mut table.known);
        known.extend(places.iter().map(|(task, ..)| task));
        let mut old =
            std::mem::replace(&mut *table, Table { targets: HashMap::default(), known, links });
        for (task, rank, place) in places {
            let stayed = old.targets.get(&task).is_some_and(|target| target.place.is(&place));
            let kept = stayed.then(|| old.targets.remove(&task)).flatten();
            let credit = kept.map_or_else(|| Credit::new(window_max), |target| target.credit);
            table.targets.insert(task, Target { place, rank, credit });
        }
        old.targets.values().for_each(|target| target.credit.close());
        let retired =
            old.links.iter().filter(|link| !table.links.iter().any(|kept| Arc::ptr_eq(kept, link)));
        for outgoing in retired.flat_map(|link| link.retire()) {
            match outgoing {
                Outgoing::Batch(task, batch, _) => drop(table.send(task, batch)),
                Outgoing::Acks(records) => table.send_acks(&records),
            }
        }
    }

    /// Never blocks. Returns nothing if the batch could not be placed.
    pub fn send(&self, task: TaskId, batch: Batch) -> Option<Sent> {
        self.table.read().send(task, batch)
    }

    pub fn send_acks(&self, records: &mut Vec<AckRecord>) {
        ledger::combine(records);
        let table = self.table.read();
        records.chunk_by(|a, b| a.task() == b.task()).for_each(|records| table.send_acks(records));
        records.clear();
    }

    /// Takes a batch from a peer.
    pub fn receive(&self, task: TaskId, batch: Batch, charge: Charge) {
        let table = self.table.read();
        match table.inbox(task).filter(|_| table.known.contains(&batch.source)) {
            Some(inbox) => inbox.push(batch, charge),
            None => table.misplaced(task, &batch),
        }
    }

    /// Takes acks for one spout task from a peer.
    pub fn receive_acks(&self, records: &[AckRecord]) {
        let table = self.table.read();
        if let Some(inbox) = records.first().and_then(|record| table.inbox(record.task())) {
            inbox.apply_acks(records);
        }
    }

    /// Tuples may be gone, so no spout anywhere should wait for its timeout.
    pub fn tuples_lost(&self) {
        self.table.read().tuples_lost();
    }

    pub fn fail_open_trees(&self) {
        self.table.read().fail_open_trees();
    }

    /// The positions in `candidates` that a shuffle should use now: this worker's tasks while
    /// they keep up, then `neighbours` and then other workers' that have room, then whatever there is.
    pub fn shuffle_picks(
        &self,
        candidates: &[TaskId],
        local_mark: f64,
        neighbours: &[TaskId],
        picks: &mut Vec<usize>,
    ) {
        let table = self.table.read();
        let tier = |task: &TaskId| match table.targets.get(task) {
            Some(Target { place: Place::Local(_), credit, .. }) if credit.load() < local_mark => 0,
            Some(Target { place: Place::Remote(link), credit, .. })
                if credit.load() < 1.0 && link.is_up() =>
            {
                if neighbours.binary_search(task).is_ok() { 1 } else { 2 }
            }
            Some(Target { place: Place::Local(_), .. }) => 3,
            Some(Target { place: Place::Remote(link), .. }) if link.is_up() => 4,
            _ => 5,
        };
        let mut best = u8::MAX;
        for (position, tier) in candidates.iter().map(tier).enumerate() {
            if tier < best {
                best = tier;
                picks.clear();
            }
            if tier == best {
                picks.push(position);
            }
        }
    }
}

impl Table {
    fn send(&self, task: TaskId, batch: Batch) -> Option<Sent> {
        let reachable = |target: &&Target| {
            matches!((&target.place, &batch.payload), (Place::Local(_), _) | (_, Payload::Bytes(_)))
        };
        let Some(target) = self.targets.get(&task).filter(reachable) else {
            self.misplaced(task, &batch);
            return None;
        };
        let (charge, usage) = target.credit.charge(batch.cost());
        match &target.place {
            Place::Local(inbox) => inbox.push(batch, charge),
            Place::Remote(link) => link.send(Outgoing::Batch(task, batch, charge)),
        }
        Some(Sent { credit: target.credit.clone(), usage, rank: target.rank })
    }

    /// All records must be for one spout task. If that is gone, so are its trees.
    fn send_acks(&self, records: &[AckRecord]) {
        match records
            .first()
            .and_then(|record| self.targets.get(&record.task()))
            .map(|target| &target.place)
        {
            Some(Place::Local(inbox)) => inbox.apply_acks(records),
            Some(Place::Remote(link)) => link.send(Outgoing::Acks(records.to_vec())),
            None => {}
        }
    }

    fn inbox(&self, task: TaskId) -> Option<&Inbox> {
        match &self.targets.get(&task)?.place {
            Place::Local(inbox) => Some(inbox),
            Place::Remote(_) => None,
        }
    }

    fn misplaced(&self, task: TaskId, batch: &Batch) {
        if !self.targets.is_empty() {
            log::warn!(
                "{} tuples from task {} to task {task} crossed a change of assignment; open trees fail",
                batch.count,
                batch.source
            );
            self.tuples_lost();
        }
    }

    fn tuples_lost(&self) {
        self.fail_open_trees();
        self.links.iter().for_each(|link| link.report_loss());
    }

    fn fail_open_trees(&self) {
        self.targets
            .keys()
            .filter_map(|&task| self.inbox(task))
            .for_each(Inbox::fail_open_trees_soon);
    }
}

impl Place {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(a), Self::Local(b)) => Arc::ptr_eq(a, b),
            (Self::Remote(a), Self::Remote(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}
