//! Writes a [`Java`] tree as `ObjectOutputStream` would.

use std::collections::HashMap;

use super::classes::{self, Class, Shape};
use super::{Java, Object, grammar};

const LOAD_FACTOR: f32 = 0.75;
const BLOCK_BYTES_MAX: usize = 1024;
/// Names and hosts repeat, so short strings are written once. Sharing long ones could make a
/// stream that our own reader refuses as too expansive.
const SHARED_STRING_BYTES_MAX: usize = 128;

pub(super) fn write(value: &Java) -> Vec<u8> {
    let mut writer = Writer { bytes: grammar::HEADER.to_vec(), ..Writer::default() };
    writer.value(value);
    writer.bytes
}

#[derive(Default)]
struct Writer<'a> {
    bytes: Vec<u8>,
    handle_count: u32,
    classes: HashMap<&'static str, u32>,
    strings: HashMap<&'a str, u32>,
}

impl<'a> Writer<'a> {
    fn value(&mut self, value: &'a Java) {
        match value {
            Java::Null => self.bytes.push(grammar::NULL),
            Java::Bool(_) => self.boxed(&classes::BOOLEAN, value),
            Java::Int(_) => self.boxed(&classes::INTEGER, value),
            Java::Long(_) => self.boxed(&classes::LONG, value),
            Java::Double(_) => self.boxed(&classes::DOUBLE, value),
            Java::String(text) => self.string(text),
            Java::Enum(class, name) => {
                self.begin(grammar::ENUM, class);
                // Java reads a constant's name only as a new string.
                self.new_string(name);
            }
            Java::List(items) => {
                self.begin(grammar::OBJECT, &classes::ARRAY_LIST);
                self.bytes.extend(int(items.len()));
                self.custom_data(&int(items.len()), items.iter());
            }
            Java::Set(items) => {
                self.begin(grammar::OBJECT, &classes::HASH_SET);
                let sizes =
                    [int(buckets(items.len())), LOAD_FACTOR.to_be_bytes(), int(items.len())];
                self.custom_data(sizes.as_flattened(), items.iter());
            }
            Java::Map(entries) => {
                self.begin(grammar::OBJECT, &classes::HASH_MAP);
                let buckets = buckets(entries.len());
                self.bytes.extend(LOAD_FACTOR.to_be_bytes());
                self.bytes.extend(int(buckets / 4 * 3));
                self.custom_data([int(buckets), int(entries.len())].as_flattened(), flat(entries));
            }
            Java::SortedMap(entries) => {
                self.begin(grammar::OBJECT, &classes::TREE_MAP);
                self.bytes.push(grammar::NULL);
                self.custom_data(&int(entries.len()), flat(entries));
            }
            Java::Object(object) => {
                self.begin(grammar::OBJECT, object.class);
                self.fields(object.class, object);
            }
            Java::Thrift(class, bytes) => {
                self.begin(grammar::OBJECT, class);
                self.custom_data(bytes, [].iter());
            }
        }
    }

    fn begin(&mut self, tag: u8, class: &'static Class) {
        self.bytes.push(tag);
        self.descriptor(Some(class));
        self.new_handle();
    }

    fn boxed(&mut self, class: &'static Class, value: &Java) {
        self.begin(grammar::OBJECT, class);
        self.primitive(class.fields[0].1, value);
    }

    fn fields(&mut self, class: &'static Class, object: &'a Object) {
        if let Some(parent) = class.parent {
            self.fields(parent, object);
        }
        for (name, signature) in class.fields {
            match signature.len() {
                1 => self.primitive(signature, object.field(name)),
                _ => self.value(object.field(name)),
            }
        }
    }

    /// Anything but a value of the field's type is written as Java's default, zero.
    fn primitive(&mut self, signature: &str, value: &Java) {
        match (signature, value) {
            ("I", Java::Int(number)) => self.bytes.extend(number.to_be_bytes()),
            ("J", Java::Long(number)) => self.bytes.extend(number.to_be_bytes()),
            ("D", Java::Double(number)) => self.bytes.extend(number.to_be_bytes()),
            ("Z", _) => self.bytes.push(matches!(value, Java::Bool(true)).into()),
            ("I", _) => self.bytes.extend([0; 4]),
            _ => self.bytes.extend([0; 8]),
        }
    }

    fn custom_data(&mut self, data: &[u8], objects: impl Iterator<Item = &'a Java>) {
        for block in data.chunks(BLOCK_BYTES_MAX) {
            if let Ok(length) = u8::try_from(block.len()) {
                self.bytes.extend([grammar::BLOCK, length]);
            } else {
                self.bytes.push(grammar::LONG_BLOCK);
                self.bytes.extend(int(block.len()));
            }
            self.bytes.extend(block);
        }
        objects.for_each(|object| self.value(object));
        self.bytes.push(grammar::END_OF_BLOCKS);
    }

    fn descriptor(&mut self, class: Option<&'static Class>) {
        let Some(class) = class else { return self.bytes.push(grammar::NULL) };
        if let Some(handle) = self.classes.get(class.name) {
            return self.reference(*handle);
        }
        self.bytes.push(grammar::CLASS_DESCRIPTOR);
        self.name(class.name);
        self.bytes.extend(class.uid.to_be_bytes());
        let handle = self.new_handle();
        self.classes.insert(class.name, handle);
        let flags = match class.shape {
            Shape::Fields | Shape::Boxed => 0,
            Shape::Enum => grammar::IS_ENUM,
            _ => grammar::HAS_WRITE_METHOD,
        };
        self.bytes.push(grammar::SERIALIZABLE | flags);
        self.bytes.extend((class.fields.len() as u16).to_be_bytes());
        for (name, signature) in class.fields {
            self.bytes.push(signature.as_bytes()[0]);
            self.name(name);
            if signature.len() > 1 {
                self.string(signature);
            }
        }
        self.bytes.push(grammar::END_OF_BLOCKS);
        self.descriptor(class.parent);
    }

    fn name(&mut self, name: &'static str) {
        self.bytes.extend((name.len() as u16).to_be_bytes());
        self.bytes.extend(name.as_bytes());
    }

    fn string(&mut self, text: &'a str) {
        if let Some(handle) = self.strings.get(text) {
            return self.reference(*handle);
        }
        let handle = self.new_string(text);
        if text.len() <= SHARED_STRING_BYTES_MAX {
            self.strings.insert(text, handle);
        }
    }

    fn new_string(&mut self, text: &str) -> u32 {
        let encoded = encode_text(text);
        if let Ok(length) = u16::try_from(encoded.len()) {
            self.bytes.push(grammar::STRING);
            self.bytes.extend(length.to_be_bytes());
        } else {
            self.bytes.push(grammar::LONG_STRING);
            self.bytes.extend((encoded.len() as u64).to_be_bytes());
        }
        self.bytes.extend(encoded);
        self.new_handle()
    }

    fn reference(&mut self, handle: u32) {
        self.bytes.push(grammar::REFERENCE);
        self.bytes.extend(handle.to_be_bytes());
    }

    fn new_handle(&mut self) -> u32 {
        self.handle_count += 1;
        grammar::FIRST_HANDLE + self.handle_count - 1
    }
}

fn flat(entries: &[(Java, Java)]) -> impl Iterator<Item = &Java> {
    entries.iter().flat_map(|(key, value)| [key, value])
}

fn int(count: usize) -> [u8; 4] {
    i32::try_from(count).expect("no state has 2^31 elements").to_be_bytes()
}

fn buckets(size: usize) -> usize {
    (size * 4).div_ceil(3).next_power_of_two().max(16)
}

/// Java's "modified UTF-8": NUL takes two bytes, and each half of a surrogate pair three.
fn encode_text(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        let tail = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            0x01..=0x7f => bytes.push(unit as u8),
            0 | 0x80..=0x7ff => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}
