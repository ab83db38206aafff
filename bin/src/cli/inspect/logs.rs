//! `logs`: the end of each worker's log and output, fetched through nimbus.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use jstorm_common::cluster::{ClusterState, topology_name};
use jstorm_common::conf::Conf;
use jstorm_http::client::with_query;
use jstorm_http::logs::api::{self, FilesQuery, PageQuery};
use jstorm_http::logs::{FileKind, Files, Line, Page};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::web_api::WebApi;
use crate::cli::terminal::{self, harmless};
use crate::cli::{Exit, session};

const POLL: Duration = Duration::from_millis(500);
/// How often a follower looks for workers that are new or have moved.
const LOOK_PERIOD: Duration = Duration::from_secs(3);
/// Calls in flight, kept well within what nimbus takes from one address.
static CALLS: Semaphore = Semaphore::const_new(32);
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Logs {
    name: String,
    /// Keep printing what is added
    #[arg(short, long)]
    follow: bool,
    /// How many lines of each file to start with
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 20)]
    lines: usize,
    /// Only this worker's, or this host's
    #[arg(short, long, value_name = "HOST[:PORT]")]
    worker: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    /// `host:port`
    worker: String,
    kind: FileKind,
    supervisor: String,
    file: String,
}

struct Reader<'a> {
    logs: &'a Logs,
    cluster: &'a ClusterState,
    api: WebApi<'a>,
    /// The errors shown so far, so that none is repeated.
    troubles: Mutex<BTreeSet<String>>,
}

/// By id, the host of each supervisor to ask, and the ports that count there if not all do.
type Places = BTreeMap<String, (String, Option<BTreeSet<u16>>)>;

pub async fn run(logs: &Logs, conf: &Conf) -> Result<()> {
    let outcome = session::with_cluster(conf, async |cluster| {
        let reader =
            Reader { logs, cluster, api: WebApi::new(cluster, conf), troubles: Mutex::default() };
        if logs.follow { reader.follow_all().await } else { reader.print_tails().await }
    });
    match outcome.await {
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Ok(()),
        outcome => outcome,
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

impl Source {
    fn print(&self, page: &Page) -> io::Result<()> {
        let stream = if self.kind == FileKind::Output { " out" } else { "" };
        let line =
            |Line { text, .. }: &Line| harmless(&format!("{}{stream} | {text}\n", self.worker));
        io::stdout().write_all(page.lines.iter().map(line).collect::<String>().as_bytes())
    }
}

impl Reader<'_> {
    async fn print_tails(&self) -> Result<()> {
        let mut places = self.assigned_places().await?;
        if places.is_empty() {
            places = self.all_places().await?;
        }
        let sources = self.sources(places).await;
        ensure!(!sources.is_empty() || !self.troubles.lock().is_empty(), self.no_logs());
        let tails = join_all(sources.iter().map(|source| self.tail(source))).await;
        for (source, tail) in sources.iter().zip(tails) {
            match tail {
                Ok(tail) => source.print(&tail)?,
                Err(error) => self.complain(&error),
            }
        }
        ensure!(self.troubles.lock().is_empty(), Exit(1));
        Ok(())
    }

    /// Each file is followed at its own pace, so that a silent host holds up no other.
    async fn follow_all(&self) -> Result<()> {
        let mut known = BTreeSet::new();
        if self.assigned_places().await?.is_empty() {
            known = self.sources(self.all_places().await?).await;
            ensure!(!known.is_empty(), self.no_logs());
        }
        let mut following: FuturesUnordered<_> =
            known.iter().map(|it| self.follow(it.clone())).collect();
        let (mut listings, mut being_listed) = (FuturesUnordered::new(), BTreeSet::new());
        let mut looks = FuturesUnordered::from_iter([self.look_after(Duration::ZERO)]);
        loop {
            tokio::select! {
                Some(error) = following.next() => return Err(error.into()),
                Some(places) = looks.next() => {
                    looks.push(self.look_after(LOOK_PERIOD));
                    for place in places.into_iter().filter(|(id, _)| being_listed.insert(id.clone())) {
                        listings.push(async { (place.0.clone(), self.sources([place].into()).await) });
                    }
                }
                Some((id, sources)) = listings.next() => {
                    being_listed.remove(&id);
                    let new = sources.into_iter().filter(|source| known.insert(source.clone()));
                    following.extend(new.map(|source| self.follow(source)));
                }
            }
        }
    }

    async fn look_after(&self, pause: Duration) -> Places {
        sleep(pause).await;
        self.assigned_places().await.inspect_err(|error| self.complain(error)).unwrap_or_default()
    }

    /// Ends only when printing fails.
    async fn follow(&self, source: Source) -> io::Error {
        let mut next = None;
        loop {
            let page = match next {
                Some((from, generation)) => {
                    let (from, generation) = (Some(from), Some(generation));
                    self.page(&source, PageQuery { from, generation, ..PageQuery::default() }).await
                }
                None => self.tail(&source).await,
            };
            if let Ok(page) = page.inspect_err(|error| self.complain(error)) {
                if let Err(error) = source.print(&page) {
                    return error;
                }
                next = Some((page.end, page.generation));
                if page.end < page.size {
                    continue;
                }
            }
            sleep(POLL).await;
        }
    }

    fn no_logs(&self) -> String {
        let place = self.logs.worker.as_deref().unwrap_or("any supervisor");
        format!("there are no logs of {} on {place}; `jstorm list` shows what runs", self.logs.name)
    }

    async fn assigned_places(&self) -> Result<Places> {
        let (ids, mut places) = (self.cluster.assignment_ids().await?, Places::new());
        for id in ids.iter().filter(|id| topology_name(id) == self.logs.name) {
            for worker in self.cluster.assignment(id).await?.into_iter().flat_map(|it| it.workers) {
                let (_, ports) = places.entry(worker.node_id).or_insert((worker.hostname, None));
                ports.get_or_insert_default().insert(worker.port);
            }
        }
        Ok(places)
    }

    /// A topology that no longer runs may have left logs anywhere.
    async fn all_places(&self) -> Result<Places> {
        let supervisors = self.cluster.supervisors().await?.into_iter();
        Ok(supervisors.filter_map(|(id, info)| Some((id, (info.ok()?.host, None)))).collect())
    }

    async fn sources(&self, mut places: Places) -> BTreeSet<Source> {
        let wanted = self.logs.worker.as_deref();
        places.retain(|_, (host, _)| wanted.is_none_or(|it| it.split(':').next() == Some(host)));
        let query = FilesQuery { topology: Some(self.logs.name.clone()), port: None };
        let path = with_query(api::FILES, &query);
        let listings = join_all(places.keys().map(|id| self.get::<Files>(id, &path))).await;
        let mut sources = BTreeSet::new();
        for ((supervisor, (host, ports)), listing) in places.into_iter().zip(listings) {
            let listing = listing.inspect_err(|error| self.complain(error));
            for file in listing.into_iter().flat_map(|listing| listing.files) {
                let Some(port) = file.port else { continue };
                let worker = format!("{host}:{port}");
                if matches!(file.kind, FileKind::Log | FileKind::Output)
                    && ports.as_ref().is_none_or(|ports| ports.contains(&port))
                    && wanted.is_none_or(|it| it == host || it == worker)
                {
                    let supervisor = supervisor.clone();
                    sources.insert(Source { worker, kind: file.kind, supervisor, file: file.path });
                }
            }
        }
        sources
    }

    async fn tail(&self, source: &Source) -> Result<Page> {
        let mut tail = self.page(source, PageQuery::default()).await?;
        while tail.lines.len() < self.logs.lines && tail.start > 0 {
            let before = PageQuery { to: Some(tail.start), ..PageQuery::default() };
            let earlier = self.page(source, before).await?;
            if earlier.generation != tail.generation || earlier.end != tail.start {
                break;
            }
            tail.start = earlier.start;
            tail.lines.splice(..0, earlier.lines);
        }
        tail.lines.drain(..tail.lines.len().saturating_sub(self.logs.lines));
        Ok(tail)
    }

    async fn page(&self, source: &Source, query: PageQuery) -> Result<Page> {
        let path = with_query(api::PAGE, &PageQuery { file: source.file.clone(), ..query });
        self.get(&source.supervisor, &path).await
    }

    async fn get<T: DeserializeOwned>(&self, supervisor: &str, path: &str) -> Result<T> {
        let _turn = CALLS.acquire().await?;
        let id: String = form_urlencoded::byte_serialize(supervisor.as_bytes()).collect();
        let reply = timeout(CALL_TIMEOUT, self.api.get(&format!("{path}&supervisor={id}"))).await;
        reply
            .ok()
            .with_context(|| format!("supervisor {supervisor}, or nimbus, does not answer"))?
    }

    fn complain(&self, error: &anyhow::Error) {
        let trouble = harmless(&format!("jstorm: {error:#}"));
        if self.troubles.lock().insert(trouble.clone()) {
            terminal::note(trouble);
        }
    }
}
