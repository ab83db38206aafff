//! The word count as one Java process: on Flink, and with no framework at all.

use std::path::PathBuf;

use jstorm_testkit::{
    Daemon, Jdk, Sandbox, WordCount, class_path, compile_jar, maven, release, wait_until,
};

use super::sources;
use crate::frame::{Measure, Options};
use crate::usage::per_second;
use crate::word_count::{SENTENCES, SOURCES};

const FLINK: [&str; 2] =
    ["org.apache.flink:flink-clients:2.3.0", "org.apache.flink:flink-streaming-java:2.3.0"];

pub fn flink(options: &Options) -> Vec<Measure> {
    let job = Job::start("bench/java/flink", "FlinkCount", maven::fetch(&FLINK), Jdk::installed());
    let measures = job.measure(options);
    // The job ends with its stream.
    job.run.finish_with(|| {}, false);
    measures
}

pub fn floor(options: &Options) -> Vec<Measure> {
    let job = Job::start("bench/java/floor", "Floor", Vec::new(), Jdk::oldest());
    let measures = job.measure(options);
    wait_until("both loops to end", || job.run.total("closed") == 2);
    let counts = job.run.tables("counts").into_iter().flatten();
    assert_eq!(counts.map(|(_, count)| count).sum::<u64>(), job.run.total("words"));
    measures
}

struct Job {
    run: WordCount,
    _process: Daemon,
    _sandbox: Sandbox,
}

impl Job {
    fn start(folder: &str, class: &str, mut jars: Vec<PathBuf>, jdk: Jdk) -> Job {
        // It reports as the example does, and the example compiles only against JStorm.
        jars.push(compile_jar(
            &sources(&[folder, SOURCES]),
            &[&jars[..], &release::jars()].concat(),
        ));
        let sandbox = Sandbox::new();
        let run = WordCount::in_sandbox(&sandbox, "words", SENTENCES);
        let mut java = sandbox.command(jdk.java());
        java.args(["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-cp"]).arg(class_path(&jars));
        java.arg(format!("example.{class}")).arg(&run.folder);
        let process = Daemon::start(&mut java, &sandbox.path().join("job.out"));
        Job { run, _process: process, _sandbox: sandbox }
    }

    fn measure(&self, options: &Options) -> Vec<Measure> {
        let rate = per_second(&self.run, "words", 2, options);
        self.run.stop();
        vec![Measure::rate("million words/s", rate / 1e6)]
    }
}
