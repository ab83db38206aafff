//! Cuts a child's output into messages: JSON, then a line that holds only `end`.

use std::io::{self, Read};
use std::ops::Range;

use serde::Serialize;

use super::fault::Fault;

const MESSAGE_BYTES_MAX: usize = 64 << 20;
/// What a pipe holds.
pub const READ_BYTES: usize = 64 << 10;

/// Appends a message for the child.
pub fn write(out: &mut Vec<u8>, message: &impl Serialize) {
    serde_json::to_writer(&mut *out, message).expect("our messages have only text as keys");
    out.extend_from_slice(b"\nend\n");
}

#[derive(Default)]
pub struct Frames {
    buffer: Vec<u8>,
    /// Where the unfinished message starts.
    start: usize,
    /// Where its last line starts.
    line: usize,
    /// No line ends between `line` and here.
    scanned: usize,
    filled: usize,
    last: Range<usize>,
}

impl Frames {
    /// Reads once, and tells how many bytes came.
    pub fn fill(&mut self, source: &mut impl Read) -> io::Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
            let gone = std::mem::take(&mut self.start);
            (self.line, self.scanned) = (self.line - gone, self.scanned - gone);
            self.filled -= gone;
        }
        if self.buffer.len() < self.filled + READ_BYTES {
            self.buffer.resize(self.filled + READ_BYTES, 0);
        }
        let count = source.read(&mut self.buffer[self.filled..])?;
        self.filled += count;
        Ok(count)
    }

    pub fn next(&mut self) -> Result<Option<&[u8]>, Fault> {
        if self.start == self.scanned {
            let rest = &self.buffer[self.start..self.filled];
            let text = rest.trim_ascii_start();
            self.start += rest.len() - text.len();
            (self.line, self.scanned) = (self.start, self.start);
            // Stray text may never be followed by an `end`, so it is not given the time.
            if !text.is_empty() && text[0] != b'{' {
                if !text.contains(&b'\n') && text.len() < READ_BYTES {
                    return Ok(None);
                }
                return Err(Fault::stray(text));
            }
        }
        while let Some(length) = memchr::memchr(b'\n', &self.buffer[self.scanned..self.filled]) {
            let line = self.line..self.scanned + length;
            (self.line, self.scanned) = (line.end + 1, line.end + 1);
            if matches!(&self.buffer[line.clone()], b"end" | b"end\r") {
                self.last = std::mem::replace(&mut self.start, self.line)..line.start;
                return Ok(Some(self.last()));
            }
        }
        self.scanned = self.filled;
        if self.unfinished().len() > MESSAGE_BYTES_MAX {
            return Err(Fault::malformed(
                "it is over 64 MiB; send less at once",
                self.unfinished(),
            ));
        }
        Ok(None)
    }

    /// The message that `next` gave, until the next `fill`.
    pub fn last(&self) -> &[u8] {
        &self.buffer[self.last.clone()]
    }

    /// What has come since the last `end`.
    pub fn unfinished(&self) -> &[u8] {
        &self.buffer[self.start..self.filled]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cut(output: &[u8], piece_bytes: usize) -> Result<Vec<String>, String> {
        let (mut frames, mut found) = (Frames::default(), Vec::new());
        for mut piece in output.chunks(piece_bytes) {
            frames.fill(&mut piece).unwrap();
            while let Some(frame) = frames.next().map_err(|fault| fault.to_string())? {
                found.push(String::from_utf8_lossy(frame).trim().to_owned());
            }
        }
        Ok(found)
    }

    #[test]
    fn messages_are_the_same_however_the_pipe_cuts_them() {
        let output = b"{\"a\": \"end\"}\nend\n\n {\r\n\"ending\":\n1}\r\nend\r\n{}\nend";
        for piece_bytes in 1..output.len() {
            let found = cut(output, piece_bytes).unwrap();
            assert_eq!(found, ["{\"a\": \"end\"}", "{\r\n\"ending\":\n1}"]);
        }
    }

    #[test]
    fn a_stray_line_is_refused_without_waiting_for_an_end() {
        let fault = cut(b"{}\nend\nloading the model\n", 3).unwrap_err();
        assert!(fault.contains("loading the model") && fault.contains("standard error"), "{fault}");
    }

    #[test]
    fn an_endless_message_is_refused() {
        let output = [b"{".as_slice(), &vec![b'1'; MESSAGE_BYTES_MAX]].concat();
        let fault = cut(&output, READ_BYTES).unwrap_err();
        assert!(fault.contains("over 64 MiB") && fault.len() < 1000, "{fault}");
    }

    proptest! {
        #![proptest_config(super::super::seeded())]

        #[test]
        fn any_output_gives_the_same_messages_in_pieces(
            output in "(\\{|\\}|end|\n|\r| |x){0,40}",
            piece_bytes in 1..9usize,
        ) {
            let whole = cut(output.as_bytes(), READ_BYTES);
            prop_assert_eq!(cut(output.as_bytes(), piece_bytes).ok(), whole.ok());
        }
    }
}
