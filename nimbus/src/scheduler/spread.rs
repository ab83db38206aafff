//! Spreads tasks over the chosen workers.
//!
//! It first settles how many tasks of each component each worker runs, and only then which ones,
//! so that every task that can stay where it is does.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jstorm_common::cluster::{TaskId, WorkerSlot};

use super::{Request, ScheduleError};
use crate::topology::is_system;

/// The index of the worker that each task is in now.
type Homes = HashMap<TaskId, usize>;

pub fn spread(
    request: &Request,
    workers: &mut [WorkerSlot],
    unplaced: BTreeMap<&str, Vec<TaskId>>,
    homes: &Homes,
) -> Result<(), ScheduleError> {
    let (apart, rest): (Vec<_>, Vec<_>) =
        unplaced.into_iter().partition(|(id, _)| request.apart.contains(*id));
    for (component, ids) in apart {
        place_apart(request, component, &ids, workers, homes)?;
    }
    // The user's tasks do the work, so they are evened out before the system's are counted.
    let (system, user): (Vec<_>, Vec<_>) = rest.into_iter().partition(|(id, _)| is_system(id));
    let total = user
        .iter()
        .chain(&system)
        .map(|(_, ids)| ids.len())
        .chain(workers.iter().map(|it| it.tasks.len()))
        .sum::<usize>();
    let open = open_workers(workers, total);
    for group in [user, system] {
        let components: Vec<_> = group.into_iter().map(|(_, ids)| ids).collect();
        let mut shares = Shares::new(workers, &open, &components, homes);
        shares.deal(&components);
        shares.level();
        shares.fill(&components, workers, homes);
    }
    Ok(())
}

fn place_apart(
    request: &Request,
    component: &str,
    ids: &[TaskId],
    workers: &mut [WorkerSlot],
    homes: &Homes,
) -> Result<(), ScheduleError> {
    let holds_one = |worker: &&WorkerSlot| {
        worker.tasks.iter().any(|id| request.tasks[id].component == component)
    };
    let mut taken: HashSet<_> =
        workers.iter().filter(holds_one).map(|worker| worker.node_id.clone()).collect();
    let tasks = taken.len() + ids.len();
    let mut homeless = Vec::new();
    for id in ids {
        match homes.get(id).filter(|home| taken.insert(workers[**home].node_id.clone())) {
            Some(home) => drop(workers[*home].tasks.insert(*id)),
            None => homeless.push(*id),
        }
    }
    let mut emptiest_first: Vec<_> = workers.iter_mut().collect();
    emptiest_first.sort_by_key(|worker| worker.tasks.len());
    let mut free = emptiest_first.into_iter().filter(|worker| taken.insert(worker.node_id.clone()));
    for id in homeless {
        match free.next() {
            Some(worker) => drop(worker.tasks.insert(id)),
            None => {
                return Err(ScheduleError::NotEnoughNodes {
                    component: component.to_owned(),
                    tasks,
                    nodes: taken.len(),
                });
            }
        }
    }
    Ok(())
}

/// The workers that take more tasks: those not pinned to an average share already. Neighbours in
/// the list are on different supervisors, so that dealing in turn also spreads over those.
fn open_workers(workers: &[WorkerSlot], total: usize) -> Vec<usize> {
    let mut seen = HashMap::<_, usize>::new();
    let mut open = Vec::new();
    for (index, worker) in
        workers.iter().enumerate().filter(|(_, it)| it.tasks.len() * workers.len() < total)
    {
        let on_node = seen.entry(&worker.node_id).or_default();
        open.push((*on_node, index));
        *on_node += 1;
    }
    open.sort_unstable();
    open.into_iter().map(|(_, index)| index).collect()
}

/// How many tasks of each component the open workers are to run.
struct Shares(Vec<Share>);

struct Share {
    worker: usize,
    load: usize,
    /// Both by component index.
    planned: BTreeMap<usize, usize>,
    running: HashMap<usize, usize>,
}

impl Share {
    fn planned(&self, component: usize) -> usize {
        self.planned.get(&component).copied().unwrap_or(0)
    }

    /// Whether one more task of the component would be one that it runs already.
    fn has_spare(&self, component: usize) -> bool {
        self.running.get(&component).is_some_and(|running| *running > self.planned(component))
    }

    fn add(&mut self, component: usize, count: usize) {
        *self.planned.entry(component).or_default() += count;
        self.load += count;
    }
}

impl Shares {
    fn new(
        workers: &[WorkerSlot],
        open: &[usize],
        components: &[Vec<TaskId>],
        homes: &Homes,
    ) -> Self {
        let mut running = vec![HashMap::new(); workers.len()];
        for (component, ids) in components.iter().enumerate() {
            for home in ids.iter().filter_map(|id| homes.get(id)) {
                *running[*home].entry(component).or_default() += 1;
            }
        }
        let share = |&worker: &usize| Share {
            worker,
            load: workers[worker].tasks.len(),
            planned: BTreeMap::new(),
            running: std::mem::take(&mut running[worker]),
        };
        Self(open.iter().map(share).collect())
    }

    /// Gives every worker an equal part of each component. What does not divide stays where it
    /// runs, or else goes to the emptiest.
    fn deal(&mut self, components: &[Vec<TaskId>]) {
        let workers = self.0.len().max(1);
        let mut left_over = Vec::new();
        for (component, ids) in components.iter().enumerate() {
            let (each, mut extra) = (ids.len() / workers, ids.len() % workers);
            for share in &mut self.0 {
                if each > 0 {
                    share.add(component, each);
                }
                if extra > 0 && share.has_spare(component) {
                    share.add(component, 1);
                    extra -= 1;
                }
            }
            left_over.push((each, extra));
        }
        let mut by_load: BTreeSet<_> =
            self.0.iter().enumerate().map(|(at, share)| (share.load, at)).collect();
        for (component, (each, extra)) in left_over.into_iter().enumerate() {
            let emptiest =
                by_load.iter().filter(|(_, at)| self.0[*at].planned(component) == each).take(extra);
            for (load, at) in emptiest.copied().collect::<Vec<_>>() {
                self.0[at].add(component, 1);
                by_load.remove(&(load, at));
                by_load.insert((load + 1, at));
            }
        }
    }

    /// Moves tasks from the fullest worker to the emptiest until they differ by at most one.
    fn level(&mut self) {
        let mut by_load: BTreeSet<_> =
            self.0.iter().enumerate().map(|(at, share)| (share.load, at)).collect();
        while let (Some((high, from)), Some(&(low, to))) = (by_load.pop_last(), by_load.first()) {
            if high <= low + 1 {
                return;
            }
            let (giver, taker) = (&self.0[from], &self.0[to]);
            // The component that is most uneven between the two, and then one that is moving anyway.
            let best = giver.planned.iter().filter(|(_, count)| **count > 0).max_by_key(
                |(component, count)| {
                    let arriving =
                        giver.running.get(component).is_none_or(|running| running < count);
                    (**count as isize - taker.planned(**component) as isize, arriving)
                },
            );
            let Some((&component, &count)) = best else { continue };
            self.0[from].planned.insert(component, count - 1);
            self.0[from].load -= 1;
            self.0[to].add(component, 1);
            by_load.remove(&(low, to));
            by_load.extend([(high - 1, from), (low + 1, to)]);
        }
    }

    fn fill(self, components: &[Vec<TaskId>], workers: &mut [WorkerSlot], homes: &Homes) {
        let mut places = vec![BTreeMap::new(); components.len()];
        for share in self.0 {
            for (component, count) in share.planned {
                places[component].insert(share.worker, count);
            }
        }
        for (ids, mut places) in components.iter().zip(places) {
            let mut homeless = Vec::new();
            for id in ids {
                match homes.get(id).and_then(|home| Some((*home, places.get_mut(home)?))) {
                    Some((home, left @ 1..)) => {
                        *left -= 1;
                        workers[home].tasks.insert(*id);
                    }
                    _ => homeless.push(*id),
                }
            }
            // In turns, so that losing the highest ids later leaves the rest evenly spread.
            let mut vacancies: Vec<_> = places
                .into_iter()
                .flat_map(|(worker, left)| (0..left).map(move |turn| (turn, worker)))
                .collect();
            vacancies.sort_unstable();
            for (id, (_, worker)) in homeless.into_iter().zip(vacancies) {
                workers[worker].tasks.insert(id);
            }
        }
    }
}
