//! Moves downloaded files into a topology's directory, under the feet of running workers.
//!
//! Files are replaced by renaming, so one that a worker has open or is executing stays whole.
//! Folders stay, since a multilang process has `resources/` as its working directory.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use jstorm_common::jar::{self, RESOURCES_BYTES_MAX, Resource};
use jstorm_common::local::TopologyDir;
use jstorm_common::local::files::{self, At};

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
    let Ok(jar) = jar::open(&installed.jar()) else { return };
    for Resource { name, .. } in jar::resources(&jar, u64::MAX).unwrap_or_default() {
        for gone in Path::new(&name).ancestors().take_while(|it| !new.join(it).exists()) {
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

/// A link becomes a plain file that holds its target, as it does under Java's unzip.
fn unpack_resources(jar: &Path, resources: &Path, bytes_max: u64) -> Result<()> {
    files::create_dir(resources)?;
    // A topology submitted as libraries alone has an empty jar.
    if fs::metadata(jar)?.len() == 0 {
        return Ok(());
    }
    let (mut archive, mut bytes_left) = (jar::open(jar)?, bytes_max);
    for Resource { index, name } in jar::resources(&archive, bytes_max)? {
        let path = resources.join(&name);
        if name.ends_with('/') {
            files::create_dir(&path)?;
            continue;
        }
        files::create_dir(path.parent().unwrap_or(resources))?;
        let entry = archive.by_index(index)?;
        let mode = 0o644 | entry.unix_mode().unwrap_or(0) & 0o111;
        let mut options = File::options();
        let mut file =
            options.write(true).create(true).truncate(true).mode(mode).open(&path).at(&path)?;
        let written = io::copy(&mut entry.take(bytes_left + 1), &mut file).at(&path)?;
        bytes_left = bytes_left.checked_sub(written).with_context(|| jar::too_large(bytes_max))?;
    }
    Ok(())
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
