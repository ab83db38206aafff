//! Tags, varints and the cursors that read and write them.

pub const NULL: u8 = 0;
pub const FALSE: u8 = 1;
pub const TRUE: u8 = 2;
pub const BYTE: u8 = 3;
pub const SHORT: u8 = 4;
pub const INT: u8 = 5;
pub const LONG: u8 = 6;
pub const FLOAT: u8 = 7;
pub const DOUBLE: u8 = 8;
pub const CHAR: u8 = 9;
pub const TEXT: u8 = 10;
pub const ASCII: u8 = 11;
pub const BYTES: u8 = 12;
pub const LIST: u8 = 13;
pub const MAP: u8 = 14;
pub const KRYO: u8 = 15;

pub const DEPTH_MAX: u32 = 64;
/// Enough for any length within a tuple.
pub const VARINT_BYTES_MAX: usize = 5;

/// Bytes that are not a tuple this worker can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the tuple's bytes are damaged")]
    Damaged,
    #[error("its lists and maps nest more than {DEPTH_MAX} deep")]
    TooDeep,
    #[error("it holds a Java object; send text, numbers, bytes, lists or maps")]
    JavaObject,
}

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        let (head, rest) = self.0.split_at_checked(len).ok_or(Malformed::Damaged)?;
        self.0 = rest;
        Ok(head)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Malformed::Damaged)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<usize, Malformed> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let [byte] = self.array()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
            if shift == 7 * VARINT_BYTES_MAX {
                return Err(Malformed::Damaged);
            }
        }
    }

    #[inline]
    pub fn sized(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.varint()?;
        self.bytes(len)
    }

    #[inline(always)]
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        let bytes = self.sized()?;
        // On a word, the call to `from_utf8` costs more than the rest of the read.
        if is_ascii(bytes) {
            #[allow(unsafe_code)]
            // SAFETY: ASCII is valid UTF-8.
            return Ok(unsafe { str::from_utf8_unchecked(bytes) });
        }
        str::from_utf8(bytes).map_err(|_| Malformed::Damaged)
    }
}

/// Reads a word in a few overlapping loads, where a loop would end at an unpredictable turn.
#[inline(always)]
fn is_ascii(bytes: &[u8]) -> bool {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) if bytes.len() <= 8 => {
            (u32::from_ne_bytes(first) | u32::from_ne_bytes(last)) & 0x8080_8080 == 0
        }
        (None, _) if !bytes.is_empty() => {
            (bytes[0] | bytes[bytes.len() / 2] | bytes[bytes.len() - 1]).is_ascii()
        }
        _ => bytes.is_ascii(),
    }
}

/// Fills a buffer that the caller has measured to be large enough.
pub struct Writer<'a>(pub(super) &'a mut [u8]);

impl Writer<'_> {
    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        let (head, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        head.copy_from_slice(bytes);
        self.0 = rest;
    }

    #[inline]
    pub(super) fn varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.bytes(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.bytes(&[value as u8]);
    }

    #[inline]
    pub(super) fn tagged(&mut self, tag: u8, content: &[u8]) {
        self.bytes(&[tag]);
        self.bytes(content);
    }

    #[inline]
    pub(super) fn counted(&mut self, tag: u8, count: usize) {
        self.bytes(&[tag]);
        self.varint(count);
    }

    #[inline]
    pub(super) fn sized(&mut self, tag: u8, content: &[u8]) {
        self.counted(tag, content.len());
        self.bytes(content);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_high_byte_is_found_wherever_it_stands() {
        for len in 0..20 {
            assert!(is_ascii(&vec![0x7f; len]));
            for position in 0..len {
                let mut bytes = vec![b'a'; len];
                bytes[position] = 0x80;
                assert!(!is_ascii(&bytes), "{bytes:?}");
            }
        }
    }
}
