//! `nimbus`, `supervisor` and `drpc` as processes.

use jstorm_testkit::{Cluster, Signal, run};

use crate::assert_contains;

#[test]
fn daemons_log_to_their_files_refuse_a_twin_and_exit_cleanly_on_a_signal() {
    let mut cluster = Cluster::builder().drpc().start();
    for node in cluster.drpc.iter_mut().chain(&mut cluster.supervisors).chain(&mut cluster.nimbuses)
    {
        let verb = node.role.verb();
        assert_contains(&run(&mut node.command()).failed(), &["[ERROR "]);
        assert!(node.daemon().stop(Signal::SIGTERM).success(), "{verb}");
        let log = std::fs::read_to_string(node.log_dir().join(format!("{verb}.log"))).unwrap();
        assert_contains(&log, &[&format!("starts {verb} with "), &format!("{verb} has stopped")]);
    }
    let is_ephemeral =
        |path: &String| path.ends_with("nimbus_master") || path.contains("/supervisors/");
    assert_eq!(cluster.zookeeper.paths().into_iter().find(is_ephemeral), None);
}
