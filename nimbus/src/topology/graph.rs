//! Checks a submitted graph, and settles the parallelism of its components.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use jstorm_common::cluster::ComponentKind;
use jstorm_common::conf::{Conf, mask_component};
use jstorm_thrift::types::{ComponentCommon, Grouping, StormTopology};

use super::conf::{PARALLELISM_MAX, count_values, parallelism_key};
use super::{Component, commons_mut, component_conf, components, is_system};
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

pub fn check(code: &StormTopology) -> Result<()> {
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
    if id.is_empty()
        || is_system(id)
        || !id.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.$<>()#:".contains(c))
    {
        return Err(invalid(format!(
            "{id:?} is not a valid {what} id; use letters, digits and - _ / . $ < > ( ) # :, and do not start with __"
        )));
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

/// Applies the conf's parallelism maps and caps. The result goes into the hint and `topology.tasks`.
pub fn settle_parallelism(code: &mut StormTopology, conf: &Conf) -> Result<()> {
    let requested = |kind| {
        anyhow::Ok(Conf::from(conf.map(parallelism_key(kind))?.cloned().unwrap_or_default()))
    };
    let (spouts, bolts) = (requested(ComponentKind::Spout)?, requested(ComponentKind::Bolt)?);
    let cap = conf.int(PARALLELISM_MAX)?;
    for (id, kind, common) in commons_mut(code) {
        let own = component_conf(id, common)?;
        let requested = if kind == ComponentKind::Spout { &spouts } else { &bolts };
        let tasks: i32 = requested
            .int(id)
            .context(parallelism_key(kind))?
            .or(common.parallelism_hint)
            .unwrap_or(0);
        let tasks = own.int(PARALLELISM_MAX)?.or(cap).map_or(tasks, |cap| tasks.min(cap));
        if tasks < 0 {
            return Err(invalid(format!(
                "{id} has a parallelism of {tasks}; it must not be negative"
            )));
        }
        set_parallelism(common, own, tasks);
    }
    Ok(())
}

fn set_parallelism(common: &mut ComponentCommon, own: Conf, tasks: i32) {
    common.parallelism_hint = Some(tasks);
    common.json_conf = Some(own.with("topology.tasks", tasks).to_json());
}

/// Streams travel as indices, and a key must reach the same task from old and new senders.
fn shape(code: &StormTopology) -> BTreeMap<String, impl PartialEq + use<>> {
    let of_component = |it: Component| {
        let inputs = it.common.inputs.iter().map(|(input, grouping)| {
            let fields =
                if let Grouping::Fields(fields) = grouping { fields.clone() } else { Vec::new() };
            (input.clone(), std::mem::discriminant(grouping), fields)
        });
        let streams: Vec<_> = it.common.streams.keys().cloned().collect();
        (it.id.to_owned(), (it.kind, streams, inputs.collect::<Vec<_>>()))
    };
    components(code).map(of_component).collect()
}

/// For showing: the secrets in components' confs and commands are masked.
pub fn masked(mut code: StormTopology) -> Result<StormTopology> {
    let bolts = code.bolts.iter_mut().map(|(id, it)| (id, &mut it.bolt_object, &mut it.common));
    let spouts = code.spouts.iter_mut().map(|(id, it)| (id, &mut it.spout_object, &mut it.common));
    let state_spouts = code
        .state_spouts
        .iter_mut()
        .map(|(id, it)| (id, &mut it.state_spout_object, &mut it.common));
    for (id, object, common) in bolts.chain(spouts).chain(state_spouts) {
        let mut conf = component_conf(id, common)?;
        mask_component(object, &mut conf);
        common.json_conf = common.json_conf.as_ref().map(|_| conf.to_json());
    }
    Ok(code)
}

/// Old and new workers exchange tuples during a gray upgrade, so they must agree on the graph.
/// The new code takes over the running parallelism.
pub fn fit_upgrade(new: &mut StormTopology, running: &StormTopology) -> Result<()> {
    let (before, after) = (shape(running), shape(new));
    if let Some(id) = before.keys().chain(after.keys()).find(|id| before.get(*id) != after.get(*id))
    {
        return Err(invalid(format!(
            "a gray upgrade must keep the components, their streams and their groupings, but {id} differs; \
             submit with topology.hot.deploy.enable instead"
        )));
    }
    let hints: BTreeMap<_, _> =
        components(running).map(|it| (it.id, it.common.parallelism_hint.unwrap_or(0))).collect();
    for (id, _, common) in commons_mut(new) {
        let own = component_conf(id, common)?;
        set_parallelism(common, own, hints[id.as_str()]);
    }
    Ok(())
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
        check(&code)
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
    fn an_upgrade_may_change_the_parallelism_hints_but_not_a_stream_or_a_grouping() {
        let running = chain(&[("s", 1), ("b", 4)]);
        let mut wider = chain(&[("s", 1), ("b", 9)]);
        fit_upgrade(&mut wider, &running).unwrap();
        assert_eq!(wider.bolts["b"].common.parallelism_hint, Some(4));
        let (mut regrouped, mut without_stream) = (running.clone(), running.clone());
        regrouped
            .bolts
            .get_mut("b")
            .unwrap()
            .common
            .inputs
            .values_mut()
            .for_each(|it| *it = Grouping::Fields(Vec::new()));
        without_stream.bolts.get_mut("b").unwrap().common.streams.clear();
        for mut new in [regrouped, without_stream] {
            assert!(fit_upgrade(&mut new, &running).unwrap_err().to_string().contains("b differs"));
        }
    }

    #[test]
    fn names_that_cannot_be_a_folder_or_a_node_are_refused() {
        for name in ["", "12", "NULL", "..", "a/b", "a b", "é", &"x".repeat(161)] {
            assert!(check_name(name).is_err(), "{name}");
        }
        check_name("word-count_2.1").unwrap();
    }

    #[test]
    fn the_conf_overrides_a_hint_and_a_components_own_cap_comes_first() {
        let mut code = chain(&[("s", 1), ("a", 9), ("b", 9)]);
        code.bolts.get_mut("b").unwrap().common.json_conf =
            Some(r#"{"topology.max.task.parallelism": 7}"#.into());
        let conf =
            r#"{"topology.spout.parallelism": {"s": "3"}, "topology.max.task.parallelism": 4}"#;
        settle_parallelism(&mut code, &Conf::from_json(conf).unwrap()).unwrap();
        let hints: Vec<_> =
            components(&code).map(|it| (it.id, it.common.parallelism_hint.unwrap())).collect();
        assert_eq!(hints, [("a", 4), ("b", 7), ("s", 3)]);
    }
}
