//! Each command of the protocol, as pystorm speaks it.

use jstorm_testkit::wait_until;
use serde_json::{Value, json};

use crate::fixture::{Run, numbers, shared_cluster};

#[test]
fn streams_task_ids_direct_emits_and_activation_work_across_workers() {
    const COUNT: usize = 2000;
    let cluster = shared_cluster();
    let wiring = "
        spouts:
        - {id: numbers, run: Numbers, fields: [n, padding]}
        bolts:
        - {id: router, run: Router, inputs: numbers, fields: n, streams: {picks: n, unheard: n}}
        - {id: keyed, run: Sink, parallelism: 2, inputs: {from: router, fields: n}}
        - {id: picked, run: Sink, parallelism: 2, inputs: {from: router, stream: picks, grouping: direct}}";
    let run =
        Run::submit(&cluster, "routes", &format!("count: {COUNT}, topology.workers: 2"), wiring);
    run.await_acks("numbers", COUNT);

    let emits = run.events("router", "emit");
    let arrivals = run.events("keyed", "tuple");
    assert_eq!(arrivals.len(), COUNT);
    for arrival in arrivals {
        let emit = emits.iter().find(|emit| emit["n"] == arrival["values"]["n"]).unwrap();
        assert_eq!(emit["to"], json!([arrival["task"]]));
    }
    assert!(run.events("router", "unheard").iter().all(|emit| emit["to"] == json!([])));
    let picked = numbers(&run.events("picked", "start"), "task");
    let picks = run.events("picked", "tuple");
    assert_eq!(picks.len(), COUNT);
    for pick in picks {
        assert_eq!(pick["task"], picked[pick["values"]["n"].as_u64().unwrap() as usize % 2]);
        assert_eq!([&pick["source"], &pick["stream"]], ["router", "picks"]);
    }

    let start = &run.events("router", "start")[0];
    let mut context = start["context"].clone();
    let tasks = context.as_object_mut().unwrap().remove("task->component").unwrap();
    assert_eq!(tasks[start["task"].to_string()], "router");
    let expected = json!({
        "taskid": start["task"],
        "componentid": "router",
        "streams": ["default", "picks", "unheard"],
        "stream->outputfields": {"default": ["n"], "picks": ["n"], "unheard": ["n"]},
        "stream->target->grouping": {
            "default": {"keyed": {"type": "FIELDS", "fields": ["n"]}},
            "picks": {"picked": {"type": "DIRECT"}},
        },
        "source->stream->grouping": {"numbers": {"default": {"type": "SHUFFLE"}}},
        "source->stream->fields": {"numbers": {"default": ["n", "padding"]}},
    });
    assert_eq!(context, expected);
    assert_eq!(start["conf"]["topology.name"], "routes");
    assert_eq!(start["conf"].get("topology.worker.secret"), None);

    cluster.jstorm(&["deactivate", "routes"]).ok();
    run.await_events("numbers", "deactivate", 1);
    cluster.jstorm(&["activate", "routes"]).ok();
    run.await_events("numbers", "activate", 2);
    assert_eq!(run.errors("router"), [""; 0]);
}

#[test]
fn values_and_ids_arrive_unchanged_and_without_ackers_are_acked_at_once() {
    let values = json!([
        null, true, i64::MIN, i64::MAX, 0.1, 1.0, 1e300, "", "a\nend\n\"\\\u{0}", "词语🦀",
        [1, [2.5, []]], {"b": {"a": null}}, "long".repeat(50_000),
    ]);
    let cluster = shared_cluster();
    let wiring = "
        spouts: [{id: given, run: Given, fields: value}]
        bolts:
        - {id: relay, run: Relay, inputs: given, fields: value}
        - {id: sink, run: Sink, inputs: relay}";
    let config = format!("topology.acker.executors: 0, values: '{values}'");
    let run = Run::submit(&cluster, "values", &config, wiring);
    let count = values.as_array().unwrap().len();

    let arrived = run.await_events("sink", "tuple", count);
    assert_eq!(
        Value::from_iter(arrived.iter().map(|tuple| tuple["values"]["value"].clone())),
        values
    );
    let acks = run.await_events("given", "ack", count);
    assert_eq!(Value::from_iter(acks.iter().map(|ack| ack["id"].clone())), values);
    assert!(acks.iter().all(|ack| ack["intact"] == true));
    let relay = &run.events("relay", "start")[0]["task"];
    assert!(run.events("given", "emit").iter().all(|emit| emit["to"] == json!([relay])));
}

#[test]
fn a_batch_is_anchored_to_all_its_tuples() {
    const COUNT: usize = 1500;
    let cluster = shared_cluster();
    let wiring = "
        spouts: [{id: numbers, run: Numbers, fields: [n, padding]}]
        bolts:
        - {id: batcher, run: Batcher, inputs: numbers, fields: batch, config: {topology.tick.tuple.freq.ms: 300}}
        - {id: judge, run: FailsOnce, inputs: batcher}";
    let run = Run::submit(&cluster, "batches", &format!("count: {COUNT}"), wiring);
    run.await_acks("numbers", COUNT);
    let failed_batch = &run.events("judge", "failed")[0]["values"][0];
    assert_eq!(json!(numbers(&run.events("numbers", "fail"), "id")), *failed_batch);
}

#[test]
fn errors_logs_and_metrics_are_recorded_and_the_child_goes_on() {
    let cluster = shared_cluster();
    let wiring = "
        spouts: [{id: numbers, run: Numbers, fields: [n, padding]}]
        bolts: [{id: complains, run: Complains, inputs: numbers}]";
    let run = Run::submit(&cluster, "remarks", "count: 20", wiring);
    run.await_acks("numbers", 20);
    assert_eq!(numbers(&run.events("numbers", "fail"), "id"), [1]);
    assert_eq!(run.starts("complains"), 1);

    let error = run.await_error("complains", "raised while processing");
    assert!(
        error.contains("ValueError: a passing problem") && error.contains("components.py"),
        "{error}"
    );
    wait_until("both remarks in the worker's log", || {
        let logs = cluster.supervisors[0].logs();
        logs.contains(": a plain remark") && logs.contains(": a line on standard error")
    });
    wait_until("the metric to reach nimbus", || {
        let metrics = &run.info()["metrics"]["componentMetric"]["metrics"];
        let own = metrics
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| name.ends_with("complaints"));
        own.flat_map(|(_, windows)| windows.as_object().unwrap().values())
            .any(|window| window["longValue"] == 42)
    });
}

#[test]
fn errors_with_and_without_a_sync_keep_the_talk_in_step() {
    let cluster = shared_cluster();
    let wiring = "
        spouts: [{id: numbers, run: RaisingNumbers, fields: [n, padding]}]
        bolts: [{id: errs, run: ErrsWithoutSync, inputs: numbers}]";
    let run = Run::submit(&cluster, "syncs", "count: 30, topology.max.spout.pending: 1", wiring);
    let acks = run.await_events("numbers", "ack", 30);
    assert!(acks.iter().zip(1..).all(|(ack, n)| ack["id"] == n && ack["sent"] == n), "{acks:?}");
    assert_eq!([run.starts("numbers"), run.starts("errs")], [1, 1]);
}
