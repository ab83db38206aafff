//! Judges the keys of `storm.yaml`. Any key may be meant for topologies, so none is refused.

use jstorm_common::conf::{Conf, Layers, Value};

use super::Level;

/// The starts of keys that the daemons ignore, and why.
const NO_EFFECT: [(&[&str], &str); 6] = [
    (
        &[
            "nimbus.childopts",
            "supervisor.childopts",
            "drpc.childopts",
            "nimbus.classpath",
            "nimbus.external",
            "supervisor.external",
            "process.launcher.",
            "nimbus.thrift.threads",
            "drpc.invocations.threads",
        ],
        "they are not JVMs",
    ),
    (&["nimbus.host"], "only start.sh reads it, to choose what to start"),
    (&["nimbus.seeds"], "clients find nimbus through ZooKeeper"),
    (
        &["ui.", "logviewer.", "pacemaker.", "zmq.", "storm.local.mode.zmq"],
        "there is no such service",
    ),
    (
        &[
            "nimbus.reassign",
            "nimbus.authorizer",
            "nimbus.topology.validator",
            "storm.log.dir",
            "storm.scheduler",
            "worker.childopts",
        ],
        "JStorm ignores it too",
    ),
    (
        &[
            "storm.messaging.",
            "netty.",
            "disruptor.",
            "topology.disruptor.",
            "topology.backpressure.",
        ],
        "only workers of the jstorm runtime read it",
    ),
];
/// Short keys are close to many others by chance.
const CHARACTERS_PER_SLIP: usize = 8;
const SLIPS_MAX: usize = 3;

pub(super) fn examine(layers: &Layers, defaults_in_jar: &Conf) -> Vec<(Level, String)> {
    let (document, ours) = (&layers.document, Conf::defaults());
    let known = defaults_in_jar.overlaid(&ours);
    let mut findings: Vec<_> =
        document.warnings.iter().map(|text| (Level::Warn, text.clone())).collect();
    let written = document.conf.overlaid(&layers.options);
    let mut keys: Vec<_> =
        written.as_map().keys().map(|key| (document.lines.get(key), key)).collect();
    keys.sort();
    for (line, key) in keys {
        let finding = if let Some(default) = ours.as_map().get(key) {
            wrong_type(&written, key, default).map(|error| (Level::Fail, error))
        } else if let Some((_, why)) =
            NO_EFFECT.iter().find(|(starts, _)| starts.iter().any(|start| key.starts_with(start)))
        {
            Some((Level::Note, format!("{key} has no effect on the daemons: {why}")))
        } else if known.contains_key(key) {
            None
        } else if let Some(near) = nearest(key, &known) {
            Some((Level::Warn, format!("{key} is not a known setting; did you mean {near}?")))
        } else {
            Some((Level::Note, format!("{key} is not among the defaults; topologies get it")))
        };
        let place = line.map_or("-c".to_owned(), |line| format!("line {line}"));
        findings.extend(finding.map(|(level, text)| (level, format!("{place}: {text}"))));
    }
    findings
}

fn wrong_type(conf: &Conf, key: &str, default: &Value) -> Option<String> {
    let strictly_boolean = |value: &Value| {
        value.as_text().filter(|text| ["true", "false"].contains(&text.to_lowercase().as_str()))
    };
    let error = match default {
        _ if key.ends_with(".port") => conf.int::<u16>(key).err(),
        Value::Int(_) | Value::Long(_) | Value::Double(_) => conf.float(key).err(),
        Value::Bool(_) => conf.typed(key, "true or false", strictly_boolean).err(),
        Value::String(_) => conf.string(key).err(),
        Value::List(_) => conf.strings(key).err(),
        Value::Null | Value::Map(_) => None,
    };
    error.map(|error| error.to_string())
}

pub fn nearest<'a>(key: &str, known: &'a Conf) -> Option<&'a str> {
    let slips_allowed = (key.len() / CHARACTERS_PER_SLIP).min(SLIPS_MAX);
    let spelled = key.to_lowercase().replace(['_', '-'], ".");
    let candidates =
        known.as_map().keys().filter(|other| other.len().abs_diff(key.len()) <= SLIPS_MAX);
    let (slips, nearest) =
        candidates.map(|other| (strsim::osa_distance(&spelled, other), other)).min()?;
    (slips <= slips_allowed).then_some(nearest)
}
