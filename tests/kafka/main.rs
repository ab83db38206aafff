//! storm-kafka 0.9.6 reads a real Kafka 0.8 broker through the death of its worker.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jstorm_testkit::{
    Cluster, Daemon, Jdk, QUICK_JVM, Signal, cached, class_path, compile_jar, maven, release,
    repository, signal, wait_until,
};
use zip::{ZipArchive, ZipWriter};

const TOPIC: &str = "numbers";
const PARTITIONS: u32 = 2;
const RECORDS: u32 = 20_000;
/// From here on the bolt sits on every 25th record, until it is released.
const HELD_FROM: u32 = 10_000;

#[test]
fn no_record_is_lost_when_the_spouts_worker_is_killed() {
    let cluster = Cluster::builder().start();
    let libraries = maven::fetch(&[
        "org.apache.kafka:kafka_2.10:0.8.2.2",
        "org.apache.storm:storm-kafka:0.9.6",
        // Storm had this on its workers' class path; JStorm 2.2 hides its copy.
        "com.googlecode.json-simple:json-simple:1.1",
    ]);
    let jar = fat_jar(&libraries);
    let (_broker, address) = start_broker(&cluster, &libraries);
    cluster.java(&jar, "kafkatest.Produce", &[&address, TOPIC, &RECORDS.to_string()]).ok();

    let out = cluster.sandbox().dir("out");
    let arguments =
        [&cluster.zookeeper.address(), TOPIC, out.to_str().unwrap(), &HELD_FROM.to_string()];
    cluster.submit(&jar, "kafkatest.Consume", &arguments).ok();
    wait_until("the spout to commit up to the held records", || {
        numbers(&out, "held").len() + numbers(&out, "stored").len() >= RECORDS as usize
            && has_committed(&cluster, HELD_FROM)
    });
    assert!(!numbers(&out, "held").is_empty());

    signal(numbers(&out, "spout-pids")[0], Signal::SIGKILL);
    fs::write(out.join("release"), "").unwrap();
    wait_until("every offset to be committed", || has_committed(&cluster, RECORDS));

    let stored = numbers(&out, "stored");
    assert_eq!(BTreeSet::from_iter(stored.iter().copied()), (0..RECORDS).collect());
    let early = stored.iter().filter(|&&number| number < HELD_FROM).count();
    assert_eq!(early, HELD_FROM as usize, "committed records were read again");
    assert_eq!(numbers(&out, "spout-pids").len(), 2, "the spout should start once more");
}

/// The whole lines of a file that is being appended to.
fn numbers(folder: &Path, file: &str) -> Vec<u32> {
    let text = fs::read_to_string(folder.join(file)).unwrap_or_default();
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    lines.map(|line| line.parse().unwrap()).collect()
}

/// Whether the offsets in ZooKeeper are past the first `records`, which the partitions take in turn.
fn has_committed(cluster: &Cluster, records: u32) -> bool {
    let offset = |partition| {
        let state = cluster.zookeeper.read(&format!("/offsets/copy/partition_{partition}"))?;
        serde_json::from_slice::<serde_json::Value>(&state).ok()?["offset"].as_u64()
    };
    (0..PARTITIONS).all(|partition| offset(partition) >= Some((records / PARTITIONS).into()))
}

/// The topology with its libraries inside, as its author would build it.
fn fat_jar(libraries: &[PathBuf]) -> PathBuf {
    let is_logging = |jar: &&PathBuf| {
        ["slf4j", "log4j"]
            .iter()
            .any(|name| jar.file_name().unwrap().to_string_lossy().starts_with(name))
    };
    let mut parts: Vec<_> = libraries.iter().filter(|jar| !is_logging(jar)).cloned().collect();
    let sources = [repository().join("tests/kafka/java")];
    parts.push(compile_jar(&sources, &[release::jars(), parts.clone()].concat()));
    let dir = cached("kafka.jar", format!("{parts:?}").as_bytes(), |dir| {
        let mut whole = ZipWriter::new(File::create(dir.join("kafka.jar")).unwrap());
        let mut names = HashSet::new();
        for part in &parts {
            let mut part = ZipArchive::new(File::open(part).unwrap()).unwrap();
            for index in 0..part.len() {
                let entry = part.by_index_raw(index).unwrap();
                let name = entry.name_raw().to_owned();
                if !name.starts_with(b"META-INF/") && names.insert(name) {
                    whole.raw_copy_file(entry).unwrap();
                }
            }
        }
        whole.finish().unwrap();
    });
    dir.join("kafka.jar")
}

fn start_broker(cluster: &Cluster, libraries: &[PathBuf]) -> (Daemon, String) {
    let (sandbox, zookeeper) = (cluster.sandbox(), cluster.zookeeper.address());
    let port = sandbox.port();
    let settings = format!(
        "broker.id=0\nhost.name=127.0.0.1\nport={port}\nzookeeper.connect={zookeeper}\n\
         zookeeper.session.timeout.ms=60000\nlog.dirs=kafka\nnum.partitions={PARTITIONS}\n"
    );
    let mut java = sandbox.command(Jdk::oldest().java());
    java.args(QUICK_JVM.split(' ')).args(["-Xmx256m", "-cp"]).arg(class_path(libraries));
    java.arg("kafka.Kafka").arg(sandbox.write("kafka.properties", settings));
    let mut broker = Daemon::start(&mut java, &sandbox.path().join("kafka.out"));
    broker.wait_until("the broker to register", |_| {
        cluster.zookeeper.read("/brokers/ids/0").is_some()
    });
    (broker, format!("127.0.0.1:{port}"))
}
