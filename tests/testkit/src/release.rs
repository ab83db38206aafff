//! The released JStorm jars, and a home laid out as its release is.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::maven;

/// `jstorm-core` 2.2.1 and its libraries.
pub fn jars() -> Vec<PathBuf> {
    maven::fetch(&["com.alibaba.jstorm:jstorm-core:2.2.1"])
}

/// Makes `home` a `JSTORM_HOME`: the core jar at the top, the others in `lib/`, an empty `conf/`.
pub fn lay_out_home(home: &Path, jars: &[PathBuf]) {
    fs::create_dir_all(home.join("lib")).unwrap();
    fs::create_dir_all(home.join("conf")).unwrap();
    for jar in jars {
        let name = jar.file_name().unwrap();
        let is_core = name.to_string_lossy().starts_with("jstorm-core");
        symlink(jar, if is_core { home.join(name) } else { home.join("lib").join(name) }).unwrap();
    }
}
