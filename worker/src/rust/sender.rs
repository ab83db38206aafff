//! What the outputs of spouts and bolts share: the emitter, and the checks that Rust code gets.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use jstorm_common::cluster::TaskId;

use super::context::Context;
use crate::engine::Plan;
use crate::metrics::Counter;
use crate::tuple::{CustomGroupings, EmitError, Emitter, StreamRef};
use crate::wiring::suggest;

/// The stream that `fields` declares and `emit` uses.
pub const DEFAULT_STREAM: &str = "default";

pub(super) struct Sender {
    pub emitter: Emitter,
    pub plan: Arc<Plan>,
    pub default: Option<usize>,
    /// The first emit that was refused in the current call to the component.
    pub refusal: Option<anyhow::Error>,
    emitted: Vec<Counter>,
}

impl Sender {
    pub fn new(context: &Context, groupings: CustomGroupings) -> Result<Self> {
        let Context { site, plan, component, task, .. } = context;
        let emitter =
            Emitter::with_groupings(site.clone(), plan, component, Some((*task, groupings)))?;
        let default = emitter.schemas().position(|schema| schema.stream == DEFAULT_STREAM);
        let emitted =
            emitter.schemas().map(|schema| site.metrics().emitted(&schema.stream)).collect();
        Ok(Self { emitter, plan: plan.clone(), default, refusal: None, emitted })
    }

    #[inline]
    pub fn find(&mut self, name: &str) -> Option<usize> {
        match self.emitter.stream(name) {
            StreamRef::Declared(index) => Some(index),
            StreamRef::Undeclared(_) => self.refuse_stream(name),
        }
    }

    #[inline]
    pub fn find_default(&mut self) -> Option<usize> {
        self.default.or_else(|| self.refuse_stream(DEFAULT_STREAM))
    }

    /// Runs `emit` if the tuple suits the stream, and keeps the reason if anything refuses it.
    #[inline(always)]
    pub fn checked<T>(
        &mut self,
        stream: usize,
        direct: Option<TaskId>,
        field_count: usize,
        emit: impl FnOnce(&mut Emitter, StreamRef<'_>) -> Result<T, EmitError>,
    ) -> Option<T> {
        let problem = if field_count != self.emitter.field_count(stream) {
            EmitError::FieldCount(field_count, self.emitter.field_count(stream))
        } else if let Some(task) = direct.filter(|&task| !self.emitter.takes_direct(task, stream)) {
            EmitError::NotDirect(task)
        } else {
            match emit(&mut self.emitter, StreamRef::Declared(stream)) {
                Ok(emitted) => return Some(emitted),
                Err(problem) => problem,
            }
        };
        self.refuse(stream, problem);
        None
    }

    /// The result of a call to the component, which a refused emit spoils.
    #[inline]
    pub fn verdict<T>(&mut self, result: Result<T>) -> Result<T> {
        if self.refusal.is_none() { result } else { self.refusal.take().map_or(result, Err) }
    }

    pub fn publish_counts(&self) {
        let counts = self.emitted.iter().zip(self.emitter.emitted());
        counts.for_each(|(counter, &count)| counter.set(count as i64));
    }

    #[cold]
    fn refuse(&mut self, stream: usize, problem: EmitError) {
        let name = self.emitter.schemas().nth(stream).map_or("", |schema| &schema.stream);
        self.refusal.get_or_insert_with(|| anyhow!("cannot emit on stream {name:?}: {problem}"));
    }

    #[cold]
    fn refuse_stream(&mut self, name: &str) -> Option<usize> {
        let advice = match self.emitter.schemas().next() {
            Some(_) => suggest(name, self.emitter.schemas().map(|schema| &schema.stream)),
            None => "declare what the component emits with `fields` or `stream`".to_owned(),
        };
        self.refusal.get_or_insert_with(|| anyhow!("stream {name:?} is not declared; {advice}"));
        None
    }
}
