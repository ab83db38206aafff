//! Steps the clock and fills the disk of one node, through `assets/faulty_host.rs`.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use jstorm_testkit::{Node, preload_library};

pub struct FaultyHost(File);

impl FaultyHost {
    /// Takes effect when the node next starts, and holds for its workers too.
    pub fn of(node: &mut Node) -> FaultyHost {
        let library = preload_library(include_str!("assets/faulty_host.rs"));
        let faults = node.home.join("faults");
        fs::write(&faults, [0; 16]).unwrap();
        node.wrapper = vec![
            "env".to_owned(),
            format!("LD_PRELOAD={}", library.display()),
            format!("JSTORM_TEST_FAULTS={}", faults.display()),
        ];
        FaultyHost(File::options().write(true).open(faults).unwrap())
    }

    pub fn set_clock_ahead(&self, secs: i64) {
        self.0.write_all_at(&secs.to_ne_bytes(), 0).unwrap();
    }

    pub fn set_disk_full(&self, full: bool) {
        self.0.write_all_at(&i64::from(full).to_ne_bytes(), 8).unwrap();
    }
}
