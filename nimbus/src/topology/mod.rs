//! What nimbus works out from a submitted graph and conf. Nothing here does I/O.

pub mod check;
pub mod conf;
pub mod graph;
pub mod runtime;
pub mod system;
pub mod tasks;
pub mod workers;

use anyhow::{Context, Result};
use jstorm_common::cluster::ComponentKind;
use jstorm_common::conf::Conf;
pub use jstorm_common::graph_rules::is_system;
use jstorm_thrift::types::{ComponentCommon, ComponentObject, StormTopology};

/// A spout, state spout or bolt.
pub struct Component<'a> {
    pub id: &'a str,
    pub kind: ComponentKind,
    pub object: &'a ComponentObject,
    pub common: &'a ComponentCommon,
}

pub fn components(code: &StormTopology) -> impl Iterator<Item = Component<'_>> {
    let bolts =
        code.bolts.iter().map(|(id, it)| (id, ComponentKind::Bolt, &it.bolt_object, &it.common));
    let spouts =
        code.spouts.iter().map(|(id, it)| (id, ComponentKind::Spout, &it.spout_object, &it.common));
    let state_spouts = code
        .state_spouts
        .iter()
        .map(|(id, it)| (id, ComponentKind::Spout, &it.state_spout_object, &it.common));
    bolts.chain(spouts).chain(state_spouts).map(|(id, kind, object, common)| Component {
        id,
        kind,
        object,
        common,
    })
}

pub fn commons_mut(
    code: &mut StormTopology,
) -> impl Iterator<Item = (&String, ComponentKind, &mut ComponentCommon)> {
    let bolts = code.bolts.iter_mut().map(|(id, it)| (id, ComponentKind::Bolt, &mut it.common));
    let spouts = code.spouts.iter_mut().map(|(id, it)| (id, ComponentKind::Spout, &mut it.common));
    bolts.chain(spouts).chain(
        code.state_spouts.iter_mut().map(|(id, it)| (id, ComponentKind::Spout, &mut it.common)),
    )
}

pub fn component_conf(id: &str, common: &ComponentCommon) -> Result<Conf> {
    conf::parse(common.json_conf.as_deref()).with_context(|| format!("the conf of component {id}"))
}

/// A 2.4.0 client declares this stream on every component.
pub fn built_by_2_4(code: &StormTopology) -> bool {
    components(code).any(|component| component.common.streams.contains_key("WATERMARK"))
}

#[cfg(test)]
pub mod testing {
    use jstorm_thrift::types::*;

    /// The first component is a spout, and each later one is a bolt fed by the one before it.
    pub fn chain(components: &[(&str, i32)]) -> StormTopology {
        let mut code = StormTopology::new([].into(), [].into(), [].into());
        for (index, (id, parallelism)) in components.iter().enumerate() {
            let streams = [("default".to_owned(), StreamInfo::new(vec!["word".to_owned()], false))];
            let mut common = ComponentCommon::new([].into(), streams.into(), *parallelism, None);
            let object = ComponentObject::SerializedJava(Vec::new());
            if index == 0 {
                code.spouts.insert(id.to_string(), SpoutSpec::new(object, common));
            } else {
                let source =
                    GlobalStreamId::new(components[index - 1].0.to_owned(), "default".to_owned());
                common.inputs.insert(source, Grouping::Shuffle(NullStruct {}));
                code.bolts.insert(id.to_string(), Bolt::new(object, common));
            }
        }
        code
    }
}
