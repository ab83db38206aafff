//! A plan in the form that the bridge's `Plan` class reads: one serialized map.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jstorm_common::conf::{Conf, Value};
use jstorm_common::java_serial;
use jstorm_common::launch::Launch;

use crate::engine::{Component, Language, Plan, Route, Rule, Stream, TaskSettings};

/// What Java needs to know of this worker, whatever the plan.
pub struct Surroundings(Conf);

impl Surroundings {
    pub fn new(launch: &Launch, isolated_class_path: Option<Vec<PathBuf>>) -> Self {
        let cluster_conf = launch
            .conf
            .clone()
            .with("local.worker.port", i32::from(launch.port))
            .with("local.worker.id", launch.worker_id.as_str())
            .with("local.supervisor.id", launch.supervisor_id.as_str());
        let paths = isolated_class_path
            .map(|paths| paths.iter().map(|path| Value::from(Path::new(path))).collect::<Vec<_>>());
        Self(
            Conf::new()
                .with("topologyId", launch.topology_id.as_str())
                .with("codeDir", launch.topology_dir().resources().as_path())
                .with("clusterConf", map(&cluster_conf))
                .with("isolatedClassPath", paths),
        )
    }

    pub fn publish(&self, plan: &Plan) -> Result<Vec<u8>> {
        let names = plan
            .tasks
            .values()
            .map(|placement| &placement.component)
            .collect::<std::collections::BTreeSet<_>>();
        let tasks =
            names.into_iter().map(|name| (name.clone(), plan.tasks_of(name).to_vec().into()));
        let is_java = |task: &i32| {
            plan.component_of(*task).is_some_and(|component| component.language == Language::Java)
        };
        let components =
            plan.graph.components.iter().map(|(name, it)| Ok((name.clone(), component(plan, it)?)));
        let published = self
            .0
            .clone()
            .with("topologyConf", map(&plan.topology_conf))
            .with("confVersion", plan.conf_version)
            .with("layout", plan.layout as i64)
            .with("acking", plan.acking()?)
            .with("tasks", Value::Map(tasks.collect()))
            .with("localTasks", plan.local_tasks().collect::<Vec<_>>())
            .with("javaTasks", plan.tasks.keys().copied().filter(is_java).collect::<Vec<_>>())
            .with("components", Value::Map(components.collect::<Result<BTreeMap<_, _>>>()?));
        Ok(java_serial::to_bytes(&published))
    }
}

fn component(plan: &Plan, component: &Component) -> Result<Value> {
    let stream = |stream: &Stream| {
        let routes: Vec<_> = plan.routes(component, stream)?.into_iter().map(route).collect();
        Ok(map(&Conf::new()
            .with("name", stream.name.as_str())
            .with("fields", stream.fields.clone())
            .with("routes", routes)))
    };
    Ok(map(&Conf::new()
        .with("conf", component.conf.to_json())
        .with("streams", component.streams.iter().map(stream).collect::<Result<Vec<_>>>()?)
        .with("singleThread", TaskSettings::new(plan, component)?.single_thread)
        .with("batchMode", plan.conf_of(component).bool_or("task.batch.tuple", true)?)))
}

fn route(route: Route) -> Value {
    let (rule, fields) = match route.rule {
        Rule::Hash { fields } => {
            ("HASH", Some(fields.into_iter().map(|field| field as i32).collect::<Vec<_>>()))
        }
        Rule::Shuffle => ("SHUFFLE", None),
        Rule::Rotate => ("ROTATE", None),
        Rule::All => ("ALL", None),
        Rule::Direct => ("DIRECT", None),
        Rule::Custom => ("CUSTOM", None),
    };
    map(&Conf::new()
        .with("consumer", route.consumer)
        .with("rule", rule)
        .with("fields", fields)
        .with("table", route.table))
}

fn map(conf: &Conf) -> Value {
    Value::Map(conf.as_map().clone())
}
