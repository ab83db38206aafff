//! Numbers the tasks of a topology.

use std::collections::BTreeMap;

use anyhow::Result;
use jstorm_common::cluster::{ComponentKind, TaskId, TaskInfo, Tasks};
use jstorm_common::conf::Conf;
use jstorm_common::graph_rules::TASKS_MAX;
use jstorm_common::java_hash;
use jstorm_thrift::types::StormTopology;

use super::system::{ACKER, MASTER, SYSTEM};
use super::{components, conf};
use crate::errors::invalid;

/// A task id has 17 bits inside the id of a tuple tree.
const TASK_ID_LIMIT: TaskId = 1 << 17;

/// The tasks that `code` calls for. Those in `current` keep their ids: a component that shrinks
/// loses its highest, and new tasks are numbered above all the others.
pub fn number(code: &StormTopology, conf: &Conf, current: &Tasks) -> Result<Tasks> {
    let cap = conf.int_or(conf::PARALLELISM_MAX, i32::MAX)?;
    let counts: BTreeMap<_, _> = components(code)
        .map(|component| (component.id, component.common.parallelism_hint.unwrap_or(0)))
        .chain([(ACKER, conf::ackers(conf)?.min(cap)), (MASTER, 1), (SYSTEM, 0)])
        .collect();
    let total: i64 = counts.values().copied().map(i64::from).sum();
    if total > TASKS_MAX.into() {
        let (largest, _) = counts.iter().max_by_key(|(_, count)| **count).expect("there are some");
        return Err(invalid(format!(
            "the topology has {total} tasks, over the limit of {TASKS_MAX}; lower the parallelism of {largest}"
        )));
    }
    let bolts = hash_map_order(code.bolts.keys(), &[ACKER, MASTER, SYSTEM]);
    let spouts = hash_map_order(code.spouts.keys(), &[])
        .chain(hash_map_order(code.state_spouts.keys(), &[]));
    let ordered = bolts
        .map(|id| (id, ComponentKind::Bolt))
        .chain(spouts.map(|id| (id, ComponentKind::Spout)));

    let existing = by_component(current);
    let mut fresh = current.keys().next_back().map_or(1, |highest| highest + 1)..TASK_ID_LIMIT;
    let mut tasks = Tasks::new();
    for (component, kind) in ordered {
        let mut ids = existing.get(component).into_iter().flatten().copied().chain(&mut fresh);
        for _ in 0..counts[component] {
            let too_many = || {
                invalid(format!(
                    "task ids must stay below {TASK_ID_LIMIT}; lower the parallelism of {component}"
                ))
            };
            tasks.insert(
                ids.next().ok_or_else(too_many)?,
                TaskInfo { component: component.to_owned(), kind },
            );
        }
    }
    if tasks.values().all(|task| super::is_system(&task.component)) {
        return Err(invalid(
            "the topology has no task to run; give a spout or bolt a parallelism above 0",
        ));
    }
    Ok(tasks)
}

/// Stock numbers components as its `HashMap` lists them. Jobs that key saved state by task id
/// find it again only if we do the same.
fn hash_map_order<'a, I: Iterator<Item = &'a String>>(
    ids: I,
    added: &[&'a str],
) -> std::vec::IntoIter<&'a str> {
    let mut ids: Vec<_> = ids.map(String::as_str).chain(added.iter().copied()).collect();
    let buckets = (ids.len() * 4).div_ceil(3).next_power_of_two() as u32;
    ids.sort_by_key(|id| {
        let hash = java_hash::string(id) as u32;
        (hash ^ (hash >> 16)) % buckets
    });
    ids.into_iter()
}

/// The ids of each component, ascending.
pub fn by_component(tasks: &Tasks) -> BTreeMap<&str, Vec<TaskId>> {
    let mut ids = BTreeMap::<_, Vec<_>>::new();
    for (id, task) in tasks {
        ids.entry(task.component.as_str()).or_default().push(*id);
    }
    ids
}

pub fn master(tasks: &Tasks) -> Option<TaskId> {
    tasks.iter().find(|(_, task)| task.component == MASTER).map(|(id, _)| *id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::testing::chain;

    #[test]
    fn rescaling_keeps_the_low_ids_and_numbers_new_tasks_above_the_rest() {
        let before =
            number(&chain(&[("s", 1), ("a", 3), ("b", 1)]), &Conf::new(), &Tasks::new()).unwrap();
        let after = number(&chain(&[("s", 1), ("a", 1), ("b", 3)]), &Conf::new(), &before).unwrap();
        let (before, after) = (by_component(&before), by_component(&after));
        assert_eq!(after["a"], before["a"][..1]);
        assert_eq!(after["b"], [before["b"][0], 8, 9]);
        assert_eq!((&after["s"], &after[MASTER]), (&vec![7], &before[MASTER]));
    }

    #[test]
    fn an_absurd_parallelism_is_refused_without_being_built() {
        let error = number(&chain(&[("s", i32::MAX)]), &Conf::new(), &Tasks::new()).unwrap_err();
        assert!(error.to_string().contains("lower the parallelism of s"), "{error}");
    }
}
