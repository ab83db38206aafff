//! What it takes to run stock's daemons in a test.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use jstorm_common::conf::Conf;

use crate::{Node, QUICK_JVM, Role, class_path, preload_library};

/// What a stock nimbus logs once it acts as the leader.
pub(crate) const LEADING: &str = "Successfully init Monitor thread";

/// Stock polls where we watch, so its timers decide how long a test takes.
pub(crate) fn quick_timers() -> Conf {
    Conf::new()
        .with("supervisor.monitor.frequency.secs", 1)
        .with("supervisor.heartbeat.frequency.secs", 5)
        .with("nimbus.monitor.freq.secs", 2)
        .with("task.refresh.poll.secs", 1)
        .with("task.heartbeat.frequency.secs", 1)
        .with("process.launcher.enable", false)
}

/// Adds what a stock daemon expects in its home. A supervisor replaces `conf/storm.yaml` with
/// the leader's, so that file is a decoy and the live one is in another folder.
pub(crate) fn furnish_home(home: &Path) {
    let logback = include_str!("../assets/jstorm.logback.xml");
    fs::write(home.join("conf/jstorm.logback.xml"), logback).unwrap();
    fs::write(home.join("conf/storm.yaml"), "cluster.name: default\n").unwrap();
}

pub(crate) fn daemon_command(node: &Node) -> Command {
    let Node { role, host, home, jdk, sandbox, .. } = node;
    let class = match role {
        Role::Nimbus => "com.alibaba.jstorm.daemon.nimbus.NimbusServer",
        Role::Supervisor => "com.alibaba.jstorm.daemon.supervisor.Supervisor",
        Role::Drpc => "com.alibaba.jstorm.drpc.Drpc",
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let path = std::iter::once(jdk.home.join("bin")).chain(env::split_paths(&path));
    let jars = class_path(&[node.conf_dir(), home.join("*"), home.join("lib/*")]);
    let home = home.display();
    let mut java = sandbox.command(jdk.java());
    // Workers inherit all of these. Stock gives them flags that newer JDKs refuse.
    java.env("PATH", env::join_paths(path).unwrap())
        .env("LD_PRELOAD", preload_library(include_str!("../assets/loopback_host.rs")))
        .env("JSTORM_TEST_HOST", host)
        .env(
            "JAVA_TOOL_OPTIONS",
            "-XX:+IgnoreUnrecognizedVMOptions -Djava.net.preferIPv4Stack=true",
        );
    java.args(QUICK_JVM.split(' '))
        .arg("-Xmx512m")
        .arg(format!("-Djstorm.home={home}"))
        .arg(format!("-Djstorm.log.dir={home}/logs"))
        .arg(format!("-Dlogfile.name={}.log", role.verb()))
        .arg(format!("-Dlogback.configurationFile={home}/conf/jstorm.logback.xml"))
        .arg("-cp")
        .arg(jars)
        .arg(class);
    java
}
