//! The files that are shipped with a topology file.

use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use jstorm_common::submit::Submission;

use super::item::Section;

/// `base` is the folder of the file.
pub fn add(submission: &mut Submission, file: &Section<'_>, base: &Path) -> Result<()> {
    let named = file.get("folder").map(|folder| folder.word());
    let folder = Path::new(".").join(base).join(named.as_deref().unwrap_or_default());
    let is_home = std::env::home_dir()
        .is_some_and(|home| folder.canonicalize().is_ok_and(|real| real == home));
    ensure!(
        named.is_some() || !is_home,
        "your whole home folder would be shipped; move the topology into a folder of its own"
    );
    submission.add_folder(&folder)?;
    for item in file.list("exclude") {
        let pattern = item.word();
        if pattern.strip_prefix('*').unwrap_or(&pattern).contains(['*', '?'])
            || pattern.starts_with('/')
        {
            item.refuse(format!(
                "{pattern:?} would exclude nothing; write a relative path, or * and an ending"
            ));
        }
        submission.resources.retain(|(name, _)| match pattern.strip_prefix('*') {
            Some(end) => !name.ends_with(end),
            None => !Path::new(name).starts_with(pattern.trim_start_matches("./")),
        });
    }
    Ok(())
}

pub fn summary(submission: &Submission) -> String {
    let files = &submission.resources;
    let bytes = files.iter().filter_map(|(_, path)| path.metadata().ok()).map(|file| file.len());
    format!("Files to ship: {} ({})", files.len(), HumanBytes(bytes.sum()))
}
