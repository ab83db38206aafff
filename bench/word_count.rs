//! The example jar's throughput: one spout, two split tasks, two count tasks.

use jstorm_testkit::WordCount;

use crate::frame::{Case, Measure, Options, tuned_cluster};
use crate::peers::storm::Storm;
use crate::peers::{Platform, loops};
use crate::usage::per_second;

pub const SENTENCES: usize = 100_000;
pub const SOURCES: &str = "examples/word-count";

pub fn cases() -> Vec<Case> {
    let case = |(workers, acked)| {
        let name =
            format!("word-count/{workers}-worker/{}", if acked { "acked" } else { "unacked" });
        let case = Case::new(&name, move |flavor, options| {
            measure(&tuned_cluster(flavor).start(), workers, acked, options)
        })
        .beside("Storm", move |options| measure(&Storm::for_throughput(), workers, acked, options));
        if (workers, acked) == (1, false) {
            case.beside("Flink", loops::flink).beside("no framework", loops::floor)
        } else {
            case
        }
    };
    [(1, false), (1, true), (2, false), (2, true)].map(case).into()
}

fn measure(on: &dyn Platform, workers: usize, acked: bool, options: &Options) -> Vec<Measure> {
    let run = WordCount::in_sandbox(on.sandbox(), "words", SENTENCES);
    let settings = ["passes=0", &format!("workers={workers}"), &format!("acked={acked}")];
    on.submit(&on.jar(&[SOURCES]), WordCount::CLASS, &run.arguments(&settings));
    let rate = per_second(&run, "words", 2, options);
    run.stop();
    run.finish_with(|| on.kill(&run.name), acked);
    vec![Measure::rate("million words/s", rate / 1e6)]
}
