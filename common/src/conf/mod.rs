//! Settings: `storm.yaml`, topology confs and the layers between them.
//!
//! ```
//! use jstorm_common::conf::Conf;
//!
//! let cluster = Conf::new().with("topology.workers", 1).with("topology.debug", false);
//! let conf = cluster.overlaid(&Conf::from_json(r#"{"topology.workers": "4"}"#)?);
//! assert_eq!(conf.int::<u32>("topology.workers")?, Some(4));
//! assert!(!conf.bool_or("topology.debug", true)?);
//! # Ok::<(), jstorm_common::conf::ConfError>(())
//! ```

mod layers;
pub mod secret_text;
mod secrets;
mod value;
mod yaml;

use std::collections::{BTreeMap, btree_map};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use layers::{HOME_PLACEHOLDER, Layers, read_settings_file};
pub use secrets::{MASK, is_secret, mask_component, mask_text, unmask_text};
pub use value::Value;
pub use yaml::Document;

#[derive(Debug, thiserror::Error)]
pub enum ConfError {
    #[error("{key} must be {expected}, but is {found}")]
    WrongType { key: String, expected: &'static str, found: String },
    #[error("{key} is not set; add it to storm.yaml")]
    Missing { key: String },
    #[error("the conf is not a JSON object: {0}")]
    Json(String),
    #[error("{file}:{line}: {cause}")]
    Syntax { file: String, line: usize, cause: String },
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: String },
    #[error("-c {0}: write the option as key=value")]
    Option(String),
}

type Result<T> = std::result::Result<T, ConfError>;

/// A map of settings. Getters read a null as unset, and name the key in their errors.
/// `Debug` masks secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Conf(BTreeMap<String, Value>);

impl Conf {
    pub fn new() -> Conf {
        Conf::default()
    }

    /// Parses a JSON object. Whole numbers become `Long`, as in stock.
    pub fn from_json(text: &str) -> Result<Conf> {
        let json =
            serde_json::from_str(text).map_err(|error| ConfError::Json(error.to_string()))?;
        match Value::from_json(&json) {
            Value::Map(entries) => Ok(Conf(entries)),
            _ => Err(ConfError::Json("it does not start with {".to_owned())),
        }
    }

    pub fn to_json(&self) -> String {
        let object = self.iter().map(|(key, value)| (key.clone(), value.to_json()));
        object.collect::<serde_json::Value>().to_string()
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Conf {
        self.set(key, value);
        self
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key)
    }

    /// Lays `upper` over this conf. Whole top-level keys are replaced, by a null too.
    pub fn overlay(&mut self, upper: &Conf) {
        self.0.extend(upper.0.clone());
    }

    #[must_use]
    pub fn overlaid(&self, upper: &Conf) -> Conf {
        let mut merged = self.clone();
        merged.overlay(upper);
        merged
    }

    /// Whether the key is present, even as a null.
    pub fn contains_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> btree_map::Iter<'_, String, Value> {
        self.0.iter()
    }

    pub fn as_map(&self) -> &BTreeMap<String, Value> {
        &self.0
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// A whole number that fits `T`.
    pub fn int<T: TryFrom<i64>>(&self, key: &str) -> Result<Option<T>> {
        self.typed(key, "a whole number in its range", whole)
    }

    pub fn int_or<T: TryFrom<i64>>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.int(key)?.unwrap_or(default))
    }

    pub fn float(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, "a number", Value::as_f64)
    }

    pub fn float_or(&self, key: &str, default: f64) -> Result<f64> {
        Ok(self.float(key)?.unwrap_or(default))
    }

    pub fn bool(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn bool_or(&self, key: &str, default: bool) -> Result<bool> {
        Ok(self.bool(key)?.unwrap_or(default))
    }

    pub fn string(&self, key: &str) -> Result<Option<String>> {
        self.typed(key, "a single value", Value::as_text)
    }

    pub fn string_or(&self, key: &str, default: &str) -> Result<String> {
        Ok(self.string(key)?.unwrap_or_else(|| default.to_owned()))
    }

    /// A path; empty text counts as unset.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        Ok(self.string(key)?.filter(|path| !path.is_empty()).map(PathBuf::from))
    }

    /// A time given in seconds. Fractions are allowed.
    pub fn secs(&self, key: &str) -> Result<Option<Duration>> {
        self.typed(key, "a number of seconds, 0 or more", |value| duration(value, 1.0))
    }

    pub fn secs_or(&self, key: &str, default: u64) -> Result<Duration> {
        Ok(self.secs(key)?.unwrap_or(Duration::from_secs(default)))
    }

    /// A time given in milliseconds.
    pub fn millis(&self, key: &str) -> Result<Option<Duration>> {
        self.typed(key, "a number of milliseconds, 0 or more", |value| duration(value, 1000.0))
    }

    pub fn millis_or(&self, key: &str, default: u64) -> Result<Duration> {
        Ok(self.millis(key)?.unwrap_or(Duration::from_millis(default)))
    }

    /// A list of texts, empty when unset. A single value counts as a list of one.
    pub fn strings(&self, key: &str) -> Result<Vec<String>> {
        let texts = self.typed(key, "a list of single values", |list| each(list, Value::as_text));
        Ok(texts?.unwrap_or_default())
    }

    /// As [`Self::strings`], with each text also split at its commas. Blank items are dropped.
    pub fn comma_list(&self, key: &str) -> Result<Vec<String>> {
        let texts = self.strings(key)?;
        let items = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
        Ok(items.filter(|item| !item.is_empty()).map(String::from).collect())
    }

    /// A list of whole numbers, empty when unset. A single value counts as a list of one.
    pub fn ints<T: TryFrom<i64>>(&self, key: &str) -> Result<Vec<T>> {
        let numbers = self.typed(key, "a list of whole numbers in range", |list| each(list, whole));
        Ok(numbers?.unwrap_or_default())
    }

    pub fn map(&self, key: &str) -> Result<Option<&BTreeMap<String, Value>>> {
        self.typed(key, "a map", Value::as_map)
    }

    /// Insists on a key: `conf.require("nimbus.thrift.port", Conf::int::<u16>)`.
    pub fn require<'a, T>(
        &'a self,
        key: &str,
        getter: impl FnOnce(&'a Conf, &str) -> Result<Option<T>>,
    ) -> Result<T> {
        getter(self, key)?.ok_or_else(|| ConfError::Missing { key: key.to_owned() })
    }

    /// Reads a key through `convert`, which returns `None` for what is not `expected`.
    pub fn typed<'a, T>(
        &'a self,
        key: &str,
        expected: &'static str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        convert(value).map(Some).ok_or_else(|| ConfError::WrongType {
            key: key.to_owned(),
            expected,
            found: secrets::quotable(key, value),
        })
    }
}

fn whole<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    value.as_i64()?.try_into().ok()
}

/// Times are capped at a century, so that adding one to a clock cannot overflow.
fn duration(value: &Value, units_per_second: f64) -> Option<Duration> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    let time = Duration::try_from_secs_f64(value.as_f64()? / units_per_second).ok()?;
    Some(time.min(CENTURY))
}

fn each<T>(list: &Value, convert: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    list.as_list().unwrap_or(std::slice::from_ref(list)).iter().map(convert).collect()
}

impl fmt::Debug for Conf {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.masked().0.fmt(out)
    }
}

impl From<BTreeMap<String, Value>> for Conf {
    fn from(entries: BTreeMap<String, Value>) -> Conf {
        Conf(entries)
    }
}

impl From<Conf> for Value {
    fn from(conf: Conf) -> Value {
        Value::Map(conf.0)
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Conf {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Conf {
        Conf(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl IntoIterator for Conf {
    type Item = (String, Value);
    type IntoIter = btree_map::IntoIter<String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Conf {
    type Item = (&'a String, &'a Value);
    type IntoIter = btree_map::Iter<'a, String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn getters_accept_numbers_as_text_and_name_the_key() {
        let conf = Conf::new()
            .with("port", "6800")
            .with("rate", "1.0d")
            .with("ports", vec![Value::Int(1), "2".into()])
            .with("big", 70_000);
        assert_eq!(conf.int::<u16>("port").unwrap(), Some(6800));
        assert_eq!(conf.float("rate").unwrap(), Some(1.0));
        assert_eq!(conf.ints::<u16>("ports").unwrap(), [1, 2]);
        assert_eq!(
            conf.int::<u16>("big").unwrap_err().to_string(),
            "big must be a whole number in its range, but is 70000"
        );
    }

    #[test]
    fn a_null_in_an_upper_layer_unsets_the_key() {
        let lower = Conf::new().with("a", 1).with("b", 2);
        let merged = lower.overlaid(&Conf::from_json(r#"{"a": null, "b": 3}"#).unwrap());
        assert_eq!((merged.get("a"), merged.get("b")), (None, Some(&Value::Long(3))));
    }
}
