//! An Apache Storm cluster of one nimbus and one supervisor, on the installed JDK.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use jstorm_testkit::{
    Conf, Daemon, Jdk, Sandbox, ZOOKEEPER_3_9, ZooKeeper, cached, class_path, compile_jar,
    files_under, maven, run,
};

use super::{Platform, sources};

const RELEASE: &str = "org.apache.storm:storm-server:2.8.3";
const WORKER_CLASS: &str = "org.apache.storm.daemon.worker.Worker";
const LOGGING: &str = r#"<Configuration><Appenders><Console name="out"/></Appenders>
<Loggers><Root level="info"><AppenderRef ref="out"/></Root></Loggers></Configuration>"#;

pub struct Storm {
    jars: Vec<PathBuf>,
    daemons: Vec<Daemon>,
    _zookeeper: ZooKeeper,
    sandbox: Sandbox,
}

impl Storm {
    /// The best settings found for the word count.
    pub fn for_throughput() -> Storm {
        let conf = Conf::new()
            .with("topology.worker.childopts", "-XX:+UseParallelGC")
            .with("topology.producer.batch.size", 1000)
            .with("topology.transfer.batch.size", 1000)
            .with("topology.transfer.buffer.size", 32768)
            .with("topology.stats.sample.rate", 0.0005)
            .with("topology.disable.loadaware.messaging", true);
        Storm::start(&conf)
    }

    /// Its defaults, which batch nothing.
    pub fn for_latency() -> Storm {
        Storm::start(&Conf::new())
    }

    fn start(tuning: &Conf) -> Storm {
        assert!(Jdk::installed().major >= 17, "Apache Storm needs JDK 17 or later on PATH");
        let (sandbox, zookeeper) = (Sandbox::new(), ZooKeeper::start(ZOOKEEPER_3_9));
        let jars = maven::fetch(&[RELEASE]);
        symlink(jars[0].parent().unwrap(), sandbox.path().join("lib-worker")).unwrap();
        let conf = zookeeper
            .conf()
            .with("storm.local.dir", sandbox.dir("data").as_path())
            .with("storm.local.hostname", "127.0.0.1")
            .with("nimbus.seeds", vec!["127.0.0.1"])
            .with("nimbus.thrift.port", sandbox.port())
            .with("supervisor.thrift.port", sandbox.port())
            .with("supervisor.slots.ports", [(); 4].map(|()| sandbox.port()).to_vec())
            .with("worker.heap.memory.mb", 2048)
            .with("topology.worker.max.heap.size.mb", 2048)
            .overlaid(tuning);
        sandbox.write("conf/storm.yaml", conf.to_yaml());
        sandbox.write("log4j2/worker.xml", LOGGING);
        let mut storm = Storm { jars, daemons: Vec::new(), _zookeeper: zookeeper, sandbox };
        storm.start_daemon("nimbus.Nimbus", "-Xmx1024m", "Accepting leadership");
        storm.start_daemon("supervisor.Supervisor", "-Xmx256m", "Starting supervisor with id");
        storm
    }

    fn start_daemon(&mut self, class: &str, heap: &str, ready: &str) {
        let mut java = self.java(None);
        java.arg(heap).arg(format!("org.apache.storm.daemon.{class}"));
        let mut daemon =
            Daemon::start(&mut java, &self.sandbox.path().join(format!("{class}.out")));
        daemon.wait_for_output(ready);
        self.daemons.push(daemon);
    }

    fn java(&self, jar: Option<&Path>) -> Command {
        let (home, jdk) = (self.sandbox.path(), Jdk::installed());
        let path = [&self.jars, jar.map(PathBuf::from).as_slice(), &[home.join("conf")]].concat();
        let mut java = self.sandbox.command(jdk.java());
        java.env("JAVA_HOME", jdk.home).arg("-cp").arg(class_path(&path));
        java.arg(format!("-Dstorm.home={}", home.display()));
        java.arg(format!("-Dlog4j.configurationFile={}/log4j2/worker.xml", home.display()));
        java.args(jar.map(|jar| format!("-Dstorm.jar={}", jar.display())));
        java
    }
}

impl Platform for Storm {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The same sources, under Apache's package name.
    fn jar(&self, folders: &[&str]) -> PathBuf {
        let files = sources(folders).into_iter().flat_map(|folder| files_under(&folder));
        let rename = |file: PathBuf| {
            let text = fs::read_to_string(&file).unwrap();
            (file, text.replace("backtype.storm", "org.apache.storm"))
        };
        let files: Vec<_> = files.map(rename).collect();
        let renamed = cached("storm-sources", format!("{files:?}").as_bytes(), |folder| {
            for (file, text) in &files {
                fs::write(folder.join(file.file_name().unwrap()), text).unwrap();
            }
        });
        compile_jar(&[renamed], &self.jars)
    }

    fn submit(&self, jar: &Path, class: &str, arguments: &[String]) {
        run(self.java(Some(jar)).arg(class).args(arguments)).ok();
    }

    /// Without the JVM that Storm starts beside each worker to write its log.
    fn workers(&self) -> Vec<u32> {
        let is_worker = |words: &[String]| {
            words.iter().any(|word| word == WORKER_CLASS)
                && !words.iter().any(|word| word.ends_with(".LogWriter"))
        };
        let processes = self.sandbox.processes().into_iter();
        processes.filter(|(_, words)| is_worker(words)).map(|(pid, _)| pid).collect()
    }

    fn daemons(&self) -> Vec<u32> {
        self.daemons.iter().map(Daemon::pid).collect()
    }
}
