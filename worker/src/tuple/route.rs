//! Picks the lanes that a tuple goes to, by the engine's routing tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use jstorm_common::cluster::TaskId;
use jstorm_common::java_hash;

use super::emitter::EmitError;
use super::encode::Values;
use super::outlet::Outlet;
use super::view::{Schema, Tuple};
use super::wire::Writer;
use crate::engine::{Route, Rule};

/// A shuffle looks at its targets' load again after this many tuples.
const PICKS_LIFE_TUPLES: u32 = 256;

/// A custom grouping: given a tuple and the number of tasks, adds the indexes of its targets.
pub type Chooser = Box<dyn FnMut(&Tuple<'_>, usize, &mut Vec<usize>) + Send>;

/// Makes a chooser for each (source, stream, consumer) that has a custom grouping.
pub type CustomGroupings = BTreeMap<[String; 3], Arc<dyn Fn() -> Chooser + Send + Sync>>;

/// How one stream reaches one subscriber.
pub(super) struct Path {
    consumer: String,
    choice: Choice,
    table: Vec<TaskId>,
    /// The lane of each entry of the table.
    lanes: Vec<usize>,
    turn: usize,
}

enum Choice {
    Field(usize),
    Fields(Vec<usize>),
    Shuffle { picks: Vec<usize>, life: u32 },
    Rotate,
    All,
    Direct,
    Custom(Custom),
}

pub(super) struct Custom {
    pub chooser: Chooser,
    pub schema: Arc<Schema>,
    pub task: TaskId,
    pub scratch: Vec<u8>,
}

impl Path {
    pub fn new(route: Route, lanes: Vec<usize>, custom: Option<Custom>) -> anyhow::Result<Self> {
        let Route { consumer, rule, table } = route;
        let choice = match (rule, custom) {
            (Rule::Hash { fields }, _) if fields.len() == 1 => Choice::Field(fields[0]),
            (Rule::Hash { fields }, _) => Choice::Fields(fields),
            (Rule::Shuffle, _) if table.len() > 1 => Choice::Shuffle { picks: Vec::new(), life: 0 },
            (Rule::Shuffle | Rule::Rotate, _) => Choice::Rotate,
            (Rule::All, _) => Choice::All,
            (Rule::Direct, _) => Choice::Direct,
            (Rule::Custom, Some(custom)) => Choice::Custom(custom),
            (Rule::Custom, None) => {
                anyhow::bail!("{consumer} uses a custom grouping that this program does not hold")
            }
        };
        Ok(Self { consumer, choice, table, lanes, turn: 0 })
    }

    /// Makes a shuffle look at the load before its next tuple.
    pub fn forget_load(&mut self) {
        if let Choice::Shuffle { life, .. } = &mut self.choice {
            *life = 0;
        }
    }

    pub fn takes_direct(&self, task: TaskId) -> bool {
        matches!(self.choice, Choice::Direct) && self.table.contains(&task)
    }

    /// Adds the lanes for `values`, which measure `bytes`, to `chosen`.
    #[inline(always)]
    pub fn choose<V: Values + ?Sized>(
        &mut self,
        values: &V,
        bytes: usize,
        outlet: &dyn Outlet,
        chosen: &mut Vec<usize>,
    ) -> Result<(), EmitError> {
        let entry = match &mut self.choice {
            Choice::Field(position) => match values.field_hash(*position) {
                Some(hash) => java_hash::index(hash, self.lanes.len()),
                None => return Err(self.key_missing()),
            },
            Choice::Shuffle { picks, life } => {
                if *life == 0 {
                    outlet.shuffle_picks(&self.table, picks);
                    *life = PICKS_LIFE_TUPLES;
                }
                *life -= 1;
                self.turn = self.turn.wrapping_add(1);
                picks[self.turn % picks.len()]
            }
            Choice::Rotate => {
                self.turn = if self.turn + 1 == self.lanes.len() { 0 } else { self.turn + 1 };
                self.turn
            }
            _ => return self.choose_otherwise(&values, bytes, chosen),
        };
        chosen.push(self.lanes[entry]);
        Ok(())
    }

    fn choose_otherwise(
        &mut self,
        values: &dyn Values,
        bytes: usize,
        chosen: &mut Vec<usize>,
    ) -> Result<(), EmitError> {
        match &mut self.choice {
            Choice::Fields(positions) => {
                if positions.iter().any(|&position| position >= values.field_count()) {
                    return Err(self.key_missing());
                }
                let hashes = positions.iter().filter_map(|&position| values.field_hash(position));
                chosen
                    .push(self.lanes[java_hash::index(java_hash::list(hashes), self.lanes.len())]);
            }
            Choice::All => chosen.extend(&self.lanes),
            Choice::Direct => return Err(EmitError::NeedsTarget(self.consumer.clone())),
            Choice::Custom(Custom { chooser, schema, task, scratch }) => {
                scratch.resize(bytes, 0);
                values.write_fields(&mut Writer(scratch));
                let (first, tasks) = (chosen.len(), self.lanes.len());
                chooser(
                    &Tuple::from_parts(schema, *task, values.field_count(), scratch),
                    tasks,
                    chosen,
                );
                for index in &mut chosen[first..] {
                    let beyond = || EmitError::BadChoice(self.consumer.clone(), *index, tasks);
                    *index = *self.lanes.get(*index).ok_or_else(beyond)?;
                }
            }
            Choice::Field(_) | Choice::Shuffle { .. } | Choice::Rotate => unreachable!(),
        }
        Ok(())
    }

    #[cold]
    fn key_missing(&self) -> EmitError {
        EmitError::KeyMissing(self.consumer.clone())
    }
}
