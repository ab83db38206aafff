//! `examples/python-pipeline`, on a cluster and on a machine without Java.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use jstorm_testkit::{Daemon, Sandbox, Signal, repository, run, wait_until};

use crate::fixture::{Run, packages, shared_cluster};

const SAMPLE_TOTALS: [&str; 3] = [
    ": / requests=2 errors=0 bytes=5120",
    ": /search requests=2 errors=0 bytes=3072",
    ": /checkout requests=2 errors=1 bytes=891",
];

/// A copy of the example, as it is after its `pip install`.
fn installed_example(sandbox: &Sandbox) -> PathBuf {
    let folder = sandbox.dir("example");
    let copy = |from: PathBuf, to: PathBuf| {
        run(Command::new("cp").arg("-R").arg(from.join(".")).arg(to)).ok()
    };
    copy(repository().join("examples/python-pipeline"), folder.clone());
    copy(packages(), folder.join("packages"));
    folder
}

#[test]
fn the_example_follows_a_growing_log_on_a_cluster() {
    let cluster = shared_cluster();
    let folder = installed_example(cluster.sandbox());
    let log = folder.join("sample-requests.txt");
    let _run = Run::new(&cluster, "page-totals");
    let (setting, file) = (format!("log.path={}", log.display()), folder.join("topology.yaml"));
    cluster.jstorm(&["-c", &setting, "submit", "--wait", file.to_str().unwrap()]).ok();
    let await_totals =
        |totals: &str| wait_until(totals, || cluster.supervisors[0].logs().contains(totals));
    SAMPLE_TOTALS.into_iter().for_each(await_totals);

    let more = fs::read_to_string(&log).unwrap().repeat(999);
    OpenOptions::new().append(true).open(&log).unwrap().write_all(more.as_bytes()).unwrap();
    await_totals(": /checkout requests=2000 errors=1000 bytes=891000");
}

#[test]
fn the_example_runs_locally_with_only_python_on_the_path() {
    let sandbox = Sandbox::new();
    let python =
        run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])).ok();
    symlink(python.trim(), sandbox.dir("path").join("python3")).unwrap();
    let mut local = sandbox.command(sandbox.binary());
    local.env("PATH", sandbox.dir("path")).env_remove("JAVA_HOME");
    local.args(["local", "topology.yaml"]).current_dir(installed_example(&sandbox));

    let mut local = Daemon::start(&mut local, &sandbox.path().join("local.out"));
    SAMPLE_TOTALS.into_iter().for_each(|totals| local.wait_for_output(totals));
    assert!(local.stop(Signal::SIGINT).success(), "{}", local.output());
    wait_until("every child to end", || sandbox.processes().is_empty());
}
