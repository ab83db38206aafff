//! Valid inputs that use every part of each format.

use jstorm_common::cluster::{
    Assignment, AssignmentBackup, ComponentKind, ErrorKind, Status, StormBase, SupervisorInfo,
    TaskError, TaskInfo, Tasks, WorkerSlot,
};
use jstorm_common::conf::Conf;
use jstorm_common::java_serial::to_bytes;
use jstorm_thrift::codec::to_binary;
use jstorm_thrift::types::*;

const JSON: &str = r#"{"a": [1, 2.5, null, true, "\u0000 é 😀"], "b": {"c": {"d": "a"}}}"#;

fn topology() -> StormTopology {
    let streams = [("default".to_owned(), StreamInfo::new(vec!["word".to_owned()], false))];
    let input = |stream: &str| GlobalStreamId::new("words".to_owned(), stream.to_owned());
    let arguments = vec![JavaObjectArg::IntArg(1), JavaObjectArg::StringArg("x".to_owned())];
    let inputs = [
        (input("a"), Grouping::Fields(vec!["word".to_owned()])),
        (input("b"), Grouping::CustomObject(JavaObject::new("C".to_owned(), arguments))),
    ];
    let shell = ShellComponent::new("python".to_owned(), "count.py".to_owned());
    let spout = SpoutSpec::new(
        ComponentObject::SerializedJava(vec![1, 2, 3]),
        ComponentCommon::new([].into(), streams.into(), 1, JSON.to_owned()),
    );
    let bolt = Bolt::new(
        ComponentObject::Shell(shell),
        ComponentCommon::new(inputs.into(), [].into(), 2, None),
    );
    let (spouts, bolts) = ([("words".to_owned(), spout)], [("count".to_owned(), bolt)]);
    StormTopology::new(spouts.into(), bolts.into(), [].into())
}

pub fn java() -> Vec<Vec<u8>> {
    let conf = Conf::from_json(JSON).unwrap();
    let worker = WorkerSlot { port: 6800, tasks: [1, 2].into(), ..WorkerSlot::default() };
    let assignment = Assignment { workers: vec![worker], ..Assignment::default() };
    let component_tasks = [("count".to_owned(), vec![1, 2])].into();
    let task = TaskInfo { component: "count".to_owned(), kind: ComponentKind::Bolt };
    let base = StormBase {
        name: "words".to_owned(),
        launch_secs: 1,
        status: Status::Active,
        delay_secs: 0,
        enable_monitor: true,
        group: None,
    };
    vec![
        to_bytes(&conf),
        to_bytes(&base),
        to_bytes(&topology()),
        to_bytes(&Tasks::from([(1, task.clone()), (2, task)])),
        to_bytes(&TaskError::new(ErrorKind::WorkerDead, "why")),
        to_bytes(&assignment),
        to_bytes(&AssignmentBackup { assignment, component_tasks }),
        to_bytes(&SupervisorInfo { conf, ports: [6800].into(), ..SupervisorInfo::default() }),
    ]
}

pub fn yaml() -> Vec<Vec<u8>> {
    let files = [
        include_str!("../../../conf/storm.yaml"),
        "a: &x {b: [1, 0x1F, 1:30.5, -.inf, ~, yes]}\nc:\n  <<: [*x]\n  d: !!float 1\ne: [*x, *x]\n",
        "\u{feff}---\r\n drpc.servers:\r\n   - 'a''b'\r\n   - \"\\u00e9\\n\" # c\r\n ? k\r\n : v\r\n",
        "text: |+\n  one\n\nmore: >-\n  two\n  three\nurl: x://a:b@c?password=d --token 'e f'\n...\n",
    ];
    files.map(Vec::from).into()
}

pub fn thrift() -> Vec<Vec<u8>> {
    let text = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let fields = |fields: &[(u8, &[u8])]| {
        let numbered =
            fields.iter().zip(1..).map(|((kind, value), id)| [&[*kind, 0, id], *value].concat());
        numbered.flatten().chain([0]).collect::<Vec<_>>()
    };
    let call = |name: &str, arguments: &[(u8, &[u8])]| {
        [&[0x80, 1, 0, 1], &text(name)[..], &[0, 0, 0, 7], &fields(arguments)].concat()
    };
    let one = |kinds: &[u8], element: &[&[u8]]| [kinds, &[0, 0, 0, 1], &element.concat()].concat();
    let (int, long, string, structure, map, set, list) = (8, 10, 11, 12, 13, 14, 15);
    let (small, large) = ((int, &[1; 4][..]), (long, &[1; 8][..]));
    let name = (string, &text("words")[..]);
    let names = one(&[string], &[name.1]);
    let windows = one(&[int, structure], &[small.1, &fields(&[large, large, small, large])]);
    let metrics = fields(&[(map, &one(&[string, map], &[name.1, &windows]))]);
    let sample = fields(&[name, name, (structure, &fields(&[large]))]);
    let task = fields(&[small, name, large, large, (list, &one(&[structure], &[&sample]))]);
    let report = fields(&[name, name, small, (list, &one(&[structure], &[&task]))]);
    let beats = TopologyTaskHbInfo::new(
        "words-1-2".to_owned(),
        1,
        Some([(1, TaskHeartbeat::new(2, 3))].into()),
    );
    let rebalance = RebalanceOptions::new(1, false, JSON.to_owned());
    vec![
        call("submitTopology", &[name, name, name, (structure, &to_binary(&topology()))]),
        call("rebalance", &[name, (structure, &to_binary(&rebalance))]),
        call("updateTaskHeartbeat", &[(structure, &to_binary(&beats))]),
        call("grayUpgrade", &[name, name, (list, &names), small]),
        call("registerMetrics", &[name, (set, &names)]),
        call(
            "uploadTopologyMetrics",
            &[name, (structure, &fields(&[(structure, &metrics[..]); 6]))],
        ),
        call("reportWorkerMetrics", &[(structure, &report)]),
        call("getVersion", &[(structure, &to_binary(&topology()))]),
        call("uploadChunk", &[name, name]),
        call("execute", &[name, name]),
        call("result", &[name]),
    ]
}

/// Laid out as `docs/worker-protocol.md` says.
pub fn worker() -> Vec<Vec<u8>> {
    let batch = |head: &[u8], values: &[&[u8]]| {
        let record = [head, &[values.len() as u8], &values.concat()].concat();
        [&[1][..], &[0; 20], &(record.len() as u32).to_le_bytes(), &record].concat()
    };
    let anchored = [&[1, 1][..], &[7; 16]].concat();
    let keyed_by_maps = [[14, 1].repeat(24), vec![0; 25]].concat();
    vec![
        batch(&anchored, &[b"\x0b\x02hi", b"\x0612345678", b"\x0d\x03\x00\x02\x03\x01"]),
        batch(b"\x00\x01s\x00", &[b"\x0e\x01\x0a\x02\xc3\xa9\x071234", b"\x0c\x01x", b"\x09ab"]),
        batch(&[1, 0], &[&keyed_by_maps]),
        [&[3][..], &[1; 32]].concat(),
        [&[4][..], &[1; 12]].concat(),
        [&[5][..], &[1; 8]].concat(),
    ]
}

pub fn multilang() -> Vec<Vec<u8>> {
    let messages = [
        r#"{"pid": 7}"#,
        r#"{"command": "emit", "id": 1, "anchors": ["2"], "stream": "s", "task": 3,
            "tuple": [1e30, "\"", {"a": [null, 922337203685477580]}], "need_task_ids": false}"#,
        r#"{"command": "log", "msg": "\ud800", "level": 4}"#,
        r#"{"command": "metrics", "name": "n", "params": [1]}"#,
    ];
    let each = messages.map(|message| format!("{message}\nend\n"));
    each.iter().cloned().chain([each.concat().replace('\n', "\r\n")]).map(Vec::from).collect()
}
