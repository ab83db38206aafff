//! File operations whose errors name the path.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::java_serial::{self, FromJava};

pub trait At<T> {
    /// Puts the path into the error's message, and keeps its kind.
    fn at(self, path: &Path) -> io::Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> io::Result<T> {
        self.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }
}

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn create_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path).at(path)
}

/// The names in a directory. An absent directory has none.
pub fn names(directory: &Path) -> io::Result<Vec<String>> {
    let entries = if_present(fs::read_dir(directory)).at(directory)?.into_iter().flatten();
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<io::Result<_>>().at(directory)
}

/// The names that are numbers, in rising order.
pub fn numbers<T: std::str::FromStr + Ord>(directory: &Path) -> io::Result<Vec<T>> {
    let mut numbers: Vec<T> =
        names(directory)?.iter().filter_map(|name| name.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

/// Removes a file or a whole directory, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    let removed = fs::symlink_metadata(path).and_then(|metadata| {
        if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    });
    if_present(removed).map(drop).at(path)
}

/// Creates a file that only its owner can read, since confs hold secrets.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path).at(path)
}

/// Replaces a file in one step, so that a reader sees the old content or the new.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("draft");
    create_private(&draft)?.write_all(content).at(&draft)?;
    fs::rename(&draft, path).at(path)
}

pub fn read_java<T: FromJava>(path: &Path) -> io::Result<T> {
    java_serial::from_bytes(&fs::read(path).at(path)?)
        .map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))
        .at(path)
}

/// Locks an open file or directory until it is closed. False if another holds the lock.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
