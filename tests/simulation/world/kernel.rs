//! Runs simulated processes, one at a time and in an order that the seed picks.
//!
//! Each has a Tokio runtime of its own, so a crash ends all its tasks and a freeze stops them.
//! Time passes only when all are idle, and jumps to the next timer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Handle, Runtime, RuntimeMetrics};
use tokio_util::sync::CancellationToken;

use super::{Host, pick, system};

/// Far more than any burst of work takes.
const STEPS_PER_INSTANT_MAX: u32 = 100_000;

type Event = Box<dyn FnOnce() + Send>;

static NEWBORN: Mutex<Vec<Running>> = Mutex::new(Vec::new());
/// By time, and then in the order in which they were planned.
static EVENTS: Mutex<BTreeMap<u64, Vec<Event>>> = Mutex::new(BTreeMap::new());
static CURRENT: Mutex<Option<Arc<Process>>> = Mutex::new(None);
static SKEWS_MS: Mutex<BTreeMap<Host, i64>> = Mutex::new(BTreeMap::new());

pub struct Process {
    pub name: String,
    pub host: Host,
    pub runtime: Handle,
    ended: CancellationToken,
    /// The same, and quicker to ask.
    dead: AtomicBool,
    frozen: AtomicBool,
}

impl Process {
    pub fn is_alive(&self) -> bool {
        !self.dead.load(SeqCst)
    }

    /// It takes no further step.
    pub fn kill(&self) {
        self.dead.store(true, SeqCst);
        self.ended.cancel();
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub fn runs(&self) -> bool {
        self.is_alive() && !self.frozen.load(SeqCst)
    }

    pub fn set_frozen(&self, frozen: bool) {
        self.frozen.store(frozen, SeqCst);
    }
}

struct Running {
    process: Arc<Process>,
    runtime: Runtime,
    metrics: RuntimeMetrics,
    gate: Arc<Gate>,
    timer_ms: u64,
}

/// Holds a process's one blocking thread back until its tasks are idle, so that the two never race.
#[derive(Default)]
struct Gate {
    thread: Mutex<Thread>,
    changed: Condvar,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Thread {
    #[default]
    None,
    Held,
    Working,
}

impl Gate {
    fn set(&self, state: Thread) {
        *self.thread.lock() = state;
        self.changed.notify_all();
    }

    fn wait_while(&self, state: Thread) {
        self.changed.wait_while(&mut self.thread.lock(), |thread| *thread == state);
    }
}

/// Starts a process, which ends with `main`.
pub fn spawn(
    name: String,
    host: Host,
    main: impl Future<Output = ()> + Send + 'static,
) -> Arc<Process> {
    let gate = Arc::<Gate>::default();
    let [named, started, stopped] = [(); 3].map(|()| gate.clone());
    // The thread leaves when its queue is empty, and Tokio names the next on the thread that wants it.
    let runtime = Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(1)
        .thread_keep_alive(Duration::ZERO)
        .thread_name_fn(move || {
            named.set(Thread::Held);
            "blocking".to_owned()
        })
        .on_thread_start(move || started.wait_while(Thread::Held))
        .on_thread_stop(move || stopped.set(Thread::None))
        .build()
        .unwrap();
    let process = Arc::new(Process {
        name,
        host,
        runtime: runtime.handle().clone(),
        ended: CancellationToken::new(),
        dead: false.into(),
        frozen: false.into(),
    });
    runtime.spawn(async move {
        main.await;
        current().kill();
    });
    let (metrics, timer_ms) = (runtime.metrics(), 0);
    NEWBORN.lock().push(Running { process: process.clone(), runtime, metrics, gate, timer_ms });
    process
}

pub fn current() -> Arc<Process> {
    CURRENT.lock().clone().expect("a process is running")
}

pub fn current_name() -> String {
    CURRENT.lock().as_ref().map_or("world", |process| &process.name).to_owned()
}

/// Plans something that happens outside any process.
pub fn after(delay: Duration, event: impl FnOnce() + Send + 'static) {
    let due_ms = system::now_ms() + delay.as_millis() as u64;
    EVENTS.lock().entry(due_ms).or_default().push(Box::new(event));
}

/// Sets the host's time of day this far from the true one.
pub fn set_clock(host: Host, skew_ms: i64) {
    SKEWS_MS.lock().insert(host, skew_ms);
}

/// Runs all processes until `last` has ended, calling `check` after every step.
pub fn run(last: &Process, check: impl Fn()) {
    let (mut all, mut ready, mut steps) = (Vec::<Running>::new(), Vec::new(), 0);
    while last.is_alive() {
        all.append(&mut NEWBORN.lock());
        ready.clear();
        let (now_ms, mut index) = (system::now_ms(), 0);
        let mut next_ms = EVENTS.lock().first_key_value().map_or(u64::MAX, |(due_ms, _)| *due_ms);
        while let Some(it) = all.get(index) {
            if !it.process.is_alive() {
                // Dropping it may wake any other, so look again before time passes.
                all.remove(index);
                next_ms = now_ms;
                break;
            }
            if it.process.runs() {
                next_ms = next_ms.min(it.timer_ms);
                if it.timer_ms <= now_ms || it.metrics.global_queue_depth() > 0 {
                    ready.push(index);
                }
            }
            index += 1;
        }
        if ready.is_empty() {
            steps = if next_ms > now_ms { 0 } else { steps };
            system::set_now(next_ms);
            *CURRENT.lock() = None;
            let due = EVENTS.lock().remove(&next_ms);
            due.into_iter().flatten().for_each(|event| event());
        } else {
            all[pick(&ready)].step();
        }
        check();
        steps += 1;
        assert!(steps < STEPS_PER_INSTANT_MAX, "livelock: processes wake each other without end");
    }
}

impl Running {
    fn step(&mut self) {
        *CURRENT.lock() = Some(self.process.clone());
        system::set_skew(SKEWS_MS.lock().get(&self.process.host).copied().unwrap_or(0));
        self.timer_ms = self.runtime.block_on(system::idle()).unwrap_or(u64::MAX);
        if *self.gate.thread.lock() == Thread::Held {
            self.do_blocking_work();
        }
    }

    fn do_blocking_work(&mut self) {
        let now_ms = system::now_ms();
        // The thread ends with a wait until "now", which the real kernel must find in its past.
        self.runtime.spawn_blocking(|| system::set_now(0));
        self.gate.set(Thread::Working);
        self.gate.wait_while(Thread::Working);
        system::set_now(now_ms);
        self.timer_ms = now_ms;
    }
}
