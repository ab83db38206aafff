//! Files that arrive or leave one chunk at a time, and so are never held in memory.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jstorm_common::blocking::blocking;

/// Far above any real jar, and a bound on what one runaway upload can do to the disk.
const FILE_BYTES_MAX: u64 = 4 << 30;

/// Opens the file anew for each chunk, so that an abandoned upload holds no descriptor.
pub async fn append(path: &Path, chunk: Vec<u8>) -> Result<()> {
    let path = path.to_owned();
    blocking(move || {
        let unwritable = || format!("nimbus cannot write {}", path.display());
        let mut file = File::options().append(true).open(&path).with_context(unwritable)?;
        let bytes = file.metadata()?.len() + chunk.len() as u64;
        ensure!(bytes <= FILE_BYTES_MAX, "an upload may hold at most {} GiB", FILE_BYTES_MAX >> 30);
        file.write_all(&chunk).with_context(unwritable)
    })
    .await
}

/// Empty at the end of the file.
pub async fn read(file: &Arc<File>, bytes_max: usize) -> Result<Vec<u8>> {
    let file = file.clone();
    blocking(move || {
        let mut chunk = Vec::new();
        (&*file).take(bytes_max as u64).read_to_end(&mut chunk)?;
        Ok(chunk)
    })
    .await
}
