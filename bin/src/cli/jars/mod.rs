//! Jars on this host: JStorm's, which every JVM that we start runs against, and the user's.

pub mod fetch;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jstorm_common::conf::{Conf, Document};
use jstorm_common::java_home::ApiJars;

use super::arguments::Arguments;

/// The logging of the JVMs that verbs start.
pub const LOGBACK_XML: &str = include_str!("logback.xml");

pub fn ensure_is_jar(jar: &Path) -> Result<()> {
    let file = File::open(jar).with_context(|| format!("cannot read {}", jar.display()))?;
    let archive = zip::ZipArchive::new(BufReader::new(file));
    archive.map(drop).map_err(|_| anyhow!("{} is not a jar; build or copy it again", jar.display()))
}

/// `entries`, then JStorm's jars less `--exclude-jars`, then `--include-jars`.
pub fn class_path(mut entries: Vec<PathBuf>, arguments: &Arguments, conf: &Conf) -> Result<String> {
    let is_excluded = |jar: &PathBuf| {
        let name = jar.file_name().unwrap_or_default().to_string_lossy();
        arguments.exclude_jars.iter().any(|word| !word.is_empty() && name.contains(word))
    };
    entries.extend(ApiJars::find(conf)?.jars.into_iter().filter(|jar| !is_excluded(jar)));
    entries.extend(arguments.include_jars.iter().cloned());
    let joined =
        std::env::join_paths(entries).context("a class path cannot hold a path with `:`")?;
    Ok(joined.to_string_lossy().into_owned())
}

/// The defaults inside `jstorm-core`: the bottom layer of every JVM's settings.
pub fn defaults(conf: &Conf) -> Result<Conf> {
    let mut jar = zip::ZipArchive::new(File::open(ApiJars::find(conf)?.core)?)?;
    let mut text = Vec::new();
    jar.by_name("defaults.yaml")?.read_to_end(&mut text)?;
    Ok(Document::parse(&text, "defaults.yaml")?.conf)
}
