//! JDKs, and jars compiled from the repository's Java sources.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use jstorm_common::conf::Conf;
use jstorm_common::java_home::Java;

use crate::{cached, files_under, release, repository, run};

/// Test JVMs live for seconds, so they start fast and skip the optimizing compiler.
pub const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

#[derive(Clone, Debug, PartialEq)]
pub struct Jdk {
    pub home: PathBuf,
    pub major: u32,
}

static ALL: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
    let extra = env::var_os("JSTORM_TEST_JDKS").unwrap_or_default();
    let extra = env::split_paths(&extra).filter(|home| !home.as_os_str().is_empty());
    let extra = extra.map(|home| Conf::new().with("storm.java.home", home.as_path()));
    let found = std::iter::once(Conf::new()).chain(extra).map(|conf| Java::find(&conf).unwrap());
    found.map(|java| Jdk { home: java.home, major: java.major }).collect()
});

impl Jdk {
    /// The one on `PATH`.
    pub fn installed() -> Jdk {
        ALL[0].clone()
    }

    /// The installed JDK, then those that `JSTORM_TEST_JDKS` lists, separated by colons.
    pub fn all() -> Vec<Jdk> {
        ALL.clone()
    }

    /// The closest to Java 8, which stock's users run.
    pub fn oldest() -> Jdk {
        ALL.iter().min_by_key(|jdk| jdk.major).unwrap().clone()
    }

    pub fn java(&self) -> PathBuf {
        self.home.join("bin/java")
    }
}

pub fn class_path(entries: &[PathBuf]) -> OsString {
    env::join_paths(entries).unwrap()
}

/// Compiles a folder of the repository against the released JStorm jars.
pub fn topology_jar(folder: &str) -> PathBuf {
    compile_jar(&[repository().join(folder)], &release::jars())
}

/// Compiles the Java files of `folders` for Java 8, refusing any lint. Their other files go
/// into the jar as they are. The jar is rebuilt only when a file changes.
pub fn compile_jar(folders: &[PathBuf], libraries: &[PathBuf]) -> PathBuf {
    let files = folders.iter().flat_map(|folder| {
        files_under(folder).into_iter().map(move |file| (folder.as_path(), file))
    });
    let files: Vec<(&Path, PathBuf)> = files.collect();
    let mut inputs = format!("{files:?}{libraries:?}").into_bytes();
    inputs.extend(files.iter().flat_map(|(_, file)| fs::read(file).unwrap()));
    let name = format!("{}.jar", folders[0].file_name().unwrap().to_string_lossy());
    let dir = cached(&name, &inputs, |dir| {
        let classes = dir.join("classes");
        fs::create_dir(&classes).unwrap();
        let mut javac = tool("javac");
        // Left out: complaints about the libraries' own class files, and about targeting 8.
        javac.args(["-Xlint:all,-options,-path,-classfile", "-Werror", "-proc:none", "-g"]);
        javac.args(["-encoding", "UTF-8", "-cp"]);
        javac.arg(class_path(libraries)).arg("-d").arg(&classes);
        if Jdk::installed().major > 8 {
            javac.args(["--release", "8"]);
        }
        for (folder, file) in &files {
            if file.extension().is_some_and(|extension| extension == "java") {
                javac.arg(file);
            } else {
                let copy = classes.join(file.strip_prefix(folder).unwrap());
                fs::create_dir_all(copy.parent().unwrap()).unwrap();
                fs::copy(file, copy).unwrap();
            }
        }
        run(&mut javac).ok();
        run(tool("jar").arg("cf").arg(dir.join(&name)).arg(".").current_dir(classes)).ok();
    });
    dir.join(name)
}

fn tool(name: &str) -> Command {
    let mut command = Command::new(name);
    command.args(QUICK_JVM.split(' ').map(|flag| format!("-J{flag}")));
    command
}
