//! Secrets in replies, in ZooKeeper, in logs and on the terminal.

use jstorm_common::cluster::{ErrorKind, TaskError, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::java_serial;
use jstorm_testkit::{Cluster, Sandbox, run};
use jstorm_thrift::types::{ComponentObject, ShellComponent};

use crate::rig::{Rig, submit, two_steps};

const SECRET: &str = "hunter2";
const CONF: &str = r#"{"db.password": "hunter2", "db.url": "mysql://ann:hunter2@db/x",
    "topology.worker.childopts": "-Xss1m -Dstore.password=hunter2"}"#;

#[test]
fn nimbus_shows_no_secret_and_a_masked_conf_sent_back_keeps_them() {
    let rig = Rig::without_workers(Cluster::builder().conf("ldap.password", SECRET), 1, 4);
    let mut code = two_steps(1);
    let bolt = code.bolts.get_mut("count").unwrap();
    bolt.bolt_object =
        ComponentObject::Shell(ShellComponent::new("run".to_owned(), "--token".to_owned()));
    let own = Conf::from_json(CONF).unwrap().with("topology.subprocess.arguments", vec![SECRET]);
    bolt.common.json_conf = Some(own.to_json());
    let id = rig.run(submit(&mut rig.leader(), "t", CONF, &code)).unwrap();
    let stored = || java_serial::from_bytes::<Conf>(&rig.blob(0, &blob_key::conf(&id)).unwrap());
    let worker_secret = stored().unwrap().string("topology.worker.secret").unwrap().unwrap();

    let masked = call!(rig, get_topology_conf(&id)).unwrap();
    call!(rig, update_topology("t", None, Some(&masked.replace("-Xss1m", "-Xss2m")))).unwrap();
    let expected = Conf::from_json(&CONF.replace("-Xss1m", "-Xss2m")).unwrap();
    assert!(stored().unwrap().overlaid(&expected) == stored().unwrap());

    let error = TaskError::new(ErrorKind::User, "cannot reach mysql://ann:hunter2@db");
    rig.run(rig.state.report_task_error(&id, 1, &error)).unwrap();
    let nodes = rig.cluster.zookeeper.paths().into_iter().filter(|path| path.contains(&id));
    let nodes: Vec<_> = nodes.flat_map(|path| rig.cluster.zookeeper.read(&path)).collect();
    for shown in [
        masked,
        call!(rig, get_nimbus_conf()).unwrap(),
        call!(rig, get_storm_raw_conf()).unwrap(),
        call!(rig, get_supervisor_conf("s0")).unwrap(),
        format!("{:?}", call!(rig, get_topology(&id)).unwrap()),
        format!("{:?}", call!(rig, get_user_topology(&id)).unwrap()),
        nodes.concat().escape_ascii().to_string(),
        rig.cluster.nimbuses[0].logs(),
    ] {
        assert!(!shown.contains(SECRET) && !shown.contains(&worker_secret), "{shown}");
    }
}

#[test]
fn a_dry_run_masks_the_secrets_in_a_command() {
    let sandbox = Sandbox::new();
    let command = "feed --token 'a hunter2' --api-key=hunter2 redis://u:hunter2@h --top 5";
    let text = format!("name: t\nspouts:\n  - id: s\n    command: {command}\n    fields: [a]\n");
    let file = sandbox.write("job/t.yaml", text);
    let shown = run(sandbox.command(sandbox.binary()).args(["submit", "--dry-run", &file])).ok();
    let expected = r#"["******","--api-key=******","redis://u:******@h","--top","5"]"#;
    assert!(shown.contains(expected) && !shown.contains(SECRET), "{shown}");
}
