//! Released jars, fetched with Maven.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use jstorm_common::java_home::jars_in;

use crate::cache::{cached, work_dir};
use crate::run;

const COPY_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies";

/// The jars named as `group:artifact:version`, with their runtime dependencies.
pub fn fetch(coordinates: &[&str]) -> Vec<PathBuf> {
    resolve(coordinates, "")
}

/// Only the jars named.
pub fn fetch_alone(coordinates: &[&str]) -> Vec<PathBuf> {
    let all = "<groupId>*</groupId><artifactId>*</artifactId>";
    resolve(coordinates, &format!("<exclusions><exclusion>{all}</exclusion></exclusions>"))
}

fn resolve(coordinates: &[&str], exclusions: &str) -> Vec<PathBuf> {
    let dependency = |coordinate: &&str| {
        let [group, artifact, version] = coordinate.split(':').collect::<Vec<_>>()[..] else {
            panic!("{coordinate} is not group:artifact:version");
        };
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version>{exclusions}</dependency>"
        )
    };
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>\
         <artifactId>test</artifactId><version>1</version><dependencies>{}</dependencies></project>",
        coordinates.iter().map(dependency).collect::<String>()
    );
    let dir = cached("maven", pom.as_bytes(), |dir| {
        // Maven's own repository is not safe to fill from two processes.
        let lock = File::create(work_dir("cache").join("maven.lock")).unwrap();
        lock.lock().unwrap();
        fs::write(dir.join("pom.xml"), &pom).unwrap();
        let options = ["-B", "-q", "-DincludeScope=runtime", "-DoutputDirectory=.", COPY_GOAL];
        run(Command::new("mvn").args(options).current_dir(dir)).ok();
    });
    jars_in(&dir).unwrap()
}
