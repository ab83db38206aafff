//! How long `list` takes on a small cluster, from the start of the command to its end.

use std::process::Stdio;
use std::time::Instant;

use jstorm_testkit::{Flavor, WordCount};

use crate::frame::{Case, Measure, median, tuned_cluster};

const CALLS: usize = 9;

pub fn cases() -> Vec<Case> {
    vec![Case::new("list", |flavor, options| {
        let cluster = tuned_cluster(flavor).start();
        cluster.submit(&WordCount::jar(), WordCount::CLASS, &["rhyme"]).ok();
        std::thread::sleep(options.warm_up);
        let (mut command, verb) = match flavor {
            Flavor::Ours => (cluster.client(&cluster.sandbox().binary()), "list"),
            Flavor::Stock => (cluster.java_command(None), "backtype.storm.command.list"),
        };
        command.arg(verb).stderr(Stdio::null());
        let millis = (0..CALLS).map(|_| {
            let start = Instant::now();
            let output = command.output().unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains("rhyme"), "{output:?}");
            start.elapsed().as_secs_f64() * 1000.0
        });
        vec![Measure::cost("ms", median(millis.collect()))]
    })]
}
