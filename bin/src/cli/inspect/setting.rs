//! `localconfvalue`: one setting, as a JVM on this host would see it.

use anyhow::Result;
use jstorm_common::conf::{Layers, Value};

use crate::cli::{jars, terminal};

pub fn run(key: &str, layers: &Layers) -> Result<()> {
    let mut conf = layers.as_written();
    if !conf.contains_key(key) {
        conf = jars::defaults(&layers.conf).unwrap_or_default();
    }
    terminal::print(format_args!("{key}: {}", conf.get(key).unwrap_or(&Value::Null)))
}
