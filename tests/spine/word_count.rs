//! The word-count jar on our daemons.

use jstorm_testkit::{
    Cluster, Jdk, Reports, Signal, WordCount, ZOOKEEPER_3_4, ZOOKEEPER_3_9, files_under,
    is_running, signal, wait_for, wait_until,
};

const SENTENCES: usize = 5000;

/// Two supervisors with a slot each. With two JDKs at hand, every topology spans both.
fn two_hosts(zookeeper: &'static str) -> Cluster {
    let mut cluster = Cluster::builder().zookeeper(zookeeper).supervisors(2).slots(1).prepare();
    cluster.supervisors[0].jdk = Jdk::oldest();
    cluster.start_all();
    cluster
}

#[test]
fn the_released_client_and_jstorm_jar_both_count_exactly_on_zookeeper_3_4() {
    submit_both_ways(two_hosts(ZOOKEEPER_3_4));
}

#[test]
fn the_released_client_and_jstorm_jar_both_count_exactly_on_zookeeper_3_9() {
    submit_both_ways(two_hosts(ZOOKEEPER_3_9));
}

fn submit_both_ways(cluster: Cluster) {
    let run = WordCount::new(&cluster, "by-java", SENTENCES);
    let mut java = cluster.java_command(Some(&WordCount::jar()));
    jstorm_testkit::run(java.arg(WordCount::CLASS).args(run.arguments(&["workers=2"]))).ok();
    check(&cluster, &run);

    let run = WordCount::new(&cluster, "by-jar", SENTENCES);
    run.submit(&cluster, &["workers=2"]);
    check(&cluster, &run);
}

fn check(cluster: &Cluster, run: &WordCount) {
    wait_until("words to be counted", || run.total("words") > 0);
    let topology = &cluster.jstorm(&["list", &run.name]).json()["topology"];
    assert_eq!(topology["runtime"], "native");
    for supervisor in &cluster.supervisors {
        let worker = wait_for("a worker on each host", || supervisor.workers().pop());
        let program = std::fs::read_link(format!("/proc/{worker}/exe")).unwrap();
        assert_eq!(program.file_name().unwrap(), "jstorm");
        let jdk = supervisor.jdk.home.display().to_string();
        wait_until("the worker to load its host's JVM", || {
            std::fs::read_to_string(format!("/proc/{worker}/maps")).unwrap().contains(&jdk)
        });
    }
    run.finish_and_check(cluster, true);
    assert_eq!(run.total("emitted"), SENTENCES as u64);
    wait_until_nothing_is_left(cluster, topology["id"].as_str().unwrap());
}

/// Logs and the backup assignment, which goes by name, may stay.
pub fn wait_until_nothing_is_left(cluster: &Cluster, id: &str) {
    let nodes = || cluster.nimbuses.iter().chain(&cluster.supervisors);
    wait_until("only the daemons to run", || {
        cluster.sandbox().processes().len() == nodes().count()
    });
    wait_until("the topology's nodes to go", || {
        !cluster.zookeeper.paths().iter().any(|path| path.contains(id))
    });
    wait_until("the topology's files to go", || {
        let folders =
            ["blobs", "workers", "nimbus/inbox", "supervisor/stormdist", "supervisor/tmp"];
        let mut folders = nodes().flat_map(|node| folders.map(|name| node.local_dir().join(name)));
        folders.all(|folder| files_under(&folder).is_empty())
    });
}

#[test]
fn a_killed_worker_is_launched_again_and_words_flow_again() {
    let cluster = Cluster::builder().start();
    let reports = Reports::new(cluster.sandbox(), "rhyme");
    let arguments = ["rhyme", "workers=2", &format!("out={}", reports.folder.display())];
    cluster.submit(&WordCount::jar(), WordCount::CLASS, &arguments).ok();
    wait_until("the first ack", || reports.total("acked") > 0 && cluster.workers().len() == 2);

    // One of the two holds the spout, so both cases are met.
    for victim in cluster.workers() {
        signal(victim, Signal::SIGKILL);
        wait_until("a new worker", || !is_running(victim) && cluster.workers().len() == 2);
        // A new spout counts from zero.
        let mut lowest = u64::MAX;
        wait_until("acks to flow again", || {
            let now = reports.total("acked");
            lowest = lowest.min(now);
            now >= lowest + 10
        });
    }
    wait_until("the cause to be shown", || {
        let shown = cluster.jstorm(&["list", "--table", "rhyme"]).ok();
        shown.contains("SIGKILL") || shown.contains("signal 9")
    });
}
