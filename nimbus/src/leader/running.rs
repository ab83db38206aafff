//! The leader's copy of one topology.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jstorm_common::cluster::{Assignment, Status, StormBase, Tasks, now_ms};
use jstorm_common::launch::Runtime;
use jstorm_http::timeline::{Kind, Timeline};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::liveness::Beats;
use super::status::{Event, transition};
use crate::topology::conf::Profile;

pub struct Running {
    pub id: String,
    pub name: String,
    /// Changed only under the name lock.
    pub state: Mutex<State>,
    pub beats: Mutex<Beats>,
    /// The monitor's last pass found these workers dead.
    pub suspected: Mutex<Vec<usize>>,
    pub wake: Notify,
    /// Stock's topology master says when its tasks have stopped.
    pub stopped: Notify,
}

#[derive(Clone)]
pub struct State {
    pub base: StormBase,
    /// Has no workers while there is none in ZooKeeper.
    pub assignment: Arc<Assignment>,
    pub tasks: Arc<Tasks>,
    /// `None` while no running nimbus holds the conf.
    pub profile: Option<Profile>,
    pub pending: Option<Pending>,
    /// Some node cannot be read, so nothing is decided from this state unasked.
    pub damaged: bool,
    /// When the last worker of an upgrade or a rollback was seen to be replaced.
    pub replaced_at: Option<Instant>,
    /// What its driver cannot put right. It is logged once, and shown for as long as it lasts.
    pub complaint: Option<String>,
}

/// A request that is not done yet. It is kept in ZooKeeper, as JSON, for the next leader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Pending {
    /// An update is replacing several blobs. Unless it gets to the last, their backups go back.
    UndoUpdate,
    /// The blobs may have changed, and the workers are yet to be told.
    Update,
    Kill {
        timer: Timer,
        successor: Option<Successor>,
    },
    Rebalance {
        timer: Timer,
        reassign: bool,
        conf: Option<String>,
        inactive: bool,
    },
}

/// A topology that is stored but not started. It takes a free name, or a killed one's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Successor {
    pub id: String,
    pub inactive: bool,
    pub group: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    pub due_ms: i64,
    pub wait_secs: i32,
}

impl Pending {
    /// With its wait begun again, if a clock that runs ahead of ours set it.
    pub fn reset_if_skewed(mut self) -> Option<Self> {
        let (Self::Kill { timer, .. } | Self::Rebalance { timer, .. }) = &mut self else {
            return None;
        };
        let wait = Duration::from_secs(timer.wait_secs.max(0) as u64);
        (timer.left()? > wait).then(|| *timer = Timer::after(wait))?;
        Some(self)
    }
}

impl Timer {
    pub fn after(wait: Duration) -> Self {
        let wait_secs = wait.as_secs().try_into().unwrap_or(i32::MAX);
        Self { due_ms: now_ms() + i64::from(wait_secs) * 1000, wait_secs }
    }

    /// `None` once due.
    pub fn left(&self) -> Option<Duration> {
        let left_ms = self.due_ms - now_ms();
        (left_ms > 0).then(|| Duration::from_millis(left_ms as u64))
    }
}

impl Running {
    pub fn new(id: &str, state: State) -> Arc<Self> {
        let mut beats = Beats::default();
        beats.track(state.tasks.keys().copied(), Instant::now());
        Arc::new(Self {
            id: id.to_owned(),
            name: state.base.name.clone(),
            state: state.into(),
            beats: beats.into(),
            suspected: Mutex::default(),
            wake: Notify::new(),
            stopped: Notify::new(),
        })
    }

    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    pub fn status(&self) -> Status {
        self.state.lock().base.status
    }

    /// The status that `event` would lead to, or why it is refused.
    pub fn after(&self, event: Event) -> Result<Status> {
        Ok(transition(&self.name, self.status(), event)?)
    }

    pub fn profile(&self) -> Result<Profile> {
        self.state.lock().profile.clone().with_context(|| {
            format!("no running nimbus holds the code of {}; start the nimbus that has it, or kill the topology", self.name)
        })
    }

    pub fn is_native(&self) -> bool {
        self.state.lock().profile.as_ref().is_some_and(|profile| profile.runtime == Runtime::Native)
    }

    pub fn set_complaint(&self, complaint: Option<String>, timeline: &Timeline) {
        let previous = std::mem::replace(&mut self.state.lock().complaint, complaint.clone());
        if let Some(new) = complaint.filter(|complaint| previous.as_ref() != Some(complaint)) {
            timeline.record(Kind::Warning, &self.id, format!("{}: {new}", self.id));
        }
    }
}

impl State {
    pub fn places_every_task(&self) -> bool {
        let placed: BTreeSet<_> =
            self.assignment.workers.iter().flat_map(|worker| &worker.tasks).collect();
        placed.into_iter().eq(self.tasks.keys())
    }

    pub fn new(base: StormBase) -> Self {
        Self {
            base,
            assignment: Arc::default(),
            tasks: Arc::default(),
            profile: None,
            pending: None,
            damaged: false,
            replaced_at: None,
            complaint: None,
        }
    }
}
