//! Chooses between our worker and stock's, once for each topology.

use anyhow::Result;
use jstorm_common::conf::Conf;
use jstorm_common::launch::{PROGRAM_KEY, RUNTIME_KEY, RUST_COMPONENT_CLASS, Runtime};
use jstorm_thrift::types::{ComponentObject, StormTopology};

use super::conf::TRANSACTION;
use super::{component_conf, components};
use crate::errors::invalid;

pub const REASON_KEY: &str = "topology.worker.runtime.reason";

/// A runtime, and why it is not the default.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Native,
    Jstorm(&'static str),
}

impl Choice {
    pub fn apply(self, conf: &mut Conf) {
        match self {
            Self::Native => conf.set(RUNTIME_KEY, Runtime::Native.as_str()),
            Self::Jstorm(reason) => {
                conf.set(RUNTIME_KEY, Runtime::Jstorm.as_str());
                conf.set(REASON_KEY, reason);
            }
        }
    }
}

/// `None` where [`Runtime::of`] would assume stock's.
pub fn requested(conf: &Conf) -> Result<Option<Runtime>> {
    Ok(conf.get(RUNTIME_KEY).map(|_| Runtime::of(conf)).transpose()?)
}

/// The runtimes to try, best first. A later one is for when the earlier finds too few slots.
pub fn choices(
    cluster: &Conf,
    conf: &Conf,
    code: &StormTopology,
    stock_nimbus: bool,
) -> Result<Vec<Choice>> {
    let is_rust = conf.get(PROGRAM_KEY).is_some()
        || components(code).any(|component| is_rust(component.object));
    let stock_feature = stock_feature(&cluster.overlaid(conf), code)?.filter(|_| !is_rust);
    Ok(match (requested(conf)?, stock_feature) {
        (Some(Runtime::Jstorm), _) if is_rust => {
            return Err(invalid("a Rust topology can run only on the native runtime"));
        }
        (Some(Runtime::Native), Some(feature)) => {
            return Err(invalid(format!(
                "the native runtime cannot run this topology: {feature}; unset {RUNTIME_KEY}"
            )));
        }
        _ if is_rust => vec![Choice::Native],
        (Some(Runtime::Native), None) => vec![Choice::Native],
        (_, Some(feature)) => vec![Choice::Jstorm(feature)],
        (Some(Runtime::Jstorm), None) => {
            vec![Choice::Jstorm("topology.worker.runtime asks for it")]
        }
        _ if requested(cluster)? == Some(Runtime::Jstorm) => {
            vec![Choice::Jstorm("nimbus's topology.worker.runtime asks for it")]
        }
        _ if stock_nimbus => {
            vec![Choice::Jstorm("a stock nimbus was registered, and could become the leader")]
        }
        _ => vec![
            Choice::Native,
            Choice::Jstorm(
                "it fits only with supervisors that are stock, or were built without javac",
            ),
        ],
    })
}

/// What the topology uses that lives inside stock's worker, if anything.
pub fn stock_feature(conf: &Conf, code: &StormTopology) -> Result<Option<&'static str>> {
    let mut snapshots = conf.bool_or(TRANSACTION, false)?;
    for component in components(code) {
        snapshots |=
            component.common.inputs.keys().any(|input| input.stream_id == "barrier_stream");
        snapshots |= component_conf(component.id, component.common)?
            .get("transaction.stateful.bolt")
            .is_some();
    }
    let features = [
        (snapshots, "it uses snapshot exactly-once"),
        (
            conf.get("topology.master.user.defined.stream.class").is_some(),
            "it runs a handler in the topology master",
        ),
        (conf.bool_or("java.sandbox.enable", false)?, "java.sandbox.enable is set"),
    ];
    Ok(features.into_iter().find_map(|(used, feature)| used.then_some(feature)))
}

fn is_rust(object: &ComponentObject) -> bool {
    matches!(object, ComponentObject::JavaObject(object) if object.full_class_name == RUST_COMPONENT_CLASS)
}

pub fn needs_java(code: &StormTopology) -> bool {
    components(code).any(|component| {
        !is_rust(component.object) && !matches!(component.object, ComponentObject::Shell(_))
    })
}
