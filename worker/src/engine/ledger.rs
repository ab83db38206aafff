//! The ack ledger of one spout task: the XOR of every edge of each open tuple tree.
//!
//! A root id is `task | generation | slot`. Each slot starts at a random generation in every
//! incarnation of the task and counts up on reuse, so a stale ack matches nothing and is dropped.

use std::time::{Duration, Instant};

use jstorm_common::cluster::TaskId;
use jstorm_common::latencies::Latencies;

const SLOT_BITS: u32 = 24;
const GENERATION_BITS: u32 = 22;
const GENERATION_MASK: u32 = (1 << GENERATION_BITS) - 1;
/// Marks a record that opens a tree, and an outcome that is a failure.
const FLAG: u64 = 1 << 63;
/// Leaves room for the roots that hosts have leased and not yet used.
pub const OPEN_TREES_MAX: usize = (1 << SLOT_BITS) - (1 << 16);

/// Names a tuple tree. Never zero, since task ids start at 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Root(pub u64);

/// One change to a tree, as hosts and peers send it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AckRecord {
    pub root: u64,
    /// Zero fails the tree, unless the record opens it.
    pub edges: u64,
}

/// How a tree ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outcome(pub u64);

pub struct Ledger {
    task: TaskId,
    timeout: Duration,
    born: Instant,
    entries: Vec<Entry>,
    free: Vec<u32>,
    outcomes: Vec<Outcome>,
    /// Of every acked tree since the last report.
    pub latencies: Latencies,
}

struct Entry {
    edges: u64,
    opened_ns: u64,
    generation: u32,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Handed to the host. Acks may overtake the record that opens the tree.
    Leased,
    /// A fail overtook that record.
    Doomed,
    Open,
    Closed,
}

impl Root {
    pub fn task(self) -> TaskId {
        ((self.0 & !FLAG) >> (SLOT_BITS + GENERATION_BITS)) as TaskId
    }

    /// A small index that no other unsettled tree of the task has, for tables of message ids.
    pub fn slot(self) -> usize {
        (self.0 & ((1 << SLOT_BITS) - 1)) as usize
    }

    fn generation(self) -> u32 {
        (self.0 >> SLOT_BITS) as u32 & GENERATION_MASK
    }
}

impl AckRecord {
    /// The spout has sent tuples whose edges XOR to `edges`.
    pub fn open(root: Root, edges: u64) -> Self {
        Self { root: root.0 | FLAG, edges }
    }

    /// A tuple's own edge XOR those of its children. Must not be zero.
    pub fn ack(root: Root, edges: u64) -> Self {
        Self { root: root.0, edges }
    }

    pub fn fail(root: Root) -> Self {
        Self { root: root.0, edges: 0 }
    }

    pub(crate) fn task(&self) -> TaskId {
        Root(self.root).task()
    }

    fn is_plain_ack(&self) -> bool {
        self.root & FLAG == 0 && self.edges != 0
    }
}

/// Merges neighbouring acks of one tree, then groups the records by spout task.
pub(crate) fn combine(records: &mut Vec<AckRecord>) {
    records.dedup_by(|next, kept| {
        // Acks that cancel out stay apart, because zero would read as a fail.
        let merges = next.root == kept.root
            && next.is_plain_ack()
            && kept.is_plain_ack()
            && next.edges != kept.edges;
        if merges {
            kept.edges ^= next.edges;
        }
        merges
    });
    records.sort_by_key(AckRecord::task);
}

impl Outcome {
    pub fn root(self) -> Root {
        Root(self.0 & !FLAG)
    }

    pub fn is_acked(self) -> bool {
        self.0 & FLAG == 0
    }
}

impl Ledger {
    pub fn new(task: TaskId, timeout: Duration, now: Instant) -> Self {
        Self {
            task,
            timeout,
            born: now,
            entries: Vec::new(),
            free: Vec::new(),
            outcomes: Vec::new(),
            latencies: Latencies::default(),
        }
    }

    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// How often `expire` is worth calling.
    pub fn sweep_period(&self) -> Duration {
        (self.timeout / 10).clamp(Duration::from_millis(10), Duration::from_secs(1))
    }

    /// Hands out an unused root, unless every slot is taken.
    pub fn lease(&mut self) -> Option<Root> {
        let slot = match self.free.pop() {
            Some(slot) => slot as usize,
            None if self.entries.len() < 1 << SLOT_BITS => {
                self.entries.push(Entry {
                    edges: 0,
                    opened_ns: 0,
                    generation: fastrand::u32(..),
                    state: State::Closed,
                });
                self.entries.len() - 1
            }
            None => return None,
        };
        let entry = &mut self.entries[slot];
        entry.generation = entry.generation.wrapping_add(1) & GENERATION_MASK;
        entry.edges = 0;
        entry.state = State::Leased;
        Some(self.root_at(slot))
    }

    pub fn apply(&mut self, records: &[AckRecord], now: Instant) {
        let now_ns = self.nanos(now);
        // Trees are opened and acked in batches, so neighbours mostly share one latency.
        let mut run = (0, 0);
        for record in records {
            let root = Root(record.root & !FLAG);
            let Some(entry) = self.entries.get_mut(root.slot()) else { continue };
            if entry.generation != root.generation() {
                continue;
            }
            let opens = record.root & FLAG != 0;
            let fails = !opens && record.edges == 0;
            entry.edges ^= record.edges;
            let acked = match entry.state {
                State::Leased if opens => {
                    (entry.state, entry.opened_ns) = (State::Open, now_ns);
                    (entry.edges == 0).then_some(true)
                }
                State::Leased if fails => {
                    entry.state = State::Doomed;
                    None
                }
                State::Doomed if opens => Some(false),
                State::Open if fails => Some(false),
                State::Open => (entry.edges == 0).then_some(true),
                State::Leased | State::Doomed | State::Closed => None,
            };
            if acked == Some(true) {
                let latency = now_ns.saturating_sub(entry.opened_ns);
                if latency != run.0 {
                    self.record(std::mem::replace(&mut run, (latency, 0)));
                }
                run.1 += 1;
            }
            if let Some(acked) = acked {
                self.close(root, acked);
            }
        }
        self.record(run);
    }

    /// Fails the trees that are older than the timeout.
    pub fn expire(&mut self, now: Instant) {
        if let Some(limit) = self.nanos(now).checked_sub(self.timeout.as_nanos() as u64) {
            self.fail_opened_before(limit);
        }
    }

    /// Fails every open tree, because some of their tuples may be gone.
    pub fn fail_open(&mut self) {
        self.fail_opened_before(u64::MAX);
    }

    pub fn open_trees(&self) -> usize {
        self.entries.iter().filter(|entry| entry.state == State::Open).count()
    }

    pub fn has_outcomes(&self) -> bool {
        !self.outcomes.is_empty()
    }

    pub fn take_outcomes(&mut self) -> Vec<Outcome> {
        std::mem::take(&mut self.outcomes)
    }

    /// Frees slots, once the host no longer needs its message ids for them.
    pub fn settle(&mut self, outcomes: &[Outcome]) {
        self.free.extend(outcomes.iter().map(|outcome| outcome.root().slot() as u32));
    }

    fn fail_opened_before(&mut self, limit_ns: u64) {
        let is_due = |entry: &Entry| entry.state == State::Open && entry.opened_ns < limit_ns;
        let mut due: Vec<usize> =
            (0..self.entries.len()).filter(|&slot| is_due(&self.entries[slot])).collect();
        // Spouts replay in the order they are told.
        due.sort_by_key(|&slot| self.entries[slot].opened_ns);
        for slot in due {
            self.close(self.root_at(slot), false);
        }
    }

    fn record(&mut self, (latency_ns, trees): (u64, u32)) {
        if trees > 0 {
            self.latencies.record(latency_ns, trees);
        }
    }

    fn close(&mut self, root: Root, acked: bool) {
        self.entries[root.slot()].state = State::Closed;
        self.outcomes.push(Outcome(if acked { root.0 } else { root.0 | FLAG }));
    }

    fn root_at(&self, slot: usize) -> Root {
        let generation = u64::from(self.entries[slot].generation);
        Root(((self.task as u64) << GENERATION_BITS | generation) << SLOT_BITS | slot as u64)
    }

    fn nanos(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.born).as_nanos() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(30);

    fn ended(ledger: &mut Ledger) -> Vec<(Root, bool)> {
        let outcomes = ledger.take_outcomes();
        ledger.settle(&outcomes);
        outcomes.iter().map(|outcome| (outcome.root(), outcome.is_acked())).collect()
    }

    #[test]
    fn a_tree_ends_once_and_only_with_its_last_record_in_any_order() {
        let now = Instant::now();
        let mut ledger = Ledger::new(131_071, TIMEOUT, now);
        for seed in 0..500 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let root = ledger.lease().unwrap();
            assert_eq!(root.task(), 131_071);
            let edges: Vec<u64> = (0..dice.usize(1..12)).map(|_| dice.u64(1..)).collect();
            let mut records: Vec<_> =
                edges.iter().map(|&edge| AckRecord::ack(root, edge)).collect();
            for child in 1..edges.len() {
                records[dice.usize(..child)].edges ^= edges[child];
            }
            records.push(AckRecord::open(root, edges[0]));
            dice.shuffle(&mut records);
            combine(&mut records);
            let last = records.pop().unwrap();
            ledger.apply(&records, now);
            assert_eq!(ended(&mut ledger), [], "seed {seed}");
            ledger.apply(&[last, last], now);
            assert_eq!(ended(&mut ledger), [(root, true)], "seed {seed}");
        }
    }

    #[test]
    fn a_fail_that_overtakes_the_opening_is_kept() {
        let now = Instant::now();
        let mut ledger = Ledger::new(1, TIMEOUT, now);
        let root = ledger.lease().unwrap();
        ledger.apply(
            &[AckRecord::fail(root), AckRecord::ack(root, 5), AckRecord::open(root, 5)],
            now,
        );
        assert_eq!(ended(&mut ledger), [(root, false)]);
    }

    #[test]
    fn a_late_ack_does_not_touch_the_next_tree_in_its_slot() {
        let start = Instant::now();
        let mut ledger = Ledger::new(1, TIMEOUT, start);
        let old = ledger.lease().unwrap();
        ledger.apply(&[AckRecord::open(old, 5)], start);
        ledger.expire(start + TIMEOUT);
        assert_eq!(ended(&mut ledger), []);
        let later = start + TIMEOUT + Duration::from_millis(1);
        ledger.expire(later);
        assert_eq!(ended(&mut ledger), [(old, false)]);

        let new = ledger.lease().unwrap();
        assert_eq!(new.slot(), old.slot());
        ledger
            .apply(&[AckRecord::open(new, 5), AckRecord::ack(old, 5), AckRecord::fail(old)], later);
        assert_eq!(ended(&mut ledger), []);
        ledger.fail_open();
        assert_eq!(ended(&mut ledger), [(new, false)]);
    }

    #[test]
    fn combining_never_turns_acks_into_a_fail() {
        let root = Root(1 << 46);
        let mut records =
            vec![AckRecord::ack(root, 3), AckRecord::ack(root, 5), AckRecord::ack(root, 6)];
        combine(&mut records);
        assert_eq!(records, [AckRecord::ack(root, 6), AckRecord::ack(root, 6)]);
    }
}
