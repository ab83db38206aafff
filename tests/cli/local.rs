//! `jstorm local`.

use jstorm_testkit::{Cluster, Daemon, Signal, WordCount, files_under, wait_until};

use crate::assert_contains;

#[test]
fn local_runs_a_jar_with_its_output_on_the_terminal_and_stops_on_ctrl_c() {
    // Only its home and its free ports are used: `local` brings a ZooKeeper of its own.
    let client =
        Cluster::builder().nimbuses(0).supervisors(0).conf("nimbus.thrift.port", 0).prepare();
    let (sandbox, jar) = (client.sandbox(), WordCount::jar());
    let temporary = sandbox.dir("tmp");
    let mut command = client.client(&sandbox.binary());
    command.env("TMPDIR", &temporary).arg("local").arg(jar).args([WordCount::CLASS, "rhyme"]);
    let mut local = Daemon::start(&mut command, &sandbox.path().join("local.out"));
    local.wait_for_output("Finished submitting topology: rhyme");
    local.wait_for_output(", words ");
    wait_until("every task to run", || {
        let tasks = &client.jstorm(&["list", "rhyme"]).json()["tasks"];
        tasks.as_array().unwrap().iter().all(|task| task["status"] == "ACTIVE")
    });
    let sockets = listening_addresses(sandbox.processes().iter().map(|(pid, _)| *pid));
    assert!(sockets.len() >= 5, "ZooKeeper, nimbus, DRPC twice and a worker: {sockets:?}");
    assert!(sockets.iter().all(|address| address.contains("0100007F:")), "{sockets:?}");

    assert!(local.stop(Signal::SIGINT).success());
    assert_contains(&local.output(), &["closed 1"]);
    assert_eq!(sandbox.processes(), []);
    assert_eq!(files_under(&temporary), [""; 0].map(std::path::PathBuf::from));
}

/// In the kernel's notation, where 127.0.0.1 is `0100007F`.
fn listening_addresses(pids: impl Iterator<Item = u32>) -> Vec<String> {
    const LISTENING: &str = "0A";
    let descriptors = pids.flat_map(|pid| files_under(format!("/proc/{pid}/fd").as_ref()));
    let owned: Vec<_> = descriptors.filter_map(|link| std::fs::read_link(link).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/net/{name}")));
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|row| row[3] == LISTENING && owned.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].to_owned())
        .collect()
}
