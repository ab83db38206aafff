//! The runs whose journals are compared with stock's.

use jstorm_testkit::{Cluster, Flavor, Jdk, run as execute};

use crate::api::{self, GUAVA, Scenarios, library};
use crate::faults::wait_for_error;
use crate::run::{self, Run};

/// In stock's default mode, where it batches tuples.
pub const MODEL: &[&str] = &[
    "Groupings",
    "Lax",
    "Order",
    "Trees",
    "Pending",
    "Threads",
    "Context",
    "Collectors",
    "Windows",
    "Stateful",
    "Shell",
    "Watermarks",
];
/// Their builders turn stock's batching off.
pub const LIBRARIES: &[&str] = &["Trident", "Transactional", "Batch"];
const PLAIN: &str = "task.batch.tuple=false";

fn start() -> (Cluster, Scenarios) {
    (run::cluster().start(), Scenarios::compile(&api::jars()))
}

/// The installed JDK, and those that `JSTORM_TEST_JDKS` names.
fn on_each_jdk(check: impl Fn(&Cluster, &Scenarios)) {
    let jar = Scenarios::compile(&api::jars());
    for jdk in if run::is_recording() { vec![Jdk::oldest()] } else { Jdk::all() } {
        check(&run::cluster().jdk(jdk).start(), &jar);
    }
}

fn path(coordinate: &str) -> String {
    library(coordinate).display().to_string()
}

#[test]
fn tasks_see_the_same_on_one_worker_and_on_three() {
    on_each_jdk(|cluster, jar| {
        Run::start(cluster, jar, "model-1", MODEL, &["topology.workers=1"]).finish();
    });
    let (cluster, jar) = start();
    Run::start(&cluster, &jar, "model-3", MODEL, &["topology.workers=3"]).finish();
}

#[test]
fn trident_transactions_and_batches_commit_the_same() {
    for workers in [1, 3] {
        // These keep their progress in ZooKeeper, so each run needs one of its own.
        let (cluster, jar) = start();
        let (name, option) =
            (format!("libraries-{workers}"), format!("topology.workers={workers}"));
        Run::start(&cluster, &jar, &name, LIBRARIES, &[&option]).finish();
    }
}

#[test]
fn values_cross_workers_with_their_classes() {
    on_each_jdk(cross_values);
}

fn cross_values(cluster: &Cluster, jar: &Scenarios) {
    let scenarios = ["Common", "Sealed", "Registered", "Losses", "Collectors", "Even", "Safer"];
    let options = ["topology.workers=2", PLAIN, &path(GUAVA)];
    let run = Run::start(cluster, jar, "values", &scenarios, &options);
    if cluster.flavor == Flavor::Ours {
        for words in [
            ["losses-emitter", "stream keyed", "null"],
            ["losses-emitter", "stream aimed", "emitDirect"],
            ["losses-sink", "stream crossing", "model.Losses$Unreadable"],
        ] {
            wait_for_error(cluster, "values", &words);
        }
    }
    run.finish();
}

#[test]
fn the_class_path_logs_and_jvm_options_follow_the_conf() {
    let (cluster, jar) = start();
    let servlet = path("javax.servlet:servlet-api:2.4");
    let csv = path("org.apache.commons:commons-csv:1.0");
    let quick = "-XX:TieredStopAtLevel=1";
    let old_flags = "-XX:+UseConcMarkSweepGC -XX:MaxPermSize=64m -XX:+PrintGCDateStamps -server";
    let options = [
        "topology.workers=2",
        PLAIN,
        &servlet,
        &format!("topology.classpath={csv}"),
        &format!("topology.worker.childopts={quick} {old_flags} -Dmodel.option=topology"),
        "model.slot.jvm=-Dmodel.slot=slot",
        "worker.memory.size=201326592",
    ];
    Run::start(&cluster, &jar, "host", &["Host", "Unacked"], &options).finish();

    let options = [
        "topology.workers=2",
        PLAIN,
        &servlet,
        &path(GUAVA),
        "topology.enable.classloader=true",
        &format!(
            "user.defined.logback.conf={}",
            api::folder("portable/model-logback.xml").display()
        ),
    ];
    Run::start(&cluster, &jar, "isolated", &["Host", "Replaced", "Sealed"], &options).finish();

    let options = [
        "topology.workers=2",
        &servlet,
        &path("log4j:log4j:1.2.17"),
        &path("org.slf4j:slf4j-log4j12:1.7.5"),
        "exclude.jars=servlet-api",
        "user.defined.log4j.conf=model-log4j.properties",
    ];
    Run::start(&cluster, &jar, "log4j", &["Host", "Fallback"], &options).finish();
    Run::start(&cluster, &jar, "unacked", &["Unacked"], &[]).finish();
}

#[test]
fn components_follow_activation_updates_and_a_kill() {
    let (cluster, jar) = start();
    let command = |verb: &str, options: &[&str]| match cluster.flavor {
        Flavor::Ours => cluster.jstorm(&[&[verb, "life"], options].concat()).ok(),
        Flavor::Stock => {
            let class = format!("backtype.storm.command.{}", verb.replace("kill", "kill_topology"));
            execute(cluster.java_command(None).args([&class, "life"]).args(options)).ok()
        }
    };
    let run = Run::start(&cluster, &jar, "life", &["Life"], &["topology.workers=2"]);
    run.wait_for("call 2 is deactivate");
    command("activate", &[]);
    run.wait_for("call 4 is nextTuple");
    command("deactivate", &[]);
    run.wait_for("ack while paused");
    command("activate", &[]);
    run.wait_for("call 7 is nextTuple");
    let update = cluster.sandbox().write("update.yaml", "model.setting: new\nmodel.added: 1\n");
    // Without a jar, stock 2.2.1 replaces the topology's with an empty one.
    command("update_topology", &["-conf", &update, "-jar", jar.jar.to_str().unwrap()]);
    run.wait_for("its conf changed");
    run.wait_for("update to new");
    command("kill", &["600"]);
    run.wait_for("call 8 is deactivate");
    run.kill_and_judge();
}
