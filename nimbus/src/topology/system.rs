//! The graph as `getTopology` shows it: with the acker, the topology master and their streams.

use std::collections::BTreeMap;

use jstorm_thrift::types::*;

use super::{built_by_2_4, commons_mut};

pub const ACKER: &str = "__acker";
pub const MASTER: &str = jstorm_common::launch::MASTER_COMPONENT;
pub const SYSTEM: &str = "__system";

const ACK_INIT: &str = "__ack_init";
const ACK_ACK: &str = "__ack_ack";
const ACK_FAIL: &str = "__ack_fail";
const CONTROL: &str = "__master_control_stream";

type Streams<'a> = &'a [(&'a str, &'a [&'a str])];

const MASTER_STREAMS: Streams = &[
    (CONTROL, &["ctrlEvent"]),
    ("__master_task_heartbeat", &["hbEvent"]),
    ("__master_metrics", &["worker", "metrics"]),
    ("__master_reg_metrics", &["regMetrics"]),
    ("__master_reg_metrics_resp", &["regMetricsResp"]),
];
const MASTER_STREAMS_2_4: Streams = &[("user_defined_stream", &["udfStreamEvent"])];
const SYSTEM_STREAMS: Streams =
    &[("__tick", &["rate_secs"]), ("__metrics_tick", &["interval"]), ("__credentials", &["creds"])];

pub fn with_system_components(mut code: StormTopology, ackers: i32) -> StormTopology {
    let master_streams =
        [MASTER_STREAMS, if built_by_2_4(&code) { MASTER_STREAMS_2_4 } else { &[] }].concat();
    let direct = || Grouping::Direct(NullStruct {});
    let all = || Grouping::All(NullStruct {});

    let mut acker = bolt("com.alibaba.jstorm.task.acker.Acker", 4430906880683183091, ackers);
    declare(&mut acker.common, &[(ACK_ACK, &["id"]), (ACK_FAIL, &["id"])], true);
    let mut report_to_acker = |id: &str, common: &mut ComponentCommon, streams: Streams| {
        declare(common, streams, false);
        for (stream, _) in streams {
            subscribe(&mut acker.common, id, stream, Grouping::Fields(vec!["id".to_owned()]));
        }
    };
    for (id, bolt) in &mut code.bolts {
        report_to_acker(
            id,
            &mut bolt.common,
            &[(ACK_ACK, &["id", "ack-val"]), (ACK_FAIL, &["id"])],
        );
    }
    for (id, spout) in &mut code.spouts {
        report_to_acker(id, &mut spout.common, &[(ACK_INIT, &["id", "init-val", "spout-task"])]);
        subscribe(&mut spout.common, ACKER, ACK_ACK, direct());
        subscribe(&mut spout.common, ACKER, ACK_FAIL, direct());
    }
    code.bolts.insert(ACKER.to_owned(), acker);

    let mut master = bolt("com.alibaba.jstorm.task.master.TopologyMaster", 4690656768333833626, 1);
    declare(&mut master.common, &master_streams, false);
    for (id, _, common) in commons_mut(&mut code) {
        declare(common, &master_streams, true);
        subscribe(common, MASTER, CONTROL, direct());
        for (stream, _) in MASTER_STREAMS {
            subscribe(&mut master.common, id, stream, all());
        }
    }
    for (stream, _) in MASTER_STREAMS.iter().filter(|(stream, _)| *stream != CONTROL) {
        subscribe(&mut master.common, MASTER, stream, all());
    }
    code.bolts.insert(MASTER.to_owned(), master);

    let mut system = bolt("backtype.storm.metric.SystemBolt", -3837975922681977393, 0);
    declare(&mut system.common, SYSTEM_STREAMS, false);
    code.bolts.insert(SYSTEM.to_owned(), system);
    for (_, _, common) in commons_mut(&mut code) {
        declare(common, &[(SYSTEM, &["event"])], false);
    }
    code
}

fn declare(common: &mut ComponentCommon, streams: Streams, direct: bool) {
    for (stream, fields) in streams {
        let fields = fields.iter().map(|field| field.to_string()).collect();
        common.streams.insert(stream.to_string(), StreamInfo::new(fields, direct));
    }
}

fn subscribe(common: &mut ComponentCommon, source: &str, stream: &str, grouping: Grouping) {
    common.inputs.insert(GlobalStreamId::new(source.to_owned(), stream.to_owned()), grouping);
}

/// A bolt of one of stock's classes, as a Java stream that leaves every field at its default.
fn bolt(class: &str, serial_version: i64, parallelism: i32) -> Bolt {
    const NEW_OBJECT: [u8; 6] = [0xac, 0xed, 0, 5, 0x73, 0x72];
    const NO_FIELDS_OR_SUPERCLASS: [u8; 5] = [0x02, 0, 0, 0x78, 0x70];
    let name_length = (class.len() as u16).to_be_bytes();
    let stream = [
        &NEW_OBJECT[..],
        &name_length,
        class.as_bytes(),
        &serial_version.to_be_bytes(),
        &NO_FIELDS_OR_SUPERCLASS,
    ];
    let common = ComponentCommon::new(BTreeMap::new(), BTreeMap::new(), parallelism, None);
    Bolt::new(ComponentObject::SerializedJava(stream.concat()), common)
}
