//! The word count with pystorm as its split bolt, between the same Java tasks.

use std::thread::sleep;
use std::time::Instant;

use jstorm_testkit::python::{self, PYSTORM};
use jstorm_testkit::{Flavor, WordCount, compile_jar, release, repository, wait_until};

use crate::frame::{Case, Measure, Options, tuned_cluster};

const SENTENCES: usize = 100_000;

/// The protocol answers each emit with task ids, and the `storm.py` that comes with JStorm always
/// waits for them. pystorm does so only when told to.
pub fn cases() -> Vec<Case> {
    let case = |(task_ids, tasks)| {
        let name =
            format!("python-bolt/{}task-ids/{tasks}-task", if task_ids { "" } else { "no-" });
        Case::new(&name, move |flavor, options| measure(flavor, task_ids, tasks, options))
    };
    [(true, 1), (false, 1), (false, 2)].map(case).into()
}

fn measure(flavor: Flavor, task_ids: bool, tasks: usize, options: &Options) -> Vec<Measure> {
    let folders = ["bench/python-bolt", "examples/word-count"].map(|name| repository().join(name));
    let jar = compile_jar(&folders, &release::jars());
    let packages = python::fetch(&[PYSTORM]);
    let cluster = tuned_cluster(flavor).start();
    let run = WordCount::new(&cluster, "words", SENTENCES);
    // Stock has no setting for a child's environment.
    let launcher = format!("PYTHONPATH='{}' exec python3 split.py", packages.display());
    let launcher = cluster.sandbox().write("split.sh", launcher);
    let arguments = run.arguments(&[
        &format!("tasks={tasks}"),
        &format!("taskIds={task_ids}"),
        &format!("launcher={launcher}"),
    ]);
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    cluster.submit(&jar, "example.PythonWordCount", &arguments).ok();

    wait_until("words to flow", || run.total("words") > 0);
    sleep(options.warm_up);
    let (start, before) = (Instant::now(), run.total("words"));
    sleep(options.seconds);
    let per_second = (run.total("words") - before) as f64 / start.elapsed().as_secs_f64();
    run.stop();
    run.finish_and_check(&cluster, true);
    vec![Measure::rate("thousand words/s", per_second / 1000.0)]
}
