//! Submits the audited topology, and judges the journals that its tasks write.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jstorm_common::local::files;
use jstorm_common::submit::DESCRIPTION_VARIABLE;
use jstorm_testkit::{Cluster, is_running, run, topology_jar, wait_for, wait_for_up_to};

use super::AS_PROGRAM;
use super::program::{PARTITIONS, PERIOD_MS, now_ms};

/// A record is overdue when it has gone this long without an ack.
const OVERDUE_MS: u64 = 250;
/// Records of this long after a fault must be acked, so that some have passed every worker.
const SAMPLE_MS: u64 = 100;
/// Longer than the slowest repair, which is nimbus's of a worker that keeps failing to start.
const CATCH_UP_DEADLINE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Java,
    Rust,
}

pub struct Flow {
    pub name: String,
    pub language: Language,
    folder: PathBuf,
    epoch_ms: u64,
    /// By file name.
    lives: BTreeMap<String, Life>,
    /// For each partition and record, when it was first acked.
    acked_ms: [BTreeMap<u64, u64>; PARTITIONS],
    /// Every partition has had this many records acked, without a gap.
    complete: u64,
    /// The leaves of trees that were acked, until they are found in a sink's journal.
    owed: Vec<String>,
    processed: HashSet<String>,
    bytes_read: HashMap<PathBuf, u64>,
}

/// One source task, from `open` to its end.
#[derive(Default)]
struct Life {
    /// The record of each attempt, and whether it was acked, once that is known.
    attempts: Vec<(u64, Option<bool>)>,
    closed: bool,
}

impl Flow {
    pub fn new(cluster: &Cluster, name: &str, language: Language) -> Flow {
        Flow {
            name: name.to_owned(),
            language,
            folder: cluster.sandbox().dir(&format!("journals/{name}")),
            epoch_ms: now_ms(),
            lives: BTreeMap::new(),
            acked_ms: Default::default(),
            complete: 0,
            owed: Vec::new(),
            processed: HashSet::new(),
            bytes_read: HashMap::new(),
        }
    }

    /// The words after `jstorm` that submit it.
    pub fn submission(&self, workers: usize, flooded: usize) -> Vec<String> {
        let path = |path: PathBuf| path.display().to_string();
        let mut words = match self.language {
            Language::Java => {
                let jar = topology_jar("tests/recovery/java");
                vec!["jar".into(), path(jar), "recovery.Audited".into()]
            }
            Language::Rust => vec!["submit".into(), path(self.stand_in())],
        };
        words.extend([self.name.clone(), path(self.folder.clone()), self.epoch_ms.to_string()]);
        words.extend([workers, flooded].map(|count| count.to_string()));
        words
    }

    /// A script that runs this executable as the topology, and is uploaded in its place. A debug
    /// build is so large that copying it to every daemon would be most of a test's work.
    fn stand_in(&self) -> PathBuf {
        let (script, program) = (self.folder.join("program"), std::env::current_exe().unwrap());
        let (program, words) = (program.display(), AS_PROGRAM.join(" "));
        let text = format!(
            r#"#!/bin/sh
[ -n "${DESCRIPTION_VARIABLE}" ] || exec '{program}' "$@"
'{program}' {words} "$@" && sed -i "s|{program}|$0|" "${DESCRIPTION_VARIABLE}"
"#
        );
        // Written by another process, so that no fork of ours has it open while it is executed.
        let install = ["-c", r#"printf %s "$1" > "$0" && chmod +x "$0""#];
        run(Command::new("sh").args(install).arg(&script).arg(text)).ok();
        script
    }

    /// Turns one of the sink's kinds of misbehaviour on or off.
    pub fn switch(&self, name: &str, on: bool) {
        let file = self.folder.join(name);
        if on { fs::write(file, "") } else { fs::remove_file(file) }.unwrap();
    }

    /// The files that the tasks have made with this start of a name.
    pub fn files(&self, start: &str) -> Vec<PathBuf> {
        let names = files::names(&self.folder).unwrap().into_iter();
        names.filter(|name| name.starts_with(start)).map(|name| self.folder.join(name)).collect()
    }

    /// Waits until every record that is due by now has been acked.
    #[track_caller]
    pub fn catch_up(&mut self) {
        let due = (now_ms() + SAMPLE_MS - self.epoch_ms) / PERIOD_MS + 1;
        let what = format!("{} to have its first {due} records acked", self.name);
        wait_for_up_to(CATCH_UP_DEADLINE, &what, || {
            self.read();
            (self.complete >= due).then_some(())
        });
    }

    /// Asserts the guarantees for all that has happened so far: no record is lost, each id of a
    /// source that still runs has one outcome, and each tree that was acked is whole.
    #[track_caller]
    pub fn check(&mut self) {
        self.catch_up();
        let emitted: Vec<_> =
            self.lives.iter().map(|(name, life)| (name.clone(), life.attempts.len())).collect();
        for (name, count) in emitted {
            wait_for(&format!("an outcome for every id of {name} in {}", self.name), || {
                self.read();
                let life = &self.lives[&name];
                let settled = life.attempts[..count].iter().all(|(_, outcome)| outcome.is_some());
                (settled || life.closed || !can_act(part_of(&name, 2) as u32)).then_some(())
            });
        }
        for path in self.files("sink-") {
            let lines = self.new_lines(&path);
            self.processed.extend(lines.lines().map(String::from));
        }
        for leaf in self.owed.drain(..) {
            assert!(self.processed.remove(&leaf), "{}: acked without {leaf}", self.name);
        }
    }

    /// From the fault until acks flow and no record is overdue.
    pub fn recovery(&mut self, fault_ms: u64) -> Duration {
        let recovered_ms = wait_for(&format!("{} to have nothing overdue", self.name), || {
            self.read();
            let mut done_ms = 0;
            self.acks().find_map(|(due_ms, acked_ms)| {
                done_ms = done_ms.max(acked_ms);
                (due_ms >= fault_ms + SAMPLE_MS && done_ms <= due_ms + OVERDUE_MS)
                    .then_some(done_ms)
            })
        });
        Duration::from_millis(recovered_ms - fault_ms)
    }

    /// The longest that a record since then has waited for its ack.
    pub fn longest_wait(&mut self, since_ms: u64) -> Duration {
        self.catch_up();
        let waits = self.acks().filter(|(due_ms, _)| *due_ms >= since_ms);
        Duration::from_millis(waits.map(|(due, acked)| acked.saturating_sub(due)).max().unwrap())
    }

    /// How many ids were acked, or else failed, as last read.
    pub fn outcomes(&self, acked: bool) -> usize {
        let attempts = self.lives.values().flat_map(|life| &life.attempts);
        attempts.filter(|(_, outcome)| *outcome == Some(acked)).count()
    }

    /// When each record was due and when all partitions had it acked, up to the first gap.
    fn acks(&self) -> impl Iterator<Item = (u64, u64)> {
        (0..).map_while(|record| {
            let latest = |ms: u64, acked: &BTreeMap<u64, u64>| Some(ms.max(*acked.get(&record)?));
            Some((self.epoch_ms + record * PERIOD_MS, self.acked_ms.iter().try_fold(0, latest)?))
        })
    }

    fn read(&mut self) {
        for path in self.files("source-") {
            let (name, lines) =
                (path.file_name().unwrap().to_str().unwrap(), self.new_lines(&path));
            let life = self.lives.entry(name.to_owned()).or_default();
            for line in lines.lines() {
                let Some((attempt, ms)) = life.take(line, &path) else { continue };
                let first =
                    self.acked_ms[part_of(name, 1)].entry(life.attempts[attempt].0).or_insert(ms);
                *first = ms.min(*first);
                self.owed.extend([0, 1].map(|branch| format!("{name}/{attempt}/{branch}")));
            }
        }
        while self.acked_ms.iter().all(|acked| acked.contains_key(&self.complete)) {
            self.complete += 1;
        }
    }

    /// The whole lines that a journal has gained.
    fn new_lines(&mut self, path: &Path) -> String {
        let start = self.bytes_read.entry(path.to_owned()).or_default();
        let (mut file, mut text) = (File::open(path).unwrap(), String::new());
        file.seek(SeekFrom::Start(*start)).unwrap();
        file.read_to_string(&mut text).unwrap();
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        *start += text.len() as u64;
        text
    }
}

impl Life {
    /// Returns the attempt and the time of an ack.
    fn take(&mut self, line: &str, file: &Path) -> Option<(usize, u64)> {
        let words: Vec<_> = line.split(' ').collect();
        let (attempt, detail): (usize, u64) =
            (words[1].parse().unwrap(), words[2].parse().unwrap());
        match words[0] {
            "E" => self.attempts.push((detail, None)),
            "C" => self.closed = true,
            event => {
                let earlier = self.attempts[attempt].1.replace(event == "A");
                assert_eq!(earlier, None, "{}: a second outcome for id {attempt}", file.display());
                return (event == "A").then_some((attempt, detail));
            }
        }
        None
    }
}

/// Whether a process is neither gone nor frozen.
fn can_act(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    is_running(pid) && !status.contains("(stopped)")
}

/// A number in `source-PARTITION-PID-TIME`.
fn part_of(name: &str, index: usize) -> usize {
    name.split('-').nth(index).unwrap().parse().unwrap()
}
