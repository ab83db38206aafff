//! Finds the lines that hold a text.

use std::time::{Duration, Instant};

use encoding_rs::Encoding;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::page::{Block, Cursor, Line, PAGE_BYTES_MAX};
use super::{LogFile, Result};
use crate::Failure;

const TEXT_BYTES_MAX: usize = 1000;
/// How much of a long line is shown on either side of the match.
const SHOWN_BYTES: usize = 500;
/// Then the caller is told where to go on, so that it can show progress or give up.
const SCAN_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
pub struct Matches {
    /// In the order in which they were found.
    pub matches: Vec<Line>,
    /// Where to go on, unless the search has reached the file's end.
    pub next: Option<u64>,
    pub size: u64,
}

pub struct Search {
    pattern: Regex,
    encoding: &'static Encoding,
    deadline: Instant,
}

impl Search {
    pub fn new(text: &str, ignore_case: bool, encoding: &'static Encoding) -> Result<Search> {
        if text.is_empty() || text.len() > TEXT_BYTES_MAX {
            return Err(Failure::bad_request(format!("search for 1 to {TEXT_BYTES_MAX} bytes")));
        }
        let pattern =
            RegexBuilder::new(&regex::escape(text)).case_insensitive(ignore_case).build()?;
        Ok(Search { pattern, encoding, deadline: Instant::now() + SCAN_TIME })
    }

    pub fn run(&self, file: &dyn LogFile, mut cursor: Cursor, limit: usize) -> Result<Matches> {
        let (size, mut matches) = (file.size(), Vec::new());
        let is_forwards = matches!(cursor, Cursor::From(_));
        loop {
            let block = Block::read(file, cursor, PAGE_BYTES_MAX)?;
            let mut next = if is_forwards { block.end() } else { block.start };
            let mut found = self.lines_in(&block);
            if !is_forwards {
                found.reverse();
            }
            for (line, end) in found {
                let offset = line.offset;
                matches.push(line);
                if matches.len() >= limit {
                    next = if is_forwards { end } else { offset };
                    break;
                }
            }
            if block.bytes.is_empty() || next == if is_forwards { size } else { 0 } {
                return Ok(Matches { matches, next: None, size });
            }
            if matches.len() >= limit || Instant::now() >= self.deadline {
                return Ok(Matches { matches, next: Some(next), size });
            }
            cursor = if is_forwards { Cursor::From(next) } else { Cursor::To(next) };
        }
    }

    /// Each line that matches, with the offset of its end.
    fn lines_in(&self, block: &Block) -> Vec<(Line, u64)> {
        if !self.pattern.is_match(&self.encoding.decode_without_bom_handling(&block.bytes).0) {
            return Vec::new();
        }
        let lines = block.lines(self.encoding);
        let ends = lines.iter().skip(1).map(|line| line.offset).chain([block.end()]);
        let excerpt = |(Line { offset, text }, end): (&Line, u64)| {
            let found = self.pattern.find(text)?;
            let from = text.floor_char_boundary(found.start().saturating_sub(SHOWN_BYTES));
            let to = text.ceil_char_boundary(found.end() + SHOWN_BYTES);
            Some((Line { offset: *offset, text: text[from..to].to_owned() }, end))
        };
        lines.iter().zip(ends).filter_map(excerpt).collect()
    }
}
