//! Stock's `LocalState`: a map kept as a directory of versions.
//!
//! A version is a file named by a time in milliseconds. It counts once the empty file
//! `<time>.version` stands beside it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use super::files::{self, At};
use crate::cluster::now_ms;
use crate::java_serial::{self, FromJava, Java};

const VERSIONS_KEPT: usize = 4;
const MARKER_SUFFIX: &str = ".version";

#[derive(Clone, Debug)]
pub struct LocalState {
    directory: PathBuf,
    durable: bool,
}

impl LocalState {
    /// State that must survive a power failure.
    pub fn durable(directory: PathBuf) -> LocalState {
        LocalState { directory, durable: true }
    }

    pub fn volatile(directory: PathBuf) -> LocalState {
        LocalState { directory, durable: false }
    }

    /// The newest version, or an empty map if there is none.
    fn read(&self) -> io::Result<BTreeMap<String, Java>> {
        let mut versions = self.versions()?;
        loop {
            match self.read_newest(&versions) {
                // The writer may have pruned it since we listed the directory.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    let listed_before = std::mem::replace(&mut versions, self.versions()?);
                    if listed_before == versions {
                        return Err(error);
                    }
                }
                read => return read,
            }
        }
    }

    fn read_newest(&self, versions: &[i64]) -> io::Result<BTreeMap<String, Java>> {
        for version in versions.iter().rev() {
            let path = self.data(*version);
            // Stock does not flush, so a power failure can leave a marked file empty.
            if fs::metadata(&path).at(&path)?.len() > 0 {
                return files::read_java(&path);
            }
        }
        Ok(BTreeMap::new())
    }

    pub fn get<T: FromJava>(&self, key: &str) -> io::Result<Option<T>> {
        self.entry(&self.read()?, key)
    }

    /// For a value that never changes: from the newest version that can be read. It is an error if
    /// there are versions and all are empty or damaged.
    pub fn salvage<T: FromJava>(&self, key: &str) -> io::Result<Option<T>> {
        let mut outcome = Ok(None);
        for version in self.versions()?.into_iter().rev() {
            match files::read_java(&self.data(version)).and_then(|state| self.entry(&state, key)) {
                Ok(value) => return Ok(value),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        outcome
    }

    fn entry<T: FromJava>(
        &self,
        state: &BTreeMap<String, Java>,
        key: &str,
    ) -> io::Result<Option<T>> {
        Option::from_java(state.get(key).unwrap_or(&Java::Null))
            .map_err(|cause| io::Error::new(ErrorKind::InvalidData, format!("{key}: {cause}")))
            .at(&self.directory)
    }

    /// Writes a new version and prunes old ones. The directory's parent must exist.
    pub fn write(&self, state: &BTreeMap<String, Java>) -> io::Result<()> {
        if !self.directory.is_dir() {
            fs::create_dir(&self.directory).at(&self.directory)?;
        }
        let older = self.versions()?;
        // Versions must grow even when the clock is set back.
        let version = older.last().map_or(0, |last| last + 1).max(now_ms());
        if let Err(error) = self.write_version(version, &java_serial::to_bytes(state)) {
            // Nothing prunes a file without a marker, so a full disk would gain one at each try.
            let _ = files::remove(&self.data(version));
            return Err(error);
        }
        if self.durable {
            File::open(&self.directory).and_then(|names| names.sync_all()).at(&self.directory)?;
        }
        for version in older.iter().rev().skip(VERSIONS_KEPT - 1) {
            files::remove(&self.marker(*version))?;
            files::remove(&self.data(*version))?;
        }
        Ok(())
    }

    fn write_version(&self, version: i64, bytes: &[u8]) -> io::Result<()> {
        let (data, marker) = (self.data(version), self.marker(version));
        let mut file = File::create(&data).at(&data)?;
        file.write_all(bytes).at(&data)?;
        if self.durable {
            file.sync_all().at(&data)?;
        }
        File::create(&marker).map(drop).at(&marker)
    }

    fn versions(&self) -> io::Result<Vec<i64>> {
        let names = files::names(&self.directory)?;
        let marked = names.iter().filter_map(|name| name.strip_suffix(MARKER_SUFFIX)?.parse().ok());
        let mut versions: Vec<i64> = marked.collect();
        versions.sort_unstable();
        Ok(versions)
    }

    fn data(&self, version: i64) -> PathBuf {
        self.directory.join(version.to_string())
    }

    fn marker(&self, version: i64) -> PathBuf {
        self.directory.join(format!("{version}{MARKER_SUFFIX}"))
    }
}
