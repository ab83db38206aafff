//! Where a task's time goes. Only waits are timed, and the rest is work, so a task that never waits
//! never pays for this.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Wait {
    Idle,
    /// For a receiver to have room.
    Blocked,
    /// At `topology.max.spout.pending`.
    Throttled,
}

#[derive(Debug, Default)]
pub(crate) struct TimeUse(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// The last reading, or when the component was prepared.
    read_at: Option<Instant>,
    waits: [Stopwatch; 3],
    /// What a child process has worked since the last reading.
    elsewhere: Duration,
    /// The sum of all waits at the last reading.
    waited: Duration,
    spent: Spent,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spent {
    pub busy: Duration,
    pub blocked: Duration,
    pub throttled: Duration,
}

/// Runs while any of the task's threads waits.
#[derive(Debug, Default)]
struct Stopwatch {
    total: Duration,
    running: Option<(Instant, u32)>,
}

// Not inlined, so that a profile shows what metrics cost.
impl TimeUse {
    pub fn start(&self) {
        self.0.lock().read_at.get_or_insert_with(Instant::now);
    }

    #[inline(never)]
    pub fn enter(&self, wait: Wait, now: Instant) {
        self.0.lock().waits[wait as usize].running.get_or_insert((now, 0)).1 += 1;
    }

    #[inline(never)]
    pub fn leave(&self, wait: Wait, now: Instant) {
        let watch = &mut self.0.lock().waits[wait as usize];
        watch.running.iter_mut().for_each(|(_, waiters)| *waiters -= 1);
        if let Some((since, _)) = watch.running.take_if(|(_, waiters)| *waiters == 0) {
            watch.total += now - since;
        }
    }

    /// For calls to a spout that turned out to have nothing to emit.
    #[inline(never)]
    pub fn idled(&self, time: Duration) {
        self.0.lock().waits[Wait::Idle as usize].total += time;
    }

    pub fn worked_elsewhere(&self, time: Duration) {
        self.0.lock().elsewhere += time;
    }

    /// Totals that never fall, with a wait or a call that is still going on.
    pub fn read(&self, now: Instant) -> Spent {
        let state = &mut *self.0.lock();
        let Some(read_at) = &mut state.read_at else { return state.spent };
        let elapsed = now - std::mem::replace(read_at, now);
        let [idle, blocked, throttled] = state.waits.each_ref().map(|watch| {
            watch.total + watch.running.map_or(Duration::ZERO, |(since, _)| now - since)
        });
        // Waits of different threads overlap. Their excess must not be carried to the next reading.
        let waited = idle + blocked + throttled;
        let own = (elapsed + std::mem::replace(&mut state.waited, waited)).saturating_sub(waited);
        let newly_blocked = blocked.saturating_sub(state.spent.blocked);
        let elsewhere = std::mem::take(&mut state.elsewhere).saturating_sub(newly_blocked);
        state.spent = Spent { busy: state.spent.busy + own.max(elsewhere), blocked, throttled };
        state.spent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_and_overlapping_waits_count_once_and_the_rest_is_work() {
        let time = TimeUse::default();
        time.start();
        let began = time.0.lock().read_at.unwrap();
        let at = |secs| began + Duration::from_secs(secs);
        let secs = |now| {
            let spent = time.read(at(now));
            [spent.busy, spent.blocked].map(|time| time.as_secs())
        };
        assert_eq!(secs(2), [2, 0]);
        time.enter(Wait::Blocked, at(3));
        time.enter(Wait::Blocked, at(4));
        time.leave(Wait::Blocked, at(5));
        assert_eq!(secs(6), [3, 3]);
        time.leave(Wait::Blocked, at(7));
        time.enter(Wait::Idle, at(8));
        assert_eq!(secs(20), [4, 4]);
        time.worked_elsewhere(Duration::from_secs(1));
        assert_eq!(secs(22), [5, 4]);
        time.enter(Wait::Blocked, at(22));
        assert_eq!(secs(30), [5, 12]);
        [Wait::Idle, Wait::Blocked].into_iter().for_each(|wait| time.leave(wait, at(30)));
        assert_eq!(secs(32), [7, 12]);
    }
}
