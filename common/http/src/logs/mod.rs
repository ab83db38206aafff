//! Reading a daemon's log folder: listing, paging and searching, in constant memory.
//!
//! The work is written once, over a [`Folder`]: this host's own, or that of a stock supervisor.
//! All of it blocks.

pub mod api;
mod files;
mod local;
mod logview;
mod page;
mod search;
mod stock;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use encoding_rs::Encoding;
use jstorm_common::conf::Conf;
use tokio::sync::Semaphore;

pub use self::files::{File, FileKind, Files, Place};
pub use self::local::{LocalFolder, directory};
pub use self::page::{Line, Page};
pub use self::search::Matches;
pub use self::stock::StockFolder;
use crate::Failure;
use crate::threads::Workers;

const ENCODING_KEY: &str = "supervisor.deamon.logview.encoding";
/// So that searches can take neither every core nor every thread for blocking work.
static READERS: Semaphore = Semaphore::const_new(4);

type Result<T> = std::result::Result<T, Failure>;

/// Paths are relative to the folder, and none leads out of it.
pub trait Folder: Send + Sync {
    /// A directory that does not exist has no entries.
    fn list(&self, directory: &str) -> Result<Vec<Entry>>;
    fn open(&self, path: &str) -> Result<Box<dyn LogFile>>;
    fn encoding(&self) -> &'static Encoding;
    /// Limits how many read such folders at once.
    fn readers(&self) -> &'static Semaphore {
        &READERS
    }
}

pub struct Entry {
    pub name: String,
    pub is_directory: bool,
    pub size: u64,
    pub modified_ms: i64,
}

pub trait LogFile: Send + Sync {
    /// As of its opening.
    fn size(&self) -> u64;
    /// Tells a file from the one that takes its name at a rotation.
    fn generation(&self) -> u64;
    /// Whether a last line without its end may yet get one.
    fn is_being_written(&self) -> bool;
    /// With secrets masked, byte for byte. It is shorter if the file is.
    fn read(&self, range: Range<u64>) -> Result<Vec<u8>>;
}

/// What a daemon serves about itself and its workers: [`api`] and stock's `/logview`.
pub fn routes(conf: &Conf, workers: Arc<dyn Workers>) -> anyhow::Result<Router> {
    let folder = Arc::new(LocalFolder::from_conf(conf)?);
    let logview = logview::routes(conf, folder.clone(), workers.clone())?;
    Ok(api::routes(folder, workers).merge(logview))
}

fn encoding(conf: &Conf) -> anyhow::Result<&'static Encoding> {
    let label = conf.string_or(ENCODING_KEY, "utf-8")?;
    Encoding::for_label(label.as_bytes())
        .filter(|encoding| encoding.is_ascii_compatible())
        .with_context(|| format!("{ENCODING_KEY} is {label:?}; use a name such as utf-8 or gbk"))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    blocking_among(&READERS, work).await
}

async fn blocking_among<T: Send + 'static>(
    readers: &'static Semaphore,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let turn = readers.acquire().await?;
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    })
    .await?
}
