//! The example jar's throughput: one spout, two split tasks, two count tasks.

use jstorm_testkit::{WordCount, wait_until};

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
            let cluster = tuned_cluster(flavor).start();
            let (run, measures) = measure(&cluster, workers, acked, options);
            run.finish_and_check(&cluster, acked);
            measures
        })
        .beside("Storm", move |options| on_storm(workers, acked, options));
        if (workers, acked) == (1, false) {
            case.beside("Flink", loops::flink).beside("no framework", loops::floor)
        } else {
            case
        }
    };
    [(1, false), (1, true), (2, false), (2, true)].map(case).into()
}

/// Storm can leave its last batches unsent, so only the total is checked, to within those.
fn on_storm(workers: usize, acked: bool, options: &Options) -> Vec<Measure> {
    const UNSENT_WORDS_MAX: u64 = 100_000;
    let storm = Storm::for_throughput();
    let (run, measures) = measure(&storm, workers, acked, options);
    assert_eq!(run.total("failed"), 0);
    wait_until("the spout to run out", || run.total("exhausted") == 1);
    let sent = run.total("emitted") * WordCount::WORDS_PER_SENTENCE;
    wait_until("the words to be counted", || run.total("words").abs_diff(sent) <= UNSENT_WORDS_MAX);
    measures
}

fn measure(
    on: &dyn Platform,
    workers: usize,
    acked: bool,
    options: &Options,
) -> (WordCount, Vec<Measure>) {
    let run = WordCount::in_sandbox(on.sandbox(), "words", SENTENCES);
    let settings = ["passes=0", &format!("workers={workers}"), &format!("acked={acked}")];
    on.submit(&on.jar(&[SOURCES]), WordCount::CLASS, &run.arguments(&settings));
    let rate = per_second(&run, "words", 2, options);
    run.stop();
    (run, vec![Measure::rate("million words/s", rate / 1e6)])
}
