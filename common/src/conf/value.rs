//! One setting's value, in the types that Java code sees.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A conf value. `Int` and `Long` stay apart because user code casts to the boxed type.
///
/// `Display` prints Java's notation: `[a, b]`, `{key=value}`, `1.0E10`.
/// Serde keeps the variants, for our own files; plain JSON is [`Value::to_json`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(#[serde(with = "double_bits")] f64),
    String(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

/// JSON has no NaN or infinity, which YAML has.
mod double_bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(value.to_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(f64::from_bits)
    }
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// A whole number, also when written as text or as `30.0`.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Value::Int(number) => Some((*number).into()),
            Value::Long(number) => Some(*number),
            Value::Double(number) => Some(*number as i64).filter(|whole| *whole as f64 == *number),
            Value::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// Any number, also when written as text with Java's `d` or `f` suffix.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Int(number) => Some((*number).into()),
            Value::Long(number) => Some(*number as f64),
            Value::Double(number) => Some(*number),
            Value::String(text) => {
                let text = text.trim();
                text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse().ok()
            }
            _ => None,
        }
    }

    /// A boolean. As in Java, any text but `true` is false: stock's own defaults hold `false.`.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Value::Bool(flag) => Some(*flag),
            Value::String(text) => Some(text.trim().eq_ignore_ascii_case("true")),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The text of any single value, since a host or a name may look like a number.
    pub fn as_text(&self) -> Option<String> {
        match self {
            Value::Null | Value::List(_) | Value::Map(_) => None,
            scalar => Some(scalar.to_string()),
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Value>> {
        match self {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// Converts as stock's JSON parser does: every whole number becomes a `Long`.
    pub fn from_json(json: &serde_json::Value) -> Value {
        use serde_json::Value as Json;
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Value::Long(whole),
                None => number.as_f64().map_or(Value::Null, Value::Double),
            },
            Json::String(text) => Value::String(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(Value::from_json).collect()),
            Json::Object(entries) => Value::Map(
                entries.iter().map(|(key, value)| (key.clone(), Value::from_json(value))).collect(),
            ),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Value::Null => serde_json::Value::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Long(number) => (*number).into(),
            Value::Double(number) => (*number).into(),
            Value::String(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Value::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect()
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => out.write_str("null"),
            Value::Bool(flag) => write!(out, "{flag}"),
            Value::Int(number) => write!(out, "{number}"),
            Value::Long(number) => write!(out, "{number}"),
            Value::Double(number) => out.write_str(&java_double(*number)),
            Value::String(text) => out.write_str(text),
            Value::List(items) => {
                let items: Vec<_> = items.iter().map(Value::to_string).collect();
                write!(out, "[{}]", items.join(", "))
            }
            Value::Map(entries) => {
                let entries: Vec<_> =
                    entries.iter().map(|(key, value)| format!("{key}={value}")).collect();
                write!(out, "{{{}}}", entries.join(", "))
            }
        }
    }
}

/// `Double.toString`: plain between 10^-3 and 10^7, scientific outside.
fn java_double(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if number.is_nan() || number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let scientific = format!("{number:E}");
    if scientific.contains('.') { scientific } else { scientific.replace('E', ".0E") }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    bool => Bool, u16 => Int, i32 => Int, u32 => Long, i64 => Long, f64 => Double,
    &str => String, String => String, &String => String, BTreeMap<String, Value> => Map
);

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl From<&std::path::Path> for Value {
    fn from(path: &std::path::Path) -> Value {
        Value::String(path.to_string_lossy().into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_in_javas_notation() {
        let doubles = [0.05, 4096.0, 1e7, 1.5e-4, f64::NEG_INFINITY];
        assert_eq!(
            Value::from(doubles.to_vec()).to_string(),
            "[0.05, 4096.0, 1.0E7, 1.5E-4, -Infinity]"
        );
        let map = BTreeMap::from([("a".to_owned(), Value::Null), ("b".to_owned(), "x".into())]);
        assert_eq!(Value::Map(map).to_string(), "{a=null, b=x}");
    }

    #[test]
    fn serde_keeps_boxed_types() {
        let value = Value::List(vec![Value::Int(1), Value::Long(1), Value::Double(f64::INFINITY)]);
        let text = serde_json::to_string(&value).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
