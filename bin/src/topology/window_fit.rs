//! Checks a topology's windows, and fits them and the message timeout to each other.

use std::collections::HashMap;
use std::time::Duration;

use jstorm_worker::engine::{MESSAGE_TIMEOUT_DEFAULT, MESSAGE_TIMEOUT_KEY};
use jstorm_worker::spelling::suggest;

use super::builder::TopologyBuilder;
use super::declarer::TICK_KEY;

/// The claims that a topology's windows have on the message timeout.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    /// How long time windows can hold one tree, one after the other.
    time_held: Duration,
    count_windows: u32,
}

impl Budget {
    /// How long each count window may hold a tuple. Half of the spare time is left for the work.
    pub fn count_window_share(self, timeout: Duration) -> Result<Duration, String> {
        let held = self.time_held;
        if held >= timeout {
            return Err(format!(
                "the {held:?} that windows hold a tuple outlasts the message timeout of \
                 {timeout:?}; raise {MESSAGE_TIMEOUT_KEY}"
            ));
        }
        Ok((timeout - held) / (2 * self.count_windows.max(1)))
    }
}

impl TopologyBuilder {
    pub(super) fn fit_windows(&mut self) {
        let counted = self.windows.iter().filter(|(_, windows)| windows.time_held().is_zero());
        let budget = Budget { time_held: self.time_held(), count_windows: counted.count() as u32 };
        self.budget.get_or_init(|| budget);
        if !budget.time_held.is_zero() && self.conf.get(MESSAGE_TIMEOUT_KEY).is_none() {
            self.message_timeout(budget.time_held.saturating_add(MESSAGE_TIMEOUT_DEFAULT));
        }
        if let Ok(Some(timeout)) = self.conf.secs(MESSAGE_TIMEOUT_KEY)
            && !self.windows.is_empty()
        {
            self.mistakes.extend(budget.count_window_share(timeout).err());
        }
        for (position, windows) in &self.windows {
            let node = &self.nodes[*position];
            let mut problems = Vec::from_iter(windows.problem().map(str::to_owned));
            if node.conf.contains_key(TICK_KEY) {
                problems.push("has windows, which set its ticks; remove tick_every".to_owned());
            }
            for input in &node.inputs {
                let sources = self.nodes.iter().filter(|source| source.id == input.component);
                let stream = sources
                    .flat_map(|source| &source.streams)
                    .find(|(name, _)| *name == input.stream);
                if let (Some(key), Some((_, fields))) = (windows.split_field(), stream)
                    && !fields.iter().any(|field| field == key)
                {
                    let advice = suggest(key, fields);
                    problems.push(format!(
                        "splits by unknown field {key:?} of {:?}; {advice}",
                        input.component
                    ));
                }
            }
            self.mistakes
                .extend(problems.iter().map(|problem| format!("bolt {:?} {problem}", node.id)));
            let tick = i64::try_from(windows.tick().as_millis()).unwrap_or(i64::MAX);
            self.nodes[*position].conf.set(TICK_KEY, tick);
        }
    }

    /// The largest sum of time windows along a path. A cycle counts as all of them once.
    fn time_held(&self) -> Duration {
        let mut own = vec![Duration::ZERO; self.nodes.len()];
        self.windows.iter().for_each(|(position, windows)| own[*position] = windows.time_held());
        let mut up_to = HashMap::<&str, Duration>::new();
        for _ in &self.nodes {
            let mut grown = false;
            for (node, &own) in self.nodes.iter().zip(&own) {
                let before = node.inputs.iter().filter_map(|input| up_to.get(&*input.component));
                let held = before.max().map_or(own, |before| before.saturating_add(own));
                grown |= up_to.insert(&node.id, held) != Some(held);
            }
            if !grown {
                break;
            }
        }
        let all = own.into_iter().fold(Duration::ZERO, Duration::saturating_add);
        up_to.into_values().max().unwrap_or_default().min(all)
    }
}
