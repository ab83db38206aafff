//! The manual's list of settings, against the code.

use std::collections::BTreeSet;
use std::fs;

use jstorm_testkit::{Conf, files_under, repository};

const SOURCES: [&str; 7] = [
    "bin/src",
    "common/src",
    "common/http/src",
    "nimbus/src",
    "supervisor/src",
    "worker/src",
    "worker/java/src",
];
/// `check` names stock's keys in order to say that they do nothing.
const SKIPPED: [&str; 3] = ["/cli/check/", "/java_serial/", "tests.rs"];
/// How the other dotted names start or end: files, cgroups' and Java's own names.
const OTHER_STARTS: [&str; 11] = [
    "cgroup.",
    "cpu.",
    "memory.",
    "generation.",
    "sun.",
    "util.",
    "java.home",
    "java.version",
    "java.specification",
    "home.arpa",
    "http.token",
];
const FILE_ENDINGS: [&str; 13] = [
    ".xml", ".yaml", ".html", ".json", ".jsonl", ".pid", ".log", ".out", ".cfg", ".policy", ".ser",
    ".jar", ".txt",
];
/// Written for others to read, or variables, or parts of the local directory.
const NOT_READ: [&str; 13] = [
    "container.nimbus.heartbeat",
    "container.supervisor.heartbeat",
    "jstorm.on.yarn",
    "local.supervisor.id",
    "nimbus.differ.count.zk",
    "nimbus.heartbeat",
    "nimbus.native",
    "storm.zookeeper.retry.times",
    "supervisor.heartbeat",
    "supervisor.native.java",
    "supervisor.native.launch.version",
    "transactional.zookeeper.port",
    "transactional.zookeeper.servers",
];
/// The code puts these together from parts, or a script reads them.
const COMPOSED: [&str; 9] = [
    "nimbus.host",
    "nimbus.host.start.supervisor",
    "nimbus.hostname",
    "nimbus.use.ip",
    "supervisor.hostname",
    "supervisor.use.ip",
    "storm.machine.resource.error.check.dir",
    "storm.machine.resource.panic.check.dir",
    "storm.machine.resource.warning.check.dir",
];

fn is_key(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    name.contains('.')
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.split('.').all(is_word)
        && !OTHER_STARTS.iter().any(|start| name.starts_with(start))
        && !FILE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        && !NOT_READ.contains(&name)
}

/// Every string in the product's code that looks like a key.
fn keys_in_code() -> BTreeSet<String> {
    let mut keys = BTreeSet::from(COMPOSED.map(String::from));
    for file in SOURCES.iter().flat_map(|folder| files_under(&repository().join(folder))) {
        let path = file.to_string_lossy();
        let is_code = path.ends_with(".rs") || path.ends_with(".java");
        if is_code && !SKIPPED.iter().any(|part| path.contains(part)) {
            let text = fs::read_to_string(&file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = product.lines().filter(|line| !line.trim_start().starts_with(['/', '*']));
            let quoted = code.flat_map(|line| line.split('"').skip(1).step_by(2));
            keys.extend(quoted.filter(|name| is_key(name)).map(String::from));
        }
    }
    keys
}

#[test]
fn the_manual_lists_exactly_the_keys_that_the_code_reads_with_their_defaults() {
    let page = include_str!("../../docs/configuration.md");
    let rows = page.split("\n## Every key\n").nth(1).unwrap().lines();
    let rows = rows.filter(|line| line.starts_with("| `"));
    let (defaults, mut listed) = (Conf::defaults(), BTreeSet::new());
    for row in rows {
        let cells: Vec<_> = row.split('|').collect();
        for key in cells[1].split('`').skip(1).step_by(2) {
            assert!(listed.insert(key.to_owned()), "{key} is listed twice");
            if let Some(default) = defaults.get(key) {
                assert!(cells[2].contains(&default.to_string()), "{key} defaults to {default}");
            }
        }
    }
    let read = keys_in_code();
    let unlisted = Vec::from_iter(read.difference(&listed));
    assert!(unlisted.is_empty(), "docs/configuration.md lacks {unlisted:?}");
    let unread = Vec::from_iter(listed.difference(&read));
    assert!(unread.is_empty(), "nothing reads {unread:?}");
}
