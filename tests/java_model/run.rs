//! One topology of scenarios, from its submit to the judgement of its journal.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use jstorm_testkit::{Cluster, ClusterBuilder, Flavor, wait_for_up_to, wait_until};

use crate::api::{self, Scenarios};
use crate::fixtures;

/// Left out of recordings: stock halts, stalls, or does something else each time.
const BEYOND_STOCK: [&str; 2] = ["Sealed", "Safer"];
/// Nothing tells when stock has noted all that it will, so a recording ends after this silence.
const RECORDING_SILENCE: Duration = Duration::from_secs(40);
/// A journal that stays incomplete for this long will not be completed.
const HOPELESS_SILENCE: Duration = Duration::from_secs(120);

pub fn is_recording() -> bool {
    env::var_os("JSTORM_TEST_RECORD").is_some()
}

/// Our cluster, or stock's when recording.
pub fn cluster() -> ClusterBuilder {
    if !is_recording() {
        return our_cluster();
    }
    // At their usual pace, the flush timers of a hundred tasks keep two cores busy.
    our_cluster()
        .stock()
        .calm_stock_workers()
        // Stock's topology master deadlocks if heartbeats fill its queue before it has started.
        .conf("topology.ctrl.buffer.size", 8192)
        .conf("task.heartbeat.frequency.secs", 3)
}

/// No tree times out because the machine is busy.
pub fn our_cluster() -> ClusterBuilder {
    Cluster::builder().api_jars(api::jars()).conf("topology.message.timeout.secs", 600)
}

pub struct Run<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    journal: PathBuf,
    /// The prefixes of the lines of the scenarios that the jar lacks.
    left_out: Vec<String>,
}

impl<'a> Run<'a> {
    /// `options` are settings, as `key=value`, and libraries to upload.
    pub fn start(
        cluster: &'a Cluster,
        jar: &Scenarios,
        name: &'a str,
        scenarios: &[&str],
        options: &[&str],
    ) -> Run<'a> {
        let journal = cluster.sandbox().write(&format!("{name}.journal"), "");
        let runs = |name: &str| jar.has(name) && !(is_recording() && BEYOND_STOCK.contains(&name));
        let (present, absent): (Vec<&str>, _) = scenarios.iter().partition(|name| runs(name));
        let arguments = [&[name, &journal], options, &present[..]].concat();
        cluster.submit(&jar.jar, "model.Main", &arguments).ok();
        let left_out = absent.iter().map(|name| name.to_lowercase()).collect();
        Run { cluster, name, journal: journal.into(), left_out }
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(text, || self.lines().iter().any(|line| line.contains(text)));
    }

    pub fn lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&fs::read(&self.journal).unwrap()).into_owned();
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        lines.sort();
        lines
    }

    /// Lets the scenarios finish, kills the topology and judges the journal.
    #[track_caller]
    pub fn finish(self) {
        self.settle();
        self.kill_and_judge();
    }

    #[track_caller]
    pub fn kill_and_judge(self) {
        self.cluster.kill(self.name);
        wait_until("the workers to exit", || self.cluster.workers().is_empty());
        if self.cluster.flavor == Flavor::Stock {
            return fixtures::record(self.name, &self.lines());
        }
        let difference = fixtures::difference(&self.expected(), &self.lines());
        assert!(difference.is_empty(), "{} departs from stock:\n{difference}", self.name);
    }

    fn expected(&self) -> Vec<String> {
        let mut lines = fixtures::expected(self.name);
        lines.retain(|line| !self.left_out.iter().any(|prefix| line.starts_with(prefix)));
        lines
    }

    fn settle(&self) {
        let recording = self.cluster.flavor == Flavor::Stock;
        let expected = (!recording).then(|| self.expected());
        let patience = if recording { RECORDING_SILENCE } else { HOPELESS_SILENCE };
        let mut last = (Vec::new(), Instant::now());
        wait_for_up_to(Duration::from_secs(600), "the journal to settle", || {
            let lines = self.lines();
            if lines != last.0 || (recording && lines.is_empty()) {
                last = (lines, Instant::now());
            }
            (Some(&last.0) == expected.as_ref() || last.1.elapsed() > patience).then_some(())
        });
    }
}
