//! Rust values as tuple bytes, with the hash that Java would give each.
#![warn(missing_docs)]

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use jstorm_common::java_hash;
use serde_json::Value as Json;

use super::value::Value;
use super::wire::{self, DEPTH_MAX, VARINT_BYTES_MAX, Writer};

const HEAD_BYTES_MAX: usize = 1 + VARINT_BYTES_MAX;
const NUMBER_BYTES_MAX: usize = 9;

/// A value that no tuple can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("an integer is above i64::MAX; cast it to i64 or send it as text")]
    Range,
    #[error("its lists and maps nest more than {DEPTH_MAX} deep")]
    Depth,
}

type Size = Result<usize, Unfit>;

/// A type that can be one field of a tuple.
///
/// Numbers, strings, bytes, `Option`s, sequences and maps are, and so are references to them.
/// A lone `u8` is not, so that `[u8]` can stand for bytes. Implement it for your own types, with
/// [`FromValue`](super::FromValue) to read them back.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a tuple",
    note = "send numbers, strings, bytes, options, lists or maps, or implement ToValue; widen a u8"
)]
pub trait ToValue {
    /// What is sent in this value's place: `&self.0` for a newtype, a `&str` for an enum, a tuple
    /// for a struct. An emit calls it several times, so it should be cheap and must not vary.
    fn to_value(&self) -> impl ToValue;

    /// An upper bound on what `write` writes.
    #[doc(hidden)]
    #[inline]
    fn measure(&self, depth: u32) -> Size {
        self.to_value().measure(depth)
    }
    #[doc(hidden)]
    #[inline]
    fn write(&self, out: &mut Writer<'_>) {
        self.to_value().write(out);
    }
    #[doc(hidden)]
    #[inline]
    fn java_hash(&self) -> i32 {
        self.to_value().java_hash()
    }
}

/// The fields of a tuple to emit: a Rust tuple such as `(word, count)`, or an array, slice or
/// `Vec` such as `[word]`. Only this crate can implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of fields",
    note = "write one field as `[value]`, and several as `(a, b)`"
)]
pub trait Values {
    #[doc(hidden)]
    fn field_count(&self) -> usize;
    #[doc(hidden)]
    fn measure_fields(&self, depth: u32) -> Size;
    #[doc(hidden)]
    fn write_fields(&self, out: &mut Writer<'_>);
    #[doc(hidden)]
    fn field_hash(&self, position: usize) -> Option<i32>;
}

macro_rules! to_value {
    ([$($generics:tt)*] $type:ty, |$this:ident, $depth:pat_param, $out:ident| $size:expr, $write:expr, $hash:expr) => {
        impl<$($generics)*> ToValue for $type {
            fn to_value(&self) -> impl ToValue { self }
            #[inline]
            fn measure(&$this, $depth: u32) -> Size { $size }
            #[inline]
            fn write(&$this, $out: &mut Writer<'_>) { $write }
            #[inline]
            fn java_hash(&$this) -> i32 { $hash }
        }
    };
}

macro_rules! numbers {
    ($($type:ty: $tag:ident, $hash:expr;)*) => {$(
        to_value!([] $type, |self, _, out|
            Ok(NUMBER_BYTES_MAX), out.tagged(wire::$tag, &self.to_le_bytes()), $hash(*self));
    )*};
}

macro_rules! widened {
    ($($type:ty as $wide:ty),*) => {$(
        to_value!([] $type, |self, _, out|
            <$wide>::try_from(*self).map(|_| NUMBER_BYTES_MAX).map_err(|_| Unfit::Range),
            (*self as $wide).write(out),
            (*self as $wide).java_hash());
    )*};
}

macro_rules! through {
    ($([$($generics:tt)*] $type:ty => |$this:ident| $inner:expr;)*) => {$(
        to_value!([$($generics)*] $type, |$this, depth, out|
            $inner.measure(depth), $inner.write(out), $inner.java_hash());
    )*};
}

macro_rules! maps {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        to_value!([$($generics)*] $type, |self, depth, out|
            measure_nested(depth, |depth| {
                self.iter().map(|(key, value)| Ok(key.measure(depth)? + value.measure(depth)?)).sum()
            }),
            {
                out.counted(wire::MAP, self.len());
                for (key, value) in self.iter() {
                    key.write(out);
                    value.write(out);
                }
            },
            self.iter().map(|(key, value)| key.java_hash() ^ value.java_hash()).fold(0, i32::wrapping_add));
    )*};
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        to_value!([$($generics)*] $type, |self, depth, out|
            measure_nested(depth, |depth| self.iter().map(|item| item.measure(depth)).sum()),
            {
                out.counted(wire::LIST, self.len());
                self.iter().for_each(|item| item.write(out));
            },
            java_hash::list(self.iter().map(|item| item.java_hash())));
    )*};
}

#[inline]
fn measure_nested(depth: u32, content: impl FnOnce(u32) -> Size) -> Size {
    if depth == DEPTH_MAX { Err(Unfit::Depth) } else { Ok(HEAD_BYTES_MAX + content(depth + 1)?) }
}

numbers! {
    i8: BYTE, i32::from;
    i16: SHORT, i32::from;
    i32: INT, i32::from;
    i64: LONG, java_hash::long;
    f32: FLOAT, java_hash::float;
    f64: DOUBLE, java_hash::double;
}
widened!(u16 as i32, u32 as i64, u64 as i64, usize as i64, isize as i64);
to_value!([](), |self, _, out| Ok(1), out.bytes(&[wire::NULL]), 0);
to_value!([] bool, |self, _, out|
    Ok(1), out.bytes(&[if *self { wire::TRUE } else { wire::FALSE }]), java_hash::boolean(*self));
// Always TEXT: no reader of these bytes gains enough from ASCII to pay for a pass over them.
to_value!([] str, |self, _, out|
    Ok(HEAD_BYTES_MAX + self.len()), out.sized(wire::TEXT, self.as_bytes()), java_hash::string(self));
to_value!(
    [][u8],
    |self, _, out| Ok(HEAD_BYTES_MAX + self.len()),
    out.sized(wire::BYTES, self),
    java_hash::bytes(self)
);
to_value!([T: ToValue] Option<T>, |self, depth, out|
    self.as_ref().map_or(Ok(1), |value| value.measure(depth)),
    match self {
        Some(value) => value.write(out),
        None => ().write(out),
    },
    self.as_ref().map_or(0, T::java_hash));
through! {
    [] String => |self| self.as_str();
    [] char => |self| self.encode_utf8(&mut [0; 4]);
    [] Vec<u8> => |self| self.as_slice();
    [const N: usize] [u8; N] => |self| self.as_slice();
    [T: ToValue] Vec<T> => |self| self.as_slice();
    [T: ToValue, const N: usize] [T; N] => |self| self.as_slice();
    [T: ToValue + ?Sized] &T => |self| **self;
    [T: ToValue + ?Sized] &mut T => |self| **self;
    [T: ToValue + ?Sized] Box<T> => |self| **self;
    [T: ToValue + ?Sized] Rc<T> => |self| **self;
    [T: ToValue + ?Sized] Arc<T> => |self| **self;
    [T: ToValue + ToOwned + ?Sized] Cow<'_, T> => |self| **self;
}
lists! {
    [T: ToValue] [T];
    [] super::List<'_>;
}
maps! {
    [K: ToValue, V: ToValue] BTreeMap<K, V>;
    [K: ToValue, V: ToValue, S] HashMap<K, V, S>;
    [] serde_json::Map<String, Json>;
    [] super::Map<'_>;
}

struct JavaChar(u16);
to_value!([] JavaChar, |self, _, out|
    Ok(3), out.tagged(wire::CHAR, &self.0.to_le_bytes()), self.0.into());

macro_rules! visit_value {
    ($value:expr, $($call:tt)*) => {
        match $value {
            Value::Null => ().$($call)*,
            Value::Bool(inner) => inner.$($call)*,
            Value::Byte(inner) => inner.$($call)*,
            Value::Short(inner) => inner.$($call)*,
            Value::Int(inner) => inner.$($call)*,
            Value::Long(inner) => inner.$($call)*,
            Value::Float(inner) => inner.$($call)*,
            Value::Double(inner) => inner.$($call)*,
            Value::Text(inner) => inner.$($call)*,
            Value::Bytes(inner) => inner.$($call)*,
            Value::List(inner) => inner.$($call)*,
            Value::Map(inner) => inner.$($call)*,
            Value::Char(inner) => JavaChar(*inner).$($call)*,
        }
    };
}

/// Whole numbers are `Long`s and the rest `Double`s, as stock's JSON parser makes them.
macro_rules! visit_json {
    ($json:expr, $($call:tt)*) => {
        match $json {
            Json::Null => ().$($call)*,
            Json::Bool(inner) => inner.$($call)*,
            Json::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(whole), _) => whole.$($call)*,
                (None, Some(too_large)) => too_large.$($call)*,
                (None, None) => number.as_f64().$($call)*,
            },
            Json::String(inner) => inner.$($call)*,
            Json::Array(inner) => inner.$($call)*,
            Json::Object(inner) => inner.$($call)*,
        }
    };
}

to_value!([] Value<'_>, |self, depth, out|
    visit_value!(self, measure(depth)),
    visit_value!(self, write(out)),
    visit_value!(self, java_hash()));
to_value!([] Json, |self, depth, out|
    visit_json!(self, measure(depth)),
    visit_json!(self, write(out)),
    visit_json!(self, java_hash()));

macro_rules! rows {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Values for $type {
            #[inline]
            fn field_count(&self) -> usize { self.len() }
            #[inline]
            fn measure_fields(&self, depth: u32) -> Size {
                self.iter().map(|field| field.measure(depth)).sum()
            }
            #[inline]
            fn write_fields(&self, out: &mut Writer<'_>) {
                self.iter().for_each(|field| field.write(out));
            }
            #[inline]
            fn field_hash(&self, position: usize) -> Option<i32> {
                self.iter().nth(position).map(|field| field.java_hash())
            }
        }
    )*};
}

rows! {
    [T: ToValue] [T];
    [T: ToValue] Vec<T>;
    [T: ToValue, const N: usize] [T; N];
    [] super::List<'_>;
}

impl<T: Values + ?Sized> Values for &T {
    #[inline]
    fn field_count(&self) -> usize {
        (**self).field_count()
    }
    #[inline]
    fn measure_fields(&self, depth: u32) -> Size {
        (**self).measure_fields(depth)
    }
    #[inline]
    fn write_fields(&self, out: &mut Writer<'_>) {
        (**self).write_fields(out);
    }
    #[inline]
    fn field_hash(&self, position: usize) -> Option<i32> {
        (**self).field_hash(position)
    }
}

/// A Rust tuple is a row of fields, and a list when it is itself a field.
macro_rules! encode_tuple {
    ($count:literal: $($position:tt $name:ident)*) => {
        impl<$($name: ToValue),*> Values for ($($name,)*) {
            #[inline]
            fn field_count(&self) -> usize { $count }
            #[inline]
            fn measure_fields(&self, depth: u32) -> Size { Ok(0 $(+ self.$position.measure(depth)?)*) }
            #[inline]
            fn write_fields(&self, out: &mut Writer<'_>) { $(self.$position.write(out);)* }
            #[inline]
            fn field_hash(&self, position: usize) -> Option<i32> {
                match position {
                    $($position => Some(self.$position.java_hash()),)*
                    _ => None,
                }
            }
        }
        to_value!([$($name: ToValue),*] ($($name,)*), |self, depth, out|
            measure_nested(depth, |depth| self.measure_fields(depth)),
            {
                out.counted(wire::LIST, $count);
                self.write_fields(out);
            },
            java_hash::list([$(self.$position.java_hash()),*]));
    };
}

macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!(1: 0 A);
        $implement!(2: 0 A 1 B);
        $implement!(3: 0 A 1 B 2 C);
        $implement!(4: 0 A 1 B 2 C 3 D);
        $implement!(5: 0 A 1 B 2 C 3 D 4 E);
        $implement!(6: 0 A 1 B 2 C 3 D 4 E 5 F);
        $implement!(7: 0 A 1 B 2 C 3 D 4 E 5 F 6 G);
        $implement!(8: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H);
        $implement!(9: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I);
        $implement!(10: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J);
        $implement!(11: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K);
        $implement!(12: 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
    };
}
pub(super) use for_each_tuple;

for_each_tuple!(encode_tuple);
