//! Where uploads wait for their submit: `<inbox>/<token>/stormjar-<token>.jar` and `lib/<name>`.
//!
//! Callers name files by their full path. A path is only ever matched against that layout, so
//! nothing outside the inbox can be read, written or deleted.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jstorm_common::blocking::blocking;
use jstorm_common::jar::{self, OpenError, RESOURCES_BYTES_MAX};
use jstorm_common::local::files;
use log::{info, warn};
use uuid::Uuid;

use super::sessions::Sessions;
use super::{chunks, keys};
use crate::errors::invalid;

/// Holds an upload's files until they are finished, so that half a jar is never taken for a jar.
const UNFINISHED: &str = "unfinished";
const LIBS: &str = "lib";

pub struct Inbox {
    root: PathBuf,
    uploads: Sessions<Transfer>,
}

struct Transfer {
    unfinished: PathBuf,
    finished: PathBuf,
}

/// The files of a submit or an update. Dropping it deletes what is left of them.
#[derive(Default)]
pub struct Upload {
    folder: Option<PathBuf>,
    /// `None` when nothing was sent, as in an update of the conf alone.
    pub jar: Option<PathBuf>,
    pub libs: Vec<(String, PathBuf)>,
}

impl Upload {
    /// Refuses a jar that every supervisor would refuse to unpack.
    pub async fn checked(self) -> Result<Self> {
        let Some(path) = self.jar.clone() else { return Ok(self) };
        let checked = blocking(move || match jar::open(&path) {
            // Stock takes any bytes, and the supervisor reports these as a task's error.
            Err(OpenError::Unreadable(_)) => Ok(()),
            opened => jar::resources(&opened?, RESOURCES_BYTES_MAX).map(drop),
        });
        checked.await.map_err(|cause| invalid(format!("the jar is refused: {cause}")))?;
        Ok(self)
    }

    /// Whether it was begun and nothing was sent.
    pub fn is_empty(&self) -> bool {
        self.folder.is_some() && self.jar.is_none() && self.libs.is_empty()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            remove(folder);
        }
    }
}

impl Inbox {
    pub fn open(root: PathBuf) -> Result<Self> {
        fs::create_dir_all(&root)
            .with_context(|| format!("cannot create {}; check storm.local.dir", root.display()))?;
        Ok(Self { root, uploads: Sessions::default() })
    }

    /// Returns the new upload's folder.
    pub fn begin(&self) -> Result<String> {
        let folder = self.root.join(Uuid::new_v4().to_string());
        for part in [LIBS, UNFINISHED] {
            fs::create_dir_all(folder.join(part))
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        self.begin_file(&folder, jar_in(&folder)).inspect_err(|_| remove(&folder))?;
        Ok(folder.display().to_string())
    }

    pub fn begin_lib(&self, location: &str) -> Result<()> {
        let (folder, file) = self.locate(location)?;
        match file.filter(|file| *file != jar_in(&folder)) {
            Some(lib) => self.begin_file(&folder, lib),
            None => bail!("a library must be uploaded as {}/{LIBS}/<name>", folder.display()),
        }
    }

    fn begin_file(&self, folder: &Path, finished: PathBuf) -> Result<()> {
        let unfinished = folder.join(UNFINISHED).join(Uuid::new_v4().to_string());
        File::create(&unfinished)
            .with_context(|| format!("cannot create {}", unfinished.display()))?;
        self.uploads.open_as(&finished.display().to_string(), Transfer { unfinished, finished })
    }

    pub async fn append(&self, location: &str, chunk: Vec<u8>) -> Result<()> {
        // The jar's transfer is opened first and idles while the libraries are sent.
        if let Some((folder, _)) = location.rsplit_once("/lib/") {
            let _ = self.uploads.resume(&jar_in(Path::new(folder)).display().to_string()).await;
        }
        let transfer = self.uploads.resume(location).await?;
        // A file that lacks a chunk must not be finished.
        chunks::append(&transfer.unfinished, chunk).await.inspect_err(|_| self.abandon(location))
    }

    pub fn finish(&self, location: &str) -> Result<()> {
        let Transfer { unfinished, finished } = self.uploads.close(location)?;
        fs::rename(unfinished, finished).with_context(|| format!("cannot finish {location}"))
    }

    /// Takes over the upload at `location`. Only a local cluster submits without one.
    pub fn take(&self, location: Option<&str>) -> Result<Upload> {
        let Some(location) = location.filter(|location| !location.is_empty()) else {
            return Ok(Upload::default());
        };
        let (folder, _) = self.locate(location).map_err(|error| invalid(error.to_string()))?;
        let jar = jar_in(&folder);
        let _ = self.uploads.close(&jar.display().to_string());
        // Of two calls that name one upload, only one gets it.
        let (sent_to, folder) = (folder, self.root.join(Uuid::new_v4().to_string()));
        fs::rename(sent_to, &folder)
            .map_err(|error| invalid(format!("cannot take the upload at {location}: {error}")))?;
        let jar = folder.join(jar.file_name().unwrap_or_default());
        let mut upload = Upload { folder: Some(folder.clone()), jar: None, libs: Vec::new() };
        for entry in fs::read_dir(folder.join(UNFINISHED))? {
            if entry?.metadata()?.len() > 0 {
                return Err(invalid(format!(
                    "the upload to {location} was not finished; upload it again"
                )));
            }
        }
        upload.jar = fs::metadata(&jar).is_ok_and(|jar| jar.len() > 0).then_some(jar);
        for entry in fs::read_dir(folder.join(LIBS))? {
            let entry = entry?;
            upload.libs.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
        }
        upload.libs.sort();
        Ok(upload)
    }

    pub fn read(&self, location: &str) -> Result<File> {
        let file = self.locate(location)?.1.with_context(|| format!("{location} is a folder"))?;
        File::open(file).with_context(|| format!("cannot read {location}"))
    }

    /// The upload's folder, and the file in it if `location` names one.
    fn locate(&self, location: &str) -> Result<(PathBuf, Option<PathBuf>)> {
        let outside = || format!("{location} is not a location that beginFileUpload returned");
        let inside = Path::new(location).strip_prefix(&self.root).ok().with_context(outside)?;
        let parts: Vec<_> = inside.iter().filter_map(|part| part.to_str()).collect();
        let (token, rest) = parts
            .split_first()
            .filter(|(token, _)| Uuid::try_parse(token).is_ok())
            .with_context(outside)?;
        let folder = self.root.join(token);
        let file = match rest {
            [] => None,
            [name] if folder.join(name) == jar_in(&folder) => Some(jar_in(&folder)),
            [LIBS, name] if *name != ".." => {
                keys::check(name)?;
                Some(folder.join(LIBS).join(name))
            }
            _ => bail!(outside()),
        };
        ensure!(
            folder.is_dir(),
            "the upload at {location} has expired or was used by an earlier submit; upload it again"
        );
        Ok((folder, file))
    }

    fn abandon(&self, location: &str) {
        let _ = self.uploads.close(location);
        if let Ok((folder, _)) = self.locate(location) {
            remove(&folder);
        }
    }

    pub fn expire_transfers(&self, idle: Duration) {
        for location in self.uploads.expire(idle) {
            info!("the upload to {location} has stalled and is given up");
            self.abandon(&location);
        }
    }

    /// Deletes uploads in which nothing has changed for `age`.
    pub fn remove_older_than(&self, age: Duration) -> Result<()> {
        for entry in fs::read_dir(&self.root)? {
            let path = entry?.path();
            if !changed_within(&path, age) {
                info!("removing {}, which was never submitted", path.display());
                remove(&path);
            }
        }
        Ok(())
    }
}

fn jar_in(folder: &Path) -> PathBuf {
    folder.join(format!("stormjar-{}.jar", folder.file_name().unwrap_or_default().display()))
}

fn changed_within(path: &Path, age: Duration) -> bool {
    let Ok(metadata) = fs::symlink_metadata(path) else { return false };
    let old =
        metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= age));
    let has_changed_child = || {
        let mut children = fs::read_dir(path).into_iter().flatten().flatten();
        children.any(|child| changed_within(&child.path(), age))
    };
    !old || metadata.is_dir() && has_changed_child()
}

fn remove(path: &Path) {
    if let Err(error) = files::remove(path) {
        warn!("cannot clear the inbox: {error}");
    }
}
