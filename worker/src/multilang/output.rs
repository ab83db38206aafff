//! The `emit` command, in the parts that spouts and bolts share.

use std::collections::HashSet;

use jstorm_common::cluster::TaskId;
use serde_json::Value;

use super::fault::Fault;
use super::message::Message;
use super::session::Session;
use super::{DEFAULT_STREAM, EngineHooks, ShellTask};
use crate::engine::{Plan, Severity};
use crate::metrics::Counter;
use crate::tuple::{EmitError, Emitter, StreamRef};

pub struct Output<'a> {
    shell: &'a ShellTask,
    pub emitter: Emitter,
    /// By declared stream.
    emitted: Vec<Counter>,
    /// A slip in a child's code shows in every emit, and is stored once: by declared stream,
    /// and once for all others.
    complained: HashSet<Option<usize>>,
}

/// An emit's stream, its direct target and its values.
pub type Emit<'m> = (StreamRef<'m>, Option<TaskId>, &'m [Value]);

impl<'a> Output<'a> {
    pub fn new(shell: &'a ShellTask) -> anyhow::Result<Self> {
        let task = &shell.task;
        let emitter = Emitter::new(task.clone(), &task.plan(), task.component())?;
        task.attach(Box::new(EngineHooks {
            rescuer: emitter.rescuer(),
            stopping: shell.stopping.clone(),
        }));
        let mut output = Self { shell, emitter, emitted: Vec::new(), complained: HashSet::new() };
        output.find_counters();
        Ok(output)
    }

    pub fn replan(&mut self, plan: &Plan) -> anyhow::Result<()> {
        self.emitter.replan(plan)?;
        self.find_counters();
        Ok(())
    }

    /// Checks an emit, has `send` put it in its tree, and answers it. Tells whether the child was
    /// waiting for that answer.
    pub fn emit(
        &mut self,
        session: &mut Session<'_>,
        message: &Message,
        send: impl FnOnce(&mut Emitter, Emit<'_>) -> Result<(), EmitError>,
    ) -> Result<bool, Fault> {
        let values =
            message.tuple.as_deref().ok_or_else(|| session.refuse("an emit needs a tuple"))?;
        let stream = self.emitter.stream(stream_of(message));
        let direct = message.task.filter(|&task| task != 0);
        send(&mut self.emitter, (stream, direct, values)).map_err(|error| session.refuse(error))?;

        let tasks: Vec<TaskId> = self.emitter.targets().collect();
        let slip = match stream {
            StreamRef::Declared(index) => {
                self.emitted[index].add(tasks.len() as i64);
                let fits = values.len() == self.emitter.field_count(index);
                (!fits).then_some("an emit has more or fewer values than its stream has fields")
            }
            StreamRef::Undeclared(_) => direct
                .is_none()
                .then_some("an emit reaches nobody, since its stream is not declared"),
        };
        let declared = if let StreamRef::Declared(index) = stream { Some(index) } else { None };
        if let Some(slip) = slip.filter(|_| self.complained.insert(declared)) {
            session.complain(Severity::Error, slip);
        }
        let waits = direct.is_none() && message.need_task_ids != Some(false);
        if waits {
            session.send_task_ids(&tasks)?;
        }
        Ok(waits)
    }

    fn find_counters(&mut self) {
        let metrics = self.shell.task.metrics();
        self.emitted =
            self.emitter.schemas().map(|schema| metrics.emitted(&schema.stream)).collect();
    }
}

pub fn stream_of(message: &Message) -> &str {
    message.stream.as_deref().unwrap_or(DEFAULT_STREAM)
}
