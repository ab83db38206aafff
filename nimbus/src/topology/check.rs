//! Checks the name and the graph of a submitted topology.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use jstorm_common::cluster::ComponentKind;
use jstorm_common::graph_rules::{ID_ADVICE, is_valid_id};
use jstorm_thrift::types::{Grouping, StormTopology};

use super::conf::count_values;
use super::{Component, components, is_system};
use crate::errors::invalid;

/// The name is part of file names, which may have 255 bytes.
const NAME_BYTES_MAX: usize = 160;
/// In the confs of all components together, which are in memory at the same time.
const CONF_VALUES_MAX: usize = 500_000;

pub fn check_name(name: &str) -> Result<()> {
    let allowed = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    // The name is also a folder under the logs, and a node in ZooKeeper.
    let reserved = name.chars().all(|c| c.is_ascii_digit())
        || name.eq_ignore_ascii_case("null")
        || matches!(name, "." | "..");
    if !allowed || reserved || name.len() > NAME_BYTES_MAX {
        let name = &name[..name.floor_char_boundary(2 * NAME_BYTES_MAX)];
        return Err(invalid(format!(
            "{name:?} is not a valid topology name; use up to {NAME_BYTES_MAX} letters, digits and . _ -, \
             and not digits alone"
        )));
    }
    Ok(())
}

pub fn check_graph(code: &StormTopology) -> Result<()> {
    let confs = components(code).filter_map(|component| component.common.json_conf.as_deref());
    if confs.map(count_values).sum::<usize>() > CONF_VALUES_MAX {
        return Err(invalid(format!(
            "the confs of the components hold over {CONF_VALUES_MAX} values; put what they share in the topology's conf"
        )));
    }
    let mut by_id = BTreeMap::new();
    for component in components(code) {
        check_id("component", component.id)?;
        for stream in component.common.streams.keys() {
            check_id("stream", stream).with_context(|| format!("in component {}", component.id))?;
        }
        if let Some(twin) = by_id.insert(component.id, component) {
            return Err(invalid(format!("two components are called {}; rename one", twin.id)));
        }
    }
    by_id.values().try_for_each(|component| check_inputs(component, &by_id))
}

fn check_id(what: &str, id: &str) -> Result<()> {
    if !is_valid_id(id) {
        return Err(invalid(format!("{id:?} is not a valid {what} id; {ID_ADVICE}")));
    }
    Ok(())
}

fn check_inputs(component: &Component, by_id: &BTreeMap<&str, Component>) -> Result<()> {
    let id = component.id;
    for (input, grouping) in &component.common.inputs {
        let (source, stream) = (input.component_id.as_str(), input.stream_id.as_str());
        if component.kind == ComponentKind::Spout {
            return Err(invalid(format!(
                "spout {id} subscribes to {source}, but a spout can have no inputs"
            )));
        }
        // Workers add the system's components and streams themselves.
        if is_system(source) || is_system(stream) {
            continue;
        }
        let Some(declared) = by_id.get(source).map(|source| &source.common.streams) else {
            return Err(invalid(format!(
                "{id} subscribes to {source}, but the components are {}",
                list(by_id.keys())
            )));
        };
        let Some(info) = declared.get(stream) else {
            return Err(invalid(format!(
                "{id} subscribes to stream {stream} of {source}, which declares {}; \
                 declare the stream in declareOutputFields, or fix the subscription",
                list(declared.keys())
            )));
        };
        if let Grouping::Fields(fields) = grouping
            && let declared = BTreeSet::from_iter(&info.output_fields)
            && let Some(field) = fields.iter().find(|field| !declared.contains(field))
        {
            return Err(invalid(format!(
                "{id} groups by field {field}, but stream {stream} of {source} has {}",
                list(info.output_fields.iter())
            )));
        }
    }
    Ok(())
}

fn list(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.map(|name| name.as_ref().to_owned()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

#[cfg(test)]
mod tests {
    use jstorm_thrift::types::GlobalStreamId;

    use super::*;
    use crate::topology::testing::chain;

    fn subscribing(source: &str, stream: &str, field: &str) -> Result<()> {
        let mut code = chain(&[("words", 1), ("count", 1)]);
        let input = GlobalStreamId::new(source.to_owned(), stream.to_owned());
        code.bolts
            .get_mut("count")
            .unwrap()
            .common
            .inputs
            .insert(input, Grouping::Fields(vec![field.to_owned()]));
        check_graph(&code)
    }

    #[test]
    fn a_subscription_to_something_undeclared_names_what_there_is() {
        let refusal =
            |source, stream, field| subscribing(source, stream, field).unwrap_err().to_string();
        assert!(refusal("word", "default", "word").contains("the components are count, words"));
        assert!(
            refusal("words", "other", "word")
                .contains("stream other of words, which declares default")
        );
        assert!(
            refusal("words", "default", "wrod")
                .contains("field wrod, but stream default of words has word")
        );
        subscribing("words", "default", "word").unwrap();
        subscribing("__system", "__tick", "rate_secs").unwrap();
    }

    #[test]
    fn names_that_cannot_be_a_folder_or_a_node_are_refused() {
        for name in ["", "12", "NULL", "..", "a/b", "a b", "é", &"x".repeat(161)] {
            assert!(check_name(name).is_err(), "{name}");
        }
        check_name("word-count_2.1").unwrap();
    }
}
