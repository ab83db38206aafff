//! The `resources/` folder of a topology's jar, which supervisors unpack.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Component, Path};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use zip::ZipArchive;
use zip::result::ZipError;

pub const RESOURCES_BYTES_MAX: u64 = 4 << 30;
pub const RESOURCES_ENTRIES_MAX: usize = 200_000;
/// A jar's list of entries is held in memory. This is about 450,000 classes.
const LISTING_BYTES_MAX: usize = 64 << 20;

pub type Jar = ZipArchive<Metered>;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("its list of entries is over {} MiB; leave classes out", LISTING_BYTES_MAX >> 20)]
    TooManyEntries,
    #[error(transparent)]
    Unreadable(#[from] ZipError),
}

/// An entry below `resources/`. The name of a folder ends in a slash.
pub struct Resource {
    pub index: usize,
    pub name: String,
}

pub fn open(path: &Path) -> Result<Jar, OpenError> {
    let mut file = File::open(path).map(BufReader::new).map_err(ZipError::Io)?;
    // The crate would search the whole file for the end of its list, and so run into the limit.
    if !ends_like_a_zip(&mut file).map_err(ZipError::Io)? {
        return Err(ZipError::InvalidArchive("it is no jar, or its end is missing".into()).into());
    }
    let [listed, cut_short] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let jar = ZipArchive::new(Metered {
        file,
        listing_bytes: 0,
        listed: listed.clone(),
        cut_short: cut_short.clone(),
    });
    listed.store(true, Ordering::Relaxed);
    if cut_short.load(Ordering::Relaxed) { Err(OpenError::TooManyEntries) } else { Ok(jar?) }
}

/// The closing record has 22 bytes, and only a comment of up to 64 KiB may follow it.
fn ends_like_a_zip(file: &mut BufReader<File>) -> io::Result<bool> {
    let length = file.get_ref().metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(22 + (64 << 10))))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    Ok(tail.windows(4).any(|mark| mark == b"PK\x05\x06"))
}

/// Judges by the jar's own list, and so refuses at once. Whoever unpacks must still count bytes.
pub fn resources(jar: &Jar, bytes_max: u64) -> Result<Vec<Resource>> {
    let (mut found, mut bytes) = (Vec::new(), 0_u64);
    for index in 0..jar.len() {
        let entry = jar.by_index_data(index)?;
        let full_name = String::from_utf8_lossy(entry.name_raw());
        let Some(name) = full_name.strip_prefix("resources/").filter(|name| !name.is_empty())
        else {
            continue;
        };
        ensure!(stays_inside(Path::new(name)), "its entry {full_name:?} points outside resources/");
        bytes = bytes.saturating_add(entry.size());
        ensure!(bytes <= bytes_max, too_large(bytes_max));
        ensure!(
            found.len() < RESOURCES_ENTRIES_MAX,
            "its resources/ has more than {RESOURCES_ENTRIES_MAX} entries; ship fewer"
        );
        found.push(Resource { index, name: name.to_owned() });
    }
    Ok(found)
}

pub fn too_large(bytes_max: u64) -> String {
    format!("its resources/ takes more than {} MiB unpacked; ship less", bytes_max >> 20)
}

pub fn stays_inside(relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// A jar that gives out only so much while it is being listed.
pub struct Metered {
    file: BufReader<File>,
    listing_bytes: usize,
    listed: Arc<AtomicBool>,
    cut_short: Arc<AtomicBool>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if !self.listed.load(Ordering::Relaxed) {
            self.listing_bytes += count;
            if self.listing_bytes > LISTING_BYTES_MAX {
                self.cut_short.store(true, Ordering::Relaxed);
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
        Ok(count)
    }
}

impl Seek for Metered {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}
