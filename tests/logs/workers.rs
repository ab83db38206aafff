//! Following a worker: its logs, its threads and its timeline.

use std::fs::File;
use std::io::Write;

use jstorm_testkit::{
    Cluster, Daemon, Node, Role, Signal, WordCount, signal, wait_for, wait_until,
};

use crate::rig::{get, json, supervisor_id, texts};

const JSTAT_COLUMNS: &str = "S0C S1C S0U S1U EC EU OC OU MC MU CCSC CCSU YGC YGCT FGC FGCT GCT";

/// A topology whose worker has no JVM, and logs what is written to the returned file.
pub fn submit_talker(cluster: &Cluster) -> File {
    let sandbox = cluster.sandbox();
    let script = sandbox.write("say", "");
    sandbox.write("talker/talker.py", include_str!("talker.py"));
    let yaml = format!(
        "name: talk\nconfig:\n  say: {script}\nspouts:\n  - id: talker\n    \
         command: python3 talker.py\n    fields: [word]\n"
    );
    cluster.jstorm(&["submit", "--wait", &sandbox.write("talker/topology.yaml", yaml)]).ok();
    File::options().append(true).open(script).unwrap()
}

fn port_of(nimbus: &Node, topology: &str) -> u64 {
    json(nimbus, &format!("/api/v1/topologies/{topology}"))["workers"][0]["port"].as_u64().unwrap()
}

/// Oldest first, each as its kind and its text.
fn timeline(node: &Node) -> Vec<String> {
    let events = json(node, "/api/v1/timeline")["events"].take();
    let kinds = events.as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap());
    kinds.zip(texts(&events)).rev().map(|(kind, text)| format!("{kind}: {text}")).collect()
}

#[track_caller]
fn wait_for_story(node: &Node, story: &[&str]) {
    for told in 1..=story.len() {
        wait_until(story[told - 1], || {
            let mut events = timeline(node).into_iter();
            story[..told].iter().all(|part| events.any(|event| event.contains(part)))
        });
    }
}

#[test]
fn an_operator_follows_a_worker_through_its_death_and_a_failover() {
    let mut cluster = Cluster::builder().nimbuses(2).start();
    let mut script = submit_talker(&cluster);
    writeln!(script, "one \x1b[2J<b> api.key=hunter2").unwrap();
    let mut follow = cluster.client(&cluster.sandbox().binary());
    follow.args(["logs", "talk", "-f"]);
    let mut follower = Daemon::start(&mut follow, &cluster.sandbox().path().join("followed"));
    follower.wait_for_output(r"one \u{1b}[2J<b> api.key=*******");
    writeln!(script, "second line").unwrap();
    follower.wait_for_output("second line");

    let (nimbus, id) = (&cluster.nimbuses[0], supervisor_id(&cluster.supervisors[0]));
    let port = port_of(nimbus, "talk");
    let output = cluster.supervisors[0].log_dir().join(format!("talk/talk-worker-{port}.log.out"));
    writeln!(File::options().append(true).open(output).unwrap(), "raw \x1b]0;title\x07").unwrap();
    follower.wait_for_output(&format!(r":{port} out | raw \u{{1b}}]0;title\u{{7}}"));
    let top = wait_for("a rate", || {
        let top = cluster.jstorm(&["top", "talk"]).ok();
        let row = top.lines().find(|line| line.starts_with("talker"))?;
        (row.split_whitespace().nth(4)?.parse::<f64>().ok()? > 0.0).then_some(top)
    });
    assert!(top.starts_with("talk is active") && top.contains(&format!(":{port} ")), "{top}");
    assert!(cluster.jstorm(&["top", "absent"]).failed().contains("absent"));
    assert!(cluster.jstorm(&["logs", "absent"]).failed().contains("no logs of absent"));

    let dump = get(nimbus, &format!("/api/v1/threads?supervisor={id}&port={port}")).text();
    assert!(dump.contains("at jstorm_worker::multilang::") && dump.contains("CPU TIME"), "{dump}");
    assert!(get(nimbus, "/api/v1/threads").text().contains("CPU TIME"));

    signal(cluster.workers()[0], Signal::SIGKILL);
    let mut story = vec![
        "leadership: ",
        "submitted: started talk-",
        "worker_died: the worker of talk-",
        "is launched again",
    ];
    wait_for_story(&cluster.nimbuses[1], &story);
    assert!(timeline(nimbus).iter().any(|event| event.ends_with("was ended by SIGKILL")));

    cluster.nimbuses[0].stop(Signal::SIGTERM);
    story.push("leadership: ");
    wait_for_story(&cluster.nimbuses[1], &story);
    writeln!(script, "after the failover").unwrap();
    follower.wait_for_output("after the failover");
    assert!(!follower.output().contains('\x1b'));
    cluster.kill("talk");
    wait_until("the worker to end", || cluster.workers().is_empty());
    let last = cluster.jstorm(&["logs", "talk", "-n", "1000"]).ok();
    assert!(last.contains("second line") && last.contains(&format!(":{port} | ")), "{last}");

    cluster.supervisors[0].stop(Signal::SIGTERM);
    story.extend(["status: removed talk-", "supervisor_left: "]);
    wait_for_story(&cluster.nimbuses[1], &story);
    let before = timeline(&cluster.nimbuses[1]);
    cluster.nimbuses[1].stop(Signal::SIGKILL);
    cluster.start(Role::Nimbus, 1);
    assert_eq!(timeline(&cluster.nimbuses[1])[..before.len()], before);
}

#[test]
fn java_workers_of_either_runtime_dump_their_threads_on_a_host_without_jdk_tools() {
    let mut cluster = Cluster::builder().prepare();
    cluster.zookeeper.resume();
    cluster.start(Role::Nimbus, 0);
    let mut command = cluster.supervisors[0].command();
    let output = cluster.sandbox().path().join("supervisor.out");
    let mut daemon = Daemon::start(command.env("PATH", "/nonexistent"), &output);
    daemon.wait_for_output("is up on");

    let jar = WordCount::jar();
    std::thread::scope(|scope| {
        for (runtime, frame) in
            [("native", "jstorm.bridge."), ("jstorm", "com.alibaba.jstorm.task.")]
        {
            let (cluster, jar) = (&cluster, &jar);
            scope.spawn(move || {
                let (nimbus, supervisor) = (&cluster.nimbuses[0], &cluster.supervisors[0]);
                let option = format!("topology.worker.runtime={runtime}");
                cluster.submit(jar, WordCount::CLASS, &[runtime, "-c", &option]).ok();
                let (id, port) = (supervisor_id(supervisor), port_of(nimbus, runtime));
                wait_until("a task's stack", || {
                    let path = format!("/api/v1/threads?supervisor={id}&port={port}");
                    get(nimbus, &path).text().contains(&format!("at {frame}"))
                });
                let ask =
                    |cmd| get(supervisor, &format!("/logview?cmd={cmd}&workerPort={port}")).text();
                let (dump, figures) = (ask("jstack"), ask("jstat"));
                assert!(dump.contains(&format!("WorkerPort:{port}, pid:")), "{dump}");
                assert!(dump.contains("Full thread dump"), "{dump}");
                let rows: Vec<Vec<_>> =
                    figures.lines().skip(3).map(|row| row.split_whitespace().collect()).collect();
                assert_eq!(rows[0].join(" "), JSTAT_COLUMNS);
                assert!(rows[1][4].parse::<f64>().unwrap() > 0.0, "{figures}");
            });
        }
    });
    let events = timeline(&cluster.nimbuses[0]);
    assert!(!events.iter().any(|event| event.starts_with("worker_died")), "{events:#?}");
}
