//! Moves downloaded files into a topology's directory, under the feet of running workers.
//!
//! Files are replaced by renaming, so one that a worker has open or is executing stays whole.
//! Folders stay, since a multilang process has `resources/` as its working directory.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use jstorm_common::local::TopologyDir;
use jstorm_common::local::files::{self, At};
use zip::ZipArchive;

const RESOURCES_BYTES_MAX: u64 = 4 << 30;
const RESOURCES_FILES_MAX: usize = 200_000;

#[derive(Debug)]
struct Unpacking;

impl fmt::Display for Unpacking {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("cannot unpack the topology's jar")
    }
}

/// Whether an install failed for what the jar holds, so that the same jar would fail again.
pub fn blames_jar(error: &anyhow::Error) -> bool {
    let lacks_room = error.downcast_ref::<io::Error>().is_some_and(|cause| {
        matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    });
    error.is::<Unpacking>() && !lacks_room
}

pub fn install(staged: &TopologyDir, target: &TopologyDir, timestamp_ms: i64) -> Result<()> {
    let has_new_jar = staged.jar().exists();
    if has_new_jar {
        unpack_resources(&staged.jar(), &staged.resources(), RESOURCES_BYTES_MAX)
            .context(Unpacking)?;
    }
    if !target.path().exists() {
        staged.write_timestamp(timestamp_ms)?;
        files::create_dir(target.path())?;
        return Ok(fs::rename(staged.path(), target.path()).at(target.path())?);
    }
    if has_new_jar {
        prune(target, &staged.resources());
    }
    merge(staged.path(), target.path())?;
    // Last, since it tells the workers to reload.
    Ok(target.write_timestamp(timestamp_ms)?)
}

/// Removes what the installed jar brought and `new` lacks. Files that the workers have made in
/// their working directory are not ours to remove.
fn prune(installed: &TopologyDir, new: &Path) {
    // A jar that is empty or damaged names nothing.
    let Ok(Ok(mut jar)) = File::open(installed.jar()).map(BufReader::new).map(ZipArchive::new)
    else {
        return;
    };
    for index in 0..jar.len() {
        let Ok(Some(relative)) = resource_name(&mut jar, index) else { continue };
        for gone in Path::new(&relative).ancestors().take_while(|it| !new.join(it).exists()) {
            let path = installed.resources().join(gone);
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
        }
    }
}

fn merge(from: &Path, into: &Path) -> io::Result<()> {
    for name in files::names(from)? {
        let (from, into) = (from.join(&name), into.join(&name));
        let replaces_folder = fs::symlink_metadata(&into).is_ok_and(|metadata| metadata.is_dir());
        if from.is_dir() && replaces_folder {
            merge(&from, &into)?;
            continue;
        }
        // A rename replaces only a file with a file.
        if from.is_dir() || replaces_folder {
            files::remove(&into)?;
        }
        fs::rename(&from, &into).at(&into)?;
    }
    Ok(())
}

/// The entry's path below `resources/`, if it lies there. A folder's ends in a slash.
fn resource_name(jar: &mut ZipArchive<BufReader<File>>, index: usize) -> Result<Option<String>> {
    let name = String::from_utf8_lossy(jar.by_index_raw(index)?.name_raw()).into_owned();
    let relative = name.strip_prefix("resources/").filter(|relative| !relative.is_empty());
    let Some(relative) = relative else { return Ok(None) };
    ensure!(stays_inside(Path::new(relative)), "its entry {name:?} points outside resources/");
    Ok(Some(relative.to_owned()))
}

/// A link becomes a plain file that holds its target, as it does under Java's unzip.
fn unpack_resources(jar: &Path, resources: &Path, bytes_max: u64) -> Result<()> {
    files::create_dir(resources)?;
    let jar = File::open(jar)?;
    // A topology submitted as libraries alone has an empty jar.
    if jar.metadata()?.len() == 0 {
        return Ok(());
    }
    let mut archive = ZipArchive::new(BufReader::new(jar))?;
    let (mut bytes_left, mut files_left) = (bytes_max, RESOURCES_FILES_MAX);
    for index in 0..archive.len() {
        let Some(name) = resource_name(&mut archive, index)? else { continue };
        ensure!(files_left > 0, "resources/ has more than {RESOURCES_FILES_MAX} entries");
        files_left -= 1;
        let path = resources.join(&name);
        if name.ends_with('/') {
            files::create_dir(&path)?;
            continue;
        }
        files::create_dir(path.parent().unwrap_or(resources))?;
        let entry = archive.by_index(index)?;
        let too_large = || format!("resources/ takes more than {} MiB", bytes_max >> 20);
        ensure!(entry.size() <= bytes_left, too_large());
        let mode = 0o644 | entry.unix_mode().unwrap_or(0) & 0o111;
        let mut options = File::options();
        let mut file =
            options.write(true).create(true).truncate(true).mode(mode).open(&path).at(&path)?;
        let written = io::copy(&mut entry.take(bytes_left + 1), &mut file).at(&path)?;
        bytes_left = bytes_left.checked_sub(written).with_context(too_large)?;
    }
    Ok(())
}

pub fn stays_inside(relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::MetadataExt;

    use zip::write::SimpleFileOptions;

    use super::*;

    fn staged(root: &Path, entries: &[(&str, &str)]) -> TopologyDir {
        let staged = TopologyDir::new(root.join("staged"));
        files::remove(staged.path()).unwrap();
        files::create_dir(staged.path()).unwrap();
        let mut jar = zip::ZipWriter::new(File::create(staged.jar()).unwrap());
        for (name, content) in entries {
            jar.start_file(*name, SimpleFileOptions::default()).unwrap();
            jar.write_all(content.as_bytes()).unwrap();
        }
        jar.finish().unwrap();
        staged
    }

    #[test]
    fn an_update_spares_open_files_and_working_directories() {
        let root = tempfile::tempdir().unwrap();
        let target = TopologyDir::new(root.path().join("stormdist/t"));
        let first = [("resources/a/run.py", "old"), ("resources/gone", ""), ("Main.class", "")];
        install(&staged(root.path(), &first), &target, 1).unwrap();
        let inode = || fs::metadata(target.resources().join("a")).unwrap().ino();
        let (folder, script) = (inode(), target.resources().join("a/run.py"));
        let open = File::open(&script).unwrap();

        install(&staged(root.path(), &[("resources/a/run.py", "new")]), &target, 2).unwrap();
        assert_eq!(io::read_to_string(open).unwrap(), "old");
        assert_eq!(fs::read_to_string(script).unwrap(), "new");
        assert_eq!(files::names(&target.resources()).unwrap(), ["a"]);
        assert_eq!((inode(), target.read_timestamp().unwrap()), (folder, Some(2)));
    }

    #[test]
    fn a_new_jar_removes_the_old_jars_files_but_not_the_workers() {
        let root = tempfile::tempdir().unwrap();
        let target = TopologyDir::new(root.path().join("t"));
        let install = |names: &[&str]| {
            let entries = Vec::from_iter(names.iter().map(|name| (*name, "")));
            install(&staged(root.path(), &entries), &target, 1).unwrap();
        };
        install(&["resources/gone/a/b", "resources/used/old", "resources/x/y", "resources/z"]);
        for made in ["offsets", "used/cache"] {
            fs::write(target.resources().join(made), "").unwrap();
        }
        install(&["resources/x", "resources/z/y"]);
        let exists = |name: &str| target.resources().join(name).exists();
        assert!(["offsets", "used/cache", "x", "z/y"].into_iter().all(exists));
        assert!(!["gone", "used/old", "x/y"].into_iter().any(exists));
    }

    #[test]
    fn an_entry_that_leaves_the_folder_is_refused_and_the_old_files_stay() {
        let root = tempfile::tempdir().unwrap();
        let target = TopologyDir::new(root.path().join("t"));
        install(&staged(root.path(), &[("resources/a", "")]), &target, 1).unwrap();
        let outside = root.path().join("outside");
        for name in
            ["resources/../../outside".to_owned(), format!("resources/{}", outside.display())]
        {
            let error = install(&staged(root.path(), &[(&name, "")]), &target, 2).unwrap_err();
            assert!(format!("{error:#}").contains("points outside"), "{error:#}");
            assert!(blames_jar(&error));
        }
        assert!(!outside.exists() && target.resources().join("a").exists());
        assert_eq!(target.read_timestamp().unwrap(), Some(1));
    }

    #[test]
    fn the_unpacked_size_is_limited_over_all_entries() {
        let root = tempfile::tempdir().unwrap();
        let staged = staged(root.path(), &[("resources/a", "12345"), ("resources/b", "12345")]);
        unpack_resources(&staged.jar(), &staged.resources(), 10).unwrap();
        let error = unpack_resources(&staged.jar(), &staged.resources(), 9).unwrap_err();
        assert!(error.to_string().contains("takes more than"));
    }
}
