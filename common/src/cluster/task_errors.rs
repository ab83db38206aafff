//! The last few errors of each task.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::paths::{self, TASK_ERRORS};
use super::store::Created;
use super::{ClusterState, Error, Result, TaskId, now_secs};
use crate::conf::secret_text;
use crate::java_serial::{self, FromJava, Java, ToJava, classes};

const ERRORS_PER_TASK_MAX: usize = 3;
/// Room for a long stack trace, while every task's errors still fit into one Thrift reply.
const MESSAGE_BYTES_MAX: usize = 16 << 10;
/// Maps each duration to the time of the last error that had it.
const LAST_ERROR: &str = "last_error";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskError {
    pub message: String,
    /// `warn`, `error` or `fatal`.
    pub level: String,
    pub code: i32,
    pub time_secs: i32,
    /// How long the error marks its topology as failing.
    pub duration_secs: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A component failed.
    User,
    /// A component reported an error and went on.
    Reported,
    QueueFull,
    TaskDead,
    WorkerDead,
    WorkerTimedOut,
    LaunchFailed,
}

impl TaskError {
    /// An error that happens now. A very long message loses its middle, since a stack trace has
    /// its causes at both ends.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> TaskError {
        let (level, code, duration_secs) = match kind {
            ErrorKind::User => ("fatal", 700, 600),
            ErrorKind::Reported => ("error", 700, 600),
            ErrorKind::QueueFull => ("warn", 100, 180),
            ErrorKind::TaskDead => ("error", 300, 3 * 86_400),
            ErrorKind::WorkerDead => ("fatal", 500, 600),
            ErrorKind::WorkerTimedOut => ("fatal", 501, 600),
            ErrorKind::LaunchFailed => ("fatal", 502, 600),
        };
        // Anyone may read ZooKeeper.
        let mut message = secret_text::masked(&message.into());
        if message.len() > MESSAGE_BYTES_MAX {
            let head = message.floor_char_boundary(MESSAGE_BYTES_MAX / 2);
            let tail = message.ceil_char_boundary(message.len() - MESSAGE_BYTES_MAX / 2);
            message.replace_range(head..tail, "\n[...]\n");
        }
        TaskError { message, level: level.to_owned(), code, time_secs: now_secs(), duration_secs }
    }

    pub fn is_fatal(&self) -> bool {
        self.level == "fatal"
    }
}

impl ClusterState {
    /// Makes room for a new topology's errors.
    pub async fn create_task_errors(&self, id: &str) -> Result<()> {
        self.store.make_directory(&paths::child(TASK_ERRORS, id)?).await
    }

    /// Stores an error in place of an equal one, or of the oldest. It is dropped if the topology is
    /// gone, so that a worker's last words leave no node behind.
    pub async fn report_task_error(&self, id: &str, task: TaskId, error: &TaskError) -> Result<()> {
        let topology = paths::child(TASK_ERRORS, id)?;
        let directory = format!("{topology}/{task}");
        if self.store.insert_directory(&directory).await? == Created::NoParent {
            return Ok(());
        }
        let older = self.stored_errors(&directory).await?;
        // Names are seconds. A second error within one second takes the next name.
        let name = older.last().map_or(0, |(name, _)| name.saturating_add(1)).max(error.time_secs);
        self.store.insert(&format!("{directory}/{name}"), &java_serial::to_bytes(error)).await?;
        let mut kept = 1;
        for (name, other) in older.iter().rev() {
            if kept < ERRORS_PER_TASK_MAX && other.message != error.message {
                kept += 1;
            } else {
                self.remove(&directory, &name.to_string()).await?;
            }
        }
        self.mark_last_error(&format!("{topology}/{LAST_ERROR}"), error).await
    }

    async fn mark_last_error(&self, path: &str, error: &TaskError) -> Result<()> {
        let time = error.time_secs.to_string();
        loop {
            let node = self.store.get(path).await?;
            // The node only sums up the errors, so a damaged one is safe to replace.
            let stored = node.as_ref().and_then(|node| java_serial::from_bytes(&node.data).ok());
            let mut times: BTreeMap<i32, String> = stored.unwrap_or_default();
            if times.get(&error.duration_secs).is_some_and(|last| *last >= time) {
                return Ok(());
            }
            times.insert(error.duration_secs, time.clone());
            let bytes = java_serial::to_bytes(&times);
            let written = match node {
                Some(node) => self.store.set(path, &bytes, Some(node.version)).await?,
                None => self.store.insert(path, &bytes).await? != Created::Exists,
            };
            if written {
                return Ok(());
            }
        }
    }

    /// Each task's errors, oldest first.
    pub async fn task_errors(&self, id: &str) -> Result<BTreeMap<TaskId, Vec<TaskError>>> {
        let names = self.store.children(&paths::child(TASK_ERRORS, id)?).await?;
        let tasks: Vec<TaskId> = names.iter().filter_map(|name| name.parse().ok()).collect();
        let errors = try_join_all(tasks.iter().map(|task| self.errors_of_task(id, *task))).await?;
        Ok(tasks.into_iter().zip(errors).filter(|(_, errors)| !errors.is_empty()).collect())
    }

    pub async fn errors_of_task(&self, id: &str, task: TaskId) -> Result<Vec<TaskError>> {
        let directory = format!("{}/{task}", paths::child(TASK_ERRORS, id)?);
        Ok(self.stored_errors(&directory).await?.into_iter().map(|(_, error)| error).collect())
    }

    /// By name. An unreadable node shows as an error that says so.
    async fn stored_errors(&self, directory: &str) -> Result<Vec<(i32, TaskError)>> {
        let names = self.store.children(directory).await?;
        let mut errors = Vec::new();
        for name in names.iter().filter_map(|name| name.parse().ok()) {
            let error = match self.read(&format!("{directory}/{name}")).await {
                Err(cause @ Error::Unreadable { .. }) => {
                    let error = TaskError::new(ErrorKind::Reported, cause.to_string());
                    Some(TaskError { time_secs: name, ..error })
                }
                // Stock's worker stores its errors unmasked.
                read => read?.map(|error: TaskError| TaskError {
                    message: secret_text::masked(&error.message),
                    ..error
                }),
            };
            errors.extend(error.map(|error| (name, error)));
        }
        errors.sort_by_key(|(name, _)| *name);
        Ok(errors)
    }

    /// Whether some error is younger than its duration.
    pub async fn has_recent_errors(&self, id: &str) -> Result<bool> {
        let path = format!("{}/{LAST_ERROR}", paths::child(TASK_ERRORS, id)?);
        let times: BTreeMap<i32, String> = self.read(&path).await?.unwrap_or_default();
        let age = |time: &str| time.parse().map(|time| now_secs().saturating_sub(time));
        Ok(times.iter().any(|(duration, time)| age(time).is_ok_and(|age| age < *duration)))
    }

    pub async fn remove_task_errors(&self, id: &str, task: TaskId) -> Result<()> {
        self.remove(&paths::child(TASK_ERRORS, id)?, &task.to_string()).await
    }
}

impl ToJava for TaskError {
    fn to_java(&self) -> Java {
        let fields = [
            ("code", self.code.to_java()),
            ("durationSecs", self.duration_secs.to_java()),
            ("timSecs", self.time_secs.to_java()),
            ("error", self.message.to_java()),
            ("level", self.level.to_java()),
        ];
        Java::object(&classes::TASK_ERROR, fields)
    }
}

impl FromJava for TaskError {
    fn from_java(java: &Java) -> java_serial::Result<TaskError> {
        let object = java.as_object(&classes::TASK_ERROR)?;
        Ok(TaskError {
            message: object.get_or_default("error")?,
            level: object.get_or_default("level")?,
            code: object.get("code")?,
            time_secs: object.get("timSecs")?,
            duration_secs: object.get("durationSecs")?,
        })
    }
}
