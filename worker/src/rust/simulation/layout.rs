//! The plan of a simulation: one worker, and one more bolt that sees every stream.

use std::collections::{BTreeMap, BTreeSet};

use jstorm_common::cluster::TaskId;
use jstorm_common::conf::Conf;
use jstorm_thrift::types::{
    Bolt, ComponentCommon, ComponentObject, GlobalStreamId, Grouping, NullStruct, StormTopology,
};

use crate::engine::{Placement, Plan, Slot};

/// The bolt that subscribes to every stream, so that `emitted` can show it.
pub const TAP: &str = "__tap";
pub const TAP_TASK: TaskId = 1;

pub fn plan(mut topology: StormTopology, conf: Conf) -> anyhow::Result<Plan> {
    let spouts = topology.spouts.iter().map(|(id, spout)| (id, &spout.common));
    let commons = spouts.chain(topology.bolts.iter().map(|(id, bolt)| (id, &bolt.common)));
    let (mut names, mut tapped) = (vec![TAP], BTreeSet::new());
    for (id, common) in commons {
        names.extend((0..common.parallelism_hint.unwrap_or(1)).map(|_| id.as_str()));
        let streams = common.streams.iter().filter(|(_, stream)| !stream.direct);
        tapped.extend(streams.map(|(name, _)| GlobalStreamId::new(id.clone(), name.clone())));
    }
    let slot = Slot { node: "simulation".to_owned(), port: 0 };
    let place = |name: &str| Placement {
        component: name.to_owned(),
        slot: slot.clone(),
        host: String::new(),
    };
    let tasks = (TAP_TASK..).zip(names.into_iter().map(place)).collect();

    let inputs =
        tapped.into_iter().map(|stream| (stream, Grouping::All(NullStruct::new()))).collect();
    let common = ComponentCommon::new(inputs, BTreeMap::new(), 1, None);
    topology
        .bolts
        .insert(TAP.to_owned(), Bolt::new(ComponentObject::SerializedJava(Vec::new()), common));
    Plan::new("simulation".to_owned(), topology, &Conf::defaults(), conf, slot, tasks)
}
