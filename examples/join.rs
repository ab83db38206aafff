//! Joins two streams of comma-separated rows on their first column.
//!
//!     cargo run --release --example join -- LEFT RIGHT
//!
//! Each is a file or a named pipe. A row meets every row of the other side that has its key and
//! arrives within five seconds of it. Pairs go to standard output, and rows that met none to
//! standard error.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{BufRead, BufReader, Write, stdout};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jstorm::{
    Bolt, Clock, Held, Output, Result, Spout, Topology, TopologyBuilder, Tuple, bolt, spout,
};

const SIDES: [&str; 2] = ["left", "right"];
const PATIENCE: Duration = Duration::from_secs(5);

fn topology(files: [PathBuf; 2]) -> Result<Topology> {
    let mut builder = TopologyBuilder::new("join");
    for (side, file) in SIDES.into_iter().zip(files) {
        builder.set_spout(side, move |_| rows(&file)).fields(["key", "rest"]);
    }
    builder
        .set_bolt("join", |context| {
            Ok(Join { clock: context.clock(), rows: Default::default(), arrivals: VecDeque::new() })
        })
        .parallelism(2)
        .fields(["key", "left", "right"])
        .stream("unmatched", ["side", "key", "rest"])
        .tick_every(PATIENCE / 10)
        .fields_grouping("left", ["key"])
        .fields_grouping("right", ["key"]);
    builder
        .set_bolt("print", |_| Ok(bolt::from_fn(print)))
        .global_grouping("join")
        .global_grouping(("join", "unmatched"));
    Ok(builder.build()?)
}

fn rows(path: &Path) -> Result<impl Spout + use<>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!file.metadata()?.is_dir(), "{} is a folder", path.display());
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let (lines, name) = (BufReader::new(text).lines().zip(1..), path.display().to_string());
    let lines = lines
        .map(move |(line, number)| line.with_context(|| format!("{name}:{number} is skipped")));
    let rows =
        lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty())).map(|line| {
            line.map(|line| {
                let (key, rest) = line.split_once(',').unwrap_or((&line, ""));
                [key.trim().to_owned(), rest.to_owned()]
            })
        });
    Ok(spout::from_results(rows))
}

struct Join {
    clock: Clock,
    /// For each side, the waiting rows of each key, oldest first.
    rows: [HashMap<String, VecDeque<Row>>; 2],
    /// The time, side and key of every waiting row, oldest first.
    arrivals: VecDeque<(Instant, usize, String)>,
}

struct Row {
    rest: String,
    /// Keeps the row unacked while it waits, so that it is replayed if this task dies.
    held: Held,
    matched: bool,
}

impl Bolt for Join {
    fn execute(&mut self, input: &Tuple, out: &mut Output) -> Result<()> {
        let (key, rest): (&str, &str) = input.values()?;
        let side = usize::from(input.source_component() == SIDES[1]);
        let mut matched = false;
        for other in self.rows[1 - side].get_mut(key).into_iter().flatten() {
            let pair = if side == 0 { [key, rest, &other.rest] } else { [key, &other.rest, rest] };
            out.with_anchors([&mut other.held], |out| out.emit(pair));
            (other.matched, matched) = (true, true);
        }
        let row = Row { rest: rest.to_owned(), held: out.hold(), matched };
        self.rows[side].entry(key.to_owned()).or_default().push_back(row);
        self.arrivals.push_back((self.clock.now(), side, key.to_owned()));
        Ok(())
    }

    fn tick(&mut self, out: &mut Output) -> Result<()> {
        let now = self.clock.now();
        while let Some((_, side, key)) =
            self.arrivals.pop_front_if(|(at, ..)| now - *at >= PATIENCE)
        {
            let rows = self.rows[side].get_mut(&key).expect("each arrival has its row");
            let Row { rest, mut held, matched } =
                rows.pop_front().expect("each arrival has its row");
            if rows.is_empty() {
                self.rows[side].remove(&key);
            }
            if !matched {
                out.with_anchors([&mut held], |out| {
                    out.stream("unmatched").emit((SIDES[side], key, rest))
                });
            }
            out.ack(held);
        }
        Ok(())
    }
}

fn print(input: &Tuple, _: &mut Output) -> Result<()> {
    let (a, b, c): (&str, &str, &str) = input.values()?;
    match input.source_stream() {
        "unmatched" => eprintln!("only on the {a}: {b},{c}"),
        // The reader has gone, as `head` does, and no replay would change that.
        _ => writeln!(stdout(), "{a},{b},{c}").unwrap_or_else(|_| std::process::exit(1)),
    }
    Ok(())
}

fn main() -> Result<()> {
    let files: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let Ok(files) = files.try_into() else { bail!("usage: join LEFT RIGHT") };
    topology(files)?.run()
}

#[test]
fn rows_meet_their_partners_and_the_rest_are_reported() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let files = SIDES.map(|side| folder.path().join(side));
    std::fs::write(&files[0], "\u{feff}1,tea\r\n\r\n2,jam\r\n")?;
    std::fs::write(&files[1], "1,cash\n3,gift\n1,card")?;
    let mut test = topology(files)?.simulate()?;

    test.drain()?;
    assert_eq!(
        test.emitted::<(&str, &str, &str)>("join"),
        [("1", "tea", "cash"), ("1", "tea", "card")]
    );
    assert_eq!(test.acked(), 0);
    test.advance(PATIENCE)?;
    let mut unmatched = test.emitted_on::<(&str, &str, &str)>("join", "unmatched");
    unmatched.sort();
    assert_eq!(unmatched, [("left", "2", "jam"), ("right", "3", "gift")]);
    assert_eq!((test.acked(), test.failed()), (5, 0));
    Ok(())
}
