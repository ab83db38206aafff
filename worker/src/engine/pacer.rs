//! The timer that flushes for tasks that stay in user code. It sleeps while every task does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::task::Task;

const BEAT: Duration = Duration::from_millis(1);
/// The beat slows to this while tasks are blocked and produce nothing.
const BEAT_SLOWEST: Duration = Duration::from_millis(8);

/// What a beat found at one task, from least to most going on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pulse {
    Parked,
    Blocked,
    Busy,
}

#[derive(Default)]
pub(crate) struct Pacer {
    /// Beating at full rate, so that ringing is needless.
    alert: AtomicBool,
    state: Mutex<State>,
    rung: Condvar,
}

#[derive(Default)]
struct State {
    tasks: Arc<Vec<Arc<Task>>>,
    closed: bool,
}

impl Pacer {
    pub fn spawn() -> std::io::Result<Arc<Self>> {
        let pacer = Arc::new(Self::default());
        let own = pacer.clone();
        thread::Builder::new().name("pacer".into()).spawn(move || own.run())?;
        Ok(pacer)
    }

    pub fn watch(&self, tasks: Vec<Arc<Task>>) {
        self.state.lock().tasks = Arc::new(tasks);
    }

    pub fn close(&self) {
        *self.state.lock() = State { tasks: Arc::default(), closed: true };
        self.rung.notify_one();
    }

    /// Call after a change that `Task::beat` should see.
    pub fn ring(&self) {
        if !self.alert.load(Ordering::SeqCst) {
            let _state = self.state.lock();
            self.alert.store(true, Ordering::SeqCst);
            self.rung.notify_one();
        }
    }

    fn run(&self) {
        let mut doze = BEAT;
        loop {
            // Lowered before the tasks are read, so that a task which wakes after that rings.
            self.alert.store(false, Ordering::SeqCst);
            let tasks = self.state.lock().tasks.clone();
            let pulse = tasks.iter().map(|task| task.beat()).max().unwrap_or(Pulse::Parked);
            drop(tasks);
            let mut state = self.state.lock();
            if state.closed {
                return;
            }
            if pulse == Pulse::Busy {
                self.alert.store(true, Ordering::SeqCst);
            } else if !self.alert.load(Ordering::SeqCst) {
                if pulse == Pulse::Parked {
                    self.rung.wait(&mut state);
                } else if self.rung.wait_for(&mut state, doze).timed_out() {
                    doze = (doze * 2).min(BEAT_SLOWEST);
                    continue;
                }
            }
            drop(state);
            doze = BEAT;
            thread::sleep(BEAT);
        }
    }
}
