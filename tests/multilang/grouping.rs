//! A fields grouping picks the same task index whichever language emits the key.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use jstorm::value::Value as Field;
use jstorm::{LocalCluster, TopologyBuilder, bolt, spout};
use jstorm_testkit::topology_jar;
use serde_json::{Value, json};

use crate::fixture::{Run, components, numbers, packages, shared_cluster};

/// The index of the task that each key reached, by the key's JSON.
type Indexes = BTreeMap<String, usize>;

fn keys() -> Vec<Value> {
    let odd = json!(["", "词语🦀", "polygenelubricants", i64::MIN, 0.0, true, false, []]);
    let of_each_type = |n: i64| {
        let number = (n - 10) * 1_000_000_007;
        [
            json!(format!("word-{n}")),
            json!(n - 10),
            json!(number + 500),
            json!(n as f64 / 7.0 + 1.0),
        ]
        .into_iter()
        .chain([json!([n, "é"]), json!({"key": n})])
    };
    (0..20).flat_map(of_each_type).chain(odd.as_array().unwrap().clone()).collect()
}

fn from_rust(fields: &[&str]) -> Indexes {
    let indexes = Arc::new(Mutex::new(Indexes::new()));
    let noted = indexes.clone();
    let mut builder = TopologyBuilder::new("keys");
    let pairs = || keys().into_iter().map(|key| (key, "second"));
    builder.set_spout("rust", move |_| Ok(spout::from_iter(pairs()))).fields(["key", "other"]);
    let sink = builder.set_bolt("sink", move |context| {
        let (noted, index) = (noted.clone(), context.task_index());
        Ok(bolt::from_fn(move |input, _| {
            noted.lock().unwrap().insert(input.get::<Field<'_>>("key")?.to_string(), index);
            Ok(())
        }))
    });
    sink.parallelism(3).fields_grouping("rust", fields.iter().copied());
    let cluster = LocalCluster::start().unwrap();
    cluster.submit(&builder.build().unwrap()).unwrap().wait().unwrap();
    indexes.lock().unwrap().clone()
}

#[test]
fn a_key_reaches_the_same_task_index_from_java_python_and_rust() {
    let (cluster, jar) = (shared_cluster(), topology_jar("tests/multilang/java"));
    let run = Run::new(&cluster, "keys");
    let (packages, script) = (packages(), components().join("components.py"));
    let launcher = format!("#!/bin/sh\nPYTHONPATH={packages:?} exec python3 {script:?} \"$1\"\n");
    let launcher = cluster.sandbox().write("launcher", launcher);
    fs::set_permissions(&launcher, Permissions::from_mode(0o755)).unwrap();
    let file = cluster.sandbox().write("keys.json", json!(keys()).to_string());
    cluster
        .submit(&jar, "multilang.Keys", &["keys", run.out.to_str().unwrap(), &file, &launcher])
        .ok();
    run.await_events("given", "ack", keys().len());

    for (count, fields) in [("one", &["key"][..]), ("two", &["key", "other"])] {
        let [java, python] = ["java", "python"].map(|language| -> Indexes {
            let sink = format!("{language}-{count}");
            let tasks = numbers(&run.await_events(&sink, "start", 3), "task");
            let index =
                |tuple: &Value| tasks.iter().position(|&task| tuple["task"] == task).unwrap();
            let tuples = run.events(&sink, "tuple");
            tuples.iter().map(|tuple| (tuple["values"]["key"].to_string(), index(tuple))).collect()
        });
        assert_eq!(java.len(), keys().len());
        assert!((0..3).all(|index| java.values().any(|&chosen| chosen == index)));
        assert_eq!(python, java);
        assert_eq!(from_rust(fields), java);
    }
}
