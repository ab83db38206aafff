//! This host's log folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::StatusCode;
use encoding_rs::Encoding;
use jstorm_common::conf::{Conf, secret_text};
use jstorm_common::local::LocalDir;
use jstorm_common::local::files::names;

use super::files::check_path;
use super::{Entry, Folder, LogFile, Result};
use crate::Failure;

/// How long the rest of a line is waited for.
const LINE_PATIENCE: Duration = Duration::from_secs(2);

pub struct LocalFolder {
    root: PathBuf,
    /// Never served, in case the log folder holds them.
    private: Vec<PathBuf>,
    encoding: &'static Encoding,
}

/// `jstorm.log.dir`, or what stands in for it.
pub fn directory(conf: &Conf) -> anyhow::Result<PathBuf> {
    let directory = match (conf.path("jstorm.log.dir")?, conf.path("jstorm.home")?) {
        (Some(directory), _) => directory,
        (None, Some(home)) => home.join("logs"),
        (None, None) => LocalDir::from_conf(conf)?.root().join("logs"),
    };
    Ok(std::path::absolute(directory)?)
}

impl LocalFolder {
    pub fn from_conf(conf: &Conf) -> anyhow::Result<LocalFolder> {
        let local = LocalDir::from_conf(conf)?;
        let mut private = vec![local.nimbus(), local.supervisor(), local.workers()];
        private.push(conf.path("blobstore.dir")?.unwrap_or(local.root().into()).join("blobs"));
        private.extend(conf.path("storm.conf.file")?);
        Ok(LocalFolder { root: directory(conf)?, private, encoding: super::encoding(conf)? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Follows links, and refuses whatever then lies elsewhere.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        let real = |it: &Path| it.canonicalize().map_err(|cause| unreadable(path, &cause));
        let (root, target) = (real(&self.root)?, real(&self.root.join(path.trim_matches('/')))?);
        let mut private = self.private.iter().filter_map(|it| it.canonicalize().ok());
        let is_private = private.any(|it| target.starts_with(&it) && !root.starts_with(&it));
        if is_private || !target.starts_with(&root) {
            let message = format!("{path} is not among the logs");
            return Err(Failure::new(StatusCode::FORBIDDEN, message));
        }
        Ok(target)
    }
}

impl Folder for LocalFolder {
    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        super::files::check_inside(directory)?;
        let real = match self.resolve(directory) {
            Ok(real) if real.is_dir() => real,
            Err(failure) if failure.status != StatusCode::NOT_FOUND => return Err(failure),
            _ => return Ok(Vec::new()),
        };
        let entry = |name: String| {
            let metadata = fs::metadata(self.resolve(&format!("{directory}/{name}")).ok()?).ok()?;
            (metadata.is_dir() || metadata.is_file()).then(|| Entry {
                name,
                is_directory: metadata.is_dir(),
                size: metadata.len(),
                modified_ms: metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000,
            })
        };
        Ok(names(&real)?.into_iter().filter_map(entry).collect())
    }

    fn open(&self, path: &str) -> Result<Box<dyn LogFile>> {
        check_path(path)?;
        let real = self.resolve(path)?;
        // A link's own name says nothing of what it leads to.
        check_path(&real.file_name().unwrap_or_default().to_string_lossy())?;
        // Opening a named pipe would otherwise wait for a writer.
        let flags = nix::libc::O_NONBLOCK | nix::libc::O_NOFOLLOW;
        let opened = File::options().read(true).custom_flags(flags).open(real);
        let file = opened.map_err(|cause| unreadable(path, &cause))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Failure::not_found(format!("{path} is not a file")));
        }
        Ok(Box::new(Opened { file, size: metadata.len(), inode: metadata.ino() }))
    }

    fn encoding(&self) -> &'static Encoding {
        self.encoding
    }
}

fn unreadable(path: &str, cause: &io::Error) -> Failure {
    match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            Failure::not_found(format!("there is no log {path}"))
        }
        _ => Failure::bad_request(format!("cannot open {path}: {cause}")),
    }
}

struct Opened {
    file: File,
    size: u64,
    inode: u64,
}

impl LogFile for Opened {
    fn size(&self) -> u64 {
        self.size
    }

    fn generation(&self) -> u64 {
        // JavaScript's numbers hold 53 bits.
        self.inode % (1 << 53)
    }

    fn is_being_written(&self) -> bool {
        let modified = self.file.metadata().and_then(|it| it.modified()).ok();
        modified.and_then(|time| time.elapsed().ok()).is_some_and(|age| age < LINE_PATIENCE)
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        // With margins, since the name that marks a secret may lie outside the range.
        let from = range.start.saturating_sub(secret_text::REACH_BYTES);
        let length = range.end + secret_text::REACH_BYTES - from;
        let mut bytes = Vec::with_capacity(length as usize);
        (&self.file).seek(SeekFrom::Start(from))?;
        (&self.file).take(length).read_to_end(&mut bytes)?;
        secret_text::mask(&mut bytes);
        bytes.truncate((range.end - from) as usize);
        bytes.drain(..bytes.len().min((range.start - from) as usize));
        Ok(bytes)
    }
}
