//! The rules of the local directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use jstorm_common::conf::Conf;
use jstorm_common::java_serial::ToJava;
use jstorm_common::launch::Launch;
use jstorm_common::local::{LocalDir, LocalState, PidFile, TopologyDir, files};
use jstorm_testkit::{Sandbox, wait_for};

#[test]
fn local_state_keeps_four_versions_and_skips_unfinished_ones() -> Result<()> {
    let sandbox = Sandbox::new();
    let state = LocalState::volatile(sandbox.path().join("state"));
    assert_eq!(state.get::<i32>("n")?, None);
    for number in 0..10 {
        state.write(&[("n".into(), number.to_java())].into())?;
    }
    assert_eq!(files::names(&sandbox.dir("state"))?.len(), 8);
    sandbox.write("state/9000000000002", "not marked");
    sandbox.write("state/9000000000001", "");
    sandbox.write("state/9000000000001.version", "");
    assert_eq!(state.get("n")?, Some(9));

    sandbox.write("state/9000000000001", "damaged");
    assert!(state.get::<i32>("n").unwrap_err().to_string().contains("state/9000000000001:"));
    state.write(&[("n".into(), 10.to_java())].into())?;
    assert_eq!(state.get("n")?, Some(10), "a version from the future must be overtaken");
    Ok(())
}

#[test]
fn a_second_daemon_is_refused_and_a_stale_pid_is_only_forgotten() -> Result<()> {
    let sandbox = Sandbox::new();
    let pids = sandbox.dir("pids");
    let mut bystander = sandbox.command("sleep").arg("600").spawn()?;
    sandbox.write(&format!("pids/{}", bystander.id()), "");
    let first = PidFile::acquire(&pids)?;
    assert_eq!(files::numbers::<u32>(&pids)?, [std::process::id()]);
    assert_eq!(bystander.try_wait()?, None);

    let refusal = PidFile::acquire(&pids).unwrap_err().to_string();
    assert!(refusal.contains(&format!("pid {}", std::process::id())), "{refusal}");
    drop(first);
    assert!(files::names(&pids)?.is_empty());
    // Another test's fork can share the lock until it executes its program.
    wait_for("the lock to be free", || PidFile::acquire(&pids).ok());
    bystander.kill()?;
    bystander.wait()?;
    Ok(())
}

#[test]
fn the_launch_file_is_private_and_tolerates_additions_but_not_a_newer_version() -> Result<()> {
    let sandbox = Sandbox::new();
    let launch = Launch {
        version: Launch::VERSION,
        topology_id: "t-1-2".into(),
        supervisor_id: "s".into(),
        worker_id: "w".into(),
        port: 6800,
        host: "127.0.0.1".into(),
        local_dir: sandbox.path().into(),
        log_dir: sandbox.dir("logs"),
        home: None,
        conf: Conf::new().with("int", 1).with("long", 1_i64),
    };
    let _claim = LocalDir::new(sandbox.path()).worker("w").claim()?;
    assert!(launch.worker_dir().claim().is_err());
    let path = launch.write()?;
    assert_eq!(fs::metadata(&path)?.permissions().mode() & 0o777, 0o600);
    fs::write(&path, fs::read_to_string(&path)?.replacen('{', r#"{"later": [1],"#, 1))?;
    assert_eq!(Launch::read(&path)?, launch);
    fs::write(&path, r#"{"version": 99}"#)?;
    assert!(Launch::read(&path).unwrap_err().to_string().contains("rebuild the topology"));
    Ok(())
}

#[test]
fn a_library_name_cannot_leave_the_folder() {
    for name in ["../x.jar", "/x.jar", "..", ""] {
        assert!(
            TopologyDir::lib_names(&Conf::new().with("topology.lib.name", vec![name])).is_err()
        );
    }
}
