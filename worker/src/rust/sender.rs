//! What the outputs of spouts and bolts share: the emitter, and the checks that Rust code gets.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use jstorm_common::cluster::TaskId;

use super::context::TopologyContext;
use super::site::Site;
use crate::engine::{Plan, Severity};
use crate::metrics::{Counter, Timing};
use crate::spelling::suggest;
use crate::tuple::{self, CustomGroupings, DEFAULT_STREAM, Emitter, StreamRef};

/// Why a tuple was not sent: it does not suit its stream, or no tuple can hold one of its values.
/// It went to no task at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EmitError(Box<str>);

/// The index of a stream, if it is declared.
pub(super) type Found = Result<usize, EmitError>;

pub(super) struct Sender {
    pub emitter: Emitter,
    pub plan: Arc<Plan>,
    pub default: Option<usize>,
    /// The first emit that was refused in the current call to the component.
    pub refusal: Option<EmitError>,
    site: Arc<dyn Site>,
    emitted: Vec<Counter>,
}

impl Sender {
    pub fn new(context: &TopologyContext, groupings: CustomGroupings) -> Result<Self> {
        let TopologyContext { site, plan, component, task, .. } = context;
        let emitter =
            Emitter::with_groupings(site.clone(), plan, component, Some((*task, groupings)))?;
        let default = emitter.schemas().position(|schema| schema.stream == DEFAULT_STREAM);
        let emitted =
            emitter.schemas().map(|schema| site.metrics().emitted(&schema.stream)).collect();
        Ok(Self {
            emitter,
            plan: plan.clone(),
            default,
            refusal: None,
            site: site.clone(),
            emitted,
        })
    }

    #[inline]
    pub fn find(&self, name: &str) -> Found {
        match self.emitter.stream(name) {
            StreamRef::Declared(index) => Ok(index),
            StreamRef::Undeclared(_) => Err(self.undeclared(name)),
        }
    }

    #[inline]
    pub fn find_default(&self) -> Found {
        self.default.ok_or_else(|| self.undeclared(DEFAULT_STREAM))
    }

    /// Runs `emit` if the tuple suits the stream.
    #[inline(always)]
    pub fn checked<T>(
        &mut self,
        stream: usize,
        direct: Option<TaskId>,
        field_count: usize,
        emit: impl FnOnce(&mut Emitter, StreamRef<'_>) -> Result<T, tuple::EmitError>,
    ) -> Result<T, EmitError> {
        let problem = if field_count != self.emitter.field_count(stream) {
            tuple::EmitError::FieldCount(field_count, self.emitter.field_count(stream))
        } else if let Some(task) = direct.filter(|&task| !self.emitter.takes_direct(task, stream)) {
            tuple::EmitError::NotDirect(task)
        } else {
            match emit(&mut self.emitter, StreamRef::Declared(stream)) {
                Ok(emitted) => return Ok(emitted),
                Err(problem) => problem,
            }
        };
        Err(self.refused(stream, &problem))
    }

    /// Makes the current call to the component count as having returned `error`.
    #[cold]
    pub fn spoil(&mut self, error: EmitError) {
        self.refusal.get_or_insert(error);
    }

    /// The result of a call to the component, which a refused emit spoils.
    #[inline]
    pub fn verdict<T>(&mut self, result: Result<T>) -> Result<T> {
        if self.refusal.is_none() {
            return result;
        }
        self.refusal.take().map_or(result, |error| Err(error.into()))
    }

    pub fn report(&self, error: impl fmt::Display) {
        self.site.report(Severity::Error, format!("{error:#}"));
    }

    pub fn timing(&self) -> &Timing {
        self.site.metrics().timing()
    }

    pub fn publish_counts(&self) {
        let counts = self.emitted.iter().zip(self.emitter.emitted());
        counts.for_each(|(counter, &count)| counter.set(count as i64));
    }

    #[cold]
    fn refused(&self, stream: usize, problem: &tuple::EmitError) -> EmitError {
        let name = self.emitter.schemas().nth(stream).map_or("", |schema| &schema.stream);
        EmitError(format!("cannot emit on stream {name:?}: {problem}").into())
    }

    #[cold]
    fn undeclared(&self, name: &str) -> EmitError {
        let advice = match self.emitter.schemas().next() {
            Some(_) => suggest(name, self.emitter.schemas().map(|schema| &schema.stream)),
            None => "declare what the component emits with `fields` or `stream`".to_owned(),
        };
        EmitError(format!("stream {name:?} is not declared; {advice}").into())
    }
}
