//! The released DRPC client, spout and builders, on two workers. On stock the linear builder
//! deadlocks in the default batch mode, and a Trident query fails when it crosses workers.

use jstorm_testkit::{Cluster, topology_jar};

const REQUESTS: usize = 40;

#[test]
fn linear_and_trident_functions_answer_across_workers() {
    // The server is on a loopback address of its own, which the released spout would not dial.
    let cluster = Cluster::builder().drpc().start();
    let (jar, server) = (topology_jar("tests/drpc/java"), &cluster.drpc[0]);
    let port = server.port("drpc.port").to_string();
    let request = |distinct| {
        (0..3 * distinct).map(|n| format!("w{}", n % distinct)).collect::<Vec<_>>().join(" ")
    };
    let requests: Vec<_> = (1..=REQUESTS).map(request).collect();

    for (function, open, close) in [("linear", "", ""), ("trident", "[[", "]]")] {
        let mut arguments = vec![function, &server.host, &port];
        arguments.extend(requests.iter().map(String::as_str));
        let output = cluster.submit(&jar, "queries.Queries", &arguments).ok();
        let answers: Vec<_> =
            output.lines().filter_map(|line| line.strip_prefix("answer ")).collect();
        assert_eq!(
            answers,
            Vec::from_iter((1..=REQUESTS).map(|distinct| format!("{open}{distinct}{close}")))
        );
    }
}
