//! Downloads and builds that are made once and shared by all tests.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// The root of the source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("tests/testkit has a root")
}

/// `target/<profile>`, where cargo put this test and the `jstorm` binary.
pub(crate) fn profile_dir() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).expect("tests run from target/<profile>/deps").to_owned()
}

/// A folder under `target/testkit`.
pub(crate) fn work_dir(name: &str) -> PathBuf {
    let dir = profile_dir().with_file_name("testkit").join(name);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// A folder that `fill` makes once for each `inputs`, even among parallel test processes.
pub fn cached(name: &str, inputs: &[u8], fill: impl FnOnce(&Path)) -> PathBuf {
    let digest: String = Sha256::digest(inputs)[..8].iter().map(|b| format!("{b:02x}")).collect();
    let entry = work_dir("cache").join(format!("{name}-{digest}"));
    let (dir, done) = (entry.join("files"), entry.join("done"));
    fs::create_dir_all(&entry).unwrap();
    let lock = File::create(entry.join("lock")).unwrap();
    lock.lock().unwrap();
    if !done.exists() {
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir(&dir).unwrap();
        fill(&dir);
        File::create(done).unwrap();
    }
    dir
}
