//! `localconfvalue`, and the defaults inside the `jstorm-core` jar.

use std::fs::File;
use std::io::Read;

use anyhow::Result;
use jstorm_common::conf::{Conf, Document, Layers, Value};
use jstorm_common::java_home::ApiJars;

use super::terminal;

pub fn run(key: &str, layers: &Layers) -> Result<()> {
    let mut conf = layers.as_written();
    if !conf.contains_key(key) {
        conf = defaults_in_jar(&layers.conf).unwrap_or_default();
    }
    terminal::print(format_args!("{key}: {}", conf.get(key).unwrap_or(&Value::Null)))
}

/// The bottom layer of every JVM's settings.
pub fn defaults_in_jar(conf: &Conf) -> Result<Conf> {
    let mut jar = zip::ZipArchive::new(File::open(ApiJars::find(conf)?.core)?)?;
    let mut text = Vec::new();
    jar.by_name("defaults.yaml")?.read_to_end(&mut text)?;
    Ok(Document::parse(&text, "defaults.yaml")?.conf)
}
