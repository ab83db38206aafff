//! Follows a log file as `tail -F` does, and keeps printing the commonest values of one column.
//!
//!     cargo run --release --example rolling_top -- FILE [COLUMN] [SECONDS]
//!
//! Columns are separated by spaces and count from 1, so in a web server's log 1 is the client and
//! 7 the path. The counts cover the last SECONDS, 60 unless given, and are printed each second.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write, stdout};
use std::num::{NonZeroU16, NonZeroUsize};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use jstorm::{
    Next, Output, Result, Spout, SpoutOutput, Topology, TopologyBuilder, Window, WindowedBolt,
    Windows, bolt,
};

const TOP: usize = 5;
const SLIDE: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The rest of a longer line is passed over.
const LINE_BYTES_MAX: usize = 64 << 10;

fn topology(file: PathBuf, column: usize, length: Duration) -> Result<Topology> {
    let mut builder = TopologyBuilder::new("rolling-top");
    builder.set_spout("lines", move |_| Follow::open(&file)).fields(["line"]);
    builder
        .set_bolt("values", move |context| {
            let short_lines = context.counter("short lines");
            Ok(bolt::from_fn(move |input, out| {
                match input.get::<&str>("line")?.split_whitespace().nth(column - 1) {
                    Some(value) => out.emit([value]),
                    None => short_lines.increment(),
                }
                Ok(())
            }))
        })
        .parallelism(2)
        .fields(["value"])
        .shuffle_grouping("lines");
    builder
        .set_windowed_bolt("top", Windows::sliding_time(length, SLIDE), |_| Ok(Top))
        .fields(["ranking"])
        .global_grouping("values");
    builder
        .set_bolt("print", |_| {
            Ok(bolt::from_fn(|input, _| {
                let ranking: Vec<(&str, u64)> = input.get("ranking")?;
                let shown = ranking.iter().map(|(value, count)| format!("{count} {value:?}"));
                let printed = writeln!(stdout(), "{}", shown.collect::<Vec<_>>().join(", "));
                // The reader has gone, as `head` does, and no replay would change that.
                printed.unwrap_or_else(|_| std::process::exit(1));
                Ok(())
            }))
        })
        .global_grouping("top");
    Ok(builder.build()?)
}

/// Emits the lines that are added to a file, and goes on in its successor when it is rotated.
struct Follow {
    path: PathBuf,
    file: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    failed: Vec<[String; 1]>,
}

impl Follow {
    fn open(path: &Path) -> Result<Self> {
        let mut file =
            File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(file.metadata()?.is_file(), "{} is not a file", path.display());
        file.seek(SeekFrom::End(0))?;
        eprintln!("following new lines of {}", path.display());
        Ok(Self {
            path: path.to_owned(),
            file: BufReader::new(file),
            line: Vec::new(),
            failed: Vec::new(),
        })
    }

    /// Starts from the top if another file has taken the name, or this one was emptied.
    fn follow_rotation(&mut self) -> Result<()> {
        // Between the rename and the new file there is none.
        let Ok(named) = fs::metadata(&self.path) else { return Ok(()) };
        let (open, position) = (self.file.get_ref().metadata()?, self.file.stream_position()?);
        // A writer stays with the old file until it has begun the new one.
        let replaced = named.ino() != open.ino() && named.len() > 0 && position >= open.len();
        if replaced || open.len() < position {
            self.file = BufReader::new(File::open(&self.path)?);
            self.line.clear();
        }
        Ok(())
    }
}

impl Spout for Follow {
    type Id = [String; 1];

    fn next_tuple(&mut self, out: &mut SpoutOutput<Self::Id>) -> Result<Next> {
        if let Some(line) = self.failed.pop() {
            out.emit_as_id(line);
        } else if (&mut self.file).take(LINE_BYTES_MAX as u64).read_until(b'\n', &mut self.line)?
            == 0
        {
            self.follow_rotation()?;
            return Ok(Next::After(LOOK_EVERY));
        } else {
            let complete = self.line.ends_with(b"\n");
            self.line.truncate(LINE_BYTES_MAX);
            if complete {
                out.emit_as_id([String::from_utf8_lossy(&self.line).into_owned()]);
                self.line.clear();
            }
        }
        Ok(Next::Continue)
    }

    fn fail(&mut self, line: Self::Id) -> Result<()> {
        self.failed.push(line);
        Ok(())
    }
}

struct Top;

impl WindowedBolt for Top {
    fn execute(&mut self, window: &Window, out: &mut Output) -> Result<()> {
        let mut counts = HashMap::<&str, u64>::new();
        for tuple in window.iter() {
            *counts.entry(tuple.get("value")?).or_default() += 1;
        }
        let mut ranking = Vec::from_iter(counts);
        ranking.sort_unstable_by_key(|&(value, count)| (std::cmp::Reverse(count), value));
        ranking.truncate(TOP);
        // The next ranking replaces a lost one, and anchors would cost 16 bytes for every line.
        out.without_anchors(|out| out.emit([ranking]));
        Ok(())
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (Some(file), ..=3) = (arguments.first(), arguments.len()) else {
        bail!("usage: rolling_top FILE [COLUMN] [SECONDS]");
    };
    let argument =
        |position: usize, default| arguments.get(position).map_or(default, String::as_str);
    let column: NonZeroUsize = argument(1, "1").parse().context("COLUMN must be 1 or more")?;
    let seconds: NonZeroU16 =
        argument(2, "60").parse().context("SECONDS must be from 1 to 65535")?;
    topology(file.into(), column.get(), Duration::from_secs(seconds.get().into()))?.run()
}

#[test]
fn counts_roll_through_half_written_lines_and_rotation() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("access.log");
    let mut log = File::create(&path)?;
    log.write_all(b"GET /old\n")?;
    let mut test = topology(path.clone(), 2, 2 * SLIDE)?.simulate()?;

    log.write_all(b"GET /a\r\nGET /b\nshort\nGET /b\nGET /")?;
    test.advance(SLIDE)?;
    log.write_all(b"a\n")?;
    fs::rename(&path, folder.path().join("access.log.1"))?;
    fs::write(&path, "GET /a\n")?;
    test.advance(4 * SLIDE)?;

    let rankings = [vec![("/b", 2), ("/a", 1)], vec![("/a", 3), ("/b", 2)], vec![("/a", 2)]];
    assert_eq!(test.emitted::<(Vec<(&str, u64)>,)>("top"), rankings.map(|ranking| (ranking,)));
    assert_eq!((test.acked(), test.failed(), test.counter("values", "short lines")), (6, 0, 1));
    Ok(())
}
