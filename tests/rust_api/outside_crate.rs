//! A crate that depends on this repository by git URL, run locally and on a real cluster.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use jstorm_testkit::{
    Cluster, Daemon, Role, Sandbox, Signal, cached, files_under, repository, run, signal, wait_for,
    wait_until,
};

/// Built against a snapshot of the work tree, since that is what is being tested.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = cached("outside-crate", b"", |_| {});
    let snapshot = home.join("jstorm.git");
    run(Command::new("git").args(["init", "--quiet", "--bare"]).arg(&snapshot)).ok();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", &snapshot)
            .env("GIT_WORK_TREE", repository())
            .env_remove("GIT_INDEX_FILE");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
            "-c",
            "commit.gpgsign=false",
        ]);
        run(git.current_dir(repository()).args(arguments))
    };
    git(&["add", "--all"]).ok();
    // Fails when nothing has changed.
    let _ = git(&["commit", "--quiet", "--no-verify", "--message", "Snapshot"]);
    let manifest = format!(
        r#"package = {{ name = "outside", version = "0.1.0", edition = "2024" }}
        bin = [{{ name = "outside", path = "main.rs" }}]
        workspace = {{}}
        profile.dev.debug = false
        [dependencies]
        jstorm = {{ git = "file://{}", rev = "{}", default-features = false, features = ["local"] }}"#,
        snapshot.display(),
        git(&["rev-parse", "HEAD"]).ok().trim()
    );
    fs::write(home.join("Cargo.toml"), manifest).unwrap();
    fs::write(home.join("main.rs"), include_str!("outside/main.rs")).unwrap();
    // With the same versions and target folder, most dependencies are built already.
    fs::copy(repository().join("Cargo.lock"), home.join("Cargo.lock")).unwrap();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    run(Command::new(env!("CARGO"))
        .arg("build")
        .arg("--target-dir")
        .arg(target)
        .current_dir(&home))
    .ok();
    target.join("debug/outside")
});

fn folder_in(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.write(&format!("{name}/shipped/prefix"), "stored-");
    sandbox.dir(name)
}

/// The numbers in the files that end in `suffix`.
fn stored(folder: &Path, suffix: &str) -> BTreeSet<u64> {
    let files = files_under(folder)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == suffix));
    let text: String = files.map(|file| fs::read_to_string(file).unwrap()).collect();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.parse().ok()
}

#[test]
fn it_runs_locally_to_the_end_or_to_ctrl_c_and_leaves_no_files() {
    let sandbox = Sandbox::new();
    let (folder, scratch) = (folder_in(&sandbox, "numbers"), sandbox.dir("tmp"));
    let mut command = sandbox.command(&*PROGRAM);
    command.arg(&folder).env("TMPDIR", &scratch).env("PATH", "/nonexistent");

    let mut endless = Daemon::start(&mut command, &sandbox.path().join("endless.out"));
    endless.wait_until("numbers to flow", |_| number_in(&folder.join("offset")) > Some(0));
    assert_eq!(endless.stop(Signal::SIGINT).code(), Some(130));

    fs::write(folder.join("stop"), "").unwrap();
    let outcome = run(&mut command);
    assert_eq!(
        (outcome.status.code(), outcome.stderr.lines().count()),
        (Some(0), 1),
        "{outcome:?}"
    );
    assert!(outcome.stderr.starts_with("The web UI is at http://127.0.0.1:"), "{outcome:?}");
    assert_eq!(stored(&folder, "none"), (0..number_in(&folder.join("total")).unwrap()).collect());
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
}

#[test]
fn on_two_supervisors_without_java_it_loses_nothing_when_either_worker_is_killed() {
    let program = PROGRAM.to_str().unwrap();
    let builder =
        Cluster::builder().supervisors(0).slots(1).conf("storm.java.home", "/nonexistent");
    let mut cluster = builder.start();
    let _supervisors = [(); 2].map(|()| {
        let index = cluster.add(Role::Supervisor, cluster.flavor);
        let node = &cluster.supervisors[index];
        let mut command = node.command();
        Daemon::start(
            command.env("PATH", "/nonexistent").env_remove("JAVA_HOME"),
            &node.home.join("supervisor.out"),
        )
    });
    wait_until("two supervisors", || {
        cluster.zookeeper.paths().iter().filter(|path| path.contains("/supervisors/")).count() == 2
    });
    let folder = folder_in(cluster.sandbox(), "numbers");
    let folder_name = folder.to_str().unwrap();

    let refusal = cluster.jstorm(&["submit", program, folder_name, "miswired"]).failed();
    assert!(
        refusal.contains(r#"unknown field "numbr""#) && refusal.contains(r#"mean "number"?"#),
        "{refusal}"
    );
    assert!(
        cluster.jstorm(&["submit", "/bin/true"]).failed().contains("without calling Topology::run")
    );
    assert!(
        cluster
            .jstorm(&["submit", "missing"])
            .failed()
            .contains("give the path of a built program")
    );

    let output =
        cluster.jstorm(&["submit", "--wait", "-c", "suffix=txt", program, folder_name]).ok();
    assert!(output.contains("outside is flowing"), "{output}");
    let flow_on = || {
        let offset = || number_in(&folder.join("offset")).unwrap_or(0);
        let before = offset();
        wait_until("more numbers to be acked", || offset() > before + 100);
    };
    for node in &cluster.supervisors {
        flow_on();
        let worker = wait_for("a worker", || node.workers().pop());
        assert!(!fs::read_to_string(format!("/proc/{worker}/maps")).unwrap().contains("libjvm"));
        signal(worker, Signal::SIGKILL);
        wait_until("its successor", || node.workers().iter().any(|&pid| pid != worker));
    }
    flow_on();
    cluster.jstorm(&["rebalance", "outside", "-w", "0", "-e", "share=2"]).ok();
    wait_until("both spout tasks to take a half", || {
        ["share-0-of-2", "share-1-of-2"].iter().all(|share| folder.join(share).exists())
    });
    flow_on();
    fs::write(folder.join("stop"), "").unwrap();
    let total = wait_for("every number to be acked", || number_in(&folder.join("total")));
    assert_eq!(stored(&folder, "txt"), (0..total).collect());
    cluster.kill("outside");
    wait_until("the workers to end", || cluster.workers().is_empty());

    let folder = folder_in(cluster.sandbox(), "again");
    fs::write(folder.join("stop"), "").unwrap();
    run(cluster.client(&PROGRAM).arg(&folder).arg("itself")).ok();
    wait_until("the program that submitted itself to finish", || folder.join("total").exists());
    assert_eq!(stored(&folder, "none"), (0..100).collect());
    cluster.kill("outside");

    // A script that describes the topology, but ships a program for another machine or one that
    // lacks a library.
    let mut foreign = fs::read(program).unwrap();
    let needed = foreign.windows(9).position(|name| name == b"libc.so.6").unwrap();
    let mut unlinkable = foreign.clone();
    unlinkable[needed + 3] = b'q';
    const SPARC: [u8; 2] = [43, 0];
    foreign[18..20].copy_from_slice(&SPARC);
    for (bytes, expected) in [(foreign, "build it for"), (unlinkable, "libq.so.6")] {
        let shipped = cluster.sandbox().write("unfit", bytes);
        let script = format!(
            "#!/bin/sh\n\"$@\" && sed -i 's|{program}|{shipped}|' \"$JSTORM_SUBMIT_DESCRIPTION\"\n"
        );
        let script = cluster.sandbox().write("swap.sh", script);
        let arguments = ["submit", "--wait", "/bin/sh", &script, program, folder_name];
        let refusal = cluster.jstorm(&arguments).failed();
        assert!(refusal.contains(expected), "{refusal}");
        cluster.kill("outside");
    }
}
