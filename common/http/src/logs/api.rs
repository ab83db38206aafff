//! The JSON calls for logs and thread dumps.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::page::{self, Cursor, PAGE_BYTES_DEFAULT};
use super::search::Search;
use super::{Files, Folder, Matches, Page, Place, Result, StockFolder, blocking_among, files};
use crate::Params;
use crate::threads::{self, Workers};

pub const FILES: &str = "/api/v1/logs/files";
pub const PAGE: &str = "/api/v1/logs/page";
const SEARCH: &str = "/api/v1/logs/search";
const LOCATE: &str = "/api/v1/logs/locate";
const THREADS: &str = "/api/v1/threads";
pub const PATHS: [&str; 5] = [FILES, PAGE, SEARCH, LOCATE, THREADS];

const MATCHES_DEFAULT: usize = 100;
const MATCHES_MAX: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FilesQuery {
    pub topology: Option<String>,
    pub port: Option<u16>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PageQuery {
    pub file: String,
    pub from: Option<u64>,
    pub to: Option<u64>,
    pub bytes: Option<u64>,
    pub generation: Option<u64>,
}

#[derive(Deserialize)]
struct SearchQuery {
    file: String,
    text: String,
    #[serde(default)]
    ignore_case: bool,
    from: Option<u64>,
    to: Option<u64>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct LocateQuery {
    topology: String,
    port: u16,
    text: String,
}

#[derive(Deserialize)]
struct ThreadsQuery {
    port: Option<u16>,
}

pub(super) fn routes(folder: Arc<dyn Folder>, workers: Arc<dyn Workers>) -> Router {
    let dump =
        async move |Params(ThreadsQuery { port })| threads::dump(workers, port).await.map(Json);
    log_routes(folder).route(THREADS, get(dump))
}

/// Answers one of these calls on behalf of the stock supervisor at `address`.
pub async fn answer_for_stock(address: String, request: Request) -> Response {
    let folder = Arc::new(StockFolder::new(address));
    let routes = log_routes(folder.clone());
    let dump = async move |Params(ThreadsQuery { port })| folder.thread_dump(port).await.map(Json);
    let Ok(response) =
        TowerToHyperService::new(routes.route(THREADS, get(dump))).call(request).await;
    response
}

fn log_routes(folder: Arc<dyn Folder>) -> Router {
    Router::new()
        .route(FILES, call(&folder, list))
        .route(PAGE, call(&folder, read_page))
        .route(SEARCH, call(&folder, search))
        .route(LOCATE, call(&folder, locate))
}

fn call<Query, Reply>(
    folder: &Arc<dyn Folder>,
    answer: fn(&dyn Folder, Query) -> Result<Reply>,
) -> MethodRouter
where
    Query: DeserializeOwned + Send + 'static,
    Reply: Serialize + Send + 'static,
{
    let folder = folder.clone();
    get(async move |Params(query)| {
        blocking_among(folder.readers(), move || answer(&*folder, query)).await.map(Json)
    })
}

fn list(folder: &dyn Folder, query: FilesQuery) -> Result<Files> {
    files::list(folder, query.topology.as_deref(), query.port)
}

fn read_page(folder: &dyn Folder, query: PageQuery) -> Result<Page> {
    let (cursor, bytes) = (Cursor::new(query.from, query.to), query.bytes);
    page::read(folder, &query.file, cursor, bytes.unwrap_or(PAGE_BYTES_DEFAULT), query.generation)
}

fn search(folder: &dyn Folder, query: SearchQuery) -> Result<Matches> {
    let search = Search::new(&query.text, query.ignore_case, folder.encoding())?;
    let limit = query.limit.unwrap_or(MATCHES_DEFAULT).clamp(1, MATCHES_MAX);
    search.run(&*folder.open(&query.file)?, Cursor::new(query.from, query.to), limit)
}

fn locate(folder: &dyn Folder, query: LocateQuery) -> Result<Place> {
    files::locate(folder, &query.topology, query.port, &query.text)
}
