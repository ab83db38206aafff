//! Gives each Rust task a thread.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Context as _;
use jstorm_common::cluster::TaskId;
use jstorm_common::launch::Launch;

use super::clock::Clock;
use super::components::Components;
use super::config::Config;
use super::context::TopologyContext;
use super::driver::Driver;
use super::panics::caught;
use super::progress::Progress;
use super::site::Site;
use crate::engine::{AckRecord, Event, Executor, Host, Root, Severity, Task};
use crate::metrics::Registry;
use crate::tuple::{Outlet, Rescuer};

/// As large as a main thread's, so that code which works in a plain program works here.
const STACK_BYTES: usize = 8 << 20;

pub struct RustHost {
    components: Components,
    resources: PathBuf,
}

impl RustHost {
    pub fn new(components: Components, launch: &Launch) -> Self {
        Self { components, resources: launch.topology_dir().resources() }
    }
}

impl Host for RustHost {
    fn start(&self, task: Arc<Task>) {
        let name = format!("{}:{}", task.component().replace('\0', ""), task.id());
        let site = Arc::new(Live {
            task,
            progress: self.components.progress.clone(),
            closing: false.into(),
        });
        let (own, components, resources) =
            (site.clone(), self.components.clone(), self.resources.clone());
        let spawned = thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(move || {
            match caught(&(own.clone() as _), || run(&own, &components, resources)) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => own.report(Severity::Fatal, format!("{error:#}")),
                Err(panic) => own.report(Severity::Fatal, panic),
            }
            own.task.finish();
        });
        if let Err(error) = spawned {
            site.report(Severity::Fatal, format!("cannot start the task's thread: {error}"));
        }
    }
}

fn run(site: &Arc<Live>, components: &Components, resources: PathBuf) -> anyhow::Result<()> {
    let (task, plan) = (&site.task, site.task.plan());
    let component = plan.component_of(task.id()).context("the task has no component")?;
    let context = TopologyContext {
        site: site.clone(),
        task: task.id(),
        component: component.name.clone(),
        config: Config(plan.conf_of(component)),
        clock: Clock::real(),
        counts_tasks: Arc::default(),
        resources,
        plan,
    };
    let mut driver = Driver::new(context, components)?;
    let rescuer = Arc::new(driver.rescuer());
    task.attach(Box::new(Remote { rescuer: Arc::downgrade(&rescuer), site: Arc::downgrade(site) }));
    let mut flow = driver.open();
    let (mut finished, mut ticks, has_ticks) = (0, 0, task.settings().tick.is_some());
    while flow == ControlFlow::Continue(()) {
        let turn = driver.turn();
        if let Some(progress) = site.progress.as_ref().filter(|_| !turn.dirty) {
            if has_ticks {
                let ticked = std::mem::replace(&mut ticks, driver.ticks) != ticks;
                progress.note_ticks(task, ticked, driver.owes_tick);
            }
            progress.add(std::mem::replace(&mut finished, driver.finished_inputs()) - finished);
            if driver.is_exhausted() {
                progress.exhaust(task.id(), &task.plan());
            }
        }
        let event = task.next(turn);
        site.closing.store(matches!(event, Event::Stop), Ordering::Relaxed);
        flow = driver.handle(event);
    }
    Ok(())
}

/// Weak, because the task owns it and the rescuer owns the task.
struct Remote {
    rescuer: Weak<Rescuer>,
    site: Weak<Live>,
}

impl Executor for Remote {
    fn rescue(&self) -> bool {
        self.rescuer.upgrade().is_some_and(|rescuer| rescuer.rescue())
    }

    /// Only its own thread can clean a component up. A bolt is waited for, but a spout that has
    /// not answered is likely waiting for input that may never come.
    fn abandon(&self) {
        let blocked =
            |site: &Arc<Live>| site.task.is_spout() && !site.closing.load(Ordering::Relaxed);
        if let Some(site) = self.site.upgrade().filter(blocked) {
            log::info!("spout {} is blocked, so it is not closed", site.task.component());
            site.task.finish();
        }
    }
}

/// A task of the real engine.
struct Live {
    task: Arc<Task>,
    progress: Option<Arc<Progress>>,
    closing: AtomicBool,
}

impl Outlet for Live {
    fn ship(&self, target: TaskId, count: u32, bytes: Vec<u8>) -> bool {
        self.progress.iter().for_each(|progress| progress.add(count.into()));
        Outlet::ship(&*self.task, target, count, bytes)
    }

    fn ship_acks(&self, records: &mut Vec<AckRecord>) {
        self.task.ship_acks(records);
    }

    fn await_credit(&self) {
        self.task.await_credit();
    }

    fn lease_roots(&self, count: usize, roots: &mut Vec<Root>) {
        self.task.lease_roots(count, roots);
    }

    fn shuffle_picks(&self, table: &[TaskId], picks: &mut Vec<usize>) {
        self.task.shuffle_picks(table, picks);
    }
}

impl Site for Live {
    fn attention(&self) -> &AtomicBool {
        self.task.attention()
    }

    fn interrupt(&self, dirty: bool) -> Option<Event> {
        self.task.interrupt(dirty)
    }

    fn rest(&self, pause: Duration) {
        self.task.rest(pause);
    }

    fn wake(&self) {
        self.task.wake();
    }

    fn report(&self, severity: Severity, message: String) {
        if let Some(progress) = self.progress.as_ref().filter(|_| severity == Severity::Fatal) {
            progress.fail(message.clone());
        }
        self.task.report(severity, message);
    }

    fn tuples_lost(&self) {
        self.task.tuples_lost();
    }

    fn metrics(&self) -> &Registry {
        self.task.metrics()
    }

    fn cool_down(&self, pause: Duration, panic: &str) {
        self.progress.iter().for_each(|progress| progress.note_panic(self.task.id(), panic));
        thread::sleep(pause);
    }
}
