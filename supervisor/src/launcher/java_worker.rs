//! The command line of stock's Java worker, for the `jstorm` runtime.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jstorm_common::cluster::now_secs;
use jstorm_common::java_home::{ApiJars, Java, write_jvm_conf};
use jstorm_common::local::files;
use jstorm_common::worker_jvm::{Heap, WorkerJvm};
use tokio::process::Command;

use super::WorkerSpec;

pub const WORKER_CLASS: &str = "com.alibaba.jstorm.daemon.worker.Worker";

/// Stock's default for `worker.gc.childopts`. Later Javas lack this collector.
const JAVA_8_COLLECTOR: &str = "-XX:SurvivorRatio=4 -XX:+UseConcMarkSweepGC \
    -XX:+UseCMSInitiatingOccupancyOnly -XX:CMSInitiatingOccupancyFraction=70 \
    -XX:CMSMaxAbortablePrecleanTime=5000 -XX:+HeapDumpOnOutOfMemoryError";
/// Kryo reflects into these when a tuple holds one of their classes.
const OPENED_PACKAGES: [&str; 8] =
    ["lang", "io", "math", "net", "nio", "util", "util.concurrent", "util.concurrent.atomic"];

pub fn command(spec: &WorkerSpec) -> Result<Command> {
    let launch = &spec.launch;
    let jvm = WorkerJvm::new(launch, &spec.slot, &spec.topology_conf)?;
    let java = Java::find(&jvm.conf)?;
    let user_path = jvm.user_path()?;
    let class_path = jvm.class_path(ApiJars::find(&launch.conf)?.jars, &user_path)?;
    let line = CommandLine { spec, jvm, java_major: java.major };

    let mut command = Command::new(&java.program);
    command.args(line.jvm_options()?).args(line.jvm.log_options()?);
    command.args(write_jvm_conf(&launch.conf, launch.worker_dir().path())?);
    command.args(line.sandbox_options(class_path.iter().chain(&user_path))?);
    command.arg("-cp").arg(std::env::join_paths(&class_path)?).arg(WORKER_CLASS);
    command.args([&launch.topology_id, &launch.supervisor_id, &launch.port.to_string()]);
    command.arg(&launch.worker_id).arg(std::env::join_paths(&user_path)?);
    command.env("REDIRECT", line.jvm.conf.bool_or("worker.redirect.output", false)?.to_string());
    command.env("jstorm.on.yarn", "0");
    Ok(command)
}

struct CommandLine<'a> {
    spec: &'a WorkerSpec,
    jvm: WorkerJvm<'a>,
    java_major: u32,
}

impl CommandLine<'_> {
    fn jvm_options(&self) -> Result<Vec<String>> {
        let mut options = vec!["-server".to_owned()];
        options.extend(self.heap_options()?);
        let gc_log = self.spec.launch.log_file("-gc.log");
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
        options.extend(self.jvm.user_options(default_collector)?);
        Ok(options)
    }

    fn heap_options(&self) -> Result<[String; 4]> {
        let Heap { start, max: heap, collector_threads } = self.jvm.heap()?;
        let young = if start <= heap / 2 { start / 2 } else { heap / 2 };
        Ok([
            format!("-Xms{start}"),
            format!("-Xmx{heap}"),
            format!("-Xmn{young}"),
            format!("-XX:ParallelGCThreads={collector_threads}"),
        ])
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
        let template = self.jvm.find_conf_file(TEMPLATE).with_context(|| {
            format!(
                "java.sandbox.enable is on, but {} has no {TEMPLATE}",
                self.jvm.conf_dir.display()
            )
        })?;
        let grant = |path: &PathBuf| {
            let path = if path.is_dir() { path.join("-") } else { path.clone() };
            let path = path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
            format!(" permission java.io.FilePermission \"{path}\", \"read\";\n")
        };
        let grants: String = readable.map(grant).collect();
        let fill = |line: &str| match line.contains("%CLASS_PATH%") {
            true => grants.clone(),
            false => launch
                .expand(line)
                .replace("%JSTORM_LOCAL_DIR%", &launch.local_dir.to_string_lossy()),
        };
        let text: String = fs::read_to_string(template)?.split_inclusive('\n').map(fill).collect();
        let policy = launch.worker_dir().path().join(TEMPLATE);
        files::replace(&policy, text.as_bytes())?;
        let policy = format!("-Djava.security.policy={}", policy.display());
        Ok(vec!["-Djava.security.manager".to_owned(), policy])
    }
}

#[cfg(test)]
mod tests {
    use jstorm_common::cluster::WorkerSlot;
    use jstorm_common::conf::Conf;
    use jstorm_common::launch::Launch;

    use super::*;

    const GIB: i64 = 1 << 30;

    fn with_line<T>(conf: Conf, java_major: u32, read: impl FnOnce(&CommandLine) -> T) -> T {
        let logs = tempfile::tempdir().unwrap();
        let launch = Launch {
            log_dir: logs.path().into(),
            home: Some("/my home".into()),
            ..Launch::default()
        };
        let slot = WorkerSlot { jvm: Some(" -Dslot=1 ".into()), ..WorkerSlot::default() };
        let (topology_conf, output) = Default::default();
        let spec = &WorkerSpec { launch, slot, topology_conf, output, cgroup: None };
        let jvm = WorkerJvm::new(&spec.launch, &spec.slot, &conf).unwrap();
        read(&CommandLine { spec, jvm, java_major })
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
}
