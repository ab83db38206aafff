//! The cluster that `Stock.java` writes, in our types.

use std::collections::BTreeMap;

use jstorm_common::cluster::*;
use jstorm_common::conf::Conf;
use jstorm_common::local::{LocalAssignment, WorkerHeartbeat};
use jstorm_thrift::types::*;

pub const ID: &str = "re-lay-1-1700000000";
pub const TEXT: &str = "\0 é 中文 😀";
pub const TIMESTAMP_MS: i64 = 1_700_000_000_123;
pub const LEADER: &str = "127.0.0.1:8627";

pub fn assignment() -> Assignment {
    let worker = |port, jvm: Option<&str>, tasks: &[i32]| WorkerSlot {
        node_id: "s1".into(),
        port,
        hostname: "127.0.0.3".into(),
        memory_bytes: 3 << 30,
        cpu: 2,
        jvm: jvm.map(String::from),
        tasks: tasks.iter().copied().collect(),
    };
    Assignment {
        kind: AssignmentKind::ScaleTopology,
        timestamp_ms: TIMESTAMP_MS,
        master_code_dir: "/data".into(),
        node_host: [("s1".into(), "127.0.0.3".into())].into(),
        task_start_secs: [(1, 1_700_000_001), (300, 1_700_000_002)].into(),
        workers: vec![worker(6800, None, &[1, 2]), worker(6801, Some("-Dx=1"), &[300])],
    }
}

pub fn backup() -> AssignmentBackup {
    let component_tasks = [("split".into(), vec![1, 300])].into();
    AssignmentBackup { assignment: assignment(), component_tasks }
}

pub fn base() -> StormBase {
    StormBase {
        name: "re-lay".into(),
        launch_secs: 1_700_000_000,
        status: Status::Killed,
        delay_secs: 30,
        enable_monitor: true,
        group: None,
    }
}

pub fn tasks() -> Tasks {
    let task = |component: &str, kind| TaskInfo { component: component.into(), kind };
    [(1, task("split", ComponentKind::Bolt)), (300, task("source", ComponentKind::Spout))].into()
}

/// Long enough to take several data blocks.
pub fn beats() -> TopologyTaskHbInfo {
    let beats = (1..=300).map(|task| (task, TaskHeartbeat::new(1_700_000_000 + task, task)));
    TopologyTaskHbInfo::new(ID.into(), 2, BTreeMap::from_iter(beats))
}

pub fn supervisor() -> SupervisorInfo {
    SupervisorInfo {
        id: "s1".into(),
        host: "127.0.0.3".into(),
        ports: [6800, 6801].into(),
        http_port: Some(8622),
        time_secs: 1_700_000_001,
        uptime_secs: 61,
        version: Some("2.2.1".into()),
        build_time: Some("today".into()),
        error_message: None,
        conf: Conf::new().with("nimbus.thrift.port", 8627),
    }
}

pub fn follower(native: bool) -> Follower {
    Follower { address: "127.0.0.2:8627".into(), uptime_secs: 42, missing_blobs: Some(3), native }
}

pub fn holder() -> BlobHolder {
    BlobHolder { address: "a-host:8627".into(), sequence: 7 }
}

pub fn local_assignments() -> BTreeMap<u16, LocalAssignment> {
    let local = LocalAssignment {
        topology_id: ID.into(),
        tasks: [1, 2].into(),
        memory_bytes: 3 << 30,
        cpu: 2,
        jvm: None,
        timestamp_ms: TIMESTAMP_MS,
    };
    [(6800, local)].into()
}

pub fn heartbeat() -> WorkerHeartbeat {
    let tasks = [1, 2].into();
    WorkerHeartbeat { topology_id: ID.into(), port: 6800, tasks, time_secs: 1_700_000_003 }
}

pub fn conf() -> Conf {
    let json = r#"{"long": 1, "list": [3.5, null, "two"], "map": {"k": true}}"#;
    let conf = Conf::from_json(json).unwrap().with("int", 1);
    conf.with("text", TEXT).with("long text", TEXT.repeat(10_000))
}

pub fn topology() -> StormTopology {
    let input = GlobalStreamId::new("source".into(), "default".into());
    let common = ComponentCommon::new(
        [(input, Grouping::Fields(vec!["a".into()]))].into(),
        [("out".into(), StreamInfo::new(vec!["a".into(), "b".into()], true))].into(),
        2,
        None,
    );
    let arguments = vec![JavaObjectArg::DoubleArg(0.1.into()), JavaObjectArg::BoolArg(false)];
    let bolt =
        Bolt::new(ComponentObject::JavaObject(JavaObject::new("Split".into(), arguments)), common);
    let common = ComponentCommon::new([].into(), [].into(), None, None);
    let spout = SpoutSpec::new(ComponentObject::SerializedJava(vec![0; 3000]), common);
    StormTopology::new(
        [("source".into(), spout)].into(),
        [("split".into(), bolt)].into(),
        [].into(),
    )
}
