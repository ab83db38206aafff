//! Drives `java/control/Ledger.java`, whose source can replay and whose bolts record every id.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use jstorm_testkit::{Cluster, Outcome, compile_jar, files_under, release, repository, wait_until};

pub struct Ledger {
    name: String,
    folder: PathBuf,
}

impl Ledger {
    pub fn new(cluster: &Cluster, name: &str) -> Self {
        Self { name: name.to_owned(), folder: cluster.sandbox().dir(name) }
    }

    /// `version` is `v1` or `v2`; the jars differ in one resource.
    pub fn jar(version: &str) -> PathBuf {
        compile_jar(
            &["java", version].map(|folder| repository().join("tests/control").join(folder)),
            &release::jars(),
        )
    }

    pub fn submit(&self, cluster: &Cluster, version: &str, settings: &[&str]) -> Outcome {
        let arguments = [&[self.name.as_str(), self.folder.to_str().unwrap()], settings].concat();
        cluster.submit(&Self::jar(version), "control.Ledger", &arguments)
    }

    pub fn lines(&self, prefix: &str) -> Vec<String> {
        let files = files_under(&self.folder)
            .into_iter()
            .filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix));
        let texts = files.map(|path| fs::read_to_string(path).unwrap_or_default());
        // A writer may be in the middle of a line.
        texts
            .flat_map(|text| {
                text.split_inclusive('\n')
                    .filter_map(|line| line.strip_suffix('\n'))
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            })
            .collect()
    }

    /// Every id below this has been acked.
    pub fn acked(&self) -> u64 {
        self.lines("acked")
            .iter()
            .map(|line| line.split(' ').next().unwrap().parse().unwrap())
            .max()
            .unwrap_or(0)
    }

    /// Waits until more ids are acked than could have been in flight, so none of those is stuck.
    pub fn await_flow(&self) {
        self.await_acks(3000);
    }

    /// Waits until that many more ids are acked, with no gap among them.
    pub fn await_acks(&self, count: u64) {
        let target = self.acked() + count;
        wait_until("acks to flow", || self.acked() >= target);
    }

    /// How often the source has started.
    #[allow(dead_code, reason = "a benchmark uses it")]
    pub fn opened(&self) -> usize {
        self.lines("acked").iter().filter(|line| *line == "0 0").count()
    }

    /// Waits until exactly this many bolts are prepared and not cleaned up.
    pub fn await_tasks(&self, tasks: usize) {
        wait_until("the tasks to change", || {
            self.lines("started").len() == self.lines("stopped").len() + tasks
        });
    }

    pub fn assert_nothing_lost(&self) {
        let acked = self.acked();
        let seen: BTreeSet<u64> =
            self.lines("seen").iter().map(|line| line.parse().unwrap()).collect();
        assert_eq!(
            (0..acked).find(|id| !seen.contains(id)),
            None,
            "an acked id never reached a bolt"
        );
    }
}
