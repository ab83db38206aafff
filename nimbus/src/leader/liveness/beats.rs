//! Which tasks of a topology have reported, and which workers count as dead.
//!
//! Only nimbus's monotonic clock is used, so skewed or stepped clocks move nothing.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use jstorm_common::cluster::{TaskId, WorkerSlot};
use jstorm_thrift::types::TaskHeartbeat;

/// For this long after a move, a beat may still be from the task's old worker.
const HANDOVER: Duration = Duration::from_secs(10);
/// Workers that run have found a new leader after this long.
const FIRST_REPORT: Duration = Duration::from_secs(10);
/// Uptimes are whole seconds.
const ROUNDING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Beats {
    tasks: HashMap<TaskId, Task>,
    /// Restarts are counted from a moment in this leader's term.
    counts_restarts: bool,
}

struct Task {
    /// The last beat, or else when we began to expect one.
    heard: Instant,
    beat: Option<TaskHeartbeat>,
    moved: Option<Instant>,
    restarted: bool,
}

pub struct Timeouts {
    pub launch: Duration,
    pub task: Duration,
    /// Replaces both when shorter, for a worker whose supervisor has gone.
    pub abandoned: Duration,
    /// Silence before this does not count, because nimbus could not hear.
    pub listening_since: Instant,
    /// For stock workers: the topology master, through which all beats come.
    pub relay: Option<TaskId>,
}

impl Beats {
    /// Expects beats from exactly these tasks.
    pub fn track(&mut self, tasks: impl Iterator<Item = TaskId>, now: Instant) {
        let unheard = || Task { heard: now, beat: None, moved: None, restarted: false };
        self.tasks = tasks.map(|id| (id, self.tasks.remove(&id).unwrap_or_else(unheard))).collect();
    }

    pub fn moved(&mut self, id: TaskId, now: Instant) {
        self.tasks.insert(id, Task { heard: now, beat: None, moved: Some(now), restarted: true });
    }

    /// A report covers only some of the tasks.
    pub fn record(&mut self, beats: BTreeMap<TaskId, TaskHeartbeat>, now: Instant) {
        for (id, beat) in beats {
            let Some(task) = self.tasks.get_mut(&id) else { continue };
            let since_move = task.moved.map(|moved| now.saturating_duration_since(moved));
            let from_old_worker = since_move
                .is_some_and(|since| since < HANDOVER && uptime(&beat) > since + ROUNDING);
            if !from_old_worker && task.beat.as_ref() != Some(&beat) {
                task.restarted |= task.beat.as_ref().is_some_and(|last| beat.uptime < last.uptime);
                (task.heard, task.beat) = (now, Some(beat));
            }
        }
    }

    pub fn last(&self, id: TaskId) -> Option<&TaskHeartbeat> {
        self.tasks.get(&id)?.beat.as_ref()
    }

    pub fn all_heard_since(&self, time: Instant) -> bool {
        self.tasks.values().all(|task| task.beat.is_some() && task.heard > time)
    }

    /// Whether any task of the worker has reported from its present slot.
    pub fn has_heard(&self, worker: &WorkerSlot) -> bool {
        worker.tasks.iter().any(|id| self.last(*id).is_some())
    }

    /// Whether the worker may have started again since [`Self::forget_restarts`]. If that was
    /// called under an earlier leader, any that runs may have.
    pub fn has_restarted(&self, worker: &WorkerSlot) -> bool {
        if !self.counts_restarts {
            return self.has_heard(worker);
        }
        worker.tasks.iter().filter_map(|id| self.tasks.get(id)).any(|task| task.restarted)
    }

    /// Whether [`Self::has_restarted`] still waits for the first reports to a new leader.
    pub fn awaits_restarts(&self, now: Instant) -> bool {
        let is_due = |task: &Task| task.beat.is_none() && now < task.heard + FIRST_REPORT;
        !self.counts_restarts && self.tasks.values().any(is_due)
    }

    pub fn forget_restarts(&mut self) {
        self.counts_restarts = true;
        self.tasks.values_mut().for_each(|task| task.restarted = false);
    }

    pub fn is_task_dead(&self, id: TaskId, timeouts: &Timeouts, now: Instant) -> bool {
        let Some(task) = self.tasks.get(&id) else { return false };
        let limit = match task.beat {
            None => timeouts.launch,
            Some(_) if timeouts.relay == Some(id) => timeouts.task / 2,
            Some(_) => timeouts.task,
        };
        self.silence(id, timeouts, now) > limit
    }

    fn silence(&self, id: TaskId, timeouts: &Timeouts, now: Instant) -> Duration {
        let silence = self.tasks.get(&id).map_or(Duration::MAX, |task| task.silence(timeouts, now));
        match timeouts.relay.filter(|relay| *relay != id).and_then(|relay| self.tasks.get(&relay)) {
            // A task is silent for only as long as the relay was up to pass its beats on.
            Some(relay) => {
                let relayed = silence.saturating_sub(relay.silence(timeouts, now));
                relayed.min(relay.beat.as_ref().map_or(Duration::ZERO, uptime))
            }
            None => silence,
        }
    }

    pub fn is_worker_dead(
        &self,
        worker: &WorkerSlot,
        abandoned: bool,
        timeouts: &Timeouts,
        now: Instant,
    ) -> bool {
        let is_silent = |id: &TaskId| self.silence(*id, timeouts, now) > timeouts.abandoned;
        let silent_relay =
            timeouts.relay.is_some_and(|id| worker.tasks.contains(&id) && is_silent(&id));
        (abandoned && (silent_relay || worker.tasks.iter().all(is_silent)))
            || worker.tasks.iter().any(|id| self.is_task_dead(*id, timeouts, now))
    }
}

impl Task {
    fn silence(&self, timeouts: &Timeouts, now: Instant) -> Duration {
        // The wait for everyone to find us is over for a native worker that has.
        let has_found_us = timeouts.relay.is_none()
            && self.beat.is_some()
            && self.heard + timeouts.abandoned > timeouts.listening_since;
        let from = if has_found_us { self.heard } else { self.heard.max(timeouts.listening_since) };
        now.saturating_duration_since(from)
    }
}

fn uptime(beat: &TaskHeartbeat) -> Duration {
    Duration::from_secs(beat.uptime.max(0) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scheduler::testing::worker;

    /// Tasks 1 and 2, each alone in a worker, assigned at second 0.
    struct Clocked {
        start: Instant,
        beats: Beats,
        timeouts: Timeouts,
    }

    impl Clocked {
        fn new(relay: Option<TaskId>) -> Self {
            let (start, secs) = (Instant::now(), Duration::from_secs);
            let mut beats = Beats::default();
            beats.track([1, 2].into_iter(), start);
            let timeouts = Timeouts {
                launch: secs(240),
                task: secs(120),
                abandoned: secs(15),
                listening_since: start,
                relay,
            };
            Self { start, beats, timeouts }
        }

        fn at(&self, secs: i32) -> Instant {
            self.start + Duration::from_secs(secs as u64)
        }

        fn beat(&mut self, secs: i32, task: TaskId, uptime: i32) {
            self.beats.record([(task, TaskHeartbeat::new(secs, uptime))].into(), self.at(secs));
        }

        fn dead(&self, secs: i32, abandoned: bool) -> Vec<TaskId> {
            let is_dead = |task: &TaskId| {
                self.beats.is_worker_dead(
                    &worker("a", 1, &[*task]),
                    abandoned,
                    &self.timeouts,
                    self.at(secs),
                )
            };
            [1, 2].into_iter().filter(is_dead).collect()
        }
    }

    #[test]
    fn a_task_that_has_not_started_gets_longer_than_one_that_fell_silent() {
        let mut it = Clocked::new(None);
        it.beat(10, 1, 5);
        assert_eq!(
            (it.dead(130, false), it.dead(131, false), it.dead(241, false)),
            (vec![], vec![1], vec![1, 2])
        );
    }

    #[test]
    fn a_worker_without_a_supervisor_is_given_up_sooner_but_only_when_silent() {
        let mut it = Clocked::new(None);
        it.beat(20, 1, 20);
        assert_eq!(it.dead(21, true), [2]);
    }

    #[test]
    fn silence_while_nimbus_was_deaf_does_not_count() {
        let mut it = Clocked::new(None);
        it.timeouts.listening_since = it.at(1000);
        it.beat(980, 1, 980);
        assert!(it.dead(1010, true).is_empty());
        it.beat(990, 2, 990);
        assert_eq!(it.dead(1006, true), [2]);
    }

    #[test]
    fn a_dead_topology_master_does_not_take_the_other_workers_with_it() {
        let mut it = Clocked::new(Some(1));
        it.beat(500, 1, 500);
        it.beat(500, 2, 500);
        assert_eq!((it.dead(561, false), it.dead(900, false)), (vec![1], vec![1]));
        assert_eq!(it.dead(540, true), [1]);
        it.beat(910, 1, 5);
        assert!(it.dead(911, false).is_empty());
        it.beat(1040, 1, 135);
        assert_eq!(it.dead(1041, false), [2]);
    }

    #[test]
    fn restarts_and_moves_are_remembered_and_a_new_leader_suspects_every_worker() {
        let mut it = Clocked::new(None);
        let restarted =
            |it: &Clocked| [1, 2].map(|task| it.beats.has_restarted(&worker("a", 1, &[task])));
        it.beat(1, 1, 500);
        assert!(it.beats.awaits_restarts(it.at(1)) && !it.beats.awaits_restarts(it.at(11)));
        it.beat(2, 2, 500);
        assert_eq!((restarted(&it), it.beats.awaits_restarts(it.at(2))), ([true, true], false));
        it.beats.forget_restarts();
        it.beat(3, 1, 0);
        assert_eq!(restarted(&it), [true, false]);
        it.beats.moved(2, it.at(4));
        assert_eq!(restarted(&it), [true, true]);
    }

    #[test]
    fn a_late_beat_from_the_old_worker_does_not_count_for_the_new_one() {
        let mut it = Clocked::new(None);
        it.beats.moved(1, it.at(100));
        it.beat(101, 1, 101);
        assert_eq!(it.beats.last(1), None);
        it.beat(104, 1, 1);
        assert_eq!(it.beats.last(1).unwrap().uptime, 1);
    }
}
