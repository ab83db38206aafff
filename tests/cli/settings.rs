//! The verbs that need no cluster.

use jstorm_testkit::{Cluster, Daemon, Sandbox, Signal, files_under, run, topology_jar};

use crate::assert_contains;

#[test]
fn localconfvalue_follows_the_layers() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/conf/storm.yaml",
        " storm.local.dir: \"%JSTORM_HOME%/data\"\n a: [1, {b: 0.5}]\n",
    );
    sandbox.write("etc/storm.yaml", "\u{feff}a: from-conf-dir\r\n");
    let other = sandbox.write("other.yaml", "a: from-flag\n");
    let home = sandbox.dir("home");
    let jstorm = || {
        let mut command = sandbox.command(sandbox.binary());
        command.env("JSTORM_HOME", &home);
        command
    };
    let value = |arguments: &[&str]| run(jstorm().args(arguments)).ok();

    assert_eq!(value(&["localconfvalue", "a"]), "a: [1, {b=0.5}]\n");
    assert_eq!(value(&["remoteconfvalue", "drpc.port"]), "drpc.port: 4772\n");
    assert_eq!(value(&["localconfvalue", "no.such.key"]), "no.such.key: null\n");
    let local_dir = format!("storm.local.dir: {}/data\n", home.display());
    assert_eq!(value(&["localconfvalue", "storm.local.dir"]), local_dir);
    assert_eq!(value(&["localconfvalue", "a", "--config", &other]), "a: from-flag\n");
    assert_eq!(value(&["-c", "a=[\"x\", 2]", "localconfvalue", "a"]), "a: [x, 2]\n");
    let from_conf_dir = run(jstorm().env("JSTORM_CONF_DIR", "etc").args(["localconfvalue", "a"]));
    assert_eq!(from_conf_dir.ok(), "a: from-conf-dir\n");
    assert_contains(
        &run(jstorm().args(["list", "--config", "absent.yaml"])).failed(),
        &["absent.yaml"],
    );
}

#[test]
fn our_defaults_are_those_of_the_released_jar() {
    let cluster = Cluster::builder().prepare();
    let jars = jstorm_testkit::release::jars();
    let core = jars.iter().find(|jar| jar.to_string_lossy().contains("jstorm-core")).unwrap();
    run(cluster.sandbox().command("jar").arg("xf").arg(core).arg("defaults.yaml")).ok();
    let stock =
        jstorm_common::conf::Document::read(&cluster.sandbox().path().join("defaults.yaml"));
    let (stock, ours) = (stock.unwrap().conf, jstorm_testkit::Conf::defaults());
    let differing = stock
        .iter()
        .filter(|(key, value)| ours.as_map().get(*key).is_some_and(|our| our != *value));
    // Stock's file has a stray period in the first: `false.`
    let expected = ["java.sandbox.enable", "storm.zookeeper.root"];
    assert_eq!(differing.map(|(key, _)| key).collect::<Vec<_>>(), expected);

    let only_in_jar = cluster.jstorm(&["localconfvalue", "topology.stats.sample.rate"]).ok();
    assert_eq!(only_in_jar, "topology.stats.sample.rate: 0.05\n");
}

#[test]
fn classpath_honours_the_jar_flags() {
    let cluster = Cluster::builder().prepare();
    let path = cluster
        .jstorm(&["classpath", "--exclude-jars", "netty,clojure", "--include-jars", "/x/a.jar"])
        .ok();
    let names: Vec<_> = path.trim().split(':').map(|jar| jar.rsplit('/').next().unwrap()).collect();
    assert_eq!(
        (names[0], names[names.len() - 1], names.len()),
        ("jstorm-core-2.2.1.jar", "a.jar", 8)
    );
}

#[test]
fn help_and_mistakes_have_stocks_exit_statuses() {
    let sandbox = Sandbox::new();
    let jstorm = |arguments: &[&str]| run(sandbox.command(sandbox.binary()).args(arguments));
    assert_contains(&jstorm(&["help"]).ok(), &["update_topology", "gray_upgrade", "zktool"]);
    assert_eq!(jstorm(&["help", "kill"]).ok(), jstorm(&["kill", "help"]).ok());
    for unknown in [&["frobnicate"][..], &[]] {
        assert_eq!(jstorm(unknown).status.code(), Some(255));
    }
    for wrong in
        [&["rebalance"][..], &["blobstore"], &["update_topology", "a"], &["blacklist", "ad", "h"]]
    {
        assert_eq!(jstorm(wrong).status.code(), Some(1), "{wrong:?}");
    }
    let text = sandbox.write("text.jar", "not a zip");
    assert_contains(&jstorm(&["jar", &text, "Main"]).failed(), &["text.jar is not a jar"]);
}

#[test]
fn jar_runs_a_class_that_needs_no_cluster_and_ends_it_on_a_signal() {
    let cluster = Cluster::builder().prepare();
    let (sandbox, jar) = (cluster.sandbox(), topology_jar("tests/cli/java"));
    let ended = cluster.submit(&jar, "Echo", &["7", "two words", "--help"]);
    assert_eq!((ended.status.code(), ended.stderr.as_str()), (Some(7), "no line break"));
    assert_eq!(ended.stdout, "7|two words|--help\n");
    let thrown = cluster.submit(&jar, "Echo", &["seven"]).failed();
    assert_contains(&thrown, &["NumberFormatException", "\tat Echo.main"]);

    let temporary = sandbox.dir("tmp");
    let mut command = cluster.client(&sandbox.binary());
    command.env("TMPDIR", &temporary).arg("jar").arg(&jar).args(["Echo", "forever"]);
    let mut jstorm = Daemon::start(&mut command, &sandbox.path().join("jar.out"));
    jstorm.wait_for_output("forever");
    assert_eq!(jstorm.stop(Signal::SIGTERM).code(), Some(143));
    assert!(sandbox.processes().is_empty() && files_under(&temporary).is_empty());
}
