//! Stores why a worker failed, where `jstorm list` and the UI show it.

use std::sync::Arc;

use jstorm_common::cluster::{self, ErrorKind, TaskError, TaskId, now_secs};
use jstorm_http::timeline::Kind;
use log::warn;

use crate::context::Context;

/// An older error of the worker's own is not what it died of.
const LAST_WORDS_SECS: i32 = 15;

pub struct Failure {
    pub kind: ErrorKind,
    /// Completes "the worker ...".
    pub what: String,
    pub detail: String,
    /// Set when the worker ended by its own hand, and so may have stored a better error.
    pub may_have_reported_since: Option<i32>,
}

impl Failure {
    pub fn new(kind: ErrorKind, what: String) -> Failure {
        Failure { kind, what, detail: String::new(), may_have_reported_since: None }
    }
}

pub async fn store(
    context: Arc<Context>,
    topology_id: String,
    port: u16,
    tasks: Vec<TaskId>,
    failure: Failure,
) {
    let subject = format!("The worker on {}:{port} ", context.options.host);
    let storing = async {
        if let Some(started_secs) = failure.may_have_reported_since {
            let since = started_secs.max(now_secs() - LAST_WORDS_SECS);
            let is_its_own = |error: &TaskError| {
                error.is_fatal() && error.time_secs >= since && !error.message.starts_with(&subject)
            };
            for task in &tasks {
                let errors = context.cluster.errors_of_task(&topology_id, *task).await?;
                if let Some(error) = errors.iter().rfind(|error| is_its_own(error)) {
                    let cause = error.message.lines().next().unwrap_or_default();
                    let what = format!("had an error in task {task}: {cause}");
                    context.record(Kind::Warning, &topology_id, port, &what);
                    return Ok(());
                }
            }
        }
        let error =
            TaskError::new(failure.kind, format!("{subject}{}{}", failure.what, failure.detail));
        for task in &tasks {
            context.cluster.report_task_error(&topology_id, *task, &error).await?;
        }
        cluster::Result::Ok(())
    };
    if let Err(cause) = storing.await {
        warn!("cannot store the error of {topology_id}: {cause}");
    }
}
