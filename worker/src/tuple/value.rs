//! A value of any type, read in place.
#![warn(missing_docs)]

use std::fmt;

use serde_json::Value as Json;

use super::wire::{self, DEPTH_MAX, Malformed, Reader};

/// One value of a tuple, whatever its type, borrowed from the tuple.
///
/// Most code names the type it wants, as in `input.get::<&str>("word")`. Ask for a `Value` to
/// pass a field on unchanged, or when its type varies. The variants have Java's names.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// `None` or `()`.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `i8`.
    Byte(i8),
    /// An `i16`.
    Short(i16),
    /// An `i32` or `u16`.
    Int(i32),
    /// Any wider integer, and every integer from a multilang component.
    Long(i64),
    /// An `f32`.
    Float(f32),
    /// An `f64`.
    Double(f64),
    /// A Java `char`: one UTF-16 unit.
    Char(u16),
    /// A string.
    Text(&'a str),
    /// A `[u8]`.
    Bytes(&'a [u8]),
    /// Any other sequence.
    List(List<'a>),
    /// A map.
    Map(Map<'a>),
}

/// A list of values, borrowed from a tuple.
#[derive(Clone, Copy)]
pub struct List<'a> {
    len: usize,
    /// Exactly `len` well-formed values.
    pub(super) bytes: &'a [u8],
}

/// A map of values, borrowed from a tuple.
#[derive(Clone, Copy, PartialEq)]
pub struct Map<'a>(pub(super) List<'a>);

impl<'a> Value<'a> {
    #[inline(always)]
    pub(super) fn read(reader: &mut Reader<'a>, depth: u32) -> Result<Self, Malformed> {
        let [tag] = reader.array()?;
        match tag {
            wire::TEXT | wire::ASCII => reader.text().map(Self::Text),
            wire::LONG => Ok(Self::Long(i64::from_le_bytes(reader.array()?))),
            _ => {
                // A copy, so that the common cases keep their cursor in registers.
                let mut rest = *reader;
                let value = Self::read_other(tag, &mut rest, depth);
                *reader = rest;
                value
            }
        }
    }

    fn read_other(tag: u8, reader: &mut Reader<'a>, depth: u32) -> Result<Self, Malformed> {
        Ok(match tag {
            wire::NULL => Self::Null,
            wire::FALSE | wire::TRUE => Self::Bool(tag == wire::TRUE),
            wire::BYTE => Self::Byte(i8::from_le_bytes(reader.array()?)),
            wire::SHORT => Self::Short(i16::from_le_bytes(reader.array()?)),
            wire::INT => Self::Int(i32::from_le_bytes(reader.array()?)),
            wire::FLOAT => Self::Float(f32::from_le_bytes(reader.array()?)),
            wire::DOUBLE => Self::Double(f64::from_le_bytes(reader.array()?)),
            wire::CHAR => Self::Char(u16::from_le_bytes(reader.array()?)),
            wire::BYTES => Self::Bytes(reader.sized()?),
            wire::LIST | wire::MAP if depth == DEPTH_MAX => return Err(Malformed::TooDeep),
            wire::LIST => Self::List(List::read(reader.varint()?, reader, depth + 1)?),
            wire::MAP => Self::Map(Map(List::read(reader.varint()? * 2, reader, depth + 1)?)),
            wire::KRYO => return Err(Malformed::JavaObject),
            _ => return Err(Malformed::Damaged),
        })
    }

    /// The value as JSON. Bytes become a list of numbers, a map's keys become text, and a number
    /// that is not finite becomes null.
    pub fn to_json(self) -> Json {
        self.json(false)
    }

    fn json(self, in_key: bool) -> Json {
        let json = |value: Self| value.json(in_key);
        let nests = |(key, _): (Self, Self)| matches!(key, Self::List(_) | Self::Map(_));
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => flag.into(),
            Self::Byte(number) => number.into(),
            Self::Short(number) => number.into(),
            Self::Int(number) => number.into(),
            Self::Long(number) => number.into(),
            // By way of its shortest text, or 0.1 would become 0.10000000149011612.
            Self::Float(number) => number.to_string().parse::<f64>().ok().into(),
            Self::Double(number) => number.into(),
            Self::Char(unit) => String::from_utf16_lossy(&[unit]).into(),
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes.into(),
            Self::List(list) => list.iter().map(json).collect(),
            // Text inside text is escaped again, which would double the size at each level.
            Self::Map(map) if in_key && map.iter().any(nests) => {
                map.iter().map(|(key, value)| vec![json(key), json(value)]).collect()
            }
            Self::Map(map) => {
                let text = |key: Self| match key.json(true) {
                    Json::String(text) => text,
                    other => other.to_string(),
                };
                map.iter().map(|(key, value)| (text(key), json(value))).collect()
            }
        }
    }
}

impl<'a> List<'a> {
    pub(super) fn read(len: usize, reader: &mut Reader<'a>, depth: u32) -> Result<Self, Malformed> {
        let start = reader.0;
        for _ in 0..len {
            Value::read(reader, depth)?;
        }
        Ok(Self { len, bytes: &start[..start.len() - reader.0.len()] })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'a>> + use<'a> {
        let mut reader = Reader(self.bytes);
        (0..self.len).map(move |_| Value::read(&mut reader, 0).expect("the list was read before"))
    }
}

impl<'a> Map<'a> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len / 2
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys and their values, in the order they were sent.
    pub fn iter(&self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> + use<'a> {
        let mut values = self.0.iter();
        std::iter::from_fn(move || Some((values.next()?, values.next()?)))
    }
}

impl PartialEq for List<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for List<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

/// Prints the value as JSON.
impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_json().fmt(out)
    }
}
