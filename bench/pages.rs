//! How long each page of the web UI waits for its calls, with a topology of 2,000 tasks of which
//! half have reported an error.

use std::time::Instant;

use jstorm_http::client;
use jstorm_testkit::{Cluster, topology_jar, wait_until};
use serde_json::Value;

use crate::frame::{Case, Measure, Options, median};

const LOADS: usize = 15;
const TASKS: usize = 2000;

pub fn cases() -> Vec<Case> {
    vec![Case::ours("pages with 2,000 tasks", measure)]
}

fn measure(options: &Options) -> Vec<Measure> {
    let cluster = Cluster::builder().conf("worker.memory.size", 1_i64 << 30).start();
    cluster.submit(&topology_jar("tests/web/java"), "web.Shop", &["wide", "wide", "2"]).ok();
    let nimbus = &cluster.nimbuses[0];
    let address = nimbus.http_address();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let fetch = |path: &str| {
        let path = format!("/api/v1/{path}");
        runtime.block_on(client::get(&address, &path)).unwrap().successful().unwrap()
    };
    let json = |path: &str| fetch(path).json::<Value>().unwrap();
    wait_until("every task to report", || {
        let reply = json("topologies/wide/tasks");
        let tasks = reply["tasks"].as_array().unwrap().iter();
        tasks.filter(|task| !task["figures"].is_null()).count() >= TASKS
    });
    std::thread::sleep(options.warm_up);

    let worker = json("topologies/wide")["workers"][0].take();
    let [at, id] = ["address", "supervisor"].map(|key| worker[key].as_str().unwrap().to_owned());
    let of = |rest: &str| format!("topologies/wide{rest}");
    let about = |calls: &[&str], subject: &str| -> Vec<_> {
        calls.iter().map(|call| of(&format!("/{call}?{subject}"))).chain([of("")]).collect()
    };
    let timeline = "timeline?limit=100".to_owned();
    let pages = [
        ("cluster", vec!["cluster".to_owned(), timeline.clone()]),
        ("topology", vec![of(""), of("/errors?limit=1"), of("/history"), timeline.clone()]),
        ("errors", vec![of(""), of("/errors")]),
        ("component", about(&["tasks", "user-metrics", "errors", "history"], "component=store")),
        ("worker", about(&["tasks", "errors", "history"], &format!("worker={at}"))),
        ("supervisor", vec![format!("supervisors/{id}"), timeline]),
        ("conf", vec![of(""), of("/errors?limit=1"), of("/conf")]),
    ];
    // A browser makes most of a page's calls side by side, so their sum is an upper bound.
    let load = |calls: &[String]| {
        let start = Instant::now();
        calls.iter().for_each(|path| drop(fetch(path)));
        start.elapsed().as_secs_f64() * 1000.0
    };
    let (mut measures, mut slowest) = (Vec::new(), 0.0);
    for (page, calls) in &pages {
        let millis: Vec<_> = (0..LOADS).map(|_| load(calls)).collect();
        slowest = millis.iter().copied().fold(slowest, f64::max);
        measures.push(Measure::cost(&format!("ms, {page} page"), median(millis)));
    }
    measures.push(Measure::cost("ms, slowest load of any", slowest));
    measures
}
