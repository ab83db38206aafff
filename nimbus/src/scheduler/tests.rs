//! Placements, on made-up clusters.

use jstorm_common::cluster::{Assignment, AssignmentBackup, Tasks};
use jstorm_common::conf::Conf;
use jstorm_common::launch::Runtime;

use super::*;
use crate::topology::testing::chain;
use crate::topology::{is_system, tasks};

fn nodes(count: usize, ports: u16) -> Vec<Node> {
    let node = |index| Node {
        id: format!("n{index}"),
        host: format!("h{index}"),
        free_ports: (1..=ports).collect(),
        used: 0,
    };
    (0..count).map(node).collect()
}

fn request(components: &[(&str, i32)], conf: Conf, current: &Tasks) -> Request {
    let code = chain(components);
    Request::new(&conf, &code, tasks::number(&code, &conf, current).unwrap(), Runtime::Native)
        .unwrap()
}

fn on(workers: i32) -> Conf {
    Conf::new().with("topology.workers", workers)
}

fn count(request: &Request, worker: &WorkerSlot, wanted: impl Fn(&str) -> bool) -> usize {
    worker.tasks.iter().filter(|id| wanted(&request.tasks[id].component)).count()
}

fn gap(counts: impl Iterator<Item = usize> + Clone) -> usize {
    counts.clone().max().unwrap() - counts.min().unwrap()
}

fn places(workers: &[WorkerSlot]) -> BTreeMap<TaskId, (&str, u16)> {
    workers
        .iter()
        .flat_map(|it| it.tasks.iter().map(move |id| (*id, (it.node_id.as_str(), it.port))))
        .collect()
}

fn moves(before: &[WorkerSlot], after: &[WorkerSlot]) -> usize {
    let before = places(before);
    places(after)
        .iter()
        .filter(|(id, place)| before.get(id).is_some_and(|old| old != *place))
        .count()
}

fn assert_even(request: &Request, workers: &[WorkerSlot], seed: u64) {
    let slots: BTreeSet<_> = workers.iter().map(|worker| (&worker.node_id, worker.port)).collect();
    assert_eq!((workers.len(), slots.len()), (request.workers, request.workers), "seed {seed}");
    let mut placed: Vec<_> = workers.iter().flat_map(|worker| &worker.tasks).collect();
    placed.sort();
    assert!(placed.into_iter().eq(request.tasks.keys()), "seed {seed}");
    assert!(gap(workers.iter().map(|it| it.tasks.len())) <= 1, "seed {seed}");
    assert!(
        gap(workers.iter().map(|it| count(request, it, |id| !is_system(id)))) <= 1,
        "seed {seed}"
    );
    for component in by_component(&request.tasks).into_keys().filter(|id| !is_system(id)) {
        assert!(
            gap(workers.iter().map(|it| count(request, it, |id| id == component))) <= 1,
            "seed {seed}"
        );
    }
}

#[test]
fn any_topology_is_spread_evenly_through_any_series_of_rebalances() {
    for seed in 0..300 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let cluster = nodes(dice.usize(3..7), 4);
        let (mut tasks, mut previous) = (Tasks::new(), Vec::new());
        for _ in 0..4 {
            let components = ["s", "a", "b", "c"].map(|id| (id, dice.i32(1..14)));
            let conf = on(dice.i32(1..=12)).with("topology.acker.executors", dice.i32(0..5));
            let mut request =
                Request { previous, keep: Keep::Slots, ..request(&components, conf, &tasks) };
            let workers = EvenScheduler.schedule(&request, cluster.clone()).unwrap();
            assert_even(&request, &workers, seed);
            if request.previous.is_empty() {
                let on_node =
                    |node: &Node| workers.iter().filter(|worker| worker.node_id == node.id).count();
                assert!(gap(cluster.iter().map(on_node)) <= 1, "seed {seed}");
            }
            request.previous = workers.clone();
            assert_eq!(
                moves(&workers, &EvenScheduler.schedule(&request, cluster.clone()).unwrap()),
                0,
                "seed {seed}"
            );
            (tasks, previous) = (request.tasks, workers);
        }
    }
}

#[test]
fn a_new_worker_takes_only_its_share_and_rescaling_moves_nothing() {
    let components = [("s", 4), ("a", 12), ("b", 8)];
    let first = request(&components, on(3), &Tasks::new());
    let before = EvenScheduler.schedule(&first, nodes(4, 2)).unwrap();
    let rebalance = |components: &[_], conf| {
        let request = Request {
            previous: before.clone(),
            keep: Keep::Slots,
            ..request(components, conf, &first.tasks)
        };
        EvenScheduler.schedule(&request, nodes(4, 2)).unwrap()
    };
    let wider = rebalance(&components, on(4));
    assert_eq!(moves(&before, &wider), wider[3].tasks.len());
    for tasks in [3, 18] {
        assert_eq!(moves(&before, &rebalance(&[("s", 4), ("a", tasks), ("b", 8)], on(3))), 0);
    }
}

#[test]
fn too_few_slots_is_an_error_with_the_numbers() {
    let error = EvenScheduler.schedule(&request(&[("s", 9)], on(5), &Tasks::new()), nodes(2, 2));
    assert_eq!(error, Err(ScheduleError::NotEnoughSlots { wanted: 5, free: 4, nodes: 2 }));
}

#[test]
fn the_emptiest_supervisor_is_used_first() {
    let mut cluster = nodes(3, 2);
    (cluster[0].used, cluster[2].used) = (2, 1);
    let workers =
        EvenScheduler.schedule(&request(&[("s", 2)], on(2), &Tasks::new()), cluster).unwrap();
    assert_eq!(
        workers.iter().map(|worker| worker.node_id.as_str()).collect::<Vec<_>>(),
        ["n1", "n2"]
    );
}

#[test]
fn tasks_on_different_nodes_stay_apart_when_a_worker_moves() {
    let mut request = request(&[("s", 3), ("a", 5)], on(4), &Tasks::new());
    request.apart.insert("s".to_owned());
    let too_few = ScheduleError::NotEnoughNodes { component: "s".to_owned(), tasks: 3, nodes: 2 };
    assert_eq!(EvenScheduler.schedule(&request, nodes(2, 4)), Err(too_few));

    request.previous = EvenScheduler.schedule(&request, nodes(3, 2)).unwrap();
    let hosts = |workers: &[WorkerSlot]| {
        let holders = workers.iter().filter(|worker| count(&request, worker, |id| id == "s") > 0);
        holders.map(|worker| worker.node_id.clone()).collect::<BTreeSet<_>>()
    };
    assert_eq!(hosts(&request.previous), ["n0", "n1", "n2"].map(String::from).into());
    let on_n1 = request.previous.iter().position(|worker| worker.node_id == "n1").unwrap();
    let spare = |ids: &[usize]| {
        ids.iter().map(|id| Node { free_ports: [9].into(), ..nodes(4, 0)[*id].clone() }).collect()
    };
    assert_eq!(EvenScheduler.relocate(&request, spare(&[0, 2]), &[on_n1]), request.previous);
    let moved = EvenScheduler.relocate(&request, spare(&[0, 2, 3]), &[on_n1]);
    assert_eq!(hosts(&moved), ["n0", "n2", "n3"].map(String::from).into());
    assert_eq!(moves(&request.previous, &moved), moved[on_n1].tasks.len());
}

#[test]
fn a_user_defined_worker_gets_its_slot_its_resources_and_its_tasks() {
    let pin = r#"{"componentToNum":"{\"a\":4}","mem":"1024","cpu":"0","hostName":null,"jvm":"-Dx=1","nodeId":"n2","port":"3"}"#;
    let conf = on(3)
        .with("use.userdefine.assignment", vec![pin])
        .with("topology.master.single.worker", true);
    let request = request(&[("s", 2), ("a", 5)], conf, &Tasks::new());
    let workers = EvenScheduler.schedule(&request, nodes(3, 4)).unwrap();
    let pinned = &workers[0];
    assert_eq!(
        (pinned.node_id.as_str(), pinned.port, pinned.memory_bytes, pinned.cpu),
        ("n2", 3, 1024, 1)
    );
    assert_eq!(
        (pinned.jvm.as_deref(), pinned.tasks.len(), count(&request, pinned, |id| id == "a")),
        (Some("-Dx=1"), 4, 4)
    );
    assert_eq!(workers.iter().map(|worker| worker.tasks.len()).collect::<Vec<_>>(), [4, 2, 2, 1]);
    assert_eq!(workers[3].tasks.first().copied(), master(&request.tasks));
}

#[test]
fn an_old_assignment_is_reused_by_component_even_if_uneven() {
    let mut request = request(&[("s", 1), ("a", 3)], on(2), &Tasks::new());
    let ids = [
        ("s", vec![11]),
        ("a", vec![12, 13, 14]),
        ("__acker", vec![15]),
        ("__topology_master", vec![16]),
    ];
    let workers =
        vec![testing::worker("n2", 4, &[12, 13, 14, 15, 16]), testing::worker("n2", 2, &[11])];
    let backup = AssignmentBackup {
        assignment: Assignment { workers, ..Assignment::default() },
        component_tasks: ids.map(|(id, tasks)| (id.to_owned(), tasks)).into(),
    };
    request.inherit(&backup, Keep::Everything);
    let workers = EvenScheduler.schedule(&request, nodes(3, 4)).unwrap();
    for (id, place) in places(&workers) {
        assert_eq!(place, ("n2", if request.tasks[&id].component == "s" { 2 } else { 4 }));
    }
}
