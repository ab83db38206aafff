//! The example jar's throughput: one spout, two split tasks, two count tasks.

use std::thread::sleep;

use jstorm_testkit::{Flavor, WordCount, wait_until};

use crate::frame::{Case, Measure, Options, tuned_cluster};

pub const SENTENCES: usize = 100_000;

pub fn cases() -> Vec<Case> {
    let case = |(workers, acked)| {
        let name =
            format!("word-count/{workers}-worker/{}", if acked { "acked" } else { "unacked" });
        Case::new(&name, move |flavor, options| measure(flavor, workers, acked, options))
    };
    [(1, false), (1, true), (2, false), (2, true)].map(case).into()
}

fn measure(flavor: Flavor, workers: usize, acked: bool, options: &Options) -> Vec<Measure> {
    let cluster = tuned_cluster(flavor).start();
    let run = WordCount::new(&cluster, "words", SENTENCES);
    run.submit(&cluster, &["passes=0", &format!("workers={workers}"), &format!("acked={acked}")]);
    let rate = words_per_second(&run, options);
    run.stop();
    run.finish_and_check(&cluster, acked);
    vec![Measure::rate("million words/s", rate / 1e6)]
}

pub fn words_per_second(run: &WordCount, options: &Options) -> f64 {
    // Each count task stamps its own total, so the rate does not depend on when we look.
    let samples = || -> Vec<(f64, f64)> {
        let tasks = run.progress().into_iter();
        tasks.filter_map(|task| Some((*task.get("words")? as f64, task["millis"] as f64))).collect()
    };
    wait_until("words to flow", || samples().iter().filter(|(words, _)| *words > 0.0).count() == 2);
    sleep(options.warm_up);
    let before = samples();
    sleep(options.seconds);
    let spans = before.into_iter().zip(samples());
    spans.map(|(from, to)| (to.0 - from.0) / (to.1 - from.1) * 1000.0).sum()
}
