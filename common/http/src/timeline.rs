//! What the daemons did, and why.
//!
//! Each daemon keeps its newest events in memory and in a local file. Nimbus adds those of the
//! supervisors to its own, and followers copy the leader's, so ZooKeeper holds none of it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use jstorm_common::cluster::{self, topology_name};
use jstorm_common::conf::secret_text::masked;
use log::{Level, log, warn};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Params;

pub const PATH: &str = "/api/v1/timeline";
pub const EVENTS_MAX: usize = 5000;
const TEXT_BYTES_MAX: usize = 1000;
/// How far a burst of events, a millisecond apart, may run ahead of the clock.
const BURST_MS: u64 = 60_000;
const LIMIT_DEFAULT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Submitted,
    /// Activated, deactivated, rebalancing, upgrading, killed or removed.
    Status,
    Assigned,
    /// A worker was given another slot.
    Moved,
    WorkerStarted,
    WorkerDied,
    SupervisorJoined,
    SupervisorLeft,
    Leadership,
    /// Something that an operator should look at, such as a lack of slots.
    Warning,
    /// Also what a newer daemon's kinds read as.
    #[serde(other)]
    Note,
}

/// What an event concerns. A `&str` is taken for a topology's id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub topology: Option<String>,
    pub supervisor: Option<String>,
    pub port: Option<u16>,
}

impl About {
    pub const CLUSTER: About = About { topology: None, supervisor: None, port: None };

    pub fn supervisor(id: &str) -> About {
        About { supervisor: Some(id.to_owned()), ..About::CLUSTER }
    }

    pub fn worker(topology_id: &str, supervisor_id: &str, port: u16) -> About {
        let topology = Some(topology_id.to_owned());
        About { topology, port: Some(port), ..About::supervisor(supervisor_id) }
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for About {
    fn from(topology_id: &T) -> About {
        About { topology: Some(topology_id.as_ref().to_owned()), ..About::CLUSTER }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Rises in the order in which the daemon that serves this learnt of events.
    pub seq: u64,
    /// Unique within one source, so that it and the source identify an event.
    pub time_ms: u64,
    /// The daemon that recorded it.
    pub source: String,
    pub kind: Kind,
    #[serde(flatten)]
    pub about: About,
    pub text: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    /// A name, which covers every submit under it, or an id.
    pub topology: Option<String>,
    pub supervisor: Option<String>,
    pub port: Option<u16>,
    /// Only events with a higher `seq`.
    pub after: Option<u64>,
    /// Only events with a lower `time_ms`.
    pub before_ms: Option<u64>,
    pub limit: Option<usize>,
}

impl Filter {
    fn admits(&self, event: &Event) -> bool {
        let About { topology, supervisor, port } = &event.about;
        let is_named =
            |wanted| topology.iter().any(|id| id == wanted || topology_name(id) == wanted);
        self.topology.as_deref().is_none_or(is_named)
            && (self.supervisor.is_none() || self.supervisor == *supervisor)
            && (self.port.is_none() || self.port == *port)
            && self.after.is_none_or(|seq| event.seq > seq)
            && self.before_ms.is_none_or(|time| event.time_ms < time)
    }
}

/// The reply at [`PATH`], newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    pub events: Vec<Event>,
}

/// Clones share their events. The default one has no file.
#[derive(Clone, Default)]
pub struct Timeline(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    source: String,
    events: BTreeMap<(u64, String), Event>,
    last_seq: u64,
    /// Of this daemon's own last event.
    last_time_ms: u64,
    file: Option<PathBuf>,
    lines_in_file: usize,
    is_unwritable: bool,
}

impl Timeline {
    /// Takes up the events in `file`. A line that a crash has torn is passed over.
    pub fn open(file: PathBuf, source: String) -> Timeline {
        let mut kept = Kept { source, ..Kept::default() };
        for path in [file.with_added_extension("1"), file.clone()] {
            let text = fs::read(path).unwrap_or_default();
            kept.lines_in_file = 0;
            for line in text.split(|byte| *byte == b'\n') {
                if let Ok(event) = serde_json::from_slice(line) {
                    kept.lines_in_file += 1;
                    kept.remember(event);
                }
            }
        }
        kept.file = Some(file);
        Timeline(Arc::new(Mutex::new(kept)))
    }

    /// Records an event, and logs its text too.
    pub fn record(&self, kind: Kind, about: impl Into<About>, text: impl Into<String>) {
        let text = masked(&text.into());
        let is_trouble =
            matches!(kind, Kind::Moved | Kind::WorkerDied | Kind::SupervisorLeft | Kind::Warning);
        log!(target: "timeline", if is_trouble { Level::Warn } else { Level::Info }, "{text}");
        let mut kept = self.0.lock();
        let now_ms = cluster::now_ms().cast_unsigned();
        // At least the time, so that a daemon which lost its file still counts upwards.
        let seq = now_ms.max(kept.last_seq + 1);
        // Events of one moment keep their order. A clock that was set back is followed.
        let is_one_moment = (now_ms..now_ms + BURST_MS).contains(&kept.last_time_ms);
        let time_ms = if is_one_moment { kept.last_time_ms + 1 } else { now_ms };
        let source = kept.source.clone();
        kept.add(Event { seq, time_ms, source, kind, about: about.into(), text });
    }

    /// Adds those of another daemon's events that are news here.
    pub fn merge(&self, events: Vec<Event>) {
        let mut kept = self.0.lock();
        for event in events.into_iter().rev() {
            let key = (event.time_ms, event.source.clone());
            let is_too_old = kept.events.len() >= EVENTS_MAX
                && kept.events.first_key_value().is_some_and(|(oldest, _)| key < *oldest);
            if !is_too_old && !kept.events.contains_key(&key) {
                // Counted on, since taking the time would push it ahead of the clock in a burst.
                let seq = kept.last_seq + 1;
                kept.add(Event { seq, ..event });
            }
        }
    }

    /// Newest first.
    pub fn events(&self, filter: &Filter) -> Vec<Event> {
        let kept = self.0.lock();
        let admitted = kept.events.values().rev().filter(|event| filter.admits(event));
        admitted.take(filter.limit.unwrap_or(LIMIT_DEFAULT)).cloned().collect()
    }

    pub fn routes(&self) -> Router {
        let timeline = self.clone();
        let serve = async move |Params(filter)| Json(Events { events: timeline.events(&filter) });
        Router::new().route(PATH, get(serve))
    }
}

impl Kept {
    fn add(&mut self, mut event: Event) {
        if event.text.len() > TEXT_BYTES_MAX {
            event.text.truncate(event.text.floor_char_boundary(TEXT_BYTES_MAX));
            event.text.push('…');
        }
        let written = self.write(&event);
        if let (Err(error), false) = (&written, self.is_unwritable) {
            warn!("cannot save the timeline, so a restart will lose its newest events: {error}");
        }
        self.is_unwritable = written.is_err();
        self.remember(event);
    }

    fn remember(&mut self, event: Event) {
        self.last_seq = self.last_seq.max(event.seq);
        if event.source == self.source {
            self.last_time_ms = event.time_ms;
        }
        self.events.insert((event.time_ms, event.source.clone()), event);
        if self.events.len() > EVENTS_MAX {
            self.events.pop_first();
        }
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        let Some(path) = &self.file else { return Ok(()) };
        if self.lines_in_file >= EVENTS_MAX {
            self.lines_in_file = 0;
            fs::rename(path, path.with_added_extension("1"))?;
        }
        self.lines_in_file += 1;
        // The line break comes first, to end a line that was torn.
        let line = format!("\n{}", serde_json::to_string(event)?);
        File::options().create(true).append(true).open(path)?.write_all(line.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(timeline: &Timeline, filter: Filter) -> Vec<String> {
        timeline.events(&filter).into_iter().map(|event| event.text).collect()
    }

    #[test]
    fn the_newest_events_outlive_a_restart_and_a_torn_line() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("timeline");
        let open = || Timeline::open(file.clone(), "nimbus".to_owned());
        let timeline = open();
        for n in 0..2 * EVENTS_MAX + 10 {
            timeline.record(Kind::Status, "t-1-2", n.to_string());
        }
        File::options().append(true).open(&file).unwrap().write_all(b"\n{\"seq\":").unwrap();
        open().record(Kind::Leadership, About::CLUSTER, "last");
        let kept = texts(&open(), Filter { limit: Some(usize::MAX), ..Filter::default() });
        assert_eq!((kept.len(), &*kept[0], &*kept[1]), (EVENTS_MAX, "last", "10009"));
        assert_eq!(fs::read_to_string(&file).unwrap().lines().count(), 13);
    }

    #[test]
    fn times_follow_a_clock_that_was_set_back() {
        let timeline = Timeline::default();
        timeline.record(Kind::Note, About::CLUSTER, "ahead");
        let mut ahead = timeline.events(&Filter::default()).remove(0);
        ahead.time_ms += 8 * 3_600_000;
        ahead.seq = ahead.time_ms;
        timeline.0.lock().add(ahead.clone());
        timeline.record(Kind::Note, About::CLUSTER, "now");
        let newer = timeline.events(&Filter { after: Some(ahead.seq), ..Filter::default() });
        assert!(newer[0].text == "now" && newer[0].time_ms < ahead.time_ms);
    }

    #[test]
    fn merging_twice_adds_once_and_a_cursor_finds_what_came_late() {
        let (nimbus, supervisor) = (Timeline::default(), Timeline::default());
        supervisor.0.lock().source = "supervisor".to_owned();
        supervisor.record(Kind::WorkerDied, About::worker("t-1-2", "s", 1), "died");
        nimbus.record(Kind::Submitted, "t-b-3-4", "other");
        let after = Some(nimbus.events(&Filter::default())[0].seq);
        nimbus.merge(supervisor.events(&Filter::default()));
        nimbus.merge(supervisor.events(&Filter::default()));
        assert_eq!(texts(&nimbus, Filter { after, ..Filter::default() }), ["died"]);
        let topology = Some("t".to_owned());
        assert_eq!(texts(&nimbus, Filter { topology, ..Filter::default() }), ["died"]);
    }
}
