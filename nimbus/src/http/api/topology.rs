//! One topology: its components, tasks, charts and user metrics.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State as Shared;
use jstorm_common::cluster::{TaskId, WorkerSlot, now_ms};
use jstorm_http::{Failure, Params};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::edges::Edge;
use super::figures::Figures;
use super::leading::Named;
use super::measured::{Health, Measured, Summary};
use super::workers::{Worker, reported_by};
use super::{Api, Reply, errors};
use crate::leader::State;
use crate::metrics::{self, History, Subject, UserFilter, UserMetric};
use crate::topology::tasks::by_component;
use crate::topology::{is_system, workers};

/// The figures do not wait longer than this for the first reading of thousands of errors.
const ERRORS_WAIT: Duration = Duration::from_millis(100);
const SILENT_STEPS: i64 = 3;
const USER_METRICS_LISTED_DEFAULT: usize = 1000;

#[derive(Serialize)]
pub struct Topology {
    time_ms: i64,
    #[serde(flatten)]
    summary: Summary,
    period_secs: Option<u32>,
    components: Vec<Component>,
    edges: Vec<Edge>,
    workers: Vec<Worker>,
}

#[derive(Serialize)]
struct Component {
    name: String,
    kind: &'static str,
    system: bool,
    task_count: usize,
    tasks_down: usize,
    has_errors: bool,
    figures: Option<Figures>,
}

#[derive(Serialize)]
pub struct Tasks {
    tasks: Vec<Task>,
}

#[derive(Serialize)]
struct Task {
    id: TaskId,
    component: String,
    worker: Option<String>,
    status: Health,
    uptime_secs: Option<i32>,
    figures: Option<Figures>,
}

#[derive(Serialize)]
pub struct UserMetrics {
    total: usize,
    metrics: Vec<UserMetric>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskFilter {
    component: Option<String>,
    worker: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryFilter {
    component: Option<String>,
    worker: Option<String>,
    span: Option<Span>,
}

#[derive(Deserialize)]
enum Span {
    #[serde(rename = "10m")]
    TenMinutes,
    #[serde(rename = "24h")]
    Day,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserMetricFilter {
    component: Option<String>,
    task: Option<TaskId>,
    limit: Option<usize>,
}

pub async fn show(Shared(api): Shared<Arc<Api>>, Named(leader, running): Named) -> Reply<Topology> {
    let (failing, has_errors): (HashSet<_>, _) =
        match timeout(ERRORS_WAIT, api.errors.of(&leader, &running.id)).await {
            Ok(Ok(stored)) => {
                let recent = || stored.iter().filter(|(_, error)| errors::is_recent(error));
                (recent().map(|(task, _)| *task).collect(), recent().next().is_some())
            }
            _ => (HashSet::new(), leader.has_errors(&running).await?),
        };
    let topology = Measured::take(&leader, &running);
    let (state, live) = (&topology.state, topology.live.as_ref());
    let components = by_component(&state.tasks).into_iter().map(|(name, ids)| Component {
        name: name.to_owned(),
        kind: state.tasks[&ids[0]].kind.as_str(),
        system: is_system(name),
        task_count: ids.len(),
        tasks_down: ids.iter().filter(|id| topology.health(**id) >= Health::Silent).count(),
        has_errors: ids.iter().any(|id| failing.contains(id)),
        figures: live.and_then(|live| live.components.get(name)).map(Figures::of),
    });
    let components = components.collect();
    let workers: Vec<_> =
        state.assignment.workers.iter().map(|slot| Worker::of(&api, &topology, slot)).collect();
    Ok(Json(Topology {
        time_ms: now_ms(),
        summary: topology.summary(has_errors),
        period_secs: live.map(|live| live.period_secs),
        components,
        edges: api.edges.of(&leader, &topology).await,
        workers,
    }))
}

pub async fn tasks(
    Named(leader, running): Named,
    Params(filter): Params<TaskFilter>,
) -> Reply<Tasks> {
    let topology = Measured::take(&leader, &running);
    let (state, live) = (&topology.state, topology.live.as_ref());
    check_component(state, filter.component.as_deref())?;
    let slot = filter.worker.as_deref().map(|address| slot_at(state, address)).transpose()?;
    let homes = workers::by_task(&state.assignment.workers);
    let wanted = state.tasks.iter().filter(|(id, task)| {
        filter.component.as_ref().is_none_or(|name| *name == task.component)
            && slot.is_none_or(|slot| slot.tasks.contains(id))
    });
    let tasks = wanted.map(|(id, task)| Task {
        id: *id,
        component: task.component.clone(),
        worker: homes.get(id).map(|slot| workers::address(slot)),
        status: topology.health(*id),
        uptime_secs: topology.uptime_secs(*id),
        figures: live.and_then(|live| live.tasks.get(id)).map(|task| Figures::of(&task.figures)),
    });
    Ok(Json(Tasks { tasks: tasks.collect() }))
}

pub async fn history(
    Shared(api): Shared<Arc<Api>>,
    Named(leader, running): Named,
    Params(filter): Params<HistoryFilter>,
) -> Reply<History> {
    check_component(&running.state(), filter.component.as_deref())?;
    let subject = match (filter.component, filter.worker) {
        (None, None) => Subject::Topology,
        (Some(component), None) => Subject::Component(component),
        (None, Some(address)) => {
            let topology = Measured::take(&leader, &running);
            let slot = slot_at(&topology.state, &address)?;
            let reported = reported_by(&api, &topology, slot);
            Subject::Worker(reported.map_or(&slot.hostname, |it| &it.host).clone(), slot.port)
        }
        _ => return Err(Failure::bad_request("give component or worker, but not both")),
    };
    let span = match filter.span {
        None | Some(Span::TenMinutes) => metrics::Span::TenMinutes,
        Some(Span::Day) => metrics::Span::Day,
    };
    Ok(Json(up_to_now(leader.metrics.history(&running.id, &subject, span))))
}

/// Ends a history that has stopped with a row of nulls, so that its last row is never taken as live.
fn up_to_now(mut history: History) -> History {
    let (now, silence_ms) = (now_ms(), SILENT_STEPS * i64::from(history.step_secs) * 1000);
    if history.times_ms.last().is_some_and(|last| now - last > silence_ms) {
        history.times_ms.push(now);
        history.columns.values_mut().for_each(|column| column.push(None));
    }
    history
}

pub async fn user_metrics(
    Named(leader, running): Named,
    Params(filter): Params<UserMetricFilter>,
) -> Reply<UserMetrics> {
    let component = filter.component.as_deref();
    check_component(&running.state(), component)?;
    let wanted = UserFilter { component, task: filter.task };
    let mut metrics = leader.metrics.user_metrics(&running.id, wanted, now_ms());
    let total = metrics.len();
    metrics.truncate(filter.limit.unwrap_or(USER_METRICS_LISTED_DEFAULT));
    Ok(Json(UserMetrics { total, metrics }))
}

fn check_component(state: &State, name: Option<&str>) -> Result<(), Failure> {
    match name {
        Some(name) if state.tasks.values().all(|task| task.component != name) => {
            Err(Failure::not_found(format!("{} has no component {name}", state.base.name)))
        }
        _ => Ok(()),
    }
}

fn slot_at<'a>(state: &'a State, address: &str) -> Result<&'a WorkerSlot, Failure> {
    let slot = state.assignment.workers.iter().find(|slot| workers::address(slot) == address);
    slot.ok_or_else(|| {
        Failure::not_found(format!("{} has no worker at {address}", state.base.name))
    })
}
