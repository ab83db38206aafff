//! Chooses a JVM and its arguments.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jstorm_common::cluster::{WorkerSlot, now_secs};
use jstorm_common::conf::Conf;
use jstorm_common::java_home::{ApiJars, Java, jars_in, write_jvm_conf};
use jstorm_common::launch::Launch;
use jstorm_common::worker_jvm::{Heap, WorkerJvm};

use super::{BRIDGE_CLASSES, flags};

/// Tuples die young, so a small young generation costs little time and stays in the cache. The
/// collector grows it for a topology that keeps more.
const YOUNG_START_BYTES: i64 = 64 << 20;

pub struct Options {
    pub java: Java,
    pub library: PathBuf,
    pub arguments: Vec<String>,
    /// The user's jars, when they have a class loader of their own.
    pub isolated_class_path: Option<Vec<PathBuf>>,
}

impl Options {
    pub fn new(launch: &Launch, slot: &WorkerSlot, topology_conf: &Conf) -> Result<Self> {
        ensure!(
            !BRIDGE_CLASSES.is_empty(),
            "this jstorm was built without javac; rebuild it, or set topology.worker.runtime to jstorm"
        );
        let jvm = WorkerJvm::new(launch, slot, topology_conf)?;
        let java = Java::find(&jvm.conf)?;
        ensure!(java.major >= 8, "native workers need Java 8 or later; set storm.java.home");
        let user_path = jvm.user_path()?;
        let mut class_path = vec![unpack_bridge(launch)?];
        class_path.extend(jvm.class_path(ApiJars::find(&launch.conf)?.jars, &user_path)?);

        let (user_flags, retired) = flags::adapt(jvm.user_options("")?, java.major);
        if !retired.is_empty() {
            log::warn!(
                "Java {} no longer has these flags, so they are left out: {}",
                java.major,
                retired.join(" ")
            );
        }
        let mut arguments = memory_flags(&jvm.heap()?, &user_flags);
        arguments.extend(process_flags(launch, java.major));
        arguments.extend(jvm.log_options()?);
        arguments.extend(write_jvm_conf(&launch.conf, launch.worker_dir().path())?);
        arguments.push(format!(
            "-Djava.class.path={}",
            std::env::join_paths(expand_wildcards(class_path)?)?.display()
        ));
        arguments.extend(user_flags);
        let isolated_class_path =
            jvm.has_own_class_loader()?.then(|| expand_wildcards(user_path)).transpose()?;
        Ok(Self { library: java.libjvm()?, java, arguments, isolated_class_path })
    }
}

/// The user's flags come later and win. Ours give way where the two could contradict each other.
fn memory_flags(heap: &Heap, user_flags: &[String]) -> Vec<String> {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as i64);
    let mut memory = vec![
        format!("-Xmx{}", heap.max),
        format!("-XX:ParallelGCThreads={}", heap.collector_threads.min(cores)),
    ];
    let (own_collector, own_sizes) =
        (!flags::choose_a_collector(user_flags), !flags::size_the_heap(user_flags));
    if own_collector {
        memory.extend(["-XX:+UseParallelGC", "-XX:GCTimeRatio=19"].map(String::from));
    }
    if own_sizes {
        memory.push(format!("-Xms{}", heap.start));
    }
    if own_collector && own_sizes {
        memory.push(format!("-XX:NewSize={}", YOUNG_START_BYTES.min(heap.start / 3)));
        memory.push(format!("-XX:MaxNewSize={}", heap.max / 3));
    }
    // Below this, loading the jars causes full collections.
    memory.push("-XX:MetaspaceSize=128m".into());
    memory
}

fn process_flags(launch: &Launch, java_major: u32) -> Vec<String> {
    let mut process = vec![
        // Signals are Rust's, so that tasks clean up before Java's hooks run.
        "-Xrs".into(),
        // Otherwise only one thread dies, and the worker looks alive.
        "-XX:+ExitOnOutOfMemoryError".into(),
        // HotSpot does not write over an earlier dump.
        format!(
            "-XX:HeapDumpPath={}",
            launch.log_file(&format!("-{}.hprof", now_secs())).display()
        ),
        format!("-XX:ErrorFile={}", launch.log_file("-crash.log").display()),
        format!("-Dsun.java.command=jstorm-worker {} {}", launch.topology_id, launch.port),
    ];
    if java_major < 14 {
        // The later default. At the earlier one, the compiler cannot see that a tuple stays local.
        process.push("-XX:MaxInlineLevel=15".into());
    }
    if java_major >= 23 {
        process.extend(
            ["--sun-misc-unsafe-memory-access=allow", "--enable-native-access=ALL-UNNAMED"]
                .map(String::from),
        );
    }
    process
}

/// Only the `java` command knows what `*` means in a class path.
fn expand_wildcards(entries: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let expand = |entry: PathBuf| match entry.parent().filter(|_| entry.ends_with("*")) {
        Some(folder) => jars_in(folder),
        None => Ok(vec![entry]),
    };
    Ok(entries.into_iter().map(expand).collect::<Result<Vec<_>>>()?.concat())
}

fn unpack_bridge(launch: &Launch) -> Result<PathBuf> {
    let root = launch.worker_dir().path().join("bridge");
    let package = root.join("jstorm/bridge");
    fs::create_dir_all(&package)
        .and_then(|()| {
            BRIDGE_CLASSES.iter().try_for_each(|(name, bytes)| fs::write(package.join(name), bytes))
        })
        .with_context(|| format!("cannot write {}", package.display()))?;
    Ok(root)
}
