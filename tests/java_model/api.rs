//! The API jars that a cluster runs on, and the scenarios compiled against them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use jstorm_common::java_home::jars_in;
use jstorm_testkit::{cached, compile_jar, files_under, maven, release, repository};

pub const GUAVA: &str = "com.google.guava:guava:16.0.1";
const SHADED_KRYO: &str = "com.alibaba.jstorm.esotericsoftware";

/// The 2.2.1 release, or the jars in the folder that `JSTORM_TEST_API` names.
pub fn jars() -> Vec<PathBuf> {
    env::var_os("JSTORM_TEST_API").map_or_else(release::jars, |dir| jars_in(dir.as_ref()).unwrap())
}

pub fn library(coordinate: &str) -> PathBuf {
    maven::fetch_alone(&[coordinate]).remove(0)
}

pub fn folder(name: &str) -> PathBuf {
    repository().join("tests/java_model").join(name)
}

pub struct Scenarios {
    pub jar: PathBuf,
    folders: Vec<PathBuf>,
}

impl Scenarios {
    /// Those of `portable/`, of `recent/` from 2.2 on, and of `latest/` with 2.4.
    pub fn compile(api: &[PathBuf]) -> Scenarios {
        let has = |prefix: &str| {
            api.iter().any(|jar| jar.file_name().unwrap().to_string_lossy().starts_with(prefix))
        };
        let mut folders = vec![folder("portable")];
        if !has("jstorm-core-2.1") {
            folders.push(folder("recent"));
        }
        if has("jstorm-core-2.4") {
            folders.push(folder("latest"));
        }
        if has("kryo") {
            folders = folders.iter().map(|folder| with_unshaded_kryo(folder)).collect();
        }
        let jar = compile_jar(&folders, &[&[library(GUAVA)], api].concat());
        Scenarios { jar, folders }
    }

    pub fn has(&self, scenario: &str) -> bool {
        self.folders.iter().any(|folder| folder.join(format!("model/{scenario}.java")).exists())
    }
}

fn with_unshaded_kryo(folder: &Path) -> PathBuf {
    let unshade = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap().replace(SHADED_KRYO, "com.esotericsoftware");
        (file.strip_prefix(folder).unwrap().to_owned(), text)
    };
    let files: Vec<_> = files_under(folder).into_iter().map(unshade).collect();
    cached("unshaded", format!("{files:?}").as_bytes(), |dir| {
        for (name, text) in &files {
            let copy = dir.join(name);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, text).unwrap();
        }
    })
}
