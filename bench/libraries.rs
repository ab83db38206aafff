//! The libraries in JStorm's jar: Trident, DRPC round trips, and Kryo beans between two workers.

use std::fs;
use std::thread::sleep;

use jstorm_testkit::{Flavor, topology_jar, wait_for};

use crate::frame::{Case, Measure, Options, median, tuned_cluster};

const SOURCES: &str = "bench/java/libraries";

pub fn cases() -> Vec<Case> {
    let trident = |workers: &'static str| {
        Case::new(&format!("trident/{workers}-worker"), move |flavor, options| {
            let per_second = throughput(flavor, "libraries.TridentCount", &[workers], options);
            vec![Measure::rate("million words/s", per_second / 1e6)]
        })
    };
    let beans = Case::new("kryo-beans/2-worker", |flavor, options| {
        vec![Measure::rate(
            "million beans/s",
            throughput(flavor, "libraries.KryoBeans", &[], options) / 1e6,
        )]
    });
    // Stock's users turn task.batch.tuple off when latency matters.
    let drpc = |name, batched| {
        Case::new(name, move |flavor, options| round_trips(flavor, batched, options))
    };
    vec![
        trident("1"),
        trident("2"),
        beans,
        drpc("drpc/default", true),
        drpc("drpc/unbatched", false),
    ]
}

/// The topology checks its own results, and dies on a wrong one, which sets its total back.
fn throughput(flavor: Flavor, class: &str, arguments: &[&str], options: &Options) -> f64 {
    let cluster = tuned_cluster(flavor).start();
    let file = cluster.sandbox().write("progress", "");
    cluster.submit(&topology_jar(SOURCES), class, &[&[file.as_str()], arguments].concat()).ok();
    let marks = || -> Vec<(f64, f64)> {
        let text = fs::read_to_string(&file).unwrap();
        let lines =
            text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(' '));
        lines.map(|(millis, total)| (millis.parse().unwrap(), total.parse().unwrap())).collect()
    };
    let next_mark = || {
        let seen = marks().len();
        wait_for("the topology to make progress", || marks().get(seen).copied())
    };
    next_mark();
    sleep(options.warm_up);
    let from = next_mark();
    sleep(options.seconds);
    let to = next_mark();
    assert!(marks().is_sorted_by(|earlier, later| earlier.1 < later.1), "{class} restarted");
    (to.1 - from.1) / (to.0 - from.0) * 1000.0
}

fn round_trips(flavor: Flavor, batched: bool, options: &Options) -> Vec<Measure> {
    let mut cluster = tuned_cluster(flavor).drpc().prepare();
    if flavor == Flavor::Stock {
        // Its workers look for a loopback DRPC server on their own address.
        cluster.drpc[0].host = cluster.supervisors[0].host.clone();
    }
    cluster.start_all();
    let (jar, server) = (topology_jar(SOURCES), &cluster.drpc[0]);
    cluster.submit(&jar, "libraries.DrpcEcho", &[&batched.to_string()]).ok();
    let [warm_up, millis] =
        [options.warm_up, options.seconds].map(|span| span.as_millis().to_string());
    let arguments = [&*server.host, &server.port("drpc.port").to_string(), &warm_up, &millis];
    let output = cluster.java(&jar, "libraries.DrpcEcho$Caller", &arguments).ok();
    let nanos = output.lines().filter_map(|line| line.strip_prefix("nanos ")?.parse::<f64>().ok());
    let mut millis: Vec<_> = nanos.map(|nanos| nanos / 1e6).collect();
    millis.sort_by(f64::total_cmp);
    let p99 = millis[millis.len() * 99 / 100];
    vec![Measure::cost("median ms", median(millis)), Measure::cost("p99 ms", p99)]
}
