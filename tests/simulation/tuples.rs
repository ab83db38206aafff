//! Tuple trees that spread over the workers, with the real ledger at the spout.
//!
//! Each message also carries what has truly become of its tree, to judge the ledger by.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jstorm_common::cluster::TaskId;
use jstorm_worker::engine::{AckRecord, Ledger, Root};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::workers::{self, Worker};
use crate::world::kernel::{self, Process};
use crate::world::{Host, Plant, dice, is_planted, network, pick};

pub const MESSAGE_TIMEOUT: Duration = Duration::from_secs(5);
const EMIT_PERIOD: Duration = Duration::from_secs(1);
const DEPTH_MAX: u32 = 2;

pub struct Spout {
    task: TaskId,
    ledger: Ledger,
    open: BTreeMap<Root, Arc<Tree>>,
    pub last_ack: Option<Instant>,
}

struct Tree {
    root: Root,
    truth: Mutex<Truth>,
}

#[derive(Default)]
struct Truth {
    /// When the ledger heard of it.
    opened: Option<Instant>,
    unprocessed_tuples: usize,
    undelivered_records: usize,
    failed_by_bolt: bool,
}

enum Message {
    Tuple { edge: u64, depth: u32 },
    Opening(AckRecord),
    Record(AckRecord),
}

pub async fn run_spout(worker: &Arc<Worker>) {
    loop {
        sleep(EMIT_PERIOD).await;
        let Some(plan) = worker.plan() else { continue };
        let task = plan.own.iter().copied().find(|task| plan.tasks[task].component == "words");
        let mut slot = worker.spout.lock();
        slot.take_if(|spout| Some(spout.task) != task);
        let Some(task) = task else { continue };
        let spout = slot.get_or_insert_with(|| {
            let ledger = Ledger::new(task, MESSAGE_TIMEOUT, Instant::now());
            Spout { task, ledger, open: BTreeMap::new(), last_ack: None }
        });
        spout.ledger.expire(Instant::now());
        spout.judge_outcomes();
        let overdue = spout.open.values().find(|tree| tree.has_timed_out());
        assert!(overdue.is_none(), "no outcome: a tree is past its timeout");
        if plan.is_active {
            let root = spout.ledger.lease().unwrap();
            let tree = Arc::new(Tree { root, truth: Mutex::default() });
            assert!(spout.open.insert(root, tree.clone()).is_none(), "{root:?} is leased twice");
            let edges = emit(worker, &tree, 1, 0);
            send(worker, task, &tree, Message::Opening(AckRecord::open(root, edges)));
        }
    }
}

/// Returns the XOR of the new edges.
fn emit(worker: &Worker, tree: &Arc<Tree>, count: usize, depth: u32) -> u64 {
    let plan = worker.plan().unwrap();
    let bolts = plan.tasks.iter().filter(|(_, task)| task.component == "count");
    let bolts: Vec<_> = bolts.map(|(id, _)| *id).collect();
    let emit_one = |_| {
        let edge = dice(|it| it.u64(1..));
        send(worker, pick(&bolts), tree, Message::Tuple { edge, depth });
        edge
    };
    (0..count).map(emit_one).fold(0, |all, edge| all ^ edge)
}

/// The message is lost if its sender dies before it gets through, or if
/// the task is not where the sender thinks.
fn send(from: &Worker, task: TaskId, tree: &Arc<Tree>, message: Message) {
    match message {
        Message::Tuple { .. } => tree.truth.lock().unprocessed_tuples += 1,
        _ => tree.truth.lock().undelivered_records += 1,
    }
    let plan = from.plan().unwrap();
    let Some(slot) = plan.assignment.workers.iter().find(|it| it.tasks.contains(&task)) else {
        return;
    };
    let source = workers::at(Host::of(&from.launch.host), from.launch.port).unwrap();
    let (host, port, tree) = (Host::of(&slot.hostname), slot.port, tree.clone());
    let mut delay = network::latency(source.1.host, host);
    // Now and then a queue holds a message until its tree's slot has been used again.
    if dice(|it| it.u8(..30)) == 0 {
        delay += MESSAGE_TIMEOUT.mul_f64(dice(|it| 2.0 * it.f64()));
    }
    kernel::after(delay, move || Parcel { source, host, port, task, tree, message }.arrive());
}

struct Parcel {
    source: (Arc<Worker>, Arc<Process>),
    host: Host,
    port: u16,
    task: TaskId,
    tree: Arc<Tree>,
    message: Message,
}

impl Parcel {
    fn arrive(self) {
        let (sender, sending) = &self.source;
        let Some((worker, process)) = workers::at(self.host, self.port) else { return };
        if !(process.runs() && network::connects(sending.host, self.host)) {
            if sending.is_alive() {
                kernel::after(network::RESEND_DELAY, || self.arrive());
            }
        } else if worker.launch.topology_id == sender.launch.topology_id
            && worker.plan().is_some_and(|plan| plan.own.contains(&self.task))
        {
            receive(&worker, &self.tree, self.message);
        }
    }
}

fn receive(worker: &Worker, tree: &Arc<Tree>, message: Message) {
    let record = match message {
        Message::Tuple { edge, depth } => return execute(worker, tree, edge, depth),
        Message::Opening(record) | Message::Record(record) => record,
    };
    let mut spout = worker.spout.lock();
    let Some(spout) = spout.as_mut().filter(|spout| spout.task == tree.root.task()) else { return };
    let is_open =
        |spout: &Spout| spout.open.get(&tree.root).is_some_and(|it| Arc::ptr_eq(it, tree));
    // Otherwise the record is late, or meant for another incarnation of the task.
    let is_complete = is_open(spout) && {
        let mut truth = tree.truth.lock();
        truth.undelivered_records -= 1;
        if let Message::Opening(_) = message {
            truth.opened = Some(Instant::now());
        }
        truth.undelivered_records + truth.unprocessed_tuples == 0
    };
    spout.ledger.apply(&[record], Instant::now());
    spout.judge_outcomes();
    assert!(!(is_complete && is_open(spout)), "no outcome: every record of a tree has arrived");
}

fn execute(worker: &Worker, tree: &Arc<Tree>, edge: u64, depth: u32) {
    let record = if dice(|it| it.u8(..20)) == 0 {
        tree.truth.lock().failed_by_bolt = true;
        AckRecord::fail(tree.root)
    } else {
        let children = dice(|it| it.usize(..=(DEPTH_MAX - depth) as usize));
        let edges = emit(worker, tree, children, depth + 1);
        AckRecord::ack(tree.root, if is_planted(Plant::NoAnchor) { edge } else { edge ^ edges })
    };
    tree.truth.lock().unprocessed_tuples -= 1;
    send(worker, tree.root.task(), tree, Message::Record(record));
}

impl Spout {
    fn judge_outcomes(&mut self) {
        let outcomes = self.ledger.take_outcomes();
        for outcome in &outcomes {
            let tree = self.open.remove(&outcome.root()).expect("two outcomes for one tree");
            let (has_timed_out, truth) = (tree.has_timed_out(), tree.truth.lock());
            if outcome.is_acked() {
                let is_whole = truth.unprocessed_tuples == 0 && !truth.failed_by_bolt;
                assert!(is_whole, "false ack: the tree was not processed in full");
                self.last_ack = Some(Instant::now());
            } else {
                assert!(
                    truth.failed_by_bolt || has_timed_out,
                    "false fail: nothing failed the tree"
                );
            }
        }
        self.ledger.settle(&outcomes);
    }
}

impl Tree {
    fn has_timed_out(&self) -> bool {
        self.truth.lock().opened.is_some_and(|opened| opened.elapsed() > MESSAGE_TIMEOUT)
    }
}
