//! The JSON of stock's `list`, which is Gson's view of the generated Java classes.

use jstorm_thrift::types::*;
use serde_json::{Map, Value, json};

/// An unset object is left out. An unset number is 0, with its bit of `__isset_bitfield` clear.
#[derive(Default)]
struct JavaStruct {
    fields: Map<String, Value>,
    numbers: u32,
    numbers_set: u32,
}

impl JavaStruct {
    fn object(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = Some(value.into()).filter(|value| !value.is_null());
        self.fields.extend(value.map(|value| (name.to_owned(), value)));
        self
    }

    fn number<T: Default + Into<Value>>(mut self, name: &str, value: Option<T>) -> Self {
        self.numbers_set |= u32::from(value.is_some()) << self.numbers;
        self.numbers += 1;
        self.object(name, value.unwrap_or_default())
    }

    fn int(self, name: &str, value: i32) -> Self {
        self.number(name, Some(value))
    }

    fn end(self) -> Value {
        let bits = (self.numbers > 0).then_some(self.numbers_set);
        self.object("__isset_bitfield", bits).fields.into()
    }
}

fn each<T>(items: &[T], convert: fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect()
}

pub fn cluster(cluster: &ClusterSummary) -> Value {
    let stat = |stat: &NimbusStat| json!({"host": stat.host, "uptimeSecs": stat.uptime_secs});
    let nimbus = &cluster.nimbus;
    let nimbus = JavaStruct::default()
        .object("nimbusMaster", stat(&nimbus.nimbus_master))
        .object("nimbusSlaves", each(&nimbus.nimbus_slaves, stat))
        .int("supervisorNum", nimbus.supervisor_num)
        .int("totalPortNum", nimbus.total_port_num)
        .int("usedPortNum", nimbus.used_port_num)
        .int("freePortNum", nimbus.free_port_num)
        .object("version", &*nimbus.version);
    json!({
        "nimbus": nimbus.end(),
        "supervisors": each(&cluster.supervisors, supervisor),
        "topologies": each(&cluster.topologies, summary),
    })
}

fn supervisor(supervisor: &SupervisorSummary) -> Value {
    JavaStruct::default()
        .object("host", &*supervisor.host)
        .object("supervisorId", &*supervisor.supervisor_id)
        .int("uptimeSecs", supervisor.uptime_secs)
        .int("numWorkers", supervisor.num_workers)
        .int("numUsedWorkers", supervisor.num_used_workers)
        .object("version", supervisor.version.as_deref())
        .object("buildTs", supervisor.build_ts.as_deref())
        .number("port", supervisor.port)
        .object("errorMessage", supervisor.error_message.as_deref())
        .end()
}

fn summary(topology: &TopologySummary) -> Value {
    JavaStruct::default()
        .object("id", &*topology.id)
        .object("name", &*topology.name)
        .object("status", &*topology.status)
        .int("uptimeSecs", topology.uptime_secs)
        .int("numTasks", topology.num_tasks)
        .int("numWorkers", topology.num_workers)
        .object("errorInfo", topology.error_info.as_deref())
        .object("runtime", topology.runtime.as_deref())
        .object("runtimeReason", topology.runtime_reason.as_deref())
        .end()
}

pub fn topology(info: &TopologyInfo) -> Value {
    let metrics = JavaStruct::default()
        .object("topologyMetric", metric_info(&info.metrics.topology_metric))
        .object("componentMetric", metric_info(&info.metrics.component_metric))
        .object("workerMetric", metric_info(&info.metrics.worker_metric))
        .object("taskMetric", metric_info(&info.metrics.task_metric))
        .object("streamMetric", metric_info(&info.metrics.stream_metric))
        .object("nettyMetric", metric_info(&info.metrics.netty_metric))
        .object("compStreamMetric", info.metrics.comp_stream_metric.as_ref().map(metric_info));
    json!({
        "topology": summary(&info.topology),
        "components": each(&info.components, component),
        "tasks": each(&info.tasks, task),
        "metrics": metrics.end(),
    })
}

fn component(component: &ComponentSummary) -> Value {
    JavaStruct::default()
        .object("name", &*component.name)
        .int("parallel", component.parallel)
        .object("type", &*component.type_)
        .object("taskIds", &*component.task_ids)
        .object("errors", component.errors.as_deref().map(|errors| each(errors, error)))
        .end()
}

fn task(task: &TaskSummary) -> Value {
    JavaStruct::default()
        .int("taskId", task.task_id)
        .int("uptime", task.uptime)
        .object("status", &*task.status)
        .object("host", &*task.host)
        .int("port", task.port)
        .object("errors", task.errors.as_deref().map(|errors| each(errors, error)))
        .end()
}

fn error(error: &ErrorInfo) -> Value {
    JavaStruct::default()
        .object("error", &*error.error)
        .int("errorTimeSecs", error.error_time_secs)
        .object("errorLevel", &*error.error_level)
        .int("errorCode", error.error_code)
        .end()
}

fn metric_info(info: &MetricInfo) -> Value {
    let metrics = info.metrics.as_ref().map(|metrics| {
        Value::from_iter(metrics.iter().map(|(name, windows)| {
            let windows =
                windows.iter().map(|(window, value)| (window.to_string(), snapshot(value)));
            (name, Value::from_iter(windows))
        }))
    });
    JavaStruct::default().object("metrics", metrics).end()
}

fn snapshot(snapshot: &MetricSnapshot) -> Value {
    JavaStruct::default()
        .number("metricId", Some(snapshot.metric_id))
        .number("ts", Some(snapshot.ts))
        .int("metricType", snapshot.metric_type)
        .number("longValue", snapshot.long_value)
        .number("doubleValue", snapshot.double_value.map(f64::from))
        .number("m1", snapshot.m1.map(f64::from))
        .number("m5", snapshot.m5.map(f64::from))
        .number("m15", snapshot.m15.map(f64::from))
        .number("mean", snapshot.mean.map(f64::from))
        .number("min", snapshot.min)
        .number("max", snapshot.max)
        .number("p50", snapshot.p50.map(f64::from))
        .number("p75", snapshot.p75.map(f64::from))
        .number("p95", snapshot.p95.map(f64::from))
        .number("p98", snapshot.p98.map(f64::from))
        .number("p99", snapshot.p99.map(f64::from))
        .number("p999", snapshot.p999.map(f64::from))
        .number("stddev", snapshot.stddev.map(f64::from))
        .number("pointSize", snapshot.point_size)
        .end()
}
