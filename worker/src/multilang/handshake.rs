//! The first message to a child: its conf and its place in the topology.

use std::path::Path;

use jstorm_common::cluster::TaskId;
use jstorm_thrift::types::Grouping;
use serde_json::{Value, json};

use crate::engine::{Component, Plan};

pub fn message(plan: &Plan, component: &Component, task: TaskId, pid_dir: &Path) -> Value {
    let conf = plan.conf_of(component);
    let conf: Value = conf.iter().map(|(key, value)| (key.clone(), value.to_json())).collect();
    let context = context(plan, component, task);
    json!({"conf": conf, "pidDir": pid_dir.to_string_lossy(), "context": context})
}

fn context(plan: &Plan, component: &Component, task: TaskId) -> Value {
    let (mut outputs, mut targets) = (json!({}), json!({}));
    for stream in &component.streams {
        outputs[&stream.name] = json!(stream.fields);
        for subscriber in &stream.subscribers {
            targets[&stream.name][&subscriber.component] = describe(&subscriber.grouping);
        }
    }
    let (mut sources, mut inputs) = (json!({}), json!({}));
    for source in plan.graph.components.values() {
        for stream in &source.streams {
            for own in stream.subscribers.iter().filter(|s| s.component == component.name) {
                sources[&source.name][&stream.name] = describe(&own.grouping);
                inputs[&source.name][&stream.name] = json!(stream.fields);
            }
        }
    }
    let tasks = plan.tasks.iter().map(|(id, place)| (id.to_string(), place.component.as_str()));
    json!({
        "task->component": tasks.collect::<Value>(),
        "taskid": task,
        "componentid": component.name,
        "streams": component.streams.iter().map(|stream| stream.name.as_str()).collect::<Value>(),
        "stream->outputfields": outputs,
        "stream->target->grouping": targets,
        "source->stream->grouping": sources,
        "source->stream->fields": inputs,
    })
}

fn describe(grouping: &Grouping) -> Value {
    let kind = match grouping {
        Grouping::Fields(fields) => return json!({"type": "FIELDS", "fields": fields}),
        Grouping::Shuffle(_) => "SHUFFLE",
        Grouping::All(_) => "ALL",
        Grouping::None(_) => "NONE",
        Grouping::Direct(_) => "DIRECT",
        Grouping::CustomObject(_) => "CUSTOM_OBJECT",
        Grouping::CustomSerialized(_) => "CUSTOM_SERIALIZED",
        Grouping::LocalOrShuffle(_) => "LOCAL_OR_SHUFFLE",
        Grouping::LocalFirst(_) => "LOCAL_FIRST",
    };
    json!({"type": kind})
}
