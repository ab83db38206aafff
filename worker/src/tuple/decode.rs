//! From a tuple's values to Rust types.
#![warn(missing_docs)]

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::encode::for_each_tuple;
use super::value::{List, Value};

/// A value is not of the type that was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the value has another type")]
pub struct TypeMismatch;

/// A type that a field can be read as. `&str`, `&[u8]` and [`Value`] borrow from the tuple.
///
/// An integer reads as any integer type that holds it, and as `f64` if that is exact.
pub trait FromValue<'a>: Sized {
    /// Converts the value, or refuses it.
    fn from_value(value: Value<'a>) -> Result<Self, TypeMismatch>;
}

/// A Rust tuple or array that all the fields can be read as at once. Only this crate can implement it.
pub trait FromValues<'a>: Sized {
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    fn from_values(
        next: impl FnMut() -> Option<Value<'a>>,
        _: Sealed,
    ) -> Result<Self, TypeMismatch>;
}

pub struct Sealed;

macro_rules! from_value {
    ($([$($generics:tt)*] $type:ty { $($pattern:pat => $result:expr,)* })*) => {$(
        impl<'a, $($generics)*> FromValue<'a> for $type {
            #[inline]
            fn from_value(value: Value<'a>) -> Result<Self, TypeMismatch> {
                #[allow(unreachable_patterns)]
                match value {
                    $($pattern => $result,)*
                    _ => Err(TypeMismatch),
                }
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        from_value!([] $type { other => i64::from_value(other)?.try_into().map_err(|_| TypeMismatch), });
    )*};
}

integers!(i8, i16, i32, isize, u16, u32, u64, usize);
from_value! {
    [] Value<'a> { any => Ok(any), }
    [] serde_json::Value { any => Ok(any.to_json()), }
    [] bool { Value::Bool(flag) => Ok(flag), }
    [] i64 {
        Value::Long(number) => Ok(number),
        Value::Int(number) => Ok(number.into()),
        Value::Short(number) => Ok(number.into()),
        Value::Byte(number) => Ok(number.into()),
    }
    [] f64 {
        Value::Double(number) => Ok(number),
        Value::Float(number) => Ok(number.into()),
        other => match i64::from_value(other)? {
            whole if whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Ok(whole as f64),
            _ => Err(TypeMismatch),
        },
    }
    [] f32 { other => f64::from_value(other).map(|number| number as f32), }
    [] char {
        Value::Text(text) => text.parse().map_err(|_| TypeMismatch),
        Value::Char(unit) => char::from_u32(unit.into()).ok_or(TypeMismatch),
    }
    [] &'a str { Value::Text(text) => Ok(text), }
    [] String { Value::Text(text) => Ok(text.to_owned()), }
    [] &'a [u8] { Value::Bytes(bytes) => Ok(bytes), }
    [] Vec<u8> { Value::Bytes(bytes) => Ok(bytes.to_vec()), }
    [const N: usize] [u8; N] { Value::Bytes(bytes) => bytes.try_into().map_err(|_| TypeMismatch), }
    [T: FromValue<'a>, const N: usize] [T; N] { Value::List(list) => from_list(list), }
    [T: FromValue<'a>] Option<T> {
        Value::Null => Ok(None),
        other => T::from_value(other).map(Some),
    }
    [T: FromValue<'a>] Vec<T> { Value::List(list) => list.iter().map(T::from_value).collect(), }
    [K: FromValue<'a> + Ord, V: FromValue<'a>] BTreeMap<K, V> {
        Value::Map(map) => map.iter().map(entry).collect(),
    }
    [K: FromValue<'a> + Eq + Hash, V: FromValue<'a>, S: BuildHasher + Default] HashMap<K, V, S> {
        Value::Map(map) => map.iter().map(entry).collect(),
    }
}

fn entry<'a, K: FromValue<'a>, V: FromValue<'a>>(
    (key, value): (Value<'a>, Value<'a>),
) -> Result<(K, V), TypeMismatch> {
    Ok((K::from_value(key)?, V::from_value(value)?))
}

#[inline]
fn from_list<'a, T: FromValues<'a>>(list: List<'a>) -> Result<T, TypeMismatch> {
    let mut items = list.iter();
    if list.len() == T::COUNT { T::from_values(|| items.next(), Sealed) } else { Err(TypeMismatch) }
}

impl<'a, T: FromValue<'a>, const N: usize> FromValues<'a> for [T; N] {
    const COUNT: usize = N;

    #[inline]
    fn from_values(
        mut next: impl FnMut() -> Option<Value<'a>>,
        _: Sealed,
    ) -> Result<Self, TypeMismatch> {
        let items: [_; N] = std::array::from_fn(|_| T::from_value(next()?).ok());
        let complete = items.iter().all(Option::is_some);
        complete.then(|| items.map(|item| item.expect("all are there"))).ok_or(TypeMismatch)
    }
}

macro_rules! decode_tuple {
    ($count:literal: $($position:tt $name:ident)*) => {
        impl<'a, $($name: FromValue<'a>),*> FromValues<'a> for ($($name,)*) {
            const COUNT: usize = $count;

            #[inline]
            fn from_values(
                mut next: impl FnMut() -> Option<Value<'a>>,
                _: Sealed,
            ) -> Result<Self, TypeMismatch> {
                Ok(($($name::from_value(next().ok_or(TypeMismatch)?)?,)*))
            }
        }
        from_value!([$($name: FromValue<'a>),*] ($($name,)*) {
            Value::List(list) => from_list(list),
        });
    };
}

for_each_tuple!(decode_tuple);
