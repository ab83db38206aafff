//! One tuple in a batch: its stream, its anchors and its values, still encoded.

use super::anchor::{Anchor, EDGE_BYTES};
use super::encode::Values;
use super::value::List;
use super::wire::{Malformed, Reader, VARINT_BYTES_MAX, Writer};

const SIZE_BYTES: usize = 4;

/// A stream of the emitting component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamRef<'a> {
    /// An index into the component's sorted streams.
    Declared(usize),
    Undeclared(&'a str),
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub stream: StreamRef<'a>,
    pub(super) edges: &'a [[u8; EDGE_BYTES]],
    pub(super) count: usize,
    pub(super) values: &'a [u8],
}

/// The tuples of a batch. It ends after the first error.
#[derive(Clone, Copy)]
pub struct Records<'a>(Reader<'a>);

impl<'a> Records<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Reader(bytes))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.0.is_empty()
    }

    #[inline(always)]
    fn read(&mut self) -> Result<Record<'a>, Malformed> {
        let size = u32::from_le_bytes(self.0.array()?);
        let mut reader = Reader(self.0.bytes(size as usize)?);
        let stream = match reader.varint()? {
            0 => StreamRef::Undeclared(reader.text()?),
            number => StreamRef::Declared(number - 1),
        };
        let trees = reader.varint()?;
        let edges = reader.bytes(trees * EDGE_BYTES)?.as_chunks().0;
        Ok(Record { stream, edges, count: reader.varint()?, values: reader.0 })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, Malformed>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.is_empty() {
            return None;
        }
        Some(self.read().inspect_err(|_| self.0.0 = &[]))
    }
}

impl<'a> Record<'a> {
    pub fn anchor(&self) -> Anchor {
        let mut anchor = Anchor::default();
        anchor.load(self);
        anchor
    }

    pub fn values(&self) -> Result<List<'a>, Malformed> {
        List::read(self.count, &mut Reader(self.values), 0)
    }
}

/// An upper bound on what [`write`] writes, given one on the values.
#[inline]
pub(super) fn room(stream: StreamRef<'_>, anchor: &Anchor, value_bytes: usize) -> usize {
    let name_bytes = match stream {
        StreamRef::Declared(_) => 0,
        StreamRef::Undeclared(name) => 1 + name.len(),
    };
    SIZE_BYTES + 3 * VARINT_BYTES_MAX + name_bytes + anchor.trees() * EDGE_BYTES + value_bytes
}

/// Writes a child of `anchor`, joined to it by `edge`, and returns its size.
#[inline(always)]
pub(super) fn write<V: Values + ?Sized>(
    buffer: &mut [u8],
    stream: StreamRef<'_>,
    anchor: &mut Anchor,
    edge: u64,
    values: &V,
) -> usize {
    let (size, body) = buffer.split_at_mut(SIZE_BYTES);
    let room = body.len();
    let mut out = Writer(body);
    match stream {
        StreamRef::Declared(index) => out.varint(index + 1),
        StreamRef::Undeclared(name) => out.sized(0, name.as_bytes()),
    }
    out.varint(anchor.trees());
    anchor.branch(edge, |child| out.bytes(&child.to_bytes()));
    out.varint(values.field_count());
    values.write_fields(&mut out);
    let written = room - out.0.len();
    size.copy_from_slice(&(written as u32).to_le_bytes());
    SIZE_BYTES + written
}
