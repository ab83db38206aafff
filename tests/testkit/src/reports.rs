//! Reads the tables that tasks write with the word-count example's `Report`.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use crate::{Sandbox, files_under};

pub struct Reports {
    pub folder: PathBuf,
}

impl Reports {
    pub fn new(sandbox: &Sandbox, topology: &str) -> Reports {
        Reports { folder: sandbox.dir(&format!("reports/{topology}")) }
    }

    /// The latest counters of each task.
    pub fn progress(&self) -> Vec<HashMap<String, u64>> {
        self.tables("progress")
    }

    /// A counter summed over all tasks.
    pub fn total(&self, counter: &str) -> u64 {
        self.progress().iter().filter_map(|task| task.get(counter)).sum()
    }

    /// Tells spouts to end their streams.
    pub fn stop(&self) {
        fs::write(self.folder.join("stop"), "").unwrap();
    }

    /// Each task's table of one kind.
    pub fn tables(&self, kind: &str) -> Vec<HashMap<String, u64>> {
        let row =
            |line: &str| line.split_once(' ').map(|(key, n)| (key.into(), n.parse().unwrap()));
        let files = files_under(&self.folder).into_iter();
        let files =
            files.filter(|file| file.extension().is_some_and(|extension| extension == kind));
        files
            .map(|file| fs::read_to_string(file).unwrap().lines().filter_map(row).collect())
            .collect()
    }
}
