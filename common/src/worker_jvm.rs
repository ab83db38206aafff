//! What a worker's JVM is given on either runtime: heap, options, logging and class path.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cluster::{WorkerSlot, topology_name};
use crate::conf::Conf;
use crate::launch::Launch;
use crate::local::files;

const GIB: i64 = 1 << 30;
const START_HEAP_BYTES_MIN: i64 = 128 << 20;

pub struct WorkerJvm<'a> {
    launch: &'a Launch,
    slot: &'a WorkerSlot,
    /// The topology's over the supervisor's.
    pub conf: Conf,
    pub conf_dir: PathBuf,
}

/// Sizes are in bytes.
pub struct Heap {
    pub start: i64,
    pub max: i64,
    pub collector_threads: i64,
}

impl<'a> WorkerJvm<'a> {
    pub fn new(launch: &'a Launch, slot: &'a WorkerSlot, topology_conf: &Conf) -> Result<Self> {
        // Not from the topology's conf, which cannot know this host's folders.
        let conf_dir =
            launch.conf.path("jstorm.conf.dir")?.unwrap_or_else(|| launch.home().join("conf"));
        Ok(Self { launch, slot, conf: launch.conf.overlaid(topology_conf), conf_dir })
    }

    pub fn heap(&self) -> Result<Heap> {
        let configured = self.conf.int_or("worker.memory.size", 2 * GIB)?;
        let max = Some(self.slot.memory_bytes).filter(|it| *it > 0).unwrap_or(configured);
        let start = self.conf.int::<i64>("worker.memory.min.size")?;
        let start = start.filter(|start| *start > START_HEAP_BYTES_MIN && *start <= configured);
        let collector_threads = if max / GIB > 4 { max / GIB * 3 / 2 } else { 4 };
        Ok(Heap { start: start.unwrap_or(configured).min(max), max, collector_threads })
    }

    /// The topology's options or else the cluster's or else `defaults`, then the slot's.
    pub fn user_options(&self, defaults: &str) -> Result<Vec<String>> {
        let chosen = match self.conf.string("topology.worker.childopts")? {
            Some(chosen) => chosen,
            None => self.conf.string_or("worker.gc.childopts", defaults)?,
        };
        let own = self.slot.jvm.as_deref().unwrap_or_default();
        let words = chosen.split_whitespace().chain(own.split_whitespace());
        let mut options: Vec<_> = words.map(|it| self.launch.expand(it)).collect();
        if let Some(path) = self.text("java.library.path")? {
            options.push(format!("-Djava.library.path={}", self.launch.expand(&path)));
        }
        Ok(options)
    }

    /// `topology.classpath`, the uploaded libraries and the topology's jar.
    pub fn user_path(&self) -> Result<Vec<PathBuf>> {
        let entries = self.launch.topology_dir().class_path(&self.conf)?;
        Ok(entries.iter().map(|it| self.launch.expand(&it.to_string_lossy()).into()).collect())
    }

    /// Whether the user's path stays off the class path, for a loader of its own.
    pub fn has_own_class_loader(&self) -> Result<bool> {
        Ok(self.conf.bool_or("topology.enable.classloader", false)?)
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(self.conf.string(key)?.filter(|text| !text.trim().is_empty()))
    }

    pub fn log_options(&self) -> Result<Vec<String>> {
        let launch = self.launch;
        let log_file = launch.log_file(".log");
        let logback = match self.text("user.defined.logback.conf")? {
            Some(chosen) => self.launch.expand(&chosen),
            None => self.logback_file()?.to_string_lossy().into_owned(),
        };
        let mut options = vec![
            format!("-Djstorm.log.dir={}", launch.log_dir.display()),
            format!("-Dlogfile.name={}", log_file.file_name().unwrap_or_default().display()),
            format!("-Dtopology.name={}", topology_name(&launch.topology_id)),
            format!("-Dlogback.configurationFile={logback}"),
        ];
        if let Some(chosen) = self.text("user.defined.log4j.conf")? {
            options.push(format!("-Dlog4j.configuration={}", self.launch.expand(&chosen)));
        }
        Ok(options)
    }

    /// With no file at all, logback would print every debug line to standard output.
    fn logback_file(&self) -> Result<PathBuf> {
        if let Some(installed) = self.find_conf_file("jstorm.logback.xml") {
            return Ok(installed);
        }
        let ours = self.launch.worker_dir().path().join("logback.xml");
        files::replace(&ours, include_bytes!("worker.logback.xml"))?;
        Ok(ours)
    }

    pub fn find_conf_file(&self, name: &str) -> Option<PathBuf> {
        [self.conf_dir.join(name), self.launch.home().join("conf").join(name)]
            .into_iter()
            .find(|it| it.is_file())
    }

    /// In stock's order. An entry may end in `*`, for every jar of a folder.
    pub fn class_path(
        &self,
        mut jars: Vec<PathBuf>,
        user_path: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let own_class_loader = self.has_own_class_loader()?;
        let rival_loggers: &[&str] = match self.text("user.defined.log4j.conf")? {
            _ if own_class_loader => &[],
            Some(_) => &["log4j-over-slf4j", "logback-core", "logback-classic"],
            None => &["slf4j-log4j", "log4j"],
        };
        let excluded = self.conf.comma_list("exclude.jars")?;
        let excluded = || excluded.iter().map(String::as_str).chain(rival_loggers.iter().copied());
        jars.retain(|jar| !excluded().any(|name| is_jar_of(jar, name)));

        let mut entries = vec![self.conf_dir.clone()];
        entries.extend(jars);
        entries.push(".".into());
        if !own_class_loader {
            entries.extend(user_path.iter().cloned());
        }
        let external = self.conf.comma_list("worker.external")?;
        entries.extend(
            external.iter().map(|name| self.launch.home().join("lib/ext").join(name).join("*")),
        );
        Ok(entries)
    }
}

/// Whether the file is `name` and a version, so that `log4j` does not match `log4j-over-slf4j`.
fn is_jar_of(jar: &Path, name: &str) -> bool {
    let file = jar.file_name().unwrap_or_default().to_string_lossy();
    let Some(rest) = file.strip_prefix(name) else { return false };
    let version = rest.trim_start_matches(['-', '_', '.']);
    matches!(rest, "" | ".jar") || version.starts_with(|first: char| first.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_class_path_leaves_out_rival_loggers_and_excluded_jars() {
        let conf = Conf::new().with("jstorm.conf.dir", "/c");
        let launch = Launch { home: Some("/my home".into()), conf, ..Launch::default() };
        let jars =
            ["log4j-1.2.jar", "log4j-over-slf4j-1.6.jar", "slf4j-log4j12-1.7.jar", "x-1.jar"];
        let slot = WorkerSlot::default();
        let class_path = |conf| {
            let jvm = WorkerJvm::new(&launch, &slot, &conf).unwrap();
            let path = jvm.class_path(jars.map(PathBuf::from).to_vec(), &["user.jar".into()]);
            std::env::join_paths(path.unwrap()).unwrap()
        };
        assert_eq!(
            class_path(Conf::from_iter([("exclude.jars", "x, y"), ("worker.external", "hdfs")])),
            "/c:log4j-over-slf4j-1.6.jar:.:user.jar:/my home/lib/ext/hdfs/*"
        );
        assert_eq!(
            class_path(Conf::new().with("topology.enable.classloader", true)),
            format!("/c:{}:.", jars.join(":")).as_str()
        );
    }
}
