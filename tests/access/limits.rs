//! Input past each limit of `docs/security.md` that nimbus enforces.

use std::io::{Cursor, Write};
use std::net::TcpStream;

use jstorm_common::nimbus_client;
use jstorm_testkit::{Cluster, Role, Signal, peak_mebibytes, topology_jar, wait_until};
use jstorm_thrift::types::{ComponentObject, StormTopology};
use zip::write::SimpleFileOptions;

use crate::read_until_closed;
use crate::rig::{Rig, assert_refused, submit, two_steps};

const FRAME_KEY: &str = "nimbus.thrift.max_buffer_size";

#[test]
fn what_is_too_large_is_refused_in_little_memory_and_leaves_nothing() {
    let mut rig = Rig::without_workers(Cluster::builder(), 1, 4);
    let empty = rig.footprint();
    frames(&rig);
    confs(&rig);
    tasks(&rig);
    jars(&rig);
    let peak = peak_mebibytes(rig.cluster.nimbuses[0].pid());
    assert!(peak < 300.0, "nimbus took {peak:.0} MiB");
    wait_until("the refused submits to leave nothing", || rig.footprint() == empty);
    a_raised_limit_admits_the_large_topology(&mut rig);
}

fn heavy() -> StormTopology {
    let mut code = two_steps(1);
    code.bolts.get_mut("count").unwrap().bolt_object =
        ComponentObject::SerializedJava(vec![7; 17_000_000]);
    code
}

fn frames(rig: &Rig) {
    let jar = topology_jar("tests/access/java");
    let complaint = rig.cluster.submit(&jar, "access.Heavy", &[]).failed();
    assert!(complaint.contains("of 1700") && complaint.contains(FRAME_KEY), "{complaint}");
    // Its jar would stay in the inbox for an hour.
    let inbox = rig.cluster.nimbuses[0].local_dir().join("nimbus/inbox");
    for upload in std::fs::read_dir(inbox).unwrap() {
        std::fs::remove_dir_all(upload.unwrap().path()).unwrap();
    }
    assert_refused(call!(rig, submit_topology("t", None, "{}", &heavy())), FRAME_KEY);

    let mut socket = TcpStream::connect(rig.cluster.nimbuses[0].address()).unwrap();
    socket.write_all(b"\xff\xff\xff\xff\x80\x01\0\x01\0\0\0\x01x\0\0\0\0").unwrap();
    socket.write_all(&[0; 200]).unwrap();
    let reply = String::from_utf8_lossy(&read_until_closed(&mut socket)).into_owned();
    assert!(reply.contains("4294967295 bytes is over the limit of 16384000"), "{reply}");

    // Each list is within the limit, and all together are not.
    let mut code = two_steps(1);
    let streams = &mut code.spouts.get_mut("words").unwrap().common.streams;
    let mut stream = streams["default"].clone();
    stream.output_fields = vec![String::new(); 600_000];
    streams.extend([("a".to_owned(), stream.clone()), ("b".to_owned(), stream)]);
    assert_refused(call!(rig, submit_topology("t", None, "{}", &code)), "over 1048576 elements");
}

fn confs(rig: &Rig) {
    let maps = |count: usize| format!(r#"{{"a": [{}0]}}"#, r#"{"":0},"#.repeat(count));
    assert_refused(rig.submit("t", &maps(2_000_000)), "over 100000 values");
    let deep = |depth| format!(r#"{{"a": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert_refused(rig.submit("t", &deep(127)), "recursion limit");
    let id = rig.submit("deep", &deep(126)).unwrap();
    assert!(call!(rig, get_topology_conf(&id)).unwrap().contains(&"[".repeat(126)));
    rig.kill("deep", 0);

    let mut code = two_steps(1);
    let mut bolt = code.bolts["count"].clone();
    bolt.common.json_conf = Some(maps(45_000));
    code.bolts.extend((0..40).map(|number| (format!("b{number}"), bolt.clone())));
    assert_refused(rig.run(submit(&mut rig.leader(), "t", "{}", &code)), "over 500000 values");
    assert_refused(rig.submit(&"n".repeat(1 << 20), "{}"), "use up to 160");
}

fn tasks(rig: &Rig) {
    let with_tasks = |count| rig.run(submit(&mut rig.leader(), "t", "{}", &two_steps(count)));
    assert_refused(with_tasks(i32::MAX), "lower the parallelism");
    assert_refused(with_tasks(29_998), "30001 tasks, over the limit of 30000");
    let ackers = r#"{"topology.acker.executors": 2147483647}"#;
    assert_refused(rig.submit("t", ackers), "lower the parallelism");
    assert_refused(rig.submit("t", r#"{"topology.workers": 2147483647}"#), "slots");
    with_tasks(29_997).unwrap();
    rig.kill("t", 0);
}

fn jars(rig: &Rig) {
    let jar_of = |names: &[&str]| {
        let mut jar = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for name in names {
            jar.start_file(*name, SimpleFileOptions::default()).unwrap();
        }
        jar.finish().unwrap().into_inner()
    };
    let submit_jar = |jar: &[u8]| {
        let location = rig.run(nimbus_client::upload(&mut rig.leader(), jar, &[], |_| {})).unwrap();
        call!(rig, submit_topology("t", Some(&location), "{}", &two_steps(1)))
    };
    assert_refused(submit_jar(&jar_of(&["resources/../../x"])), "points outside resources/");

    // An entry of the central directory states its unpacked size 24 bytes in.
    let mut bomb = jar_of(&["resources/a", "resources/b"]);
    for at in 0..bomb.len() {
        if bomb[at..].starts_with(b"PK\x01\x02") {
            bomb[at + 24..at + 28].copy_from_slice(&(3_u32 << 30).to_le_bytes());
        }
    }
    assert_refused(submit_jar(&bomb), "more than 4096 MiB unpacked");

    let long = "x".repeat(65_000);
    let names: Vec<_> = (0..1040).map(|number| format!("{number}{long}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    assert_refused(submit_jar(&jar_of(&names)), "list of entries is over 64 MiB");
}

fn a_raised_limit_admits_the_large_topology(rig: &mut Rig) {
    let nimbus = &mut rig.cluster.nimbuses[0];
    nimbus.stop(Signal::SIGTERM);
    nimbus.conf.set(FRAME_KEY, 20_000_000);
    rig.cluster.start(Role::Nimbus, 0);
    let mut leader = rig.leader();
    leader.options_mut().frame_bytes_max = 20_000_000;
    let id = rig.run(submit(&mut leader, "heavy", "{}", &heavy())).unwrap();
    let stored = rig.run(leader.get_user_topology(&id)).unwrap();
    assert!(stored.bolts["count"].bolt_object == heavy().bolts["count"].bolt_object);
}
