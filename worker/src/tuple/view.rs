//! A tuple as a Rust component sees it.
#![warn(missing_docs)]

use std::any::type_name;
use std::fmt;
use std::sync::Arc;

use jstorm_common::cluster::TaskId;

use super::decode::{FromValue, FromValues, Sealed};
use super::record::Record;
use super::value::{List, Value};
use super::wire::{Malformed, Reader};
use crate::engine::Component;
use crate::spelling::suggest;

/// A value is shown in an error up to this many characters.
const SHOWN_CHARS_MAX: usize = 80;

/// The names that all tuples of one stream share.
#[derive(Debug, PartialEq, Eq)]
pub struct Schema {
    pub(crate) component: String,
    pub(crate) stream: String,
    pub(crate) fields: Vec<String>,
}

impl Schema {
    pub(crate) fn all_of(component: &Component) -> Vec<Arc<Self>> {
        let schema = |stream: &crate::engine::Stream| Self {
            component: component.name.clone(),
            stream: stream.name.clone(),
            fields: stream.fields.clone(),
        };
        component.streams.iter().map(schema).map(Arc::new).collect()
    }
}

/// A list of named values, read in place from the batch it came in.
///
/// Reading a `&str` or `&[u8]` copies nothing. To keep the whole tuple past the call that gave
/// it, use [`Tuple::to_owned`].
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    schema: &'a Arc<Schema>,
    source: TaskId,
    count: usize,
    bytes: &'a [u8],
}

/// A [`Tuple`] that owns its bytes.
#[derive(Clone)]
pub struct OwnedTuple {
    schema: Arc<Schema>,
    source: TaskId,
    count: usize,
    bytes: Box<[u8]>,
}

/// A field could not be read as asked. The message names the field, its stream and what it holds.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FieldError(Box<str>);

/// Names a field: its name as a `&str`, or its position as a `usize`.
pub trait Field: Copy + fmt::Display {
    #[doc(hidden)]
    fn position(self, names: &[String], _: Sealed) -> Option<usize>;
}

impl Field for usize {
    #[inline]
    fn position(self, _: &[String], _: Sealed) -> Option<usize> {
        Some(self)
    }
}

impl Field for &str {
    #[inline(always)]
    fn position(self, names: &[String], _: Sealed) -> Option<usize> {
        names.iter().position(|name| name == self)
    }
}

impl<'a> Tuple<'a> {
    #[inline]
    pub(crate) fn new(schema: &'a Arc<Schema>, source: TaskId, record: &Record<'a>) -> Self {
        Self::from_parts(schema, source, record.count, record.values)
    }

    #[inline]
    pub(super) fn from_parts(
        schema: &'a Arc<Schema>,
        source: TaskId,
        count: usize,
        bytes: &'a [u8],
    ) -> Self {
        Self { schema, source, count, bytes }
    }

    /// Reads one field, by name or position: `input.get::<&str>("word")?`.
    #[inline(always)]
    pub fn get<T: FromValue<'a>>(&self, field: impl Field) -> Result<T, FieldError> {
        let position = field.position(&self.schema.fields, Sealed);
        let Some(position) = position.filter(|&position| position < self.count) else {
            return Err(self.no_field(field.to_string()));
        };
        match self.value_at(position).map(T::from_value) {
            Ok(Ok(value)) => Ok(value),
            _ => Err(self.not_a(Some(position), type_name::<T>())),
        }
    }

    /// Reads all fields at once: `let (word, count): (&str, u64) = input.values()?`.
    #[inline]
    pub fn values<T: FromValues<'a>>(&self) -> Result<T, FieldError> {
        let mut reader = Reader(self.bytes);
        match T::from_values(|| Value::read(&mut reader, 0).ok(), Sealed) {
            Ok(values) if self.count == T::COUNT => Ok(values),
            _ => Err(self.not_a(None, type_name::<T>())),
        }
    }

    /// All fields, whatever their types. Emitting the list passes the tuple on.
    pub fn list(&self) -> Result<List<'a>, FieldError> {
        self.read_list().map_err(|_| self.not_a(None, "a list"))
    }

    /// The names of the fields, as their stream declares them.
    pub fn fields(&self) -> &'a [String] {
        &self.schema.fields
    }

    /// The id of the component that emitted the tuple.
    pub fn source_component(&self) -> &'a str {
        &self.schema.component
    }

    /// The stream that it was emitted on.
    pub fn source_stream(&self) -> &'a str {
        &self.schema.stream
    }

    /// The task that emitted it.
    pub fn source_task(&self) -> TaskId {
        self.source
    }

    /// Copies the tuple. This does not delay its ack; `Output::hold` does.
    pub fn to_owned(&self) -> OwnedTuple {
        let Self { schema, source, count, bytes } = *self;
        OwnedTuple { schema: schema.clone(), source, count, bytes: bytes.into() }
    }

    #[inline(always)]
    fn value_at(&self, position: usize) -> Result<Value<'a>, Malformed> {
        let mut reader = Reader(self.bytes);
        if position > 0 {
            let mut skipping = reader;
            List::read(position, &mut skipping, 0)?;
            reader = skipping;
        }
        Value::read(&mut reader, 0)
    }

    fn read_list(&self) -> Result<List<'a>, Malformed> {
        List::read(self.count, &mut Reader(self.bytes), 0)
    }

    fn origin(&self) -> String {
        format!("stream \"{}\" of \"{}\"", self.schema.stream, self.schema.component)
    }

    #[cold]
    fn no_field(&self, field: String) -> FieldError {
        let advice = match self.fields() {
            names if names.contains(&field) || field.parse::<usize>().is_ok() => {
                format!("this tuple has {} values", self.count)
            }
            names => suggest(&field, names),
        };
        FieldError(format!("{} has no field \"{field}\"; {advice}", self.origin()).into())
    }

    #[cold]
    fn not_a(&self, position: Option<usize>, wanted: &str) -> FieldError {
        let (what, found) = match position {
            Some(position) => {
                let name = self.fields().get(position).cloned().unwrap_or(position.to_string());
                (format!("field \"{name}\""), self.value_at(position))
            }
            None => ("a tuple".to_owned(), self.read_list().map(Value::List)),
        };
        let found = found.map_or_else(
            |malformed| malformed.to_string(),
            |value| format!("it is {:.SHOWN_CHARS_MAX$}", value.to_json().to_string()),
        );
        FieldError(format!("cannot read {what} of {} as {wanted}: {found}", self.origin()).into())
    }
}

impl OwnedTuple {
    /// Borrows the tuple, to read it.
    pub fn as_tuple(&self) -> Tuple<'_> {
        Tuple::from_parts(&self.schema, self.source, self.count, &self.bytes)
    }

    /// The same as [`Tuple::get`].
    pub fn get<'a, T: FromValue<'a>>(&'a self, field: impl Field) -> Result<T, FieldError> {
        self.as_tuple().get(field)
    }

    /// The same as [`Tuple::values`].
    pub fn values<'a, T: FromValues<'a>>(&'a self) -> Result<T, FieldError> {
        self.as_tuple().values()
    }
}

impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{} ", self.schema.component, self.schema.stream)?;
        match self.read_list() {
            Ok(list) => write!(out, "{}", Value::List(list)),
            Err(malformed) => write!(out, "({malformed})"),
        }
    }
}

impl fmt::Debug for OwnedTuple {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_tuple().fmt(out)
    }
}
