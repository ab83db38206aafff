//! Bugs planted around the daemons, which the simulation must catch.

use super::interruptions::at_every_write;
use super::random::requests_under_faults;
use crate::runner::run;
use crate::world::{PLANT, Plant};

/// Each with the rule that it breaks.
const PLANTS: [(Plant, &str); 6] = [
    (Plant::NoFence, "two writers"),
    (Plant::LostWrite, "accepted topology lost"),
    (Plant::BlindScheduler, "slot given twice: to"),
    (Plant::NoAdoption, "is running already"),
    (Plant::NoAnchor, "false ack"),
    (Plant::DeafWatch, "no convergence"),
];
const TRIES: u64 = 20;

#[test]
fn planted_bugs_are_caught() {
    for (index, (plant, rule)) in PLANTS.into_iter().enumerate() {
        let seeds = (0..TRIES).map(|attempt| index as u64 * TRIES + attempt);
        let caught = seeds
            .map(|seed| run(seed, with_plant))
            .find(|run| run.violation.as_ref().is_some_and(|violation| violation.contains(rule)));
        println!(
            "{plant:?}: seed {}",
            caught.unwrap_or_else(|| panic!("{plant:?} was missed")).seed
        );
    }
}

async fn with_plant(seed: u64) {
    let plant = *PLANT.get_or_init(|| PLANTS[(seed / TRIES) as usize].0);
    match plant {
        // Random runs catch these too, at several times the cost. This loses a session in a rebalance.
        Plant::NoFence | Plant::DeafWatch => at_every_write(47).await,
        _ => requests_under_faults(seed).await,
    }
}
