//! Counts the words of a text on a cluster inside this process: nimbus, a supervisor, two workers.
//!
//!     cargo run --release --example word_count -- [FILE]
//!
//! A word is what stands between spaces, tabs and line ends. Words are compared as bytes, so the
//! counts are exact in UTF-8, Latin-1 and the like. UTF-16 is known by its byte order mark.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context as _, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use jstorm::{
    Bolt, LocalCluster, Next, Output, Result, Spout, SpoutOutput, TopologyBuilder, Tuple, bolt,
};

const COUNTERS: u32 = 2;
const PASSAGE_BYTES: usize = 1024;
const WORD_BYTES_MAX: usize = 64 << 20;
const WORDS_SHOWN: usize = 10;
const WORD_CHARS_SHOWN: usize = 60;

type Text = Box<dyn Read + Send>;

/// What the tasks leave for `main`. They can share it because the workers are threads.
#[derive(Default)]
struct Tally {
    counts: Vec<(Vec<u8>, u64)>,
    counters_done: u32,
    seconds: f64,
    problem: Option<jstorm::Error>,
}

fn count_words(text: Text) -> Result<Tally> {
    let tally = Arc::new(Mutex::new(Tally::default()));
    let (text, for_spout, for_bolt) = (Mutex::new(Some(text)), tally.clone(), tally.clone());

    let mut builder = TopologyBuilder::new("word-count");
    builder.workers(2).max_spout_pending(1000);
    builder
        .set_spout("passages", move |_| {
            let text = text.lock().unwrap().take().context("the text cannot be read twice")?;
            Ok(Passages::new(text, for_spout.clone()))
        })
        .fields(["text"]);
    builder
        .set_bolt("split", |_| Ok(bolt::from_fn(split)))
        .parallelism(2)
        .fields(["word"])
        .shuffle_grouping("passages");
    builder
        .set_bolt("count", move |_| {
            Ok(Count { counts: HashMap::default(), tally: for_bolt.clone() })
        })
        .parallelism(COUNTERS)
        .fields_grouping("split", ["word"]);

    let cluster = LocalCluster::start()?;
    let topology = cluster.submit(&builder.build()?)?;
    topology.wait()?;
    topology.kill()?;

    let mut tally = std::mem::take(&mut *tally.lock().unwrap());
    ensure!(tally.counters_done == COUNTERS, "a task did not hand its counts over in time");
    tally.counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    tally.problem.take().map_or(Ok(tally), Err)
}

/// Emits the text in passages that end between words, however long or short its lines are.
struct Passages {
    text: Box<dyn BufRead>,
    passage: Vec<u8>,
    began: Option<Instant>,
    tally: Arc<Mutex<Tally>>,
}

impl Passages {
    fn new(text: Text, tally: Arc<Mutex<Tally>>) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(text);
        Self {
            text: Box::new(BufReader::with_capacity(64 << 10, text)),
            passage: Vec::new(),
            began: None,
            tally,
        }
    }

    fn read_passage(&mut self) -> Result<()> {
        self.passage.clear();
        (&mut self.text).take(PASSAGE_BYTES as u64).read_to_end(&mut self.passage)?;
        for byte in (&mut self.text).bytes() {
            match byte? {
                byte if is_space(byte) => break,
                byte => self.passage.push(byte),
            }
            ensure!(
                self.passage.len() <= WORD_BYTES_MAX,
                "it has a word of over 64 MiB; is it text?"
            );
        }
        Ok(())
    }

    fn give_up(&mut self, problem: jstorm::Error) {
        self.tally.lock().unwrap().problem.get_or_insert(problem);
        self.text = Box::new(io::empty());
    }
}

impl Spout for Passages {
    type Id = ();

    fn next_tuple(&mut self, out: &mut SpoutOutput<()>) -> Result<Next> {
        self.began.get_or_insert_with(Instant::now);
        match self.read_passage() {
            Ok(()) if self.passage.is_empty() => return Ok(Next::Done),
            Ok(()) => out.emit_with_id([&self.passage], ()),
            Err(problem) => self.give_up(problem),
        }
        Ok(Next::Continue)
    }

    fn ack(&mut self, (): ()) -> Result<()> {
        self.tally.lock().unwrap().seconds =
            self.began.map_or(0.0, |began| began.elapsed().as_secs_f64());
        Ok(())
    }

    /// A replay would count some words twice. Without one, every ack proves an exact count.
    fn fail(&mut self, (): ()) -> Result<()> {
        self.give_up(anyhow!(
            "a passage was not acked in time, so the counts may be short; try again"
        ));
        Ok(())
    }
}

fn split(input: &Tuple, out: &mut Output) -> Result<()> {
    for word in input.get::<&[u8]>("text")?.split(|&byte| is_space(byte)) {
        if !word.is_empty() {
            out.emit([word]);
        }
    }
    Ok(())
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

struct Count {
    counts: HashMap<Vec<u8>, u64>,
    tally: Arc<Mutex<Tally>>,
}

impl Bolt for Count {
    fn execute(&mut self, input: &Tuple, _: &mut Output) -> Result<()> {
        let word: &[u8] = input.get("word")?;
        match self.counts.get_mut(word) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(word.to_vec(), 1),
        }
        Ok(())
    }

    fn cleanup(&mut self) -> Result<()> {
        let mut tally = self.tally.lock().unwrap();
        tally.counts.extend(self.counts.drain());
        tally.counters_done += 1;
        Ok(())
    }
}

/// Made-up words, of which a few are common and most are rare, as in a real language.
fn generated_text() -> Text {
    const SYLLABLES: [&str; 12] =
        ["ka", "lo", "mi", "ne", "ru", "sa", "ti", "vo", "an", "el", "or", "us"];
    let (mut dice, mut page) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..250_000 {
        let mut rank = 20_000_f64.powf(dice.f64()) as usize;
        while rank > 0 {
            page.extend(SYLLABLES[rank % SYLLABLES.len()].bytes());
            rank /= SYLLABLES.len();
        }
        page.push(b' ');
    }
    let page = Arc::<[u8]>::from(page);
    let pages = if cfg!(debug_assertions) { 2 } else { 160 };
    (0..pages)
        .fold(Box::new(io::empty()), |text, _| Box::new(io::Cursor::new(page.clone()).chain(text)))
}

/// Bytes that are not UTF-8, and characters that a terminal would obey, are escaped.
fn printable(word: &[u8]) -> String {
    let mut text = String::new();
    for chunk in word[..word.len().min(5 * WORD_CHARS_SHOWN)].utf8_chunks() {
        let shown =
            |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
        text.extend(chunk.valid().chars().map(shown));
        text += &chunk.invalid().escape_ascii().to_string();
    }
    match text.char_indices().nth(WORD_CHARS_SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn run() -> Result<()> {
    let Tally { counts, seconds, .. } = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => count_words(generated_text())?,
        [file] if file != "-h" && file != "--help" => {
            let counted =
                File::open(file).map_err(Into::into).and_then(|text| count_words(Box::new(text)));
            counted.with_context(|| format!("cannot count the words of {}", file.display()))?
        }
        _ => bail!("usage: word_count [FILE]"),
    };
    let mut report = String::new();
    for (word, count) in counts.iter().take(WORDS_SHOWN) {
        report += &format!("{count:>12}  {}\n", printable(word));
    }
    let words: u64 = counts.iter().map(|(_, count)| count).sum();
    report += &format!("{words} words, {} distinct", counts.len());
    if words > 0 {
        report += &format!(", all acked in {seconds:.3} s: {:.0} words/s", words as f64 / seconds);
    }
    match writeln!(io::stdout(), "{report}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("word_count: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts_of(text: impl Into<Vec<u8>>) -> Vec<(String, u64)> {
        let tally = count_words(Box::new(io::Cursor::new(text.into()))).unwrap();
        tally.counts.iter().map(|(word, count)| (printable(word), *count)).collect()
    }

    #[test]
    fn a_text_gives_the_same_counts_however_it_was_saved() {
        let expected = [("to".to_owned(), 2), ("café".to_owned(), 1)];
        assert_eq!(counts_of("\u{feff}to café\r\n\r\n\tto"), expected);
        let utf_16 = "\u{feff}to café\r\nto".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(counts_of(utf_16.collect::<Vec<_>>()), expected);
        assert_eq!(
            counts_of(b"caf\xe9 caf\xe8 caf\xe9"),
            [("caf\\xe9".to_owned(), 2), ("caf\\xe8".to_owned(), 1)]
        );
        assert_eq!(counts_of(""), []);
    }

    #[test]
    fn one_enormous_line_is_counted_exactly() {
        let mut text = Vec::new();
        generated_text().read_to_end(&mut text).unwrap();
        let mut expected = HashMap::<_, u64>::default();
        for word in str::from_utf8(&text).unwrap().split_whitespace() {
            *expected.entry(word.to_owned()).or_default() += 1;
        }
        let counts = counts_of(text);
        assert_eq!(counts.len(), expected.len());
        assert!(counts.iter().all(|(word, count)| expected[word] == *count));
    }

    #[test]
    fn a_text_that_cannot_be_read_gives_no_counts() {
        assert!(count_words(Box::new(File::open("/").unwrap())).is_err());
    }
}
