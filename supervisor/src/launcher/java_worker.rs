//! The command line of stock's Java worker, for the `jstorm` runtime.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jstorm_common::cluster::{now_secs, topology_name};
use jstorm_common::conf::Conf;
use jstorm_common::java_home::{ApiJars, Java, write_jvm_conf};
use jstorm_common::local::files;
use tokio::process::Command;

use super::WorkerSpec;
use crate::logs::worker_file;

pub const WORKER_CLASS: &str = "com.alibaba.jstorm.daemon.worker.Worker";

const GIB: i64 = 1 << 30;
const START_HEAP_BYTES_MIN: i64 = 128 << 20;
/// Stock's default for `worker.gc.childopts`. Later Javas lack this collector.
const JAVA_8_COLLECTOR: &str = "-XX:SurvivorRatio=4 -XX:+UseConcMarkSweepGC \
    -XX:+UseCMSInitiatingOccupancyOnly -XX:CMSInitiatingOccupancyFraction=70 \
    -XX:CMSMaxAbortablePrecleanTime=5000 -XX:+HeapDumpOnOutOfMemoryError";
/// Kryo reflects into these when a tuple holds one of their classes.
const OPENED_PACKAGES: [&str; 8] =
    ["lang", "io", "math", "net", "nio", "util", "util.concurrent", "util.concurrent.atomic"];

pub fn command(spec: &WorkerSpec) -> Result<Command> {
    let launch = &spec.launch;
    let conf = launch.conf.overlaid(&spec.topology_conf);
    let java = Java::find(&conf)?;
    let home = launch.home.clone().unwrap_or_else(|| ".".into());
    // Which files this host has is for its own conf to say.
    let conf_dir = launch.conf.path("jstorm.conf.dir")?.unwrap_or_else(|| home.join("conf"));
    let line = CommandLine { spec, conf, java_major: java.major, home, conf_dir };
    let user_path = launch.topology_dir().class_path(&line.conf)?;
    let class_path = line.class_path(ApiJars::find(&launch.conf)?.jars, &user_path)?;

    let mut command = Command::new(&java.program);
    command.args(line.jvm_options()?).args(line.log_options()?);
    command.args(write_jvm_conf(&launch.conf, launch.worker_dir().path())?);
    command.args(line.sandbox_options(class_path.iter().chain(&user_path))?);
    command.arg("-cp").arg(std::env::join_paths(&class_path)?).arg(WORKER_CLASS);
    command.args([&launch.topology_id, &launch.supervisor_id, &launch.port.to_string()]);
    command.arg(&launch.worker_id).arg(std::env::join_paths(&user_path)?);
    command.env("REDIRECT", line.conf.bool_or("worker.redirect.output", false)?.to_string());
    command.env("jstorm.on.yarn", "0");
    Ok(command)
}

struct CommandLine<'a> {
    spec: &'a WorkerSpec,
    /// The topology's over the supervisor's.
    conf: Conf,
    java_major: u32,
    home: PathBuf,
    conf_dir: PathBuf,
}

impl CommandLine<'_> {
    fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(self.conf.string(key)?.filter(|text| !text.trim().is_empty()))
    }

    fn expand(&self, text: &str) -> String {
        text.replace("%JSTORM_HOME%", &self.home.to_string_lossy())
    }

    fn log_file(&self, suffix: &str) -> PathBuf {
        let launch = &self.spec.launch;
        worker_file(&launch.log_dir, &launch.topology_id, launch.port, suffix)
    }

    fn jvm_options(&self) -> Result<Vec<String>> {
        let mut options = vec!["-server".to_owned()];
        options.extend(self.heap_options()?);
        let gc_log = self.log_file("-gc.log");
        let dump = format!("java-{}-{}.hprof", self.spec.launch.topology_id, now_secs());
        options.push(format!("-XX:HeapDumpPath={}", gc_log.with_file_name(dump).display()));
        let default_collector = if self.java_major <= 8 {
            // Java 8 overwrites the log, which is wanted most after a crash.
            let _ = fs::rename(&gc_log, gc_log.with_added_extension("old"));
            options.push(format!("-Xloggc:{}", gc_log.display()));
            options.extend(["-XX:+PrintGCDateStamps", "-XX:+PrintGCDetails"].map(String::from));
            JAVA_8_COLLECTOR
        } else {
            options.push(format!("-Xlog:gc*:file=\"{}\":time,uptime", gc_log.display()));
            // Existing confs are full of options that later Javas would refuse to start with.
            options.push("-XX:+IgnoreUnrecognizedVMOptions".to_owned());
            let open = |package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED");
            options.extend(OPENED_PACKAGES.map(open));
            "-XX:+HeapDumpOnOutOfMemoryError"
        };
        let chosen = match self.conf.string("topology.worker.childopts")? {
            Some(chosen) => chosen,
            None => self.conf.string_or("worker.gc.childopts", default_collector)?,
        };
        let own = self.spec.slot.jvm.as_deref().unwrap_or_default();
        options.extend(
            chosen.split_whitespace().chain(own.split_whitespace()).map(|it| self.expand(it)),
        );
        if let Some(path) = self.text("java.library.path")? {
            options.push(format!("-Djava.library.path={}", self.expand(&path)));
        }
        Ok(options)
    }

    fn heap_options(&self) -> Result<[String; 4]> {
        let configured = self.conf.int_or("worker.memory.size", 2 * GIB)?;
        let heap = Some(self.spec.slot.memory_bytes).filter(|it| *it > 0).unwrap_or(configured);
        let start = self.conf.int::<i64>("worker.memory.min.size")?;
        let start = start.filter(|start| *start > START_HEAP_BYTES_MIN && *start <= configured);
        let start = start.unwrap_or(configured).min(heap);
        let young = if start <= heap / 2 { start / 2 } else { heap / 2 };
        let threads = if heap / GIB > 4 { heap / GIB * 3 / 2 } else { 4 };
        Ok([
            format!("-Xms{start}"),
            format!("-Xmx{heap}"),
            format!("-Xmn{young}"),
            format!("-XX:ParallelGCThreads={threads}"),
        ])
    }

    fn log_options(&self) -> Result<Vec<String>> {
        let launch = &self.spec.launch;
        let log_file = self.log_file(".log");
        let logback = match self.text("user.defined.logback.conf")? {
            Some(chosen) => self.expand(&chosen),
            None => self.logback_file()?.to_string_lossy().into_owned(),
        };
        let mut options = vec![
            format!("-Djstorm.log.dir={}", launch.log_dir.display()),
            format!("-Dlogfile.name={}", log_file.file_name().unwrap_or_default().display()),
            format!("-Dtopology.name={}", topology_name(&launch.topology_id)),
            format!("-Dlogback.configurationFile={logback}"),
        ];
        if let Some(chosen) = self.text("user.defined.log4j.conf")? {
            options.push(format!("-Dlog4j.configuration={}", self.expand(&chosen)));
        }
        Ok(options)
    }

    /// With no file at all, logback would print every debug line to standard output.
    fn logback_file(&self) -> Result<PathBuf> {
        if let Some(installed) = self.find_conf_file("jstorm.logback.xml") {
            return Ok(installed);
        }
        let ours = self.spec.launch.worker_dir().path().join("logback.xml");
        files::replace(&ours, include_bytes!("worker.logback.xml"))?;
        Ok(ours)
    }

    fn find_conf_file(&self, name: &str) -> Option<PathBuf> {
        [self.conf_dir.join(name), self.home.join("conf").join(name)]
            .into_iter()
            .find(|it| it.is_file())
    }

    fn class_path(&self, mut jars: Vec<PathBuf>, user_path: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let list = |key| {
            let text = self.conf.strings(key)?.join(",");
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            anyhow::Ok(items.map(String::from).collect::<Vec<_>>())
        };
        let own_class_loader = self.conf.bool_or("topology.enable.classloader", false)?;
        let rival_loggers: &[&str] = match self.text("user.defined.log4j.conf")? {
            _ if own_class_loader => &[],
            Some(_) => &["log4j-over-slf4j", "logback-core", "logback-classic"],
            None => &["slf4j-log4j", "log4j"],
        };
        let excluded = list("exclude.jars")?;
        let excluded = || excluded.iter().map(String::as_str).chain(rival_loggers.iter().copied());
        jars.retain(|jar| !excluded().any(|name| is_jar_of(jar, name)));

        let mut entries = vec![self.conf_dir.clone()];
        entries.extend(jars);
        entries.push(".".into());
        if !own_class_loader {
            entries.extend(user_path.iter().map(|it| self.expand(&it.to_string_lossy()).into()));
        }
        let external = list("worker.external")?;
        entries.extend(external.iter().map(|name| self.home.join("lib/ext").join(name).join("*")));
        Ok(entries)
    }

    /// Fills in the operator's policy template, as stock's `SandBoxMaker` does.
    fn sandbox_options<'p>(
        &self,
        readable: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<Vec<String>> {
        const TEMPLATE: &str = "sandbox.policy";
        let launch = &self.spec.launch;
        if !launch.conf.bool_or("java.sandbox.enable", false)? {
            return Ok(Vec::new());
        }
        let template = self.find_conf_file(TEMPLATE).with_context(|| {
            format!("java.sandbox.enable is on, but {} has no {TEMPLATE}", self.conf_dir.display())
        })?;
        let grant = |path: &PathBuf| {
            let path = if path.is_dir() { path.join("-") } else { path.clone() };
            let path = path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
            format!(" permission java.io.FilePermission \"{path}\", \"read\";\n")
        };
        let grants: String = readable.map(grant).collect();
        let fill = |line: &str| match line.contains("%CLASS_PATH%") {
            true => grants.clone(),
            false => {
                self.expand(line).replace("%JSTORM_LOCAL_DIR%", &launch.local_dir.to_string_lossy())
            }
        };
        let text: String = fs::read_to_string(template)?.split_inclusive('\n').map(fill).collect();
        let policy = launch.worker_dir().path().join(TEMPLATE);
        files::replace(&policy, text.as_bytes())?;
        let policy = format!("-Djava.security.policy={}", policy.display());
        Ok(vec!["-Djava.security.manager".to_owned(), policy])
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
    use jstorm_common::cluster::WorkerSlot;
    use jstorm_common::launch::Launch;

    use super::*;

    fn with_line<T>(conf: Conf, java_major: u32, read: impl FnOnce(&CommandLine) -> T) -> T {
        let home = tempfile::tempdir().unwrap();
        let launch = Launch {
            version: Launch::VERSION,
            topology_id: "relay-1-2".into(),
            supervisor_id: "s".into(),
            worker_id: "w".into(),
            port: 6800,
            host: "127.0.0.1".into(),
            local_dir: home.path().join("data"),
            log_dir: home.path().join("logs"),
            home: None,
            conf: Conf::new(),
        };
        let slot = WorkerSlot { jvm: Some(" -Dslot=1 ".into()), ..WorkerSlot::default() };
        let (topology_conf, output) = Default::default();
        let spec = &WorkerSpec { launch, slot, topology_conf, output, cgroup: None };
        read(&CommandLine {
            spec,
            conf,
            java_major,
            home: "/my home".into(),
            conf_dir: "/c".into(),
        })
    }

    #[test]
    fn heap_sizes_follow_stock() {
        let heap = |conf| with_line(conf, 8, |line| line.heap_options().unwrap().join(" "));
        assert_eq!(
            heap(Conf::new()),
            "-Xms2147483648 -Xmx2147483648 -Xmn1073741824 -XX:ParallelGCThreads=4"
        );
        assert_eq!(
            heap(Conf::from_iter([
                ("worker.memory.size", 8 * GIB),
                ("worker.memory.min.size", GIB)
            ])),
            "-Xms1073741824 -Xmx8589934592 -Xmn536870912 -XX:ParallelGCThreads=12"
        );
    }

    #[test]
    fn the_topologys_options_replace_the_collector_and_come_last() {
        let options = |conf, major| with_line(conf, major, |line| line.jvm_options().unwrap());
        let has_cms = |options: Vec<String>| options.iter().any(|it| it.contains("ConcMarkSweep"));
        assert!(has_cms(options(Conf::new(), 8)) && !has_cms(options(Conf::new(), 17)));
        let own = options(Conf::new().with("topology.worker.childopts", "-Da=%JSTORM_HOME%/x"), 8);
        assert_eq!(own[own.len() - 2..], ["-Da=/my home/x", "-Dslot=1"]);
        assert!(!has_cms(own));
    }

    #[test]
    fn the_class_path_leaves_out_rival_loggers_and_excluded_jars() {
        let jars =
            ["log4j-1.2.jar", "log4j-over-slf4j-1.6.jar", "slf4j-log4j12-1.7.jar", "x-1.jar"];
        let class_path = |conf| {
            let jars = jars.map(PathBuf::from).to_vec();
            let path = with_line(conf, 8, |line| line.class_path(jars, &["user.jar".into()]));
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
