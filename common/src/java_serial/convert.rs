//! Between Rust's types and [`Java`] values.

use std::collections::{BTreeMap, BTreeSet};

use super::{Error, Java, Result};
use crate::conf::{Conf, Value};

pub trait ToJava {
    fn to_java(&self) -> Java;
}

pub trait FromJava: Sized {
    fn from_java(java: &Java) -> Result<Self>;
}

impl ToJava for Java {
    fn to_java(&self) -> Java {
        self.clone()
    }
}

impl FromJava for Java {
    fn from_java(java: &Java) -> Result<Java> {
        Ok(java.clone())
    }
}

macro_rules! scalars {
    ($($rust:ty => $variant:ident),*) => {$(
        impl ToJava for $rust {
            fn to_java(&self) -> Java {
                Java::$variant(*self)
            }
        }

        impl FromJava for $rust {
            fn from_java(java: &Java) -> Result<$rust> {
                match java {
                    Java::$variant(value) => Ok(*value),
                    other => Err(other.is_not(stringify!($variant))),
                }
            }
        }
    )*};
}

scalars!(bool => Bool, i32 => Int, i64 => Long);

impl ToJava for u16 {
    fn to_java(&self) -> Java {
        Java::Int((*self).into())
    }
}

impl FromJava for u16 {
    fn from_java(java: &Java) -> Result<u16> {
        let number = i32::from_java(java)?;
        number.try_into().map_err(|_| Error::Mismatch(format!("{number} is not a port")))
    }
}

impl ToJava for str {
    fn to_java(&self) -> Java {
        Java::String(self.into())
    }
}

impl ToJava for String {
    fn to_java(&self) -> Java {
        self.as_str().to_java()
    }
}

impl FromJava for String {
    fn from_java(java: &Java) -> Result<String> {
        match java {
            Java::String(text) => Ok(text.to_string()),
            other => Err(other.is_not("String")),
        }
    }
}

impl<T: ToJava> ToJava for Option<T> {
    fn to_java(&self) -> Java {
        self.as_ref().map_or(Java::Null, T::to_java)
    }
}

impl<T: FromJava> FromJava for Option<T> {
    fn from_java(java: &Java) -> Result<Option<T>> {
        match java {
            Java::Null => Ok(None),
            present => T::from_java(present).map(Some),
        }
    }
}

impl<T: ToJava> ToJava for [T] {
    fn to_java(&self) -> Java {
        Java::List(self.iter().map(T::to_java).collect())
    }
}

impl<T: ToJava> ToJava for Vec<T> {
    fn to_java(&self) -> Java {
        self.as_slice().to_java()
    }
}

impl<T: FromJava> FromJava for Vec<T> {
    fn from_java(java: &Java) -> Result<Vec<T>> {
        match java {
            Java::List(items) | Java::Set(items) => items.iter().map(T::from_java).collect(),
            other => Err(other.is_not("Collection")),
        }
    }
}

impl<T: ToJava> ToJava for BTreeSet<T> {
    fn to_java(&self) -> Java {
        Java::Set(self.iter().map(T::to_java).collect())
    }
}

impl<T: FromJava + Ord> FromJava for BTreeSet<T> {
    fn from_java(java: &Java) -> Result<BTreeSet<T>> {
        Vec::from_java(java).map(BTreeSet::from_iter)
    }
}

impl<K: ToJava, V: ToJava> ToJava for BTreeMap<K, V> {
    fn to_java(&self) -> Java {
        Java::Map(self.iter().map(|(key, value)| (key.to_java(), value.to_java())).collect())
    }
}

impl Java {
    /// A `TreeMap`. Only integer keys are offered, since Java orders strings differently.
    pub fn tree_map(map: &BTreeMap<i32, impl ToJava>) -> Java {
        Java::SortedMap(map.iter().map(|(key, value)| (key.to_java(), value.to_java())).collect())
    }

    fn entries(&self) -> Result<&[(Java, Java)]> {
        match self {
            Java::Map(entries) | Java::SortedMap(entries) => Ok(entries),
            other => Err(other.is_not("Map")),
        }
    }
}

impl<K: FromJava + Ord, V: FromJava> FromJava for BTreeMap<K, V> {
    fn from_java(java: &Java) -> Result<BTreeMap<K, V>> {
        let entry = |(key, value): &(Java, Java)| Ok((K::from_java(key)?, V::from_java(value)?));
        java.entries()?.iter().map(entry).collect()
    }
}

impl ToJava for Value {
    fn to_java(&self) -> Java {
        match self {
            Value::Null => Java::Null,
            Value::Bool(flag) => Java::Bool(*flag),
            Value::Int(number) => Java::Int(*number),
            Value::Long(number) => Java::Long(*number),
            Value::Double(number) => Java::Double(*number),
            Value::String(text) => text.to_java(),
            Value::List(items) => items.to_java(),
            Value::Map(entries) => entries.to_java(),
        }
    }
}

impl FromJava for Value {
    fn from_java(java: &Java) -> Result<Value> {
        Ok(match java {
            Java::Null => Value::Null,
            Java::Bool(flag) => Value::Bool(*flag),
            Java::Int(number) => Value::Int(*number),
            Java::Long(number) => Value::Long(*number),
            Java::Double(number) => Value::Double(*number),
            Java::String(text) | Java::Enum(_, text) => Value::String(text.to_string()),
            Java::List(_) | Java::Set(_) => Value::List(Vec::from_java(java)?),
            Java::Map(_) | Java::SortedMap(_) => Conf::from_java(java)?.into(),
            Java::Object(_) | Java::Thrift(..) => return Err(java.is_not("a conf value")),
        })
    }
}

impl ToJava for Conf {
    fn to_java(&self) -> Java {
        self.as_map().to_java()
    }
}

impl FromJava for Conf {
    /// YAML allows keys that are not strings. They become their text.
    fn from_java(java: &Java) -> Result<Conf> {
        let entry = |(key, value): &(Java, Java)| Ok((key.to_string(), Value::from_java(value)?));
        java.entries()?.iter().map(entry).collect()
    }
}
