//! Our verbs print what the released client prints, asked of the same nimbus.

use jstorm_testkit::{Cluster, Role, Signal, WordCount, run, topology_jar, wait_until};
use serde_json::Value;

#[test]
fn results_equal_those_of_the_released_commands() {
    let mut cluster = Cluster::builder().start();
    let jar = WordCount::jar();
    // A spout that cannot open gives the tasks some errors to print.
    cluster.submit(&jar, WordCount::CLASS, &["faulty", "file=/no/such/file"]).ok();
    wait_until("the real cause to be shown", || {
        let shown = cluster.jstorm(&["list", "faulty", "--table"]).ok();
        shown.contains("fatal in ") && shown.contains("NoSuchFileException: /no/such/file")
    });

    // With no more launches, the errors hold still.
    cluster.supervisors[0].stop(Signal::SIGTERM);
    wait_until("the last worker to fail", || cluster.sandbox().processes().len() == 1);
    let ours = cluster.jstorm(&["list", "faulty"]);
    assert!(ours.stdout.starts_with("Successfully get topology info \n{"));
    let theirs = cluster.java(&topology_jar("tests/cli/java"), "ListTopology", &["faulty"]);
    assert_eq!(steady(ours.json()), steady(theirs.json()));

    cluster.start(Role::Supervisor, 0);
    let stock = |class: &str, arguments: &[&str]| {
        let class = format!("backtype.storm.command.{class}");
        run(cluster.java_command(None).arg(class).args(arguments))
    };
    let (ours, theirs) = (cluster.jstorm(&["list"]), stock("list", &[]));
    assert_eq!(ours.stdout.lines().next(), theirs.stdout.lines().next());
    assert_eq!(steady(ours.json()), steady(theirs.json()));
    let ours = cluster.jstorm(&["localconfvalue", "drpc.servers"]).ok();
    let theirs = stock("config_value", &["drpc.servers"]).ok();
    assert_eq!(ours.trim(), theirs.replace("VALUE", "drpc.servers"));
    for (verb, class, arguments) in [
        ("metricsMonitor", "metrics_monitor", &["faulty", "false"][..]),
        ("blacklist", "blacklist", &["add", "node7"]),
    ] {
        assert_eq!(
            cluster.jstorm(&[&[verb], arguments].concat()).ok(),
            stock(class, arguments).ok()
        );
    }
}

/// Drops the fields that we add, and keeps only the shape of what changes between two calls.
fn steady(json: Value) -> Value {
    match json {
        Value::Array(items) => items.into_iter().map(steady).collect(),
        Value::Object(fields) => {
            let added = ["runtime", "runtimeReason", "errorMessage"];
            let changing = ["uptime", "uptimeSecs", "status", "metrics"];
            let kept = fields.into_iter().filter(|(name, _)| !added.contains(&name.as_str()));
            kept.map(|(name, value)| match changing.contains(&name.as_str()) {
                true => (name, value.is_string().into()),
                false => (name, steady(value)),
            })
            .collect()
        }
        other => other,
    }
}
