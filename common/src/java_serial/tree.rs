//! A Java object graph as plain data.

use std::fmt;
use std::sync::Arc;

use super::classes::Class;
use super::{Error, FromJava, Result};

/// A value of a stream. Clones share their contents, as references in the stream do.
#[derive(Clone, Debug, PartialEq)]
pub enum Java {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    String(Arc<str>),
    Enum(&'static Class, Arc<str>),
    /// Written as an `ArrayList`.
    List(Arc<[Java]>),
    /// Written as a `HashSet`.
    Set(Arc<[Java]>),
    /// Written as a `HashMap`.
    Map(Arc<[(Java, Java)]>),
    /// Written as a `TreeMap`, which trusts that the keys are in order.
    SortedMap(Arc<[(Java, Java)]>),
    Object(Arc<Object>),
    /// A generated struct, in Thrift's compact protocol.
    Thrift(&'static Class, Arc<[u8]>),
}

/// An instance with the fields of its class and of its parents.
#[derive(Debug, PartialEq)]
pub struct Object {
    pub(super) class: &'static Class,
    pub(super) fields: Vec<(Arc<str>, Java)>,
}

impl Java {
    pub fn object<const N: usize>(class: &'static Class, fields: [(&str, Java); N]) -> Java {
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Java::Object(Arc::new(Object { class, fields }))
    }

    pub fn as_object(&self, class: &'static Class) -> Result<&Object> {
        match self {
            Java::Object(object) if object.class.name == class.name => Ok(object),
            other => Err(other.is_not(class.simple_name())),
        }
    }

    /// The constant among `constants` that this enum value names.
    pub fn as_constant<T: Copy>(&self, constants: &[T], name: fn(T) -> &'static str) -> Result<T> {
        let Java::Enum(class, found) = self else { return Err(self.is_not("an enum")) };
        let constant = constants.iter().copied().find(|constant| name(*constant) == &**found);
        constant
            .ok_or_else(|| Error::Mismatch(format!("unknown {} {found:?}", class.simple_name())))
    }

    pub(super) fn is_not(&self, expected: &str) -> Error {
        let found = match self {
            Java::Null => "null",
            Java::Bool(_) => "Boolean",
            Java::Int(_) => "Integer",
            Java::Long(_) => "Long",
            Java::Double(_) => "Double",
            Java::String(_) => "String",
            Java::List(_) => "List",
            Java::Set(_) => "Set",
            Java::Map(_) | Java::SortedMap(_) => "Map",
            Java::Object(object) => object.class.simple_name(),
            Java::Enum(class, _) | Java::Thrift(class, _) => class.simple_name(),
        };
        Error::Mismatch(format!("expected {expected}, found {found}"))
    }
}

impl Object {
    /// A field that the writer's version of the class lacked reads as null, as in Java.
    pub fn get<T: FromJava>(&self, name: &str) -> Result<T> {
        T::from_java(self.field(name)).map_err(|cause| {
            Error::Mismatch(format!("{}.{name}: {cause}", self.class.simple_name()))
        })
    }

    pub fn get_or_default<T: FromJava + Default>(&self, name: &str) -> Result<T> {
        self.get::<Option<T>>(name).map(Option::unwrap_or_default)
    }

    pub(super) fn field(&self, name: &str) -> &Java {
        let found = self.fields.iter().find(|(field, _)| &**field == name);
        found.map_or(&Java::Null, |(_, value)| value)
    }
}

/// Java's notation: `Class{field=[1, 2]}`.
impl fmt::Display for Java {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn pairs(entries: &[(impl fmt::Display, Java)]) -> String {
            let entries = entries.iter().map(|(key, value)| format!("{key}={value}"));
            entries.collect::<Vec<_>>().join(", ")
        }
        match self {
            Java::Null => out.write_str("null"),
            Java::Bool(flag) => flag.fmt(out),
            Java::Int(number) => number.fmt(out),
            Java::Long(number) => number.fmt(out),
            Java::Double(number) => write!(out, "{number:?}"),
            Java::String(text) | Java::Enum(_, text) => out.write_str(text),
            Java::List(items) | Java::Set(items) => {
                write!(
                    out,
                    "[{}]",
                    items.iter().map(Java::to_string).collect::<Vec<_>>().join(", ")
                )
            }
            Java::Map(entries) | Java::SortedMap(entries) => write!(out, "{{{}}}", pairs(entries)),
            Java::Object(object) => {
                write!(out, "{}{{{}}}", object.class.simple_name(), pairs(&object.fields))
            }
            Java::Thrift(class, bytes) => match super::thrift_structs::describe(self) {
                Some(text) => out.write_str(&text),
                None => write!(out, "{}({} bytes)", class.simple_name(), bytes.len()),
            },
        }
    }
}
