//! Settings, read as the types a component wants.
#![warn(missing_docs)]

use std::any::type_name;

use anyhow::{Context, Result, anyhow};
use jstorm_common::conf::{Conf, MASK, is_secret};
use serde::de::DeserializeOwned;

/// A task's settings: the cluster's, under the topology's, under its component's.
///
/// A value reads as any type that `serde` can deserialize. Text reads as the number or boolean
/// that it spells, and the other way round. A null counts as unset.
#[derive(Debug, Clone)]
pub struct Config(pub(super) Conf);

impl Config {
    /// The value, or `None` if it is unset. A value of another type is an error.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        let respelled = || {
            let text = value.as_text()?;
            serde_json::from_value(text.as_str().into())
                .or_else(|_| serde_json::from_str(&text))
                .ok()
        };
        serde_json::from_value(value.to_json()).map(Some).or_else(|error| {
            respelled().map(Some).ok_or_else(|| {
                // serde's message quotes the value, whose own keys may be secret too.
                let hidden = is_secret(key) || self.0.masked().get(key) != Some(value);
                let cause = if hidden { MASK.to_owned() } else { error.to_string() };
                anyhow!("the setting {key} is not a {}: {cause}", type_name::<T>())
            })
        })
    }

    /// The value, or `default` if it is unset.
    pub fn get_or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    /// The value, or an error if it is unset.
    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.with_context(|| {
            format!(
                "the setting {key} is missing; set it on the builder, or submit with -c {key}=VALUE"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_the_type_asked_for_and_errors_name_the_key() {
        let json =
            r#"{"n": "12", "code": 7, "ports": [1, 2], "db.password": "hunter2", "off": null}"#;
        let config = Config(Conf::from_json(json).unwrap());
        assert_eq!(config.require::<u8>("n").unwrap(), 12);
        assert_eq!(config.require::<String>("code").unwrap(), "7");
        assert_eq!(config.require::<Vec<u16>>("ports").unwrap(), [1, 2]);
        assert_eq!(config.get_or("off", 3).unwrap(), 3);
        let error = |key| config.require::<bool>(key).unwrap_err().to_string();
        assert!(error("n").starts_with("the setting n is not a bool"));
        assert!(error("off").contains("-c off=VALUE"));
        assert!(!error("db.password").contains("hunter2"));
    }
}
