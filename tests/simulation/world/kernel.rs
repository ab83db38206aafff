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
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::CancellationToken;

use super::{Host, pick, system};

/// Far more than any burst of work takes.
const STEPS_PER_INSTANT_MAX: u32 = 100_000;

static NEWBORN: Mutex<Vec<Running>> = Mutex::new(Vec::new());
static CURRENT: Mutex<Option<Arc<Process>>> = Mutex::new(None);
static SKEWS_MS: Mutex<BTreeMap<Host, i64>> = Mutex::new(BTreeMap::new());

pub struct Process {
    pub name: String,
    pub host: Host,
    pub runtime: Handle,
    /// Cancelling it kills the process, before its next step.
    pub ended: CancellationToken,
    frozen: AtomicBool,
}

impl Process {
    pub fn is_alive(&self) -> bool {
        !self.ended.is_cancelled()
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
    gate: Arc<Gate>,
    timer_ms: Option<u64>,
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

    /// Whether there was any blocking work.
    fn let_work(&self) -> bool {
        let is_held = *self.thread.lock() == Thread::Held;
        if is_held {
            self.set(Thread::Working);
            self.wait_while(Thread::Working);
        }
        is_held
    }
}

/// Starts a process, which ends with `main`.
pub fn spawn(name: String, host: Host, main: impl Future<Output = ()> + Send + 'static) -> Arc<Process> {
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
    let (ended, handle) = (CancellationToken::new(), runtime.handle().clone());
    let process =
        Arc::new(Process { name, host, runtime: handle, ended: ended.clone(), frozen: false.into() });
    runtime.spawn(async move {
        main.await;
        ended.cancel();
    });
    NEWBORN.lock().push(Running { process: process.clone(), runtime, gate, timer_ms: None });
    process
}

pub fn current() -> Arc<Process> {
    CURRENT.lock().clone().expect("a process is running")
}

/// Sets the host's time of day this far from the true one.
pub fn set_clock(host: Host, skew_ms: i64) {
    SKEWS_MS.lock().insert(host, skew_ms);
}

/// Runs all processes until `last` has ended, calling `check` after every step.
pub fn run(last: &Process, check: impl Fn()) {
    let (mut all, mut steps) = (Vec::new(), 0);
    while last.is_alive() {
        all.append(&mut NEWBORN.lock());
        all.retain(|it: &Running| it.process.is_alive());
        let ready: Vec<_> = (0..all.len()).filter(|index| all[*index].is_ready()).collect();
        if ready.is_empty() {
            let timers = all.iter().filter(|it| it.process.runs()).filter_map(|it| it.timer_ms);
            system::advance_to(timers.min().expect("deadlock: every process waits for another"));
            steps = 0;
            continue;
        }
        all[pick(&ready)].step();
        check();
        steps += 1;
        assert!(steps < STEPS_PER_INSTANT_MAX, "livelock: processes wake each other without end");
    }
}

impl Running {
    fn is_ready(&self) -> bool {
        let is_due = self.timer_ms.is_some_and(|timer_ms| timer_ms <= system::now_ms());
        (is_due || self.runtime.metrics().global_queue_depth() > 0) && self.process.runs()
    }

    fn step(&mut self) {
        *CURRENT.lock() = Some(self.process.clone());
        system::set_skew(SKEWS_MS.lock().get(&self.process.host).copied().unwrap_or(0));
        self.timer_ms = self.runtime.block_on(system::idle());
        if self.gate.let_work() {
            self.timer_ms = Some(system::now_ms());
        }
    }
}
