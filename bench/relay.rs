//! A light load on two workers: latency, CPU, the time to start, and the daemons' memory.

use std::thread::sleep;
use std::time::Instant;

use jstorm_common::cluster::now_ms;
use jstorm_testkit::{Flavor, Reports, proportional_mebibytes, resident_mebibytes, wait_until};

use crate::frame::{Case, Measure, Options, median, tuned_cluster};
use crate::peers::Platform;
use crate::peers::storm::Storm;
use crate::usage::cpu_seconds;
use crate::word_count;

pub fn cases() -> Vec<Case> {
    let case = |(name, rate)| {
        Case::new(name, move |flavor, options| {
            let cluster = match flavor {
                Flavor::Ours => tuned_cluster(flavor),
                Flavor::Stock => tuned_cluster(flavor).conf("task.batch.tuple", false),
            };
            measure(&cluster.start(), rate, options)
        })
        .beside("Storm", move |options| measure(&Storm::for_latency(), rate, options))
    };
    [("relay/10000-a-second", 10_000), ("relay/idle", 0)].map(case).into()
}

fn measure(on: &dyn Platform, rate: u32, options: &Options) -> Vec<Measure> {
    let jar = on.jar(&["bench/java/relay", word_count::SOURCES]);
    let reports = Reports::new(on.sandbox(), "relay");
    let submitted = now_ms();
    on.submit(&jar, "example.Relay", &[reports.folder.display().to_string(), rate.to_string()]);
    let sign_of_life = if rate == 0 { "polled" } else { "first_ack_millis" };
    wait_until("the relay to run", || reports.total(sign_of_life) > 0);
    sleep(options.warm_up);

    let workers = on.workers();
    assert_eq!(workers.len(), 2);
    let cpu = || workers.iter().copied().map(cpu_seconds).sum::<f64>();
    let (first_second, start, cpu_before) = (now_ms() / 1000 + 1, Instant::now(), cpu());
    sleep(options.seconds);
    let cores =
        Measure::cost("workers' cores", (cpu() - cpu_before) / start.elapsed().as_secs_f64());
    if rate == 0 {
        return vec![cores];
    }
    let seconds = first_second..now_ms() / 1000;
    let memory = on.daemons().into_iter().map(resident_mebibytes).sum();
    let unshared = on.daemons().into_iter().map(proportional_mebibytes).sum();

    reports.stop();
    wait_until("every id to be acked", || {
        reports.total("exhausted") == 1 && reports.total("acked") >= reports.total("emitted")
    });
    assert_eq!([reports.total("acked"), reports.total("failed")], [reports.total("emitted"), 0]);
    wait_until("the latencies", || reports.tables("p99").len() == 2);
    let millis = |percentile| {
        let rows = reports.tables(percentile).into_iter().flatten();
        let measured = rows.filter(|(second, _)| seconds.contains(&second.parse().unwrap()));
        median(measured.map(|(_, nanos)| nanos as f64 / 1e6).collect())
    };
    let to_first_ack = (reports.total("first_ack_millis") as i64 - submitted) as f64 / 1000.0;
    vec![
        Measure::cost("p50 ms", millis("p50")),
        Measure::cost("p99 ms", millis("p99")),
        cores,
        Measure::cost("s from submit to first ack", to_first_ack),
        Measure::cost("MiB of nimbus and supervisor", memory),
        Measure::cost("the same, with shared pages divided", unshared),
    ]
}
