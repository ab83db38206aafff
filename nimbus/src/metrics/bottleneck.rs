//! Finds the bolt that holds a topology back, and says why.
//!
//! Backpressure fills every queue above the slow bolt, so a full queue does not single it out. Busy
//! time does, since it leaves out the time blocked: the bolts above wait, and those below idle.

use std::collections::BTreeSet;

use super::figures::{Bottleneck, HeldBack, Live, TaskFigures};

const BUSY_MIN: f64 = 0.8;
/// A component whose other tasks are less busy than this has a hot key, not too few tasks.
const SKEWED_BELOW: f64 = 0.5;
/// Smaller shares are left out of the explanation.
const NOTABLE_SHARE: f64 = 0.1;

pub fn find(live: &Live) -> Option<Bottleneck> {
    let busy = |task: &TaskFigures| task.figures.busy.map(|busy| busy.mean);
    // Only bolts have a queue. A spout that sleeps in `nextTuple` is busy, and holds nothing back.
    let bolts = live.tasks.iter();
    let bolts =
        bolts.filter_map(|(id, task)| Some((id, task, busy(task)?, task.figures.queue_fill?)));
    let (&task, worst, share, queue_fill) = bolts
        .filter(|(_, _, busy, _)| *busy >= BUSY_MIN)
        .max_by(|a, b| (a.2 + a.3).total_cmp(&(b.2 + b.3)))?;
    let others =
        live.tasks.iter().filter(|(id, it)| **id != task && it.component == worst.component);
    let others: Vec<_> = others.filter_map(|(_, task)| busy(task)).collect();
    let mut found = Bottleneck {
        component: worst.component.clone(),
        explanation: String::new(),
        task,
        busy: share,
        queue_fill,
        execute_ms: worst.figures.execute_latency.map(|latency| latency.mean),
        skewed: others.iter().sum::<f64>() < SKEWED_BELOW * others.len() as f64,
        held_back: held_back(live, &worst.component),
    };
    found.explanation = explain(&found);
    Some(found)
}

fn held_back(live: &Live, component: &str) -> Option<HeldBack> {
    let (mut upstream, mut unvisited) = (BTreeSet::new(), vec![component]);
    while let Some(name) = unvisited.pop() {
        let sources = live.streams.get(name).into_iter().flat_map(|it| it.inputs.keys());
        unvisited.extend(sources.map(String::as_str).filter(|source| upstream.insert(*source)));
    }
    upstream.remove(component);
    let waits = upstream.into_iter().filter_map(|name| live.components.get_key_value(name));
    let waits =
        waits.flat_map(|(name, it)| [(name, it.blocked, false), (name, it.throttled, true)]);
    waits
        .filter_map(|(name, share, throttled)| {
            Some(HeldBack { component: name.clone(), share: share?.mean, throttled })
        })
        .filter(|wait| wait.share >= NOTABLE_SHARE)
        .max_by(|a, b| a.share.total_cmp(&b.share))
}

fn explain(found: &Bottleneck) -> String {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let who = if found.skewed { format!("its task {}", found.task) } else { "it".to_owned() };
    let pace = found.execute_ms.map(|ms| format!(" at {} a tuple", duration(ms)));
    let mut facts = vec![format!(
        "{who} is busy {} of the time{}",
        percent(found.busy),
        pace.unwrap_or_default()
    )];
    if found.queue_fill >= NOTABLE_SHARE {
        facts.push(format!("its queue is {} full", percent(found.queue_fill)));
    }
    if let Some(HeldBack { component, share, throttled }) = &found.held_back {
        let cause = if *throttled { "waits at topology.max.spout.pending" } else { "is held back" };
        facts.push(format!("{component} {cause} {} of the time", percent(*share)));
    }
    let last = facts.pop().unwrap_or_default();
    let facts = if facts.is_empty() { last } else { format!("{}, and {last}", facts.join(", ")) };
    let advice = match found {
        Bottleneck { execute_ms: None, .. } => {
            "It has finished no tuple lately; take a thread dump"
        }
        Bottleneck { skewed: true, .. } => "Its other tasks have time to spare; look for a hot key",
        _ => "Give it more tasks, or make it faster",
    };
    format!("{} is the bottleneck: {facts}. {advice}.", found.component)
}

fn duration(ms: f64) -> String {
    let units = [(1000.0, "s"), (1.0, "ms"), (1e-3, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| ms >= *size).unwrap_or((1e-6, "ns"));
    let decimals = usize::from(ms / size < 10.0);
    format!("{:.decimals$} {unit}", ms / size)
}
