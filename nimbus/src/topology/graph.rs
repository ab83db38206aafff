//! Rewrites a submitted graph: its parallelism, and what an upgrade keeps or a caller may see.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jstorm_common::cluster::ComponentKind;
use jstorm_common::conf::{Conf, mask_component};
use jstorm_thrift::types::{ComponentCommon, Grouping, StormTopology};

use super::conf::{PARALLELISM_MAX, parallelism_key};
use super::{Component, commons_mut, component_conf, components};
use crate::errors::invalid;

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
    use super::*;
    use crate::topology::testing::chain;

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
