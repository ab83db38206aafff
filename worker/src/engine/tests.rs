//! Two engines over real sockets, with the test in the place of their hosts.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use jstorm_common::conf::Conf;
use jstorm_thrift::types::{
    Bolt, ComponentCommon, ComponentObject, GlobalStreamId, Grouping, NullStruct, SpoutSpec,
    StormTopology, StreamInfo,
};
use tokio::runtime::Runtime;

use super::*;

const SPOUT: TaskId = 1;
const FIRST: TaskId = 2;
const SECOND: TaskId = 3;
const WINDOW_BYTES: usize = 8 * WINDOW_UNIT_BYTES;

impl Host for mpsc::Sender<Arc<Task>> {
    fn start(&self, task: Arc<Task>) {
        self.send(task).unwrap();
    }
}

/// `spout` and `second` run on one worker and `first` on another. The two bolts form a cycle.
struct Pair {
    spout: Arc<Task>,
    first: Arc<Task>,
    second: Arc<Task>,
    port: u16,
    workers: Vec<Runtime>,
}

impl Pair {
    fn start(conf: Conf) -> Self {
        let conf = conf
            .with("topology.worker.secret", "secret")
            .with("topology.message.timeout.secs", 3600)
            .with("topology.executor.receive.buffer.size", 8);
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let slot = |worker: usize| Slot {
            node: "node".into(),
            port: listeners[worker].local_addr().unwrap().port(),
        };
        let slots = [slot(0), slot(1)];
        let tasks = [(SPOUT, "spout", 0), (FIRST, "first", 1), (SECOND, "second", 0)].map(
            |(task, name, worker)| {
                (
                    task,
                    Placement {
                        component: name.into(),
                        slot: slots[worker].clone(),
                        host: "127.0.0.1".into(),
                    },
                )
            },
        );
        let (host, started) = mpsc::channel();
        let start = |(listener, slot): (TcpListener, &Slot)| {
            let plan = Plan::new(
                "t-1-1".into(),
                topology(),
                &Conf::new(),
                conf.clone(),
                slot.clone(),
                tasks.clone().into(),
            );
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()
                .unwrap();
            let mut engine =
                Engine::start(plan.unwrap(), Status::Active, listener, Arc::new(host.clone()))
                    .unwrap();
            runtime.spawn(async move {
                loop {
                    engine.next_report().await;
                }
            });
            runtime
        };
        let workers = listeners.into_iter().zip(&slots).map(start).collect();
        let [spout, second, first] = [(); 3].map(|()| started.recv().unwrap());
        Self { spout, first, second, port: slots[0].port, workers }
    }

    /// Prepares the bolts, and takes the spout to its first round.
    fn activate(&self) -> usize {
        for bolt in [self.first.clone(), self.second.clone()] {
            bolt.inbox.signal(|mail| mail.new_plan = Some(bolt.plan()));
            assert!(matches!(bolt.next(Turn::default()), Event::Replan(_)));
        }
        assert!(matches!(self.spout.next(Turn::default()), Event::Activate));
        let Event::Emit { roots, .. } = self.spout.next(Turn::default()) else {
            panic!("no round")
        };
        roots
    }

    fn open_trees(&self, count: usize) -> Vec<Root> {
        let mut roots = Vec::new();
        self.spout.lease_roots(count, &mut roots);
        self.spout.ship_acks(&mut roots.iter().map(|&root| AckRecord::open(root, 7)).collect());
        roots
    }

    fn next_outcomes(&self, opened: u64) -> Vec<(Root, bool)> {
        match self.spout.next(Turn { opened, ..Turn::default() }) {
            Event::Outcomes(outcomes) => {
                outcomes.iter().map(|it| (it.root(), it.is_acked())).collect()
            }
            _ => panic!("a full spout got something other than outcomes"),
        }
    }
}

fn topology() -> StormTopology {
    let object = || ComponentObject::SerializedJava(Vec::new());
    let common = |sources: &[&str]| {
        let input = |source: &&str| {
            (
                GlobalStreamId::new(source.to_string(), "default".into()),
                Grouping::Shuffle(NullStruct::new()),
            )
        };
        let streams = [("default".to_owned(), StreamInfo::new(Vec::new(), false))];
        ComponentCommon::new(sources.iter().map(input).collect(), streams.into(), 1, None)
    };
    let bolt = |name: &str, sources| (name.to_owned(), Bolt::new(object(), common(sources)));
    let spouts = [("spout".to_owned(), SpoutSpec::new(object(), common(&[])))];
    StormTopology::new(
        spouts.into(),
        [bolt("first", &["spout", "second"]), bolt("second", &["first"])].into(),
        [].into(),
    )
}

fn send(task: &Task, target: TaskId, bytes: Vec<u8>) {
    if task.ship(target, 1, false, Payload::Bytes(bytes)) {
        task.await_credit();
    }
}

fn receive(task: &Task) -> Option<Vec<u8>> {
    match task.next(Turn::default()) {
        Event::Tuples(Batch { payload: Payload::Bytes(bytes), .. }) => Some(bytes),
        _ => None,
    }
}

#[test]
fn a_sender_stays_within_a_window_of_its_receiver_and_order_holds() {
    let pair = Pair::start(Conf::new());
    // Now and then a batch is larger than the socket takes at once.
    let batch = |number: usize| vec![number as u8; if number % 500 == 7 { 8 << 20 } else { 1000 }];
    let sent = AtomicUsize::new(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..2000 {
                send(&pair.spout, FIRST, batch(number));
                sent.fetch_add(1, Ordering::SeqCst);
            }
        });
        for number in 0..2000 {
            assert!(receive(&pair.first) == Some(batch(number)), "batch {number}");
            assert!(sent.load(Ordering::SeqCst) <= number + 1 + WINDOW_BYTES / 1000);
        }
    });
}

#[test]
fn a_cycle_that_overfills_its_queues_does_not_deadlock() {
    let pair = Pair::start(Conf::new());
    let (first, second) = (pair.first.clone(), pair.second.clone());
    let (done, ended) = mpsc::channel();
    thread::spawn(move || {
        while let Some(laps) = receive(&first) {
            send(&first, SECOND, laps);
        }
    });
    thread::spawn(move || {
        while let Some(laps) = receive(&second) {
            match laps[0] {
                0 => done.send(()).unwrap(),
                left => (0..2).for_each(|_| send(&second, FIRST, vec![left - 1])),
            }
        }
    });
    (0..20).for_each(|_| send(&pair.spout, FIRST, vec![6]));
    assert_eq!(ended.iter().take(20 << 6).count(), 20 << 6);
}

#[test]
fn acks_pass_a_full_window_and_free_the_spout() {
    let pair = Pair::start(Conf::new().with("topology.max.spout.pending", 2));
    assert_eq!(pair.activate(), 2);
    let roots = pair.open_trees(2);
    assert!(pair.first.ship(SECOND, 1, false, Payload::Bytes(vec![0; 2 * WINDOW_BYTES])));
    pair.first.ship_acks(&mut vec![AckRecord::ack(roots[1], 7)]);
    assert_eq!(pair.next_outcomes(2), [(roots[1], true)]);
    let round = pair.spout.next(Turn { opened: 2, ..Turn::default() });
    assert!(matches!(round, Event::Emit { roots: 1, .. }));
}

#[test]
fn open_trees_fail_when_a_peer_is_lost_and_not_at_their_timeout() {
    let mut pair = Pair::start(Conf::new().with("topology.max.spout.pending", 2));
    pair.activate();
    let roots = pair.open_trees(2);
    pair.workers.pop();
    assert_eq!(pair.next_outcomes(2), [(roots[0], false), (roots[1], false)]);
}

#[test]
fn a_stranger_gets_no_tuple_in() {
    let pair = Pair::start(Conf::new());
    let mut frame = vec![22, 0, 0, 0, 1];
    frame.extend([SECOND, FIRST, 1, 0, 0].map(i32::to_le_bytes).concat());
    frame.push(66);
    let mut stranger = TcpStream::connect(("127.0.0.1", pair.port)).unwrap();
    stranger.write_all(&frame.repeat(2)).unwrap();
    // Ends when the worker hangs up, cleanly or not.
    let _ = stranger.read_to_end(&mut Vec::new());
    send(&pair.first, SECOND, vec![1]);
    assert_eq!(receive(&pair.second), Some(vec![1]));
}

#[test]
fn a_tick_interrupts_a_batch_but_never_twice_in_a_row() {
    let pair = Pair::start(Conf::new().with("topology.tick.tuple.freq.ms", 1));
    while pair.first.interrupt(false).is_none() {
        thread::yield_now();
    }
    assert!(pair.first.interrupt(false).is_none());
    assert!(matches!(pair.first.next(Turn::default()), Event::Tick));
}
