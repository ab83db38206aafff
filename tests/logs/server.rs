//! The HTTP ports: whom they refuse, when they are ready, and what a huge log costs.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;

use axum::http::Request;
use jstorm_testkit::{Cluster, Signal, peak_mebibytes, wait_for, wait_until};

use crate::rig::{get, json, send, supervisor_id, texts};

#[test]
fn the_ports_refuse_what_they_should_and_tell_when_they_are_ready() {
    let mut cluster = Cluster::builder().start();
    let (nimbus, supervisor) = (&cluster.nimbuses[0], &cluster.supervisors[0]);
    let mut slow = TcpStream::connect(nimbus.http_address()).unwrap();
    slow.write_all(b"GET /health HTTP/1.1\r\nHost: loc").unwrap();

    for node in [nimbus, supervisor] {
        wait_until("readiness", || get(node, "/ready").status == 200);
        let status = |path: &str, name: &str, value: &str| {
            send(node, Request::get(path).header(name, value)).unwrap().status.as_u16()
        };
        let path = "/logview?cmd=showConf";
        assert_eq!(status(path, "host", "node7:8621"), 200);
        assert_eq!(status(path, "host", "rebound.example.org:8621"), 403);
        assert_eq!(status("/health", "host", "rebound.example.org"), 200);
        assert_eq!(status(path, "origin", &format!("http://{}", node.http_address())), 200);
        assert_eq!(status(path, "origin", "http://example.org"), 403);
        assert_eq!(status(path, "sec-fetch-site", "same-site"), 403);
        let huge = send(node, Request::get("/health").header("cookie", "x".repeat(100_000)));
        assert!(huge.ok().is_none_or(|reply| reply.status == 431));
        let headers = get(node, path).headers;
        assert_eq!(headers["content-type"], "text/plain; charset=utf-8");
        assert_eq!(headers["x-content-type-options"], "nosniff");
    }

    let crowd: Vec<_> =
        (0..70).map(|_| TcpStream::connect(supervisor.http_address()).unwrap()).collect();
    wait_until("the refusal", || supervisor.logs().contains("64 from one address"));
    drop(crowd);
    wait_until("room again", || send(supervisor, Request::get("/health")).is_ok());

    let unknown =
        get(nimbus, &format!("/api/v1/logs/files?supervisor={}", supervisor.http_address()));
    assert_eq!(unknown.status, 404);

    cluster.zookeeper.stop();
    for node in [&cluster.nimbuses[0], &cluster.supervisors[0]] {
        wait_until("the outage to show", || get(node, "/ready").status == 503);
        assert_eq!(get(node, "/health").status, 200);
    }
    slow.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    slow.read_to_end(&mut Vec::new()).expect("nimbus hangs up on a request that never ends");
}

#[test]
fn a_huge_log_is_read_in_constant_memory_even_from_a_port_that_was_taken() {
    const SIZE: u64 = 2 << 30;
    let mut cluster = Cluster::builder().prepare();
    let _rival = TcpListener::bind(cluster.supervisors[0].http_address()).unwrap();
    cluster.start_all();
    let (nimbus, supervisor) = (&cluster.nimbuses[0], &cluster.supervisors[0]);
    // All but the two lines is a hole, and reads as one endless line.
    let log = File::create(supervisor.log_dir().join("huge.log")).unwrap();
    log.write_all_at(b"\nthe middle\n", SIZE / 2).unwrap();
    log.write_all_at(b"\nthe end\n", SIZE - 9).unwrap();
    let id = supervisor_id(supervisor);
    let call = |call: &str, query: String| {
        json(nimbus, &format!("/api/v1/logs/{call}?supervisor={id}&file=huge.log&{query}"))
    };

    assert_eq!(texts(&call("page", String::new())["lines"]), ["the end"]);
    let before = peak_mebibytes(supervisor.pid());
    for from in (0..SIZE).step_by(128 << 20) {
        let page = call("page", format!("from={}&bytes={SIZE}", from + 100));
        assert!(page["end"].as_u64().unwrap() <= from + (1 << 20));
    }
    assert!(call("search", "text=absent&from=0".to_owned())["next"].as_u64() > Some(0));
    let mut to = SIZE / 2 + (4 << 20);
    let found = wait_for("the match", || {
        let reply = call("search", format!("text=middle&limit=1&to={to}"));
        to = reply["next"].as_u64().unwrap();
        reply["matches"][0]["offset"].as_u64()
    });
    assert_eq!(found, SIZE / 2 + 1);
    let after = peak_mebibytes(supervisor.pid());
    assert!(after - before < 64.0, "from {before:.0} MiB to {after:.0}");

    cluster.supervisors[0].stop(Signal::SIGTERM);
    let reply = get(&cluster.nimbuses[0], &format!("/api/v1/logs/files?supervisor={id}"));
    assert!(reply.text().contains("is down"), "{reply:?}");
}
