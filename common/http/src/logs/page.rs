//! Cuts a log into pages of whole lines.

use encoding_rs::Encoding;
use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};

use super::{Folder, LogFile, Result};

pub const PAGE_BYTES_DEFAULT: u64 = 64 << 10;
/// A longer line comes in pieces.
pub const PAGE_BYTES_MAX: u64 = 256 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    pub start: u64,
    pub end: u64,
    pub size: u64,
    pub generation: u64,
    pub lines: Vec<Line>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub offset: u64,
    pub text: String,
}

/// Where reading starts, and which way it goes.
#[derive(Clone, Copy, Debug)]
pub enum Cursor {
    From(u64),
    To(u64),
}

impl Cursor {
    /// Without either offset, reading goes back from the end.
    pub fn new(from: Option<u64>, to: Option<u64>) -> Cursor {
        from.map_or(Cursor::To(to.unwrap_or(u64::MAX)), Cursor::From)
    }
}

/// Whole lines of a file, undecoded.
pub struct Block {
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl Block {
    pub fn read(file: &dyn LogFile, cursor: Cursor, bytes_max: u64) -> Result<Block> {
        let size = file.size();
        match cursor {
            Cursor::From(start) => {
                let start = start.min(size);
                let end = size.min(start + bytes_max);
                let mut bytes = if start < end { file.read(start..end)? } else { Vec::new() };
                if end < size {
                    let whole = memrchr(b'\n', &bytes).map(|at| at + 1);
                    let whole_characters =
                        || bytes.iter().rposition(|byte| starts_character(*byte));
                    let cut = whole.or_else(whole_characters).filter(|cut| *cut > 0);
                    bytes.truncate(cut.unwrap_or(bytes.len()));
                }
                Ok(Block { start, bytes })
            }
            Cursor::To(end) => {
                let end = end.min(size);
                // One byte more shows whether the first line is whole.
                let start = end.saturating_sub(bytes_max + 1);
                let mut bytes = if start < end { file.read(start..end)? } else { Vec::new() };
                let mut cut = 0;
                if start > 0 {
                    let before_last = &bytes[..bytes.len().saturating_sub(1)];
                    let whole_characters = || bytes.iter().position(|byte| starts_character(*byte));
                    let whole = memchr(b'\n', before_last).map(|at| at + 1);
                    cut = whole.or_else(whole_characters).unwrap_or(0);
                }
                bytes.drain(..cut);
                Ok(Block { start: start + cut as u64, bytes })
            }
        }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn lines(&self, encoding: &'static Encoding) -> Vec<Line> {
        let mut offset = self.start;
        let line = |bytes: &[u8]| {
            let text = encoding.decode_without_bom_handling(bytes).0;
            let line = Line { offset, text: text.trim_end_matches(['\n', '\r']).to_owned() };
            offset += bytes.len() as u64;
            line
        };
        self.bytes.split_inclusive(|byte| *byte == b'\n').map(line).collect()
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// A caller that follows the log passes its last page's `generation`, and so misses nothing when
/// the log rotates.
pub fn read(
    folder: &dyn Folder,
    path: &str,
    mut cursor: Cursor,
    bytes_max: u64,
    generation: Option<u64>,
) -> Result<Page> {
    let mut file = folder.open(path)?;
    let mut shown_generation = file.generation();
    if let (Cursor::From(start), Some(followed)) = (cursor, generation) {
        let is_renamed = followed != file.generation();
        // Output is rotated by copying it and then emptying it.
        if is_renamed || start > file.size() {
            let rotated = folder.open(&format!("{path}.1")).ok();
            let is_followed = |old: &dyn LogFile| !is_renamed || old.generation() == followed;
            match rotated.filter(|old| is_followed(&**old) && start < old.size()) {
                Some(old) => (file, shown_generation) = (old, followed),
                None => cursor = Cursor::From(0),
            }
        }
    }
    let mut block = Block::read(&*file, cursor, bytes_max.clamp(1, PAGE_BYTES_MAX))?;
    let mut size = file.size();
    if block.end() == size && file.is_being_written() {
        // A line that is half written does not count as part of the file yet.
        block.bytes.truncate(memrchr(b'\n', &block.bytes).map_or(0, |at| at + 1));
        size = block.end();
    }
    Ok(Page {
        start: block.start,
        end: block.end(),
        size,
        generation: shown_generation,
        lines: block.lines(folder.encoding()),
    })
}
