//! Which files a daemon or a worker has, and where in them an error is.

use std::cmp::Reverse;

use axum::http::StatusCode;
use jstorm_common::conf::secret_text;
use serde::{Deserialize, Serialize};

use super::page::Cursor;
use super::search::Search;
use super::{Entry, Folder, Result};
use crate::Failure;

/// A heap dump holds every secret of its worker, and an archive cannot be masked.
const DUMP_ENDINGS: [&str; 6] = [".hprof", ".core", ".gz", ".zip", ".jar", ".ser"];
/// A log and the output, and the first rotation of each.
const LOCATE_FILES_MAX: usize = 4;
const LOCATE_CHARACTERS_MAX: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
pub struct Files {
    pub files: Vec<File>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub size: u64,
    pub modified_ms: i64,
    pub port: Option<u16>,
    pub kind: FileKind,
}

/// Sorts the most useful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Log,
    /// Standard output and error.
    Output,
    Rotated,
    Other,
    /// Listed, but not served.
    Dump,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub offset: u64,
    /// If not, this is the end of the worker's log.
    pub found: bool,
}

impl FileKind {
    fn of(name: &str) -> FileKind {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
        if ends(&DUMP_ENDINGS) || stem == "core" {
            FileKind::Dump
        } else if ends(&["-gc.log", "-crash.log"]) || !ends(&[".log", ".out"]) {
            FileKind::Other
        } else if stem != name {
            FileKind::Rotated
        } else if ends(&[".log"]) {
            FileKind::Log
        } else {
            FileKind::Output
        }
    }
}

pub fn check_inside(path: &str) -> Result<()> {
    if path.len() > nix::libc::PATH_MAX as usize || path.split('/').any(|part| part == "..") {
        return Err(Failure::new(
            StatusCode::FORBIDDEN,
            format!("{path:.200} is not among the logs"),
        ));
    }
    Ok(())
}

/// Refuses a file that may not be served, as far as its path tells.
pub fn check_path(path: &str) -> Result<()> {
    check_inside(path)?;
    let name = path.rsplit('/').find(|part| !matches!(*part, "" | ".")).unwrap_or_default();
    if FileKind::of(name) == FileKind::Dump {
        let message =
            format!("{path} may hold secrets, so it is not served; copy it from its host");
        return Err(Failure::new(StatusCode::FORBIDDEN, message));
    }
    Ok(())
}

/// The files of a topology or one of its workers, or else the daemons'. The best comes first.
pub fn list(folder: &dyn Folder, topology: Option<&str>, port: Option<u16>) -> Result<Files> {
    let file = |entry: Entry| {
        let port = topology.and_then(|name| {
            let rest = entry.name.strip_prefix(name)?.strip_prefix("-worker-")?;
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        });
        File {
            kind: FileKind::of(&entry.name),
            path: topology.map_or(entry.name.clone(), |name| format!("{name}/{}", entry.name)),
            size: entry.size,
            modified_ms: entry.modified_ms,
            port,
        }
    };
    let entries = folder.list(topology.unwrap_or_default())?.into_iter();
    let mut files: Vec<_> = entries.filter(|entry| !entry.is_directory).map(file).collect();
    files.retain(|file| port.is_none() || file.port == port);
    files.sort_by_key(|file| (file.size == 0, file.kind, Reverse(file.modified_ms)));
    Ok(Files { files })
}

/// The newest place of an error's text in a worker's files.
pub fn locate(folder: &dyn Folder, topology: &str, port: u16, error: &str) -> Result<Place> {
    let Files { mut files } = list(folder, Some(topology), Some(port))?;
    files.retain(|file| file.kind != FileKind::Dump);
    // A supervisor's error starts with its own words, and ends with the worker's.
    let mut lines = error.lines().map(clue).filter(|line| !line.is_empty());
    for clue in [lines.next(), lines.next_back()].into_iter().flatten() {
        for File { path, .. } in files.iter().take(LOCATE_FILES_MAX) {
            let search = Search::new(&clue, false, folder.encoding())?;
            let found = search.run(&*folder.open(path)?, Cursor::To(u64::MAX), 1)?;
            if let Some(line) = found.matches.first() {
                return Ok(Place { file: path.clone(), offset: line.offset, found: true });
            }
        }
    }
    let best = files.into_iter().next().ok_or_else(|| {
        Failure::not_found(format!("the worker of {topology} on port {port} has left no log"))
    })?;
    Ok(Place { file: best.path, offset: best.size, found: false })
}

/// The start of a line, up to its first secret or control character: a log alters those.
fn clue(line: &str) -> String {
    let masked = secret_text::masked(line);
    let plain = masked.split("**").next().unwrap_or_default();
    let plain = plain.trim().split(char::is_control).next().unwrap_or_default();
    plain.trim().chars().take(LOCATE_CHARACTERS_MAX).collect()
}
