//! The word count in Rust, on the jar's text and in its shape. This executable is the program.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use jstorm::{Bolt, Next, Output, Result, Spout, SpoutOutput, TopologyBuilder, Tuple, bolt};
use jstorm_testkit::{Flavor, Sandbox, WordCount, peak_mebibytes};

use crate::frame::{Case, Measure, Options, tuned_cluster};
use crate::peers::loops;
use crate::usage::per_second;
use crate::word_count::SENTENCES;

/// The first argument of this executable when it is the topology.
pub const AS_PROGRAM: &str = "rust-word-count-program";
const PENDING_MAX: u32 = 10_000;
const REPORT_EVERY: Duration = Duration::from_millis(100);

pub fn cases() -> Vec<Case> {
    let case = |(workers, acked)| {
        let name =
            format!("rust-word-count/{workers}-worker/{}", if acked { "acked" } else { "unacked" });
        let case = Case::ours(&name, move |options| measure(workers, acked, options));
        match (workers, acked) {
            (1, false) => case.beside("Flink", loops::flink).beside("no framework", floor),
            (1, true) => case.beside("Flink", loops::flink),
            _ => case,
        }
    };
    [(1, false), (1, true), (2, false), (2, true)].map(case).into()
}

fn measure(workers: u32, acked: bool, options: &Options) -> Vec<Measure> {
    let cluster = tuned_cluster(Flavor::Ours).start();
    let run = WordCount::new(&cluster, "words", SENTENCES);
    let program = std::env::current_exe().unwrap();
    let (program, out) = (program.to_str().unwrap(), run.folder.to_str().unwrap());
    cluster
        .jstorm(&["submit", program, AS_PROGRAM, out, &workers.to_string(), &acked.to_string()])
        .ok();
    let rate = per_second(&run, "words", 2, options);
    let memory = cluster.workers().into_iter().map(peak_mebibytes).fold(0.0, f64::max);
    run.stop();
    run.finish_and_check(&cluster, acked);
    vec![
        Measure::rate("million words/s", rate / 1e6),
        Measure::cost("peak MiB of a worker", memory),
    ]
}

/// The same splitting and counting in two loops that share nothing.
fn floor(options: &Options) -> Vec<Measure> {
    let sandbox = Sandbox::new();
    let folder = WordCount::in_sandbox(&sandbox, "words", SENTENCES).folder.clone();
    let sentences = Sentences::open(&folder, false).unwrap().sentences;
    let words_per_second = || {
        let (mut counter, began) = (Count::new(PathBuf::new()), Instant::now());
        while began.elapsed() < options.seconds {
            for sentence in &sentences {
                sentence.split_ascii_whitespace().for_each(|word| counter.add(word));
            }
        }
        assert_eq!(counter.counts.values().sum::<u64>(), counter.words);
        counter.words as f64 / began.elapsed().as_secs_f64()
    };
    let rate = thread::scope(|scope| {
        let other = scope.spawn(words_per_second);
        words_per_second() + other.join().unwrap()
    });
    vec![Measure::rate("million words/s", rate / 1e6)]
}

/// Takes a folder, the number of workers and whether to ack. It reports as the jar does.
pub fn program(arguments: &[String]) -> Result<()> {
    let (folder, acked) = (PathBuf::from(&arguments[0]), arguments[2].parse()?);
    let mut builder = TopologyBuilder::new("words");
    builder.workers(arguments[1].parse()?).acking(acked).max_spout_pending(PENDING_MAX);
    let source = folder.clone();
    builder.set_spout("sentences", move |_| Sentences::open(&source, acked)).fields(["sentence"]);
    builder
        .set_bolt("split", |_| Ok(bolt::from_fn(split)))
        .parallelism(2)
        .fields(["word"])
        .shuffle_grouping("sentences");
    builder
        .set_bolt("count", move |context| {
            let file = folder.join(format!("count-{}", context.task_id()));
            Ok(Count::new(file))
        })
        .parallelism(2)
        .tick_every(REPORT_EVERY)
        .fields_grouping("split", ["word"]);
    builder.build()?.run()
}

struct Sentences {
    folder: PathBuf,
    sentences: Vec<String>,
    tracked: bool,
    emitted: u64,
    acked: u64,
    acked_id_sum: u64,
    failed: u64,
    exhausted: bool,
}

impl Sentences {
    fn open(folder: &Path, tracked: bool) -> Result<Self> {
        let sentences =
            fs::read_to_string(folder.join("text"))?.lines().map(String::from).collect();
        let folder = folder.to_owned();
        Ok(Self {
            folder,
            sentences,
            tracked,
            emitted: 0,
            acked: 0,
            acked_id_sum: 0,
            failed: 0,
            exhausted: false,
        })
    }

    fn report(&self, closed: bool) -> Result<()> {
        let Self { emitted, acked, acked_id_sum, failed, exhausted, .. } = *self;
        let counts = [
            ("emitted", emitted),
            ("acked", acked),
            ("acked_id_sum", acked_id_sum),
            ("failed", failed),
        ];
        let flags = [("exhausted", exhausted.into()), ("closed", closed.into())];
        write_table(&self.folder.join("sentences.progress"), counts.into_iter().chain(flags))
    }
}

impl Spout for Sentences {
    type Id = u64;

    fn next_tuple(&mut self, out: &mut SpoutOutput<u64>) -> Result<Next> {
        let position = (self.emitted % SENTENCES as u64) as usize;
        if position == 0 && self.folder.join("stop").exists() {
            self.exhausted = true;
            self.report(false)?;
            return Ok(Next::After(REPORT_EVERY));
        }
        let sentence = [&self.sentences[position]];
        if self.tracked {
            out.emit_with_id(sentence, self.emitted)
        } else {
            out.emit(sentence)
        }
        self.emitted += 1;
        Ok(Next::Continue)
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.acked += 1;
        self.acked_id_sum += id;
        Ok(())
    }

    fn fail(&mut self, _: u64) -> Result<()> {
        self.failed += 1;
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.report(true)
    }
}

pub fn split(input: &Tuple, out: &mut Output) -> Result<()> {
    input.get::<&str>("sentence")?.split_ascii_whitespace().for_each(|word| out.emit([word]));
    Ok(())
}

struct Count {
    counts: HashMap<String, u64>,
    words: u64,
    file: PathBuf,
}

impl Count {
    fn new(file: PathBuf) -> Self {
        Self { counts: HashMap::default(), words: 0, file }
    }

    #[inline]
    fn add(&mut self, word: &str) {
        match self.counts.get_mut(word) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(word.to_owned(), 1),
        }
        self.words += 1;
    }

    fn report(&self, closed: bool) -> Result<()> {
        let millis = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64;
        let rows = [("words", self.words), ("millis", millis), ("closed", closed.into())];
        write_table(&self.file.with_extension("progress"), rows)
    }
}

impl Bolt for Count {
    fn execute(&mut self, input: &Tuple, _: &mut Output) -> Result<()> {
        self.add(input.get("word")?);
        Ok(())
    }

    fn tick(&mut self, _: &mut Output) -> Result<()> {
        self.report(false)
    }

    fn cleanup(&mut self) -> Result<()> {
        let counts = self.counts.iter().map(|(word, count)| (word.as_str(), *count));
        write_table(&self.file.with_extension("counts"), counts)?;
        self.report(true)
    }
}

fn write_table<'a>(file: &Path, rows: impl IntoIterator<Item = (&'a str, u64)>) -> Result<()> {
    let draft = file.with_extension("draft");
    fs::write(&draft, rows.into_iter().map(|(key, n)| format!("{key} {n}\n")).collect::<String>())?;
    Ok(fs::rename(draft, file)?)
}
