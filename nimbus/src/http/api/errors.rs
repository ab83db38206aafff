//! Task errors, with equal ones shown as one.
//!
//! They lie in ZooKeeper, up to three for each of thousands of tasks. So one reader for each
//! topology that somebody looks at keeps a copy fresh, and ends when nobody has asked for a while.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State as Shared;
use jstorm_common::cluster::{TaskError, TaskId, now_secs};
use jstorm_common::conf::secret_text::masked;
use jstorm_http::{Failure, Params};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::leading::Named;
use super::{Api, Reply};
use crate::leader::Leader;
use crate::topology::workers;

const READ_PERIOD_MIN: Duration = Duration::from_secs(1);
/// A reader rests this many times as long as it read, to leave ZooKeeper to its real work.
const REST_RATIO: u32 = 5;
const UNASKED_LIFE: Duration = Duration::from_secs(30);
const LISTED_DEFAULT: usize = 50;

/// Newest first.
type Errors = Arc<Vec<(TaskId, TaskError)>>;

struct Reader {
    asked: Instant,
    latest: watch::Receiver<Option<Result<Errors, String>>>,
}

/// By topology id.
#[derive(Default)]
pub struct Readers(Arc<Mutex<HashMap<String, Reader>>>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    component: Option<String>,
    worker: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct List {
    total: usize,
    errors: Vec<Error>,
}

#[derive(Serialize)]
struct Error {
    message: String,
    level: String,
    time_ms: i64,
    recent: bool,
    component: Option<String>,
    tasks: Vec<TaskId>,
    worker: Option<String>,
}

impl Readers {
    pub async fn of(&self, leader: &Arc<Leader>, id: &str) -> Result<Errors, Failure> {
        let mut latest = self.subscribe(leader, id);
        let read = latest.wait_for(Option::is_some).await.ok().and_then(|read| read.clone());
        read.unwrap_or_else(|| Err("the leader has changed; try again".to_owned()))
            .map_err(Failure::unavailable)
    }

    fn subscribe(
        &self,
        leader: &Arc<Leader>,
        id: &str,
    ) -> watch::Receiver<Option<Result<Errors, String>>> {
        let mut readers = self.0.lock();
        // The end of a term ends its readers.
        readers.retain(|_, reader| reader.latest.has_changed().is_ok());
        let reader = readers.entry(id.to_owned()).or_insert_with(|| {
            let (publish, latest) = watch::channel(None);
            let (readers, cluster, id) = (self.0.clone(), leader.cluster.clone(), id.to_owned());
            leader.spawn(async move {
                loop {
                    let began = Instant::now();
                    let read = cluster.task_errors(&id).await;
                    publish.send_replace(Some(read.map(sorted).map_err(|it| it.to_string())));
                    sleep((began.elapsed() * REST_RATIO).max(READ_PERIOD_MIN)).await;
                    let mut readers = readers.lock();
                    if readers.get(&id).is_none_or(|it| it.asked.elapsed() > UNASKED_LIFE) {
                        readers.remove(&id);
                        return;
                    }
                }
            });
            Reader { asked: Instant::now(), latest }
        });
        reader.asked = Instant::now();
        reader.latest.clone()
    }
}

fn sorted(by_task: BTreeMap<TaskId, Vec<TaskError>>) -> Errors {
    let with_task =
        |(task, errors): (_, Vec<_>)| errors.into_iter().rev().map(move |it| (task, it));
    let mut errors: Vec<_> = by_task.into_iter().flat_map(with_task).collect();
    errors.sort_by_key(|(_, error)| Reverse(error.time_secs));
    Arc::new(errors)
}

/// Whether an error still marks its topology as failing.
pub fn is_recent(error: &TaskError) -> bool {
    now_secs().saturating_sub(error.time_secs) < error.duration_secs
}

pub async fn list(
    Shared(api): Shared<Arc<Api>>,
    Named(leader, topology): Named,
    Params(filter): Params<Filter>,
) -> Reply<List> {
    let (stored, state) = (api.errors.of(&leader, &topology.id).await?, topology.state());
    let (homes, limit) =
        (workers::by_task(&state.assignment.workers), filter.limit.unwrap_or(LISTED_DEFAULT));
    let (mut errors, mut places) = (Vec::<Error>::new(), HashMap::new());
    for (task, error) in stored.iter() {
        let component = state.tasks.get(task).map(|task| task.component.clone());
        let worker = homes.get(task).map(|slot| workers::address(slot));
        let fits = |wanted: &Option<String>, found| wanted.is_none() || wanted == found;
        if !fits(&filter.component, &component) || !fits(&filter.worker, &worker) {
            continue;
        }
        let next = places.len();
        let place = *places.entry((component.clone(), &error.message)).or_insert(next);
        match errors.get_mut(place) {
            Some(equal) => equal.tasks.push(*task),
            None if place < limit => errors.push(Error {
                message: masked(&error.message),
                level: error.level.clone(),
                time_ms: i64::from(error.time_secs) * 1000,
                recent: is_recent(error),
                component,
                tasks: vec![*task],
                worker,
            }),
            None => {}
        }
    }
    Ok(Json(List { total: places.len(), errors }))
}
