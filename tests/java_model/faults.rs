//! Faults that stock hides, and that `jstorm list NAME` must name.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use jstorm_testkit::{Cluster, QUICK_JVM, run, wait_until};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::api::{self, Scenarios};
use crate::run::{Run, our_cluster};

const BOLT_CLASS: &str = "model/Broken$Bolt.class";

fn start() -> (Cluster, Scenarios) {
    (our_cluster().start(), Scenarios::compile(&api::jars()))
}

/// Waits until one error of the topology holds all of `words`.
#[track_caller]
pub fn wait_for_error(cluster: &Cluster, name: &str, words: &[&str]) {
    fn any_text(json: &serde_json::Value, holds: &impl Fn(&str) -> bool) -> bool {
        match json {
            serde_json::Value::Array(items) => items.iter().any(|item| any_text(item, holds)),
            serde_json::Value::Object(map) => map.values().any(|item| any_text(item, holds)),
            other => other.as_str().is_some_and(holds),
        }
    }
    wait_until(&format!("an error of {name} with {words:?}"), || {
        let listing = cluster.jstorm(&["list", name]).json();
        any_text(&listing, &|text| words.iter().all(|word| text.contains(word)))
    });
}

#[test]
fn a_tuple_that_cannot_be_sent_fails_its_tree_and_the_worker_lives() {
    let (cluster, jar) = start();
    let options = ["model.fault=values", "topology.workers=2"];
    let run = Run::start(&cluster, &jar, "values", &["Broken"], &options);
    for outcome in ["fail null key", "fail loop", "ack sound"] {
        run.wait_for(outcome);
    }
    wait_for_error(&cluster, "values", &["broken-source", "stream default", "null"]);
    wait_for_error(&cluster, "values", &["broken-source", "stream default", "model.Broken$Loop"]);
    wait_for_error(&cluster, "values", &["reported to the context"]);
    assert_eq!(run.lines().len(), 3, "a worker started again: {:?}", run.lines());
}

#[test]
fn a_topology_that_cannot_run_says_why() {
    let (cluster, jar) = start();
    let refusal = cluster
        .submit(&jar.jar, "model.Main", &["stream", "unused", "model.fault=stream", "Broken"])
        .failed();
    assert!(["broken-bolt", "misspelt"].iter().all(|word| refusal.contains(word)), "{refusal}");

    let newer = altered_jar(&cluster, &jar.jar, "newer", |mut class| {
        // The major version of the class file.
        class[6..8].copy_from_slice(&200_u16.to_be_bytes());
        Some(class)
    });
    let lacking = altered_jar(&cluster, &jar.jar, "lacking", |_| None);
    let cases: [(&str, &Path, &str, &[&str]); 6] = [
        ("newer", &newer, "", &["UnsupportedClassVersionError", "model/Broken$Bolt"]),
        ("lacking", &lacking, "", &["ClassNotFoundException", "model.Broken$Bolt"]),
        ("flag", &jar.jar, "-Xbogus", &["-Xbogus"]),
        ("heap", &jar.jar, "-Xms2g -Xmx16m", &["heap size"]),
        ("prepare", &jar.jar, "", &["the database is away", "Broken$Bolt.prepared"]),
        ("reportError", &jar.jar, "", &["reported to the collector"]),
    ];
    for (name, uploaded, flags, words) in cases {
        let journal = cluster.sandbox().write("journal", "");
        // The client runs the sound jar, as one on a newer JDK or with more libraries would.
        let mut client = cluster.java_command(Some(&jar.jar));
        client.arg(format!("-Dstorm.jar={}", uploaded.display()));
        client.args(["model.Main", name, &journal, &format!("model.fault={name}"), "Broken"]);
        run(client.arg(format!("topology.worker.childopts={QUICK_JVM} {flags}"))).ok();
        wait_for_error(&cluster, name, words);
        cluster.kill(name);
        assert_eq!(fs::read_to_string(journal).unwrap(), "");
    }
}

/// A copy of `jar` in which the bolt's class is changed, or left out.
fn altered_jar(
    cluster: &Cluster,
    jar: &Path,
    name: &str,
    alter: impl FnOnce(Vec<u8>) -> Option<Vec<u8>>,
) -> PathBuf {
    let path = cluster.sandbox().path().join(format!("{name}.jar"));
    let mut original = ZipArchive::new(File::open(jar).unwrap()).unwrap();
    let mut copy = ZipWriter::new(File::create(&path).unwrap());
    let mut class = Vec::new();
    original.by_name(BOLT_CLASS).unwrap().read_to_end(&mut class).unwrap();
    for index in 0..original.len() {
        let entry = original.by_index_raw(index).unwrap();
        if entry.name_raw() != BOLT_CLASS.as_bytes() {
            copy.raw_copy_file(entry).unwrap();
        }
    }
    if let Some(class) = alter(class) {
        copy.start_file(BOLT_CLASS, SimpleFileOptions::default()).unwrap();
        copy.write_all(&class).unwrap();
    }
    copy.finish().unwrap();
    path
}
