//! Parses a stream into a [`Java`] tree. Nothing is allocated from a length that the stream claims.

use std::rc::Rc;
use std::sync::Arc;

use super::classes::{Class, Shape};
use super::{Error, Java, Object, Result, grammar};

/// Above the 128 levels that a conf can have as JSON, and far within a thread's stack.
pub const DEPTH_MAX: usize = 160;

/// References let a short stream stand for a huge tree, which a conversion would then build.
/// A tree may weigh this much for each byte of its stream, plus a fixed allowance.
const WEIGHT_PER_BYTE_MAX: usize = 64;
const WEIGHT_ALLOWANCE: usize = 4 << 20;
const WEIGHT_OF_A_VALUE: usize = size_of::<Java>();

/// No class that we accept has more than two ancestors.
const ANCESTORS_MAX: usize = 4;

pub(super) fn read(bytes: &[u8]) -> Result<Java> {
    let rest = bytes.strip_prefix(&grammar::HEADER).ok_or(Error::NotJava)?;
    let weight_max = WEIGHT_ALLOWANCE + bytes.len().saturating_mul(WEIGHT_PER_BYTE_MAX);
    let length = bytes.len();
    Reader { rest, length, handles: Vec::new(), depth: 0, deepest: 0, weight: 0, weight_max }
        .value()
}

/// A class as the stream describes it, which may differ from our version in its fields.
struct Descriptor {
    class: &'static Class,
    flags: u8,
    fields: Vec<(u8, Arc<str>)>,
    parent: Option<Rc<Descriptor>>,
    ancestors: usize,
}

enum Handle {
    /// Still being read, so a reference to it would be a cycle.
    Open,
    Descriptor(Rc<Descriptor>),
    Value {
        value: Java,
        weight: usize,
        height: usize,
    },
}

/// What the classes of one object wrote.
#[derive(Default)]
struct Contents {
    fields: Vec<(Arc<str>, Java)>,
    objects: Vec<Java>,
    blocks: Vec<u8>,
}

struct Reader<'a> {
    rest: &'a [u8],
    length: usize,
    handles: Vec<Handle>,
    depth: usize,
    /// The lowest level that the current value reaches, through references too.
    deepest: usize,
    weight: usize,
    weight_max: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self) -> Result<Java> {
        let tag = self.byte()?;
        let (weight_before, deepest_before) = (self.weight, self.deepest);
        self.depth += 1;
        self.deepest = self.depth;
        self.grow(WEIGHT_OF_A_VALUE, 0)?;
        let value = match tag {
            grammar::NULL => Java::Null,
            grammar::REFERENCE => self.shared_value()?,
            _ => {
                let (handle, value) = self.new_value(tag)?;
                let (weight, height) = (self.weight - weight_before, self.deepest - self.depth);
                self.handles[handle] = Handle::Value { value: value.clone(), weight, height };
                value
            }
        };
        self.depth -= 1;
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn grow(&mut self, weight: usize, height: usize) -> Result<()> {
        self.weight += weight;
        self.deepest = self.deepest.max(self.depth + height);
        if self.deepest > DEPTH_MAX {
            return Err(Error::TooDeep);
        }
        if self.weight > self.weight_max { Err(Error::TooExpansive) } else { Ok(()) }
    }

    fn shared_value(&mut self) -> Result<Java> {
        let Some(Handle::Value { value, weight, height }) = self.referenced()? else {
            return Err(self.malformed("a reference to no finished object"));
        };
        let (value, weight, height) = (value.clone(), *weight, *height);
        self.grow(weight, height)?;
        Ok(value)
    }

    fn new_value(&mut self, tag: u8) -> Result<(usize, Java)> {
        if matches!(tag, grammar::STRING | grammar::LONG_STRING) {
            let text = self.tagged_text(tag)?;
            self.grow(text.len(), 0)?;
            return Ok((self.open_handle(), Java::String(text)));
        }
        if !matches!(tag, grammar::OBJECT | grammar::ENUM | grammar::ARRAY) {
            return Err(self.malformed("an unknown tag"));
        }
        let descriptor = self.descriptor(0)?.ok_or(self.malformed("an object without a class"))?;
        let handle = self.open_handle();
        let value = match (tag, descriptor.class.shape) {
            (grammar::ENUM, Shape::Enum) => Java::Enum(descriptor.class, self.string_value()?),
            (grammar::ARRAY, Shape::Bytes) => {
                let length = u32::from_be_bytes(self.array()?);
                let bytes = self.take(length as usize)?;
                self.grow(bytes.len() * WEIGHT_OF_A_VALUE, 1)?;
                Java::List(bytes.iter().map(|byte| Java::Int(byte.cast_signed().into())).collect())
            }
            (grammar::OBJECT, _) => {
                let mut contents = Contents::default();
                self.class_data(&descriptor, &mut contents)?;
                assemble(descriptor.class, contents)
                    .ok_or(self.malformed("an incomplete object"))?
            }
            _ => return Err(self.malformed("a class that does not fit its tag")),
        };
        Ok((handle, value))
    }

    fn string_value(&mut self) -> Result<Arc<str>> {
        match self.value()? {
            Java::String(text) => Ok(text),
            _ => Err(self.malformed("a name that is not a string")),
        }
    }

    fn descriptor(&mut self, descendants: usize) -> Result<Option<Rc<Descriptor>>> {
        match self.byte()? {
            grammar::NULL => Ok(None),
            grammar::REFERENCE => match self.referenced()? {
                Some(Handle::Descriptor(descriptor)) => Ok(Some(descriptor.clone())),
                _ => Err(self.malformed("a reference to no class")),
            },
            grammar::CLASS_DESCRIPTOR if descendants <= ANCESTORS_MAX => {
                self.new_descriptor(descendants).map(Some)
            }
            _ => Err(self.malformed("no class where one is due")),
        }
    }

    fn new_descriptor(&mut self, descendants: usize) -> Result<Rc<Descriptor>> {
        let name = self.short_text()?;
        let refused = || Error::ClassRefused(name.chars().take(200).collect());
        let class = Class::find(&name).ok_or_else(refused)?;
        // The UID differs between builds of JStorm. The fields that follow say all we need.
        self.array::<8>()?;
        let handle = self.open_handle();
        let flags = self.byte()?;
        let mut fields = Vec::new();
        for _ in 0..u16::from_be_bytes(self.array()?) {
            let kind = self.byte()?;
            fields.push((kind, self.short_text()?));
            if matches!(kind, b'L' | b'[') {
                self.string_value()?;
            }
        }
        if self.byte()? != grammar::END_OF_BLOCKS {
            return Err(self.malformed("an annotated class"));
        }
        let parent = self.descriptor(descendants + 1)?;
        let ancestors = parent.as_ref().map_or(0, |parent| parent.ancestors + 1);
        if ancestors > ANCESTORS_MAX {
            return Err(self.malformed("a class with too many ancestors"));
        }
        let descriptor = Rc::new(Descriptor { class, flags, fields, parent, ancestors });
        self.handles[handle] = Handle::Descriptor(descriptor.clone());
        Ok(descriptor)
    }

    fn class_data(&mut self, descriptor: &Descriptor, contents: &mut Contents) -> Result<()> {
        if let Some(parent) = &descriptor.parent {
            self.class_data(parent, contents)?;
        }
        if descriptor.class.shape != Shape::Thrift {
            for (kind, name) in &descriptor.fields {
                self.grow(name.len(), 0)?;
                contents.fields.push((name.clone(), self.field(*kind)?));
            }
        }
        if descriptor.flags & grammar::HAS_WRITE_METHOD != 0 {
            self.custom_data(contents)?;
        }
        Ok(())
    }

    fn field(&mut self, kind: u8) -> Result<Java> {
        Ok(match kind {
            b'Z' => Java::Bool(self.byte()? != 0),
            b'B' => Java::Int(self.byte()?.cast_signed().into()),
            b'S' => Java::Int(i16::from_be_bytes(self.array()?).into()),
            b'I' => Java::Int(i32::from_be_bytes(self.array()?)),
            b'J' => Java::Long(i64::from_be_bytes(self.array()?)),
            b'F' => Java::Double(f32::from_be_bytes(self.array()?).into()),
            b'D' => Java::Double(f64::from_be_bytes(self.array()?)),
            b'L' | b'[' => self.value()?,
            _ => return Err(self.malformed("a field of an unknown type")),
        })
    }

    /// What a `writeObject` method added: blocks and objects, up to the end marker.
    fn custom_data(&mut self, contents: &mut Contents) -> Result<()> {
        loop {
            let tag = *self.rest.first().ok_or(Error::Truncated)?;
            if !matches!(tag, grammar::END_OF_BLOCKS | grammar::BLOCK | grammar::LONG_BLOCK) {
                contents.objects.push(self.value()?);
                continue;
            }
            let length = match self.byte()? {
                grammar::BLOCK => self.byte()?.into(),
                grammar::LONG_BLOCK => u32::from_be_bytes(self.array()?) as usize,
                _ => return Ok(()),
            };
            contents.blocks.extend_from_slice(self.take(length)?);
            self.grow(length, 0)?;
        }
    }

    fn open_handle(&mut self) -> usize {
        self.handles.push(Handle::Open);
        self.handles.len() - 1
    }

    fn referenced(&mut self) -> Result<Option<&Handle>> {
        let index = u32::from_be_bytes(self.array()?).wrapping_sub(grammar::FIRST_HANDLE);
        Ok(self.handles.get(index as usize))
    }

    fn short_text(&mut self) -> Result<Arc<str>> {
        self.tagged_text(grammar::STRING)
    }

    fn tagged_text(&mut self, tag: u8) -> Result<Arc<str>> {
        let length = match tag {
            grammar::STRING => u16::from_be_bytes(self.array()?).into(),
            _ => u64::from_be_bytes(self.array()?).try_into().unwrap_or(usize::MAX),
        };
        decode_text(self.take(length)?).ok_or(self.malformed("invalid text"))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or(Error::Truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("take returns N bytes"))
    }

    fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn malformed(&self, cause: &'static str) -> Error {
        Error::Malformed { offset: self.length - self.rest.len(), cause }
    }
}

fn assemble(class: &'static Class, contents: Contents) -> Option<Java> {
    let Contents { fields, objects, blocks } = contents;
    let object = Object { class, fields };
    // A collection's block ends with its size. A list that is cut short must not pass for whole.
    let size = blocks.last_chunk().map(|size| u32::from_be_bytes(*size) as usize);
    let items = |items: &[Java]| (size == Some(items.len())).then(|| items.into());
    let entries = || {
        let pairs = objects.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone()));
        (size? * 2 == objects.len()).then(|| pairs.collect())
    };
    Some(match class.shape {
        Shape::Fields => Java::Object(Arc::new(object)),
        Shape::Boxed => object.field("value").clone(),
        Shape::List => match object.field("size") {
            // Before Java 8 an ArrayList's block held its capacity.
            Java::Int(size) => {
                Java::List((*size as usize == objects.len()).then_some(objects)?.into())
            }
            _ => Java::List(items(&objects)?),
        },
        Shape::Set => Java::Set(items(&objects)?),
        Shape::SortedSet => Java::Set(items(objects.get(1..)?)?),
        Shape::Map => Java::Map(entries()?),
        Shape::SortedMap => Java::SortedMap(entries()?),
        Shape::Thrift => Java::Thrift(class, blocks.into()),
        Shape::Date => Java::Long(i64::from_be_bytes(*blocks.first_chunk()?)),
        Shape::BigInteger => Java::Double(approximate(&object)?),
        Shape::Enum | Shape::Bytes => return None,
    })
}

fn approximate(big_integer: &Object) -> Option<f64> {
    let digits: Vec<i32> = big_integer.get("magnitude").ok()?;
    let magnitude = digits.iter().fold(0.0, |sum, digit| sum * 256.0 + f64::from(digit & 0xff));
    Some(magnitude * f64::from(big_integer.get::<i32>("signum").ok()?))
}

/// Java's "modified UTF-8" encodes each UTF-16 unit by itself. A lone surrogate becomes U+FFFD.
fn decode_text(bytes: &[u8]) -> Option<Arc<str>> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Some(text.into());
    }
    let mut units = Vec::with_capacity(bytes.len());
    let mut bytes = bytes.iter().map(|byte| u16::from(*byte));
    while let Some(first) = bytes.next() {
        let mut next = || bytes.next().filter(|byte| byte & 0xc0 == 0x80).map(|byte| byte & 0x3f);
        units.push(match first {
            0x00..=0x7f => first,
            0xc0..=0xdf => (first & 0x1f) << 6 | next()?,
            0xe0..=0xef => (first & 0x0f) << 12 | next()? << 6 | next()?,
            _ => return None,
        });
    }
    Some(String::from_utf16_lossy(&units).into())
}
