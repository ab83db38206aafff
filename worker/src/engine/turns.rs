//! What a task does next. Time and mail go in, an event or a deadline comes out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backoff::{Backoff, Polled};
use super::batch::{BATCH_TUPLES_MAX, Batch};
use super::credit::Charge;
use super::inbox::Mail;
use super::ledger::Outcome;
use super::plan::Plan;
use super::settings::TaskSettings;
use super::window::Stopwatch;

/// An idle task flushes at once, but no more often than this: under light load, a flush for
/// every tuple costs whole cores.
const FLUSH_GAP_MIN: Duration = Duration::from_micros(100);
/// A busy task flushes this often.
const FLUSH_GAP_MAX: Duration = Duration::from_millis(1);

/// A host's next piece of work.
pub enum Event {
    /// Execute these, watching `Task::attention` between tuples.
    Tuples(Batch),
    Tick,
    /// Ship every lane, acks included.
    Flush,
    /// Flush, then rebuild the routes. The conf may have changed too.
    Replan(Arc<Plan>),
    Activate,
    Deactivate,
    /// Tell the spout how these trees ended.
    Outcomes(Vec<Outcome>),
    /// Call the spout until it has opened `roots` trees, has emitted in `hits` calls, has
    /// emitted nothing in more than `patience` calls in a row, or attention is asked for.
    Emit {
        roots: usize,
        hits: u32,
        patience: u32,
    },
    /// Run the component's clean-up, then call `Task::finish`.
    Stop,
}

/// What a host says when it comes back for more.
#[derive(Debug, Clone, Copy, Default)]
pub struct Turn {
    /// Some lane of the task's own thread holds tuples or acks.
    pub dirty: bool,
    /// The trees that the spout has opened since it started.
    pub opened: u64,
    /// The result of `Event::Emit`, if that was the last event.
    pub polled: Polled,
}

/// Which of a task's threads is asking, and what it can take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Asker {
    Main,
    /// The main thread, between two tuples of a batch.
    Interrupted,
    Acker,
}

pub(crate) enum Decision {
    /// The charge is to be dropped once no lock is held.
    Do(Event, Option<Charge>),
    Wait(Option<Instant>),
}

pub(crate) struct Turns {
    settings: TaskSettings,
    last_flush: Instant,
    next_tick: Option<Instant>,
    ticked: bool,
    backoff: Backoff,
    round_began: Option<Instant>,
    resume_at: Instant,
    /// The most emits of a spout's next round, since a whole batch would swamp a slow bolt. While
    /// it is less than that, a bolt flushes after each of its inputs' batches.
    stride: usize,
    /// The last turn ended at the stride, and its ship must show whether there is room.
    strode: bool,
    stopwatch: Stopwatch,
    /// The pause that the spout has asked for in its current round.
    pub rest: Option<Duration>,
    next_sweep: Instant,
    /// Whether the spout was last told to be active, once that call has returned.
    announced: Option<bool>,
    handed: Option<(Asker, Handed)>,
    settled: u64,
    /// The main thread is waiting for something that only the acker thread can bring about.
    stalled: bool,
}

/// Work whose end is known only when its thread comes back.
enum Handed {
    Announcement(bool),
    Outcomes(Vec<Outcome>),
}

impl Turns {
    pub fn new(settings: TaskSettings, now: Instant) -> Self {
        Self {
            settings,
            last_flush: now,
            next_tick: None,
            ticked: false,
            backoff: Backoff::new(),
            round_began: None,
            resume_at: now,
            stride: 1,
            strode: false,
            stopwatch: Stopwatch::new(),
            rest: None,
            next_sweep: now,
            announced: None,
            handed: None,
            settled: 0,
            stalled: false,
        }
    }

    pub fn settings(&self) -> &TaskSettings {
        &self.settings
    }

    /// Whether a spout is at its limit of open trees.
    pub fn is_throttled(&self) -> bool {
        self.stalled
    }

    /// When the round of calls to a spout that has not yet been noted began.
    pub fn round_began(&self) -> Option<Instant> {
        self.round_began
    }

    pub fn tick_at(&mut self, time: Instant) {
        self.next_tick = Some(time);
    }

    pub fn shorten_stride(&mut self, emits: usize) {
        self.stride = self.stride.min(emits.max(1));
    }

    pub fn configure(&mut self, settings: TaskSettings, mail: &mut Mail) {
        if settings.tick != self.settings.tick {
            self.next_tick = None;
        }
        if let Some(ledger) = &mut mail.ledger {
            ledger.set_timeout(settings.message_timeout);
        }
        self.settings = settings;
    }

    /// Notes that `asker` has finished its last event. Tells whether the other thread must look again.
    pub fn returned(
        &mut self,
        asker: Asker,
        polled: Polled,
        mail: &mut Mail,
        now: Instant,
    ) -> bool {
        if let Some(began) = self.round_began.take_if(|_| asker == Asker::Main) {
            let pause = self.backoff.observe(polled, now - began, now);
            self.resume_at = now + self.rest.take().unwrap_or(pause);
            self.strode = (self.stride..BATCH_TUPLES_MAX).contains(&(polled.hits as usize));
            if self.strode {
                self.stride = (self.stride * 2).min(BATCH_TUPLES_MAX);
            }
        }
        if asker == Asker::Main && self.stopwatch.stop(now) {
            self.strode = self.stride < BATCH_TUPLES_MAX;
            self.stride = (self.stride * 2).min(BATCH_TUPLES_MAX);
        }
        match self.handed.take_if(|(holder, _)| *holder == asker) {
            Some((_, Handed::Announcement(active))) => {
                self.announced = Some(active);
                true
            }
            Some((_, Handed::Outcomes(outcomes))) => {
                self.settled += outcomes.len() as u64;
                mail.ledger.iter_mut().for_each(|ledger| ledger.settle(&outcomes));
                // A fail usually gives the spout something to replay.
                mail.woken |= outcomes.iter().any(|outcome| !outcome.is_acked());
                std::mem::take(&mut self.stalled) || mail.woken
            }
            None => false,
        }
    }

    pub fn decide(&mut self, asker: Asker, turn: Turn, mail: &mut Mail, now: Instant) -> Decision {
        if asker == Asker::Acker {
            return self.decide_for_acker(asker, mail, now);
        }
        let strode = asker == Asker::Main && std::mem::take(&mut self.strode);
        let hurried = strode || (mail.ledger.is_some() && self.backoff.is_slow());
        let is_due = turn.dirty && (hurried || now >= self.last_flush + FLUSH_GAP_MAX);
        if std::mem::take(&mut mail.flush_wanted) || is_due {
            return self.flush(now);
        }
        if let Some(plan) = mail.new_plan.take_if(|_| asker == Asker::Main) {
            return Decision::Do(Event::Replan(plan), None);
        }
        let decision = if mail.ledger.is_some() {
            self.decide_for_spout(turn, mail, now)
        } else {
            self.decide_for_bolt(asker, mail, now)
        };
        match decision {
            Decision::Wait(deadline) if turn.dirty && asker == Asker::Main => {
                let flush_at = self.last_flush + FLUSH_GAP_MIN;
                if now >= flush_at {
                    self.flush(now)
                } else {
                    Decision::Wait(earlier(deadline, Some(flush_at)))
                }
            }
            decision => decision,
        }
    }

    fn flush(&mut self, now: Instant) -> Decision {
        self.last_flush = now;
        Decision::Do(Event::Flush, None)
    }

    fn decide_for_bolt(&mut self, asker: Asker, mail: &mut Mail, now: Instant) -> Decision {
        if let Some(period) = self.settings.tick {
            let due = *self.next_tick.get_or_insert(now + period);
            // Never two ticks in a row while tuples wait, or slow ticks would starve them.
            let tuples_wait = asker == Asker::Interrupted || !mail.data.is_empty();
            if now >= due && !(std::mem::take(&mut self.ticked) && tuples_wait) {
                self.next_tick = Some(if now < due + period { due + period } else { now + period });
                self.ticked = true;
                return Decision::Do(Event::Tick, None);
            }
            self.ticked = false;
        }
        let queued = match asker {
            Asker::Main => mail.urgent.pop_front().or_else(|| mail.data.pop_front()),
            // A control tuple may come from a task that only the waiting plan knows.
            _ => mail.urgent.pop_front_if(|_| mail.new_plan.is_none()),
        };
        match queued {
            Some((batch, mut charge)) => {
                if asker == Asker::Main {
                    charge.taken(now, &mut self.stopwatch);
                }
                Decision::Do(Event::Tuples(batch), Some(charge))
            }
            None => {
                if asker == Asker::Main {
                    self.stopwatch.queue_is_empty();
                }
                Decision::Wait(self.next_tick)
            }
        }
    }

    fn decide_for_spout(&mut self, turn: Turn, mail: &mut Mail, now: Instant) -> Decision {
        let mut deadline = None;
        if !mail.two_threads || self.announced.is_none() {
            match self.decide_for_acker(Asker::Main, mail, now) {
                Decision::Wait(wake_at) => deadline = wake_at,
                work => return work,
            }
        }
        let roots = (self.settings.pending_max as u64)
            .saturating_sub(turn.opened.saturating_sub(self.settled));
        self.stalled = roots == 0;
        if roots == 0 || !(mail.active && mail.released && self.announced == Some(true)) {
            return Decision::Wait(deadline);
        }
        if std::mem::take(&mut mail.woken) || now >= self.resume_at {
            let hits = if self.backoff.is_slow() { 1 } else { self.stride as u32 };
            self.round_began = Some(now);
            return Decision::Do(
                Event::Emit { roots: roots as usize, hits, patience: self.backoff.patience() },
                None,
            );
        }
        Decision::Wait(earlier(deadline, Some(self.resume_at)))
    }

    /// The main thread does this work too, in a one-thread spout and up to the first announcement.
    fn decide_for_acker(&mut self, asker: Asker, mail: &mut Mail, now: Instant) -> Decision {
        let Some(ledger) = &mut mail.ledger else { return Decision::Wait(None) };
        if self.handed.is_some() {
            return Decision::Wait(Some(now + ledger.sweep_period()));
        }
        let may_announce = asker == Asker::Main || self.announced.is_some();
        if may_announce && self.announced != Some(mail.active) && (mail.released || !mail.active) {
            self.handed = Some((asker, Handed::Announcement(mail.active)));
            return Decision::Do(
                if mail.active { Event::Activate } else { Event::Deactivate },
                None,
            );
        }
        if mail.doom_at.take_if(|at| now >= *at).is_some() {
            ledger.fail_open();
        }
        if now >= self.next_sweep {
            ledger.expire(now);
            self.next_sweep = now + ledger.sweep_period();
        }
        if ledger.has_outcomes() && (asker == Asker::Acker || !mail.two_threads) {
            let outcomes = ledger.take_outcomes();
            self.handed = Some((asker, Handed::Outcomes(outcomes.clone())));
            return Decision::Do(Event::Outcomes(outcomes), None);
        }
        Decision::Wait(earlier(mail.doom_at, Some(self.next_sweep)))
    }
}

fn earlier(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}
