//! Stock's `/logview`, which its web UI and operators' scripts call.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use chrono::{DateTime, Local};
use futures::{StreamExt, stream};
use jstorm_common::conf::Conf;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::page::{Block, Cursor, PAGE_BYTES_MAX};
use super::search::Search;
use super::{Entry, Folder, LocalFolder, LogFile, Result, blocking};
use crate::threads::{self, Workers};
use crate::{Failure, Params};

/// Sixteen digits and a line break.
pub const SIZE_LINE_BYTES: usize = 17;
pub const TIME_FORMAT: &str = "%Y%m%d%H%M%S";
const MATCHES_MAX: usize = 100;
/// On either side of a match.
const CONTEXT_BYTES_MAX: u64 = 32 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileAttribute {
    pub file_name: String,
    pub is_dir: String,
    pub modify_time: String,
    pub size: String,
}

struct Logview {
    folder: Arc<LocalFolder>,
    workers: Arc<dyn Workers>,
    conf_json: String,
    page_bytes: u64,
    matches: usize,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Query(HashMap<String, String>);

impl Query {
    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.trim().is_empty())
    }

    fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }
}

pub fn routes(
    conf: &Conf,
    folder: Arc<LocalFolder>,
    workers: Arc<dyn Workers>,
) -> anyhow::Result<Router> {
    let logview = Logview {
        folder,
        workers,
        conf_json: conf.masked().to_json(),
        page_bytes: conf.int_or("log.page.size", 128 << 10)?,
        matches: conf.int_or("max.match.per.log.search", 10)?,
    };
    Ok(Router::new().route("/logview", any(serve)).with_state(Arc::new(logview)))
}

/// Every reply is plain text, and every failure a 400. The messages are stock's.
async fn serve(State(logview): State<Arc<Logview>>, Params(query): Params<Query>) -> Response {
    let answer = match query.text("cmd").map(str::to_owned).as_deref() {
        Some("showLog") => logview.show(&query, true).await,
        Some("download") => logview.show(&query, false).await,
        Some("listDir") => blocking(move || logview.list(&query)).await,
        Some("searchLog") => blocking(move || Ok(logview.search(&query))).await,
        Some(tool @ ("jstack" | "jstat")) => logview.inspect(&query, tool).await,
        Some("showConf") => Ok(logview.conf_json.clone().into()),
        Some(other) => refuse(format!("Bad Request, Not support command type {other}")),
        None => refuse("Bad Request, Not set command type"),
    };
    let plain = [(header::CONTENT_TYPE, "text/plain; charset=utf-8")];
    match answer {
        Ok(body) => (plain, body).into_response(),
        Err(failure) => (StatusCode::BAD_REQUEST, plain, failure.message).into_response(),
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::bad_request(message))
}

impl Logview {
    fn open(&self, path: &str) -> Result<Box<dyn LogFile>> {
        self.folder.open(path).or_else(|failure| match failure.status {
            StatusCode::NOT_FOUND => refuse(format!("Bad Request, Failed to find {path}")),
            _ => refuse(format!("Bad Request, {failure}")),
        })
    }

    /// The page is sent in pieces, so a caller may ask for a whole file.
    async fn show(self: Arc<Self>, query: &Query, with_size: bool) -> Result<Body> {
        let Some(path) = query.text("log").map(str::to_owned) else {
            return refuse("Bad Request, Params Error, no log file name.");
        };
        let length = query.number("size").unwrap_or(self.page_bytes);
        let mut decoder = self.folder.encoding().new_decoder_without_bom_handling();
        let file: Arc<dyn LogFile> = blocking(move || self.open(&path)).await?.into();
        let size = file.size();
        let asked = query.number::<i64>("pos").map(|pos| pos.max(0).cast_unsigned());
        let start = asked.unwrap_or(size.saturating_sub(length)).min(size);
        let end = size.min(start.saturating_add(length));

        let pieces =
            stream::iter((start..end).step_by(PAGE_BYTES_MAX as usize)).then(move |from| {
                let (file, to) = (file.clone(), end.min(from + PAGE_BYTES_MAX));
                blocking(move || Ok((file.read(from..to)?, to == end)))
            });
        let pieces = pieces.map(move |piece| {
            let (bytes, is_last) = piece.map_err(|failure| failure.message)?;
            let room = decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
            let mut text = String::with_capacity(room);
            let _ = decoder.decode_to_string(&bytes, &mut text, is_last);
            Ok::<_, String>(text)
        });
        let size_line = with_size.then(|| Ok(format!("{size:016}\n")));
        Ok(Body::from_stream(stream::iter(size_line).chain(pieces)))
    }

    fn list(&self, query: &Query) -> Result<Body> {
        let directory = query.text("dir");
        let Ok(entries) = self.folder.list(directory.unwrap_or_default()) else {
            return refuse("Failed to get file list");
        };
        let root = self.folder.root().display();
        let parent = directory.map_or(root.to_string(), |directory| format!("{root}/{directory}"));
        let describe = |Entry { name, is_directory, size, modified_ms }| {
            let time = DateTime::from_timestamp_millis(modified_ms).unwrap_or_default();
            let path = format!("{parent}/{name}");
            let attribute = FileAttribute {
                file_name: name,
                is_dir: is_directory.to_string(),
                modify_time: time.with_timezone(&Local).format(TIME_FORMAT).to_string(),
                size: if is_directory { 4096 } else { size }.to_string(),
            };
            (path, attribute)
        };
        let described: BTreeMap<_, _> = entries.into_iter().map(describe).collect();
        Ok(serde_json::to_string(&described)?.into())
    }

    /// As in stock, a failed search has status 200.
    fn search(&self, query: &Query) -> Body {
        let reply = self.matches_in_context(query);
        let reply = reply.unwrap_or_else(|failure| json!({"error": true, "msg": failure.message}));
        reply.to_string().into()
    }

    fn matches_in_context(&self, query: &Query) -> Result<serde_json::Value> {
        let Some(key) = query.text("key") else { return refuse("search key cannot be empty!") };
        let ignore_case =
            query.text("case_ignore").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let encoding = self.folder.encoding();
        let search = Search::new(key, ignore_case, encoding)?;
        let file = &*self.open(query.text("file").unwrap_or_default())?;
        let is_forwards = query.text("search_from") == Some("head");
        let mut offset = match query.number("offset").unwrap_or(0) {
            0 if !is_forwards => file.size(),
            offset if offset < file.size() => offset,
            _ => return refuse("pos exceeds file size!"),
        };
        let back: usize = query.number("look_back").unwrap_or(2);
        // The matching line counts as one of those ahead.
        let ahead: usize = query.number("look_ahead").unwrap_or(10).max(1);
        let wanted = query.number("max_match").unwrap_or(self.matches).min(MATCHES_MAX);

        let mut results = BTreeMap::new();
        for _ in 0..wanted {
            let cursor = if is_forwards { Cursor::From(offset) } else { Cursor::To(offset) };
            let found = search.run(file, cursor, 1)?;
            let Some(line) = found.matches.first() else {
                offset = found.next.unwrap_or(if is_forwards { file.size() } else { 0 });
                break;
            };
            let before = Block::read(file, Cursor::To(line.offset), CONTEXT_BYTES_MAX)?;
            let after = Block::read(file, Cursor::From(line.offset), CONTEXT_BYTES_MAX)?;
            let (earlier, later) = (before.lines(encoding), after.lines(encoding));
            let earlier = &earlier[earlier.len().saturating_sub(back)..];
            let start = earlier.first().unwrap_or(line).offset;
            let end = later.get(ahead).map_or(after.end(), |line| line.offset);
            let shown = earlier.iter().chain(later.iter().take(ahead));
            results.insert(start, shown.map(|line| line.text.clone() + "\n").collect::<String>());
            offset = if is_forwards { end } else { start };
        }
        Ok(json!({"num_match": results.len(), "match_results": results, "next_offset": offset}))
    }

    /// A port without a worker gives an empty reply.
    async fn inspect(&self, query: &Query, tool: &str) -> Result<Body> {
        let Some(port) = query.text("workerPort") else { return refuse("Not set worker's port") };
        let Ok(port) = port.parse() else { return Ok(Body::empty()) };
        let Some(process) = threads::find(self.workers.clone(), port).await? else {
            return Ok(Body::empty());
        };
        let text = match tool {
            "jstack" => process.dump().await.text,
            _ => process.gc_figures().await,
        };
        let rule = "!!!!!!!!!!!!!!!!!!\r\n";
        Ok(format!("{rule}WorkerPort:{port}, pid:{}\r\n{rule}{text}", process.pid).into())
    }
}
