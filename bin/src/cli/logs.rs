//! `logs`: the end of each worker's log and output, fetched through nimbus.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use futures::future::join_all;
use jstorm_common::cluster::{ClusterState, topology_name};
use jstorm_common::conf::Conf;
use jstorm_http::client::with_query;
use jstorm_http::logs::api::{self, FilesQuery, PageQuery};
use jstorm_http::logs::{FileKind, Files, Line, Page};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::terminal::{self, harmless};
use super::web_api::WebApi;
use super::{Exit, session};

const POLL: Duration = Duration::from_millis(500);
/// How often a follower looks for workers that are new or have moved.
const LOOK_PERIOD: Duration = Duration::from_secs(3);
/// Well within what nimbus takes from one address.
static CALLS: Semaphore = Semaphore::const_new(8);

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
    /// Each with the end and the generation of its last page.
    sources: BTreeMap<Source, Option<(u64, u64)>>,
    /// Each is told once.
    troubles: BTreeSet<String>,
}

pub async fn run(logs: &Logs, conf: &Conf) -> Result<()> {
    let outcome = session::with_cluster(conf, async |cluster| {
        let (sources, troubles) = Default::default();
        Reader { logs, cluster, api: WebApi::new(cluster, conf), sources, troubles }.run().await
    });
    match outcome.await {
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Ok(()),
        outcome => outcome,
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

impl Reader<'_> {
    async fn run(&mut self) -> Result<()> {
        let is_running = self.look().await?;
        if self.sources.is_empty() && self.troubles.is_empty() && !(is_running && self.logs.follow)
        {
            let place = self.logs.worker.as_deref().unwrap_or("any supervisor");
            bail!(
                "there are no logs of {} on {place}; `jstorm list` shows what runs",
                self.logs.name
            );
        }
        self.print_news().await?;
        if !self.logs.follow {
            ensure!(self.troubles.is_empty(), Exit(1));
            return Ok(());
        }
        let mut looked = Instant::now();
        loop {
            if !self.print_news().await? {
                sleep(POLL).await;
            }
            if looked.elapsed() >= LOOK_PERIOD {
                looked = Instant::now();
                if let Err(error) = self.look().await {
                    self.tell(&error);
                }
            }
        }
    }

    /// Adds the files of the topology's workers or, if it does not run, whatever it has left.
    /// Tells whether it runs.
    async fn look(&mut self) -> Result<bool> {
        let name = &self.logs.name;
        let (mut hosts, mut slots) = (BTreeMap::new(), BTreeSet::new());
        let ids = self.cluster.assignment_ids().await?;
        for id in ids.iter().filter(|id| topology_name(id) == name) {
            for worker in self.cluster.assignment(id).await?.into_iter().flat_map(|it| it.workers) {
                hosts.insert(worker.node_id.clone(), worker.hostname);
                slots.insert((worker.node_id, worker.port));
            }
        }
        if slots.is_empty() && self.sources.is_empty() {
            let supervisors = self.cluster.supervisors().await?.into_iter();
            hosts.extend(supervisors.filter_map(|(id, info)| Some((id, info.ok()?.host))));
        }
        let wanted = self.logs.worker.as_deref();
        hosts.retain(|_, host| wanted.is_none_or(|it| it.split(':').next() == Some(host)));

        let path = with_query(api::FILES, &FilesQuery { topology: Some(name.clone()), port: None });
        let listings = join_all(hosts.keys().map(|id| self.get::<Files>(id, &path))).await;
        for ((supervisor, host), listing) in hosts.into_iter().zip(listings) {
            let listing = listing.inspect_err(|error| self.tell(error));
            for file in listing.into_iter().flat_map(|listing| listing.files) {
                let Some(port) = file.port else { continue };
                let worker = format!("{host}:{port}");
                if matches!(file.kind, FileKind::Log | FileKind::Output)
                    && (slots.is_empty() || slots.contains(&(supervisor.clone(), port)))
                    && wanted.is_none_or(|it| it == host || it == worker)
                {
                    let (kind, supervisor) = (file.kind, supervisor.clone());
                    self.sources
                        .entry(Source { worker, kind, supervisor, file: file.path })
                        .or_default();
                }
            }
        }
        Ok(!slots.is_empty())
    }

    /// Tells whether any file has more to give at once.
    async fn print_news(&mut self) -> Result<bool> {
        let reads = self.sources.iter().map(async |(source, last)| match *last {
            Some((end, generation)) => {
                let from = PageQuery {
                    from: Some(end),
                    generation: Some(generation),
                    ..PageQuery::default()
                };
                self.page(source, from).await
            }
            None => self.tail(source).await,
        });
        let pages = join_all(reads).await;
        let mut has_more = false;
        for (source, page) in Vec::from_iter(self.sources.keys().cloned()).into_iter().zip(pages) {
            let Ok(page) = page.inspect_err(|error| self.tell(error)) else { continue };
            let label = format!(
                "{}{}",
                source.worker,
                if source.kind == FileKind::Output { " out" } else { "" }
            );
            let line = |Line { text, .. }: &Line| harmless(&format!("{label} | {text}\n"));
            io::stdout().write_all(page.lines.iter().map(line).collect::<String>().as_bytes())?;
            has_more |= page.end < page.size;
            self.sources.insert(source, Some((page.end, page.generation)));
        }
        Ok(has_more)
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
        let target = with_query("", &[("supervisor", supervisor)]);
        self.api.get(&format!("{path}&{}", &target[1..])).await
    }

    fn tell(&mut self, error: &anyhow::Error) {
        let trouble = harmless(&format!("jstorm: {error:#}"));
        if self.troubles.insert(trouble.clone()) {
            terminal::note(trouble);
        }
    }
}
