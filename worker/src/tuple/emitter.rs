//! The emitting side of a task: encodes each tuple straight into the lanes of its targets.

use std::sync::Arc;

use anyhow::Context;
use foldhash::HashMap;
use jstorm_common::cluster::TaskId;
use parking_lot::Mutex;

use super::anchor::{Anchor, EDGE_BYTES, Edge};
use super::encode::{Unfit, Values};
use super::lane::{Lane, Tap};
use super::outlet::Outlet;
use super::record::{self, StreamRef};
use super::route::{Custom, CustomGroupings, Path};
use super::view::Schema;
use crate::engine::{AckRecord, BATCH_BYTES_MAX, BATCH_TUPLES_MAX, Plan, Root, TUPLE_BYTES_MAX};

/// Why a tuple was not sent. It then went to no target at all.
#[derive(Debug, thiserror::Error)]
pub enum EmitError {
    #[error(transparent)]
    Unfit(#[from] Unfit),
    #[error("the tuple takes {0} bytes and the limit is {TUPLE_BYTES_MAX}; split it")]
    TooLarge(usize),
    #[error("the tuple lacks a field that {0} groups by")]
    KeyMissing(String),
    #[error("{0} subscribes with a direct grouping, so each emit must name its task")]
    NeedsTarget(String),
    #[error("the custom grouping of {0} chose index {1}, but there are {2} tasks")]
    BadChoice(String, usize, usize),
    #[error("the tuple has {0} fields but the stream declares {1}")]
    FieldCount(usize, usize),
    #[error("task {0} has no direct grouping on it")]
    NotDirect(TaskId),
    #[error("task {0} is not a bolt of this topology")]
    NoSuchTask(TaskId),
    #[error("too many trees are open; set topology.max.spout.pending")]
    TooManyTrees,
}

pub struct Emitter {
    component: String,
    /// The emitting task and its program's groupings.
    custom: Option<(TaskId, CustomGroupings)>,
    streams: Vec<(Arc<Schema>, Vec<Path>)>,
    emitted: Vec<u64>,
    lanes: Vec<(TaskId, Lane)>,
    /// Every bolt task, with its lane once it has one.
    lane_of: HashMap<TaskId, Option<usize>>,
    /// The lanes of the last emit.
    chosen: Vec<usize>,
    acks: Lane,
    dirty: bool,
    dice: fastrand::Rng,
    roots: Vec<Root>,
    opened: u64,
    rescuer: Rescuer,
}

/// Ships an emitter's lanes from another thread.
#[derive(Clone)]
pub struct Rescuer {
    outlet: Arc<dyn Outlet>,
    lanes: Arc<Mutex<Vec<(TaskId, Tap)>>>,
    acks: Tap,
}

impl Emitter {
    pub fn new(outlet: Arc<dyn Outlet>, plan: &Plan, component: &str) -> anyhow::Result<Self> {
        Self::with_groupings(outlet, plan, component, None)
    }

    pub fn with_groupings(
        outlet: Arc<dyn Outlet>,
        plan: &Plan,
        component: &str,
        custom: Option<(TaskId, CustomGroupings)>,
    ) -> anyhow::Result<Self> {
        let acks = Lane::new();
        let mut emitter = Self {
            component: component.to_owned(),
            custom,
            streams: Vec::new(),
            emitted: Vec::new(),
            lanes: Vec::new(),
            lane_of: HashMap::default(),
            chosen: Vec::new(),
            rescuer: Rescuer { outlet, lanes: Arc::default(), acks: acks.tap() },
            acks,
            dirty: false,
            dice: fastrand::Rng::with_seed(getrandom::u64().unwrap_or_else(|_| fastrand::u64(..))),
            roots: Vec::new(),
            opened: 0,
        };
        emitter.replan(plan)?;
        Ok(emitter)
    }

    pub fn component(&self) -> &str {
        &self.component
    }

    pub fn rescuer(&self) -> Rescuer {
        self.rescuer.clone()
    }

    /// Flushes, then takes the routes of `plan`.
    pub fn replan(&mut self, plan: &Plan) -> anyhow::Result<()> {
        self.flush();
        let component = plan.graph.components.get(&self.component);
        let component = component.context("the component has left the topology")?;
        let bolts = plan.graph.components.values().filter(|component| !component.is_spout);
        let tasks = bolts.flat_map(|bolt| plan.tasks_of(&bolt.name));
        self.lane_of = tasks.map(|&task| (task, None)).collect();
        self.rescuer.lanes.lock().clear();
        self.lanes.clear();
        self.chosen.clear();
        self.streams.clear();
        for (stream, schema) in component.streams.iter().zip(Schema::all_of(component)) {
            let mut paths = Vec::new();
            for route in plan.routes(component, stream)? {
                let lanes = route.table.iter().map(|&task| self.lane_to(task));
                let lanes = lanes.collect::<Result<_, _>>()?;
                let key = [&component.name, &stream.name, &route.consumer].map(String::clone);
                let custom = self.custom.as_ref().and_then(|(task, groupings)| {
                    let (chooser, schema) = (groupings.get(&key)?(), schema.clone());
                    Some(Custom { chooser, schema, task: *task, scratch: Vec::new() })
                });
                paths.push(Path::new(route, lanes, custom)?);
            }
            self.streams.push((schema, paths));
        }
        self.emitted.resize(self.streams.len(), 0);
        Ok(())
    }

    #[inline]
    pub fn stream<'a>(&self, name: &'a str) -> StreamRef<'a> {
        let index = self.schemas().position(|schema| schema.stream == name);
        index.map_or(StreamRef::Undeclared(name), StreamRef::Declared)
    }

    /// The component's declared streams.
    #[inline]
    pub fn schemas(&self) -> impl Iterator<Item = &Schema> + Clone {
        self.streams.iter().map(|(schema, _)| &**schema)
    }

    #[inline]
    pub fn field_count(&self, stream: usize) -> usize {
        self.streams[stream].0.fields.len()
    }

    /// Whether `task` has a direct grouping on the stream.
    pub fn takes_direct(&self, task: TaskId, stream: usize) -> bool {
        self.streams[stream].1.iter().any(|path| path.takes_direct(task))
    }

    /// Sends a child of `anchor` to the stream's subscribers, or to `direct` alone. Waits if a
    /// target has no room.
    #[inline(always)]
    pub fn emit<V: Values + ?Sized>(
        &mut self,
        stream: StreamRef<'_>,
        direct: Option<TaskId>,
        anchor: &mut Anchor,
        values: &V,
    ) -> Result<(), EmitError> {
        let value_bytes = values.measure_fields(0)?;
        let room = record::room(stream, anchor, value_bytes);
        if room > TUPLE_BYTES_MAX {
            return Err(EmitError::TooLarge(room));
        }
        self.chosen.clear();
        if let Some(task) = direct {
            let lane = self.lane_to(task)?;
            self.chosen.push(lane);
        } else if let StreamRef::Declared(index) = stream {
            for path in &mut self.streams[index].1 {
                path.choose(values, value_bytes, &*self.rescuer.outlet, &mut self.chosen)?;
            }
        }
        if let StreamRef::Declared(index) = stream {
            self.emitted[index] += self.chosen.len() as u64;
        }
        for &chosen in &self.chosen {
            let edge = if anchor.is_tracked() { self.dice.u64(..).max(1) } else { 0 };
            let (target, lane) = &mut self.lanes[chosen];
            lane.append(room, |buffer| record::write(buffer, stream, anchor, edge, values));
            self.dirty = true;
            if lane.items() >= BATCH_TUPLES_MAX || lane.bytes() >= BATCH_BYTES_MAX {
                ship_full(&*self.rescuer.outlet, *target, lane);
            }
        }
        Ok(())
    }

    /// Emits the first tuple of a new tree.
    #[inline]
    pub fn emit_root<V: Values + ?Sized>(
        &mut self,
        stream: StreamRef<'_>,
        direct: Option<TaskId>,
        values: &V,
    ) -> Result<Root, EmitError> {
        if self.roots.is_empty() {
            self.rescuer.outlet.lease_roots(BATCH_TUPLES_MAX, &mut self.roots);
        }
        let root = *self.roots.last().ok_or(EmitError::TooManyTrees)?;
        let mut anchor = Anchor::of_root(root);
        self.emit(stream, direct, &mut anchor, values)?;
        self.roots.pop();
        self.opened += 1;
        anchor.for_each(|edge| self.note(AckRecord::open(root, edge.xor)));
        Ok(root)
    }

    /// [`Emitter::join`] for one parent.
    pub fn fork(&mut self, parent: &mut Anchor) -> Anchor {
        parent.fork(self.dice.u64(1..))
    }

    /// An anchor in all the trees of `parents`. It counts as their child, so it must be acked.
    pub fn join<'a>(&mut self, parents: impl IntoIterator<Item = &'a mut Anchor>) -> Anchor {
        let mut edges = Vec::new();
        for parent in parents {
            parent.branch(self.dice.u64(1..), |child| edges.push(child));
        }
        Anchor::of_edges(edges)
    }

    #[inline(always)]
    pub fn ack(&mut self, anchor: &Anchor) {
        anchor.for_each(|edge| self.note(AckRecord::ack(Root(edge.root), edge.xor)));
    }

    pub fn fail(&mut self, anchor: &Anchor) {
        anchor.for_each(|edge| self.note(AckRecord::fail(Root(edge.root))));
    }

    /// Ships every lane. The engine waits for any credit that this overdraws.
    pub fn flush(&mut self) {
        let outlet = &*self.rescuer.outlet;
        for (target, lane) in &mut self.lanes {
            lane.take(|bytes, count| outlet.ship(*target, count, bytes.to_vec()));
        }
        self.flush_acks();
        self.streams.iter_mut().flat_map(|(_, paths)| paths).for_each(Path::forget_load);
        self.dirty = false;
    }

    #[inline]
    pub fn is_dirty(&self) -> bool {
        self.dirty
    }

    /// The tasks that the last emit went to.
    pub fn targets(&self) -> impl Iterator<Item = TaskId> {
        self.chosen.iter().map(|&lane| self.lanes[lane].0)
    }

    /// The trees opened so far.
    #[inline]
    pub fn opened(&self) -> u64 {
        self.opened
    }

    /// The tuples sent so far on each declared stream, one for each target.
    pub fn emitted(&self) -> &[u64] {
        &self.emitted
    }

    #[inline]
    fn note(&mut self, record: AckRecord) {
        self.acks.append(EDGE_BYTES, |buffer| {
            buffer.copy_from_slice(&Edge { root: record.root, xor: record.edges }.to_bytes());
            EDGE_BYTES
        });
        self.dirty = true;
        if self.acks.bytes() >= BATCH_BYTES_MAX {
            self.flush_acks();
        }
    }

    fn flush_acks(&mut self) {
        self.acks.take(|bytes, _| ship_acks(&*self.rescuer.outlet, bytes));
    }

    fn lane_to(&mut self, task: TaskId) -> Result<usize, EmitError> {
        let known = self.lane_of.get_mut(&task).ok_or(EmitError::NoSuchTask(task))?;
        Ok(*known.get_or_insert_with(|| {
            let lane = Lane::new();
            self.rescuer.lanes.lock().push((task, lane.tap()));
            self.lanes.push((task, lane));
            self.lanes.len() - 1
        }))
    }
}

impl Rescuer {
    /// Ships what has been emitted and acked so far, without waiting. Tells whether there was any.
    pub fn rescue(&self) -> bool {
        let mut found = false;
        for (target, tap) in self.lanes.lock().iter() {
            let ship = |bytes: &[u8], count| self.outlet.ship(*target, count, bytes.to_vec());
            found |= tap.take(ship).is_some();
        }
        found | self.acks.take(|bytes, _| ship_acks(&*self.outlet, bytes)).is_some()
    }
}

#[inline(never)]
fn ship_full(outlet: &dyn Outlet, target: TaskId, lane: &mut Lane) {
    // Nothing left means that a rescue has shipped it, and may have overdrawn.
    if lane.take(|bytes, count| outlet.ship(target, count, bytes.to_vec())) != Some(false) {
        outlet.await_credit();
    }
}

fn ship_acks(outlet: &dyn Outlet, bytes: &[u8]) {
    let edges = bytes.as_chunks().0.iter().map(Edge::from_bytes);
    outlet
        .ship_acks(&mut edges.map(|edge| AckRecord { root: edge.root, edges: edge.xor }).collect());
}
