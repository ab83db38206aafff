//! The audited topology in Rust. `java/recovery/` is its twin, and `audit.rs` reads what both write.
//!
//! Each source task reads one partition of an imagined log, which gains a record every
//! [`PERIOD_MS`] and remembers a committed offset. `fork` makes two leaves of each record.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jstorm::{Bolt, Next, Output, Result, Spout, SpoutOutput, TopologyBuilder, Tuple, bolt};

pub const PARTITIONS: usize = 2;
pub const PERIOD_MS: u64 = 50;
const COMMIT_EVERY: u64 = 20;

/// The time since boot, which all processes share and no step of the clock moves.
pub fn now_ms() -> u64 {
    static START: LazyLock<(f64, Instant)> = LazyLock::new(|| {
        let uptime = fs::read_to_string("/proc/uptime").unwrap();
        (uptime.split(' ').next().unwrap().parse().unwrap(), Instant::now())
    });
    ((START.0 + START.1.elapsed().as_secs_f64()) * 1000.0) as u64
}

/// Takes a name, a folder, when record 0 is due, the workers, and how many tasks to flood.
pub fn main(arguments: &[String]) -> Result<()> {
    let [name, folder, epoch_ms, workers, flooded] = arguments else { panic!("{arguments:?}") };
    let (folder, epoch_ms, flooded) = (PathBuf::from(folder), epoch_ms.parse()?, flooded.parse()?);
    let mut builder = TopologyBuilder::new(name);
    builder.workers(workers.parse()?).max_spout_pending(10_000);
    let shared = folder.clone();
    builder
        .set_spout("source", move |context| Source::open(&shared, context.task_index(), epoch_ms))
        .parallelism(PARTITIONS as u32)
        .fields(["tree"]);
    let fork = |input: &Tuple, out: &mut Output| {
        let tree: &str = input.get("tree")?;
        (0..2).for_each(|branch| out.emit([format!("{tree}/{branch}")]));
        Ok(())
    };
    builder
        .set_bolt("fork", move |_| Ok(bolt::from_fn(fork)))
        .parallelism(3)
        .fields(["leaf"])
        .fields_grouping("source", ["tree"]);
    let shared = folder.clone();
    builder
        .set_bolt("sink", move |context| Sink::prepare(&shared, context.task_id()))
        .parallelism(3)
        .fields_grouping("fork", ["leaf"]);
    if flooded > 0 {
        let flood =
            move |task| Flood { file: folder.join(format!("flood-{task}")), next: 0, acked: 0 };
        builder
            .set_spout("flood", move |context| Ok(flood(context.task_id())))
            .parallelism(4)
            .fields(["number"]);
        builder
            .set_bolt("burn", |_| Ok(bolt::from_fn(burn)))
            .parallelism(flooded)
            .fields_grouping("flood", ["number"]);
    }
    builder.build()?.run()
}

struct Source {
    name: String,
    journal: File,
    offset_file: PathBuf,
    epoch_ms: u64,
    next_record: u64,
    committed: u64,
    unacked: BTreeSet<u64>,
    replays: VecDeque<u64>,
    /// The record of each attempt. Kept after its outcome, so that a second one is journaled too.
    attempts: BTreeMap<u64, u64>,
}

impl Source {
    fn open(folder: &Path, partition: usize, epoch_ms: u64) -> Result<Self> {
        let name = format!("source-{partition}-{}-{}", process::id(), now_ms());
        let offset_file = folder.join(format!("offset-{partition}"));
        let committed = fs::read_to_string(&offset_file).map_or(Ok(0), |text| text.parse())?;
        Ok(Self {
            journal: File::create(folder.join(&name))?,
            name,
            offset_file,
            epoch_ms,
            next_record: committed,
            committed,
            unacked: BTreeSet::new(),
            replays: VecDeque::new(),
            attempts: BTreeMap::new(),
        })
    }

    fn note(&mut self, event: char, attempt: u64, detail: u64) -> Result<()> {
        Ok(self.journal.write_all(format!("{event} {attempt} {detail}\n").as_bytes())?)
    }
}

impl Spout for Source {
    type Id = u64;

    fn next_tuple(&mut self, out: &mut SpoutOutput<u64>) -> Result<Next> {
        let early_ms = (self.epoch_ms + self.next_record * PERIOD_MS).saturating_sub(now_ms());
        let record = match self.replays.pop_front() {
            Some(record) => record,
            None if early_ms > 0 => return Ok(Next::After(Duration::from_millis(early_ms))),
            None => {
                self.next_record += 1;
                self.next_record - 1
            }
        };
        let attempt = self.attempts.len() as u64;
        self.attempts.insert(attempt, record);
        self.unacked.insert(record);
        self.note('E', attempt, record)?;
        out.emit_with_id([format!("{}/{attempt}", self.name)], attempt);
        Ok(Next::Continue)
    }

    fn ack(&mut self, attempt: u64) -> Result<()> {
        self.note('A', attempt, now_ms())?;
        self.unacked.remove(&self.attempts[&attempt]);
        let offset = self.unacked.first().copied().unwrap_or(self.next_record);
        if offset >= self.committed + COMMIT_EVERY {
            let draft = self.offset_file.with_extension(&self.name);
            fs::write(&draft, offset.to_string())?;
            fs::rename(draft, &self.offset_file)?;
            self.committed = offset;
        }
        Ok(())
    }

    fn fail(&mut self, attempt: u64) -> Result<()> {
        self.replays.push_back(self.attempts[&attempt]);
        self.note('F', attempt, now_ms())
    }

    fn close(&mut self) -> Result<()> {
        self.note('C', 0, now_ms())
    }
}

/// Files in its folder make it misbehave.
struct Sink {
    folder: PathBuf,
    journal: File,
}

impl Sink {
    fn prepare(folder: &Path, task: i32) -> Result<Self> {
        while folder.join("slow-prepare").exists() {
            sleep(Duration::from_millis(100));
        }
        let file = folder.join(format!("sink-{task}-{}-{}", process::id(), now_ms()));
        Ok(Self { folder: folder.to_owned(), journal: File::create(file)? })
    }
}

impl Bolt for Sink {
    fn execute(&mut self, input: &Tuple, _: &mut Output) -> Result<()> {
        Ok(self.journal.write_all(format!("{}\n", input.get::<&str>("leaf")?).as_bytes())?)
    }

    fn cleanup(&mut self) -> Result<()> {
        if self.folder.join("hang").exists() {
            let mut child = Command::new("sleep").arg("3600").spawn()?;
            File::create(self.folder.join(format!("child-{}", child.id())))?;
            child.wait()?;
        }
        Ok(())
    }
}

struct Flood {
    file: PathBuf,
    next: i64,
    acked: u64,
}

impl Spout for Flood {
    type Id = ();

    fn next_tuple(&mut self, out: &mut SpoutOutput<()>) -> Result<Next> {
        self.next += 1;
        out.emit_with_id([self.next], ());
        Ok(Next::Continue)
    }

    fn ack(&mut self, (): ()) -> Result<()> {
        self.acked += 1;
        if self.acked.is_multiple_of(1000) {
            File::options().create(true).append(true).open(&self.file)?.write_all(b".")?;
        }
        Ok(())
    }
}

fn burn(_: &Tuple, _: &mut Output) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < Duration::from_micros(50) {}
    Ok(())
}
