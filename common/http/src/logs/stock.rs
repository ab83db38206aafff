//! The log folder of a stock supervisor, read through its `/logview`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use axum::http::StatusCode;
use chrono::{Local, NaiveDateTime};
use encoding_rs::{Encoding, UTF_8};
use jstorm_common::conf::secret_text;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::files::{check_inside, check_path};
use super::logview::{FileAttribute, SIZE_LINE_BYTES, TIME_FORMAT};
use super::{Entry, Folder, LogFile, Result};
use crate::Failure;
use crate::client::{self, Reply};
use crate::threads::Dump;

const PAGE_TIMEOUT: Duration = Duration::from_secs(10);
/// Apart from the local folder's, so that a frozen supervisor holds up no reader of ours.
static READERS: Semaphore = Semaphore::const_new(64);

#[derive(Clone)]
pub struct StockFolder {
    address: String,
}

impl StockFolder {
    pub fn new(address: String) -> StockFolder {
        StockFolder { address }
    }

    pub async fn thread_dump(&self, port: Option<u16>) -> Result<Dump> {
        let port = port.ok_or_else(|| {
            Failure::bad_request("a JStorm supervisor dumps only its workers' threads; name a port")
        })?;
        match self.ask(&format!("cmd=jstack&workerPort={port}")).await?.text() {
            text if text.is_empty() => {
                Err(Failure::not_found(format!("no worker is on port {port}")))
            }
            text => Ok(Dump { text: secret_text::masked(&text) }),
        }
    }

    async fn ask(&self, query: &str) -> Result<Reply> {
        let reply = client::get(&self.address, &format!("/logview?{query}")).await;
        reply.map_err(Failure::bad_gateway)?.successful()
    }

    fn wait_for(&self, query: &str) -> Result<Reply> {
        let reply =
            Handle::current().block_on(async { timeout(PAGE_TIMEOUT, self.ask(query)).await });
        let silent = format!("the supervisor at {} does not answer", self.address);
        reply.unwrap_or(Err(Failure::new(StatusCode::BAD_GATEWAY, silent)))
    }

    /// The file's size, and the text of a range.
    fn show(&self, path: &str, range: &Range<u64>) -> Result<(u64, String)> {
        let (pos, size) = (range.start, range.end - range.start);
        let text = self.wait_for(&format!("cmd=showLog&log={path}&pos={pos}&size={size}"))?.text();
        let split = text.split_at_checked(SIZE_LINE_BYTES);
        let parsed = split.and_then(|(size, page)| Some((size.trim().parse().ok()?, page.into())));
        parsed.ok_or_else(|| Failure::new(StatusCode::BAD_GATEWAY, "the reply has no size line"))
    }
}

/// Stock does not decode a name, so one that needs escaping cannot be sent.
fn check_plain(path: &str) -> Result<()> {
    match path.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) {
        true => Ok(()),
        false => Err(Failure::bad_request(format!("a JStorm supervisor cannot serve {path}"))),
    }
}

impl Folder for StockFolder {
    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        check_inside(directory).and_then(|()| check_plain(directory))?;
        let listed: BTreeMap<String, FileAttribute> =
            self.wait_for(&format!("cmd=listDir&dir={directory}"))?.json()?;
        let entry = |file: FileAttribute| {
            // The time has no zone, so the supervisor's is taken to be ours.
            let time = NaiveDateTime::parse_from_str(&file.modify_time, TIME_FORMAT).ok();
            let time = time.and_then(|time| time.and_local_timezone(Local).earliest());
            Entry {
                name: file.file_name,
                is_directory: file.is_dir == "true",
                size: file.size.parse().unwrap_or(0),
                modified_ms: time.map_or(0, |time| time.timestamp_millis()),
            }
        };
        Ok(listed.into_values().map(entry).collect())
    }

    fn open(&self, path: &str) -> Result<Box<dyn LogFile>> {
        check_path(path).and_then(|()| check_plain(path))?;
        let (size, _) = self.show(path, &(0..0)).map_err(|failure| match failure.status {
            StatusCode::BAD_REQUEST => Failure::not_found(format!("there is no log {path}")),
            _ => failure,
        })?;
        Ok(Box::new(Remote { folder: self.clone(), path: path.to_owned(), size }))
    }

    fn encoding(&self) -> &'static Encoding {
        UTF_8
    }

    fn readers(&self) -> &'static Semaphore {
        &READERS
    }
}

struct Remote {
    folder: StockFolder,
    path: String,
    size: u64,
}

impl LogFile for Remote {
    fn size(&self) -> u64 {
        self.size
    }

    fn generation(&self) -> u64 {
        0
    }

    /// Stock does not tell, and its loggers write whole lines.
    fn is_being_written(&self) -> bool {
        false
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (_, text) = self.folder.show(&self.path, &range)?;
        // Stock decodes a page and encodes it again, which can change its length. Our offsets
        // need the length that was asked for, so the last whole line is padded.
        let mut bytes = text.replace(char::REPLACEMENT_CHARACTER, "?").into_bytes();
        let wanted = (range.end - range.start) as usize;
        let last_break = memchr::memrchr(b'\n', &bytes).unwrap_or(bytes.len());
        let lacking = wanted.saturating_sub(bytes.len());
        bytes.splice(last_break..last_break, std::iter::repeat_n(b'\r', lacking));
        bytes.truncate(wanted);
        secret_text::mask(&mut bytes);
        Ok(bytes)
    }
}
