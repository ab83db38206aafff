//! This nimbus's copies, in stock's layout: `<bucket>/data_<key>/data` and `<bucket>/meta_<key>/data`.
//!
//! A file is only ever replaced by a rename, so a download in progress keeps its version.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::blob_key;
use jstorm_common::conf::Conf;
use jstorm_common::local::files::{self, read_java};
use jstorm_common::{jar, java_hash};
use jstorm_thrift::codec;
use jstorm_thrift::types::{ReadableBlobMeta, SettableBlobMeta, StormTopology};
use log::warn;
use parking_lot::Mutex;
use tempfile::{NamedTempFile, TempPath};

use super::keys;

const BUCKETS: u32 = 1024;
const DATA: &str = "data_";
const META: &str = "meta_";
/// Ours, beside `data`: its sequence number, file time and size. Stock ignores it, and if stock
/// replaces the data the time no longer matches.
const SEQUENCE_FILE: &str = "sequence";

pub enum Source {
    Bytes(Vec<u8>),
    Copy(PathBuf),
    /// A file that the store may take away.
    Move(PathBuf),
}

struct Note {
    sequence: i32,
    version: i64,
    /// Zero in a note that has no size.
    bytes: u64,
}

pub struct Disk {
    root: PathBuf,
    /// The sequence number of each blob held, where known. Also guards the bucket folders.
    held: Mutex<BTreeMap<String, Option<i32>>>,
}

impl Disk {
    pub fn open(root: PathBuf) -> io::Result<Self> {
        let disk = Self { root, held: Mutex::default() };
        // Confs hold secrets.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&disk.root)?;
        files::remove(&disk.staging())?;
        fs::create_dir(disk.staging())?;
        for bucket in fs::read_dir(&disk.root)? {
            for entry in fs::read_dir(bucket?.path()).into_iter().flatten() {
                let name = entry?.file_name();
                let key = name.to_str().and_then(|name| name.strip_prefix(DATA));
                if let Some(key) = key.filter(|key| disk.data_path(key).is_file()) {
                    disk.load(key);
                }
            }
        }
        Ok(disk)
    }

    /// A copy that was cut short is dropped, so it is fetched again and never served.
    fn load(&self, key: &str) {
        let path = self.data_path(key);
        let (Some(noted), Ok(file)) = (self.read_note(key), fs::metadata(&path)) else {
            self.held.lock().insert(key.to_owned(), None);
            return;
        };
        // Stock may have replaced it with something shorter.
        if file.len() < noted.bytes && is_unusable(key, &path) {
            warn!("{} is truncated; another nimbus's copy is needed", path.display());
            // Nothing would ever delete a file that is not held.
            return drop(self.remove(key));
        }
        let sequence = (noted.version == version(&file)).then_some(noted.sequence);
        self.held.lock().insert(key.to_owned(), sequence);
    }

    pub fn keys(&self) -> Vec<String> {
        self.keys_starting_with("")
    }

    pub fn keys_starting_with(&self, prefix: &str) -> Vec<String> {
        let held = self.held.lock();
        let keys = held.range(prefix.to_owned()..).map(|(key, _)| key);
        keys.take_while(|key| key.starts_with(prefix)).cloned().collect()
    }

    pub fn holds(&self, key: &str) -> bool {
        self.held.lock().contains_key(key)
    }

    pub fn sequence(&self, key: &str) -> Option<i32> {
        *self.held.lock().get(key)?
    }

    pub fn data_path(&self, key: &str) -> PathBuf {
        self.folder(DATA, key).join("data")
    }

    pub fn meta(&self, key: &str) -> Result<ReadableBlobMeta> {
        let path = self.folder(META, key).join("data");
        // The code is of use without it.
        let settable = codec::from_binary(&fs::read(&path)?)
            .inspect_err(|error| warn!("ignoring {}: {error}", path.display()))
            .unwrap_or_default();
        Ok(ReadableBlobMeta { settable, version: version(&fs::metadata(self.data_path(key))?) })
    }

    /// An empty file on the store's file system, deleted when dropped.
    pub fn scratch(&self) -> io::Result<TempPath> {
        Ok(NamedTempFile::new_in(self.staging())?.into_temp_path())
    }

    pub async fn stage(&self, source: Source) -> Result<TempPath> {
        let staged = self.scratch()?;
        blocking(move || {
            match source {
                Source::Bytes(bytes) => fs::write(&staged, bytes)?,
                Source::Move(path) if fs::rename(&path, &staged).is_ok() => {}
                Source::Move(path) | Source::Copy(path) => drop(fs::copy(path, &staged)?),
            }
            File::open(&staged)?.sync_all()?;
            Ok(staged)
        })
        .await
    }

    /// Without `meta`, an existing blob keeps what it has.
    pub fn install(
        &self,
        key: &str,
        staged: TempPath,
        sequence: i32,
        meta: Option<SettableBlobMeta>,
    ) -> io::Result<()> {
        let mut held = self.held.lock();
        if meta.is_some() || !held.contains_key(key) {
            let scratch = self.scratch()?;
            fs::write(&scratch, codec::to_binary(&meta.unwrap_or_default()))?;
            self.place(scratch, META, key)?;
        }
        self.place(staged, DATA, key)?;
        held.insert(key.to_owned(), None);
        drop(held);
        self.set_sequence(key, sequence)
    }

    pub fn set_sequence(&self, key: &str, sequence: i32) -> io::Result<()> {
        let file = fs::metadata(self.data_path(key))?;
        let note = format!("{sequence} {} {}\n", version(&file), file.len());
        fs::write(self.folder(DATA, key).join(SEQUENCE_FILE), note)?;
        self.held.lock().insert(key.to_owned(), Some(sequence));
        Ok(())
    }

    pub fn remove(&self, key: &str) -> io::Result<()> {
        let mut held = self.held.lock();
        for kind in [DATA, META] {
            let folder = self.folder(kind, key);
            files::remove(&folder)?;
            // Fails while the bucket holds other blobs.
            let _ = folder.parent().map(fs::remove_dir);
        }
        held.remove(key);
        Ok(())
    }

    fn place(&self, staged: TempPath, kind: &str, key: &str) -> io::Result<()> {
        let folder = self.folder(kind, key);
        fs::create_dir_all(&folder)?;
        Ok(staged.persist(folder.join("data"))?)
    }

    fn read_note(&self, key: &str) -> Option<Note> {
        let text = fs::read_to_string(self.folder(DATA, key).join(SEQUENCE_FILE)).ok()?;
        let mut words = text.split_whitespace();
        let (sequence, version) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Note { sequence, version, bytes: words.next().map_or(Ok(0), str::parse).ok()? })
    }

    fn folder(&self, kind: &str, key: &str) -> PathBuf {
        let name = format!("{kind}{key}");
        self.root.join((java_hash::string(&name).unsigned_abs() % BUCKETS).to_string()).join(name)
    }

    fn staging(&self) -> PathBuf {
        self.root.join("staging")
    }
}

/// What a user's own blob should hold is not known, so it counts as usable.
fn is_unusable(key: &str, path: &Path) -> bool {
    let Some(&id) = keys::owners(key).first() else { return false };
    if key.starts_with(&blob_key::conf(id)) {
        read_java::<Conf>(path).is_err()
    } else if key.starts_with(&blob_key::code(id)) {
        read_java::<StormTopology>(path).is_err()
    } else {
        jar::open(path).is_err()
    }
}

/// What Thrift calls a blob's version: its file time in milliseconds.
pub fn version(file: &Metadata) -> i64 {
    file.mtime() * 1000 + file.mtime_nsec() / 1_000_000
}
