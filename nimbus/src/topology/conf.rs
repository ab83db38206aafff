//! The conf that is stored with a topology: what was submitted, plus the keys that nimbus settles.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, anyhow};
use jstorm_common::cluster::ComponentKind;
use jstorm_common::conf::{Conf, MASK, Value, unmask_text};
use jstorm_common::launch::{RUNTIME_KEY, Runtime, SECRET_KEY};
use jstorm_thrift::types::StormTopology;
use log::warn;

use super::runtime::{self, REASON_KEY};
use super::{component_conf, components};
use crate::errors::invalid;

pub const ID: &str = "topology.id";
pub const NAME: &str = "topology.name";
pub const WORKERS: &str = "topology.workers";
pub const ACKERS: &str = "topology.acker.executors";
pub const PARALLELISM_MAX: &str = "topology.max.task.parallelism";
pub const ISOLATION: &str = "isolation.scheduler.machines";
pub const GROUP: &str = "user.group";
pub const HOT_DEPLOY: &str = "topology.hot.deploy.enable";
pub const UPGRADE: &str = "topology.upgrade";
pub const TRANSACTION: &str = "transaction.topology";
const KRYO_REGISTER: &str = "topology.kryo.register";
const KRYO_DECORATORS: &str = "topology.kryo.decorators";

/// A value can be two bytes as JSON and a kilobyte in memory. Stock's defaults have about 300.
const VALUES_MAX: usize = 100_000;

/// What the workers of a running topology must go on agreeing about.
const FIXED_WHILE_RUNNING: [&str; 9] =
    [ID, NAME, SECRET_KEY, RUNTIME_KEY, REASON_KEY, ACKERS, GROUP, KRYO_REGISTER, KRYO_DECORATORS];

pub fn parallelism_key(kind: ComponentKind) -> &'static str {
    match kind {
        ComponentKind::Spout => "topology.spout.parallelism",
        ComponentKind::Bolt => "topology.bolt.parallelism",
    }
}

/// Clients send "no conf" as a missing argument, an empty string or `null`.
pub fn parse(json: Option<&str>) -> Result<Conf> {
    match json.map(str::trim) {
        None | Some("" | "null") => Ok(Conf::new()),
        Some(json) if count_values(json) > VALUES_MAX => Err(invalid(format!(
            "the conf holds over {VALUES_MAX} values; ship large data in the jar instead"
        ))),
        Some(json) => Ok(Conf::from_json(json)?),
    }
}

/// Counts without building anything: a value follows each comma and opening bracket.
pub fn count_values(json: &str) -> usize {
    let (mut bytes, mut in_text, mut count) = (json.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_text = !in_text,
            b',' | b'[' | b'{' if !in_text => count += 1,
            _ => {}
        }
    }
    count
}

/// The conf to store for a new topology, as yet without its runtime.
pub fn normalize(
    cluster: &Conf,
    submitted: &Conf,
    code: &StormTopology,
    id: &str,
    name: &str,
) -> Result<Conf> {
    let effective = cluster.overlaid(submitted);
    let mut stored = submitted.clone().with(ID, id).with(NAME, name).with(SECRET_KEY, secret()?);
    // It would be the client's folder, laid over each supervisor's own.
    stored.remove("storm.local.dir");
    stored.remove(REASON_KEY);

    let mut confs = vec![effective.clone()];
    for component in components(code) {
        let own = component_conf(component.id, component.common)?;
        if own.bool_or(TRANSACTION, false)? {
            stored.set(TRANSACTION, true);
        }
        confs.push(own);
    }
    let mut registrations = BTreeMap::new();
    for entry in confs.iter().flat_map(|conf| entries(conf, KRYO_REGISTER)) {
        match entry {
            Value::Map(serializers) => registrations.extend(serializers.clone()),
            class => drop(registrations.entry(class.to_string()).or_insert(Value::Null)),
        }
    }
    let (mut decorators, mut seen) = (Vec::new(), BTreeSet::new());
    for decorator in confs.iter().flat_map(|conf| entries(conf, KRYO_DECORATORS)) {
        if seen.insert(decorator.to_string()) {
            decorators.push(decorator.clone());
        }
    }
    stored.set(KRYO_REGISTER, Value::Map(registrations));
    stored.set(KRYO_DECORATORS, Value::List(decorators));
    stored.set(ACKERS, ackers(&effective)?);
    for key in [PARALLELISM_MAX, "storm.cluster.mode"] {
        stored.set(key, effective.get(key).cloned());
    }
    Ok(stored)
}

/// A list's items, or a lone value as one item.
pub fn entries<'a>(conf: &'a Conf, key: &str) -> &'a [Value] {
    conf.get(key).map_or(&[], |value| value.as_list().unwrap_or(std::slice::from_ref(value)))
}

fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a secret: {error}"))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub fn ackers(conf: &Conf) -> Result<i32> {
    match conf.int_or(ACKERS, 1)? {
        ackers @ 0.. => Ok(ackers),
        ackers => Err(invalid(format!("{ACKERS} is {ackers}; use 0 to turn acking off"))),
    }
}

/// `stored` with `changes` laid over it. A conf that was read from nimbus and sent back has its
/// secrets masked, and those keep their stored values.
pub fn overlay(stored: &Conf, changes: &Conf) -> Conf {
    stored.overlaid(
        &changes.iter().map(|(key, value)| (key.clone(), unmask(value, stored.get(key)))).collect(),
    )
}

fn unmask(value: &Value, stored: Option<&Value>) -> Value {
    match (value, stored) {
        (Value::String(text), Some(secret)) if text == MASK => secret.clone(),
        (Value::String(text), Some(Value::String(stored))) => unmask_text(text, stored).into(),
        (Value::Map(entries), Some(Value::Map(stored))) => Value::Map(
            entries
                .iter()
                .map(|(key, value)| (key.clone(), unmask(value, stored.get(key))))
                .collect(),
        ),
        (Value::List(items), Some(Value::List(stored))) => Value::List(
            items.iter().enumerate().map(|(at, item)| unmask(item, stored.get(at))).collect(),
        ),
        _ => value.clone(),
    }
}

/// `new`, made safe to hand to the workers that now run with `running`.
pub fn for_running_workers(running: &Conf, mut new: Conf) -> Result<Conf> {
    if runtime::requested(&new)?.is_some_and(|runtime| Some(runtime) != Runtime::of(running).ok()) {
        return Err(invalid(
            "the runtime of a running topology cannot change; use `jstorm restart --runtime`",
        ));
    }
    new.remove("storm.local.dir");
    copy_keys(running, &mut new, &FIXED_WHILE_RUNNING);
    Ok(new)
}

/// The same for new code, which also takes over the scale of what runs.
pub fn for_upgrade(running: &Conf, new: Conf) -> Result<Conf> {
    if let Some(key) =
        [KRYO_REGISTER, KRYO_DECORATORS].into_iter().find(|key| running.get(key) != new.get(key))
    {
        return Err(invalid(format!(
            "old and new workers must agree on {key}; submit with {HOT_DEPLOY} instead"
        )));
    }
    let mut conf = for_running_workers(running, new)?;
    copy_keys(
        running,
        &mut conf,
        &[WORKERS, parallelism_key(ComponentKind::Spout), parallelism_key(ComponentKind::Bolt)],
    );
    Ok(conf)
}

fn copy_keys(from: &Conf, to: &mut Conf, keys: &[&str]) {
    for key in keys {
        match from.as_map().get(*key) {
            Some(value) => to.set(*key, value.clone()),
            None => drop(to.remove(key)),
        }
    }
}

/// The part of `changes` that a rebalance acts on. People pass their whole conf file.
pub fn rebalance_keys(changes: &Conf) -> Conf {
    let keys = [
        WORKERS,
        ACKERS,
        ISOLATION,
        parallelism_key(ComponentKind::Spout),
        parallelism_key(ComponentKind::Bolt),
    ];
    let (used, ignored): (BTreeMap<_, _>, BTreeMap<_, _>) =
        changes.clone().into_iter().partition(|(key, _)| keys.contains(&key.as_str()));
    if !ignored.is_empty() {
        warn!("a rebalance does not change {:?}; use update_topology or restart", ignored.keys());
    }
    used.into()
}

/// `stored` with the `changes` of a rebalance.
pub fn rebalanced(stored: &Conf, changes: &Conf, code: &StormTopology) -> Result<Conf> {
    let mut conf = stored.clone();
    for kind in [ComponentKind::Spout, ComponentKind::Bolt] {
        let key = parallelism_key(kind);
        let Some(requested) = changes.map(key)? else { continue };
        let known: Vec<_> =
            components(code).filter(|component| component.kind == kind).map(|it| it.id).collect();
        if let Some(unknown) = requested.keys().find(|id| !known.contains(&id.as_str())) {
            return Err(invalid(format!(
                "{key} names {unknown}, but it can name only {}",
                known.join(", ")
            )));
        }
        let mut merged = stored.map(key)?.cloned().unwrap_or_default();
        merged.extend(requested.clone());
        conf.set(key, Value::Map(merged));
    }
    for key in [WORKERS, ACKERS] {
        if let Some(count) = changes.int::<i32>(key)? {
            conf.set(key, count);
        }
    }
    if let Some(hosts) = changes.as_map().get(ISOLATION) {
        conf.set(ISOLATION, hosts.clone());
    }
    if (ackers(&conf)? == 0) != (ackers(stored)? == 0) {
        return Err(invalid(format!(
            "a rebalance cannot turn acking on or off; change {ACKERS} with `jstorm restart`"
        )));
    }
    Ok(conf)
}

/// The little of a topology's conf that the leader keeps in memory.
#[derive(Clone, Debug)]
pub struct Profile {
    pub runtime: Runtime,
    pub runtime_reason: Option<String>,
    pub task_timeout: Duration,
    pub message_timeout: Duration,
    pub cleanup_timeout: Duration,
    /// Of a stock worker's tasks.
    pub beat_period: Duration,
}

impl Profile {
    pub fn read(cluster: &Conf, stored: &Conf) -> Result<Self> {
        let effective = cluster.overlaid(stored);
        let inherited =
            (!stored.contains_key(RUNTIME_KEY)).then(|| "a stock nimbus took it in".to_owned());
        Ok(Self {
            runtime: Runtime::of(stored)?,
            runtime_reason: stored.string(REASON_KEY)?.or(inherited),
            task_timeout: effective.secs_or("nimbus.task.timeout.secs", 240)?,
            message_timeout: effective.secs_or("topology.message.timeout.secs", 30)?,
            cleanup_timeout: effective.secs_or("task.cleanup.timeout.sec", 10)?,
            beat_period: effective.secs_or("task.heartbeat.frequency.secs", 10)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::testing::chain;

    #[test]
    fn kryo_settings_of_the_topology_and_its_components_are_merged() {
        let mut code = chain(&[("s", 1), ("b", 1)]);
        let own =
            r#"{"topology.kryo.register": ["A", "C"], "topology.kryo.decorators": ["D", "E"]}"#;
        code.bolts.get_mut("b").unwrap().common.json_conf = Some(own.into());
        let submitted =
            r#"{"topology.kryo.register": [{"A": "S"}, "B"], "topology.kryo.decorators": ["E"]}"#;
        let stored =
            normalize(&Conf::new(), &parse(Some(submitted)).unwrap(), &code, "t-1-2", "t").unwrap();
        assert_eq!(
            stored.get(KRYO_REGISTER).unwrap().to_json().to_string(),
            r#"{"A":"S","B":null,"C":null}"#
        );
        assert_eq!(stored.strings(KRYO_DECORATORS).unwrap(), ["E", "D"]);
    }

    #[test]
    fn a_masked_conf_sent_back_does_not_overwrite_its_secrets() {
        let stored = Conf::new().with("db.password", "hunter2").with("api.token", "old");
        let merged = overlay(&stored, &stored.masked().with("api.token", "new"));
        assert_eq!(merged.to_json(), r#"{"api.token":"new","db.password":"hunter2"}"#);
        let nested = |host, password| {
            parse(Some(&format!(r#"{{"dbs":[{{"host":"{host}","password":"{password}"}}]}}"#)))
                .unwrap()
        };
        assert_eq!(overlay(&nested("a", "hunter2"), &nested("b", MASK)), nested("b", "hunter2"));
    }
}
