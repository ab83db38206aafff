//! The settings files that `rebalance`, `restart` and `update_topology` send.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use java_properties::PropertiesIter;
use jstorm_common::conf::{Conf, Document, read_settings_file};

/// YAML by its name, and otherwise Java properties, whose values are all text.
pub fn read(file: &Path) -> Result<Conf> {
    let name = file.to_string_lossy();
    if ["yaml", ".yml", ".json"].iter().any(|ending| name.to_lowercase().ends_with(ending)) {
        let document = Document::read(file)?;
        document.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        return Ok(document.conf);
    }
    let mut conf = Conf::new();
    PropertiesIter::new_with_encoding(&read_settings_file(file)?[..], encoding_rs::UTF_8)
        .read_into(|key, value| conf.set(key, value))
        .map_err(|error| anyhow!("{name}: {error}"))?;
    let garbled = conf.to_json().contains(char::REPLACEMENT_CHARACTER);
    ensure!(!garbled, "{name} is not UTF-8 text; save the file as UTF-8");
    Ok(conf)
}
