//! The other order, for a cluster whose `storm.local.dir` is absolute, and then a cold swap.

use std::fs;

use jstorm_common::cluster::ROOT_KEY;
use jstorm_testkit::{Cluster, Flavor, Role, Signal, signal, topology_jar, wait_for, wait_until};

use crate::site::{NAME, Site, assert_says, stock_cluster, synced_file};

const STOCK: usize = 0;
const OURS: usize = 1;
const SNAPSHOTS: &str = "snapshots";

#[test]
fn nimbus_goes_first_and_then_everything_is_swapped_cold() {
    let mut site = Site::start(stock_cluster(Cluster::builder(), 1));
    follow_and_then_lead(&mut site);
    lead_stock_daemons(&mut site);
    swap_cold(&mut site);
}

fn await_full_follower(site: &Site, nimbus: usize) {
    let address = site.cluster.nimbuses[nimbus].address();
    wait_until("the follower to hold every blob", || {
        let holds = |key: &String| {
            let holders = site.run(site.state.blob_holders(key)).unwrap();
            holders.iter().any(|it| it.address == address && it.sequence == holders[0].sequence)
        };
        let followers = site.run(site.state.followers()).unwrap();
        followers.iter().any(|it| it.address == address && it.missing_blobs == Some(0))
            && site.run(site.state.blob_keys()).unwrap().iter().all(holds)
    });
}

fn follow_and_then_lead(site: &mut Site) {
    let workers = site.stock_workers();
    site.cluster.add(Role::Nimbus, Flavor::Ours);
    site.node(Role::Nimbus, OURS).conf.remove(ROOT_KEY);
    site.cluster.start(Role::Nimbus, OURS);
    await_full_follower(site, OURS);
    let [stock, ours] = [STOCK, OURS].map(|index| site.cluster.nimbuses[index].address());
    let report = site.check(&site.cluster.nimbuses[STOCK]).ok();
    assert_says(
        &report,
        &[
            &format!("note nimbus {ours} is jstorm-rs and follows, and holds every blob"),
            &format!("next replace the leading nimbus, {stock}"),
        ],
    );
    assert!(!report.contains("do not stop"), "{report}");

    site.stop(Role::Nimbus, STOCK);
    site.await_beats(NAME);
    assert_eq!(site.run(site.state.leader()).unwrap(), Some(ours));
    site.assert_undisturbed(&workers);
}

fn commits(site: &Site) -> usize {
    let file = site.cluster.sandbox().path().join(SNAPSHOTS);
    fs::read_to_string(file).unwrap_or_default().lines().count()
}

fn await_commits(site: &Site) {
    let before = commits(site);
    wait_until("snapshots to be committed", || commits(site) > before + 1);
}

fn lead_stock_daemons(site: &mut Site) {
    // A supervisor asks for the leader's file as it starts.
    let file = synced_file(&site.cluster.supervisors[0]);
    let own = "cluster.name: default\nrack: seven\n";
    site.stop(Role::Supervisor, 0);
    fs::write(&file, own).unwrap();
    let answers =
        |site: &Site| site.cluster.supervisors[0].logs().matches("invalid storm.yaml").count();
    let (answered, workers) = (answers(site), site.stock_workers());
    site.node(Role::Nimbus, STOCK).spawn();
    site.start_as(Role::Supervisor, 0, Flavor::Stock);
    wait_until("the conf sync", || answers(site) > answered);
    assert_eq!(fs::read_to_string(&file).unwrap(), own);
    await_full_follower(site, STOCK);
    site.assert_undisturbed(&workers);

    let commits = site.cluster.sandbox().path().join(SNAPSHOTS);
    let arguments = [SNAPSHOTS, commits.to_str().unwrap()];
    site.cluster.java(&topology_jar("tests/takeover/java"), "takeover.Snapshots", &arguments).ok();
    let summary = site.info(SNAPSHOTS).topology;
    assert_eq!(summary.runtime.unwrap(), "jstorm");
    assert_eq!(summary.runtime_reason.unwrap(), "it uses snapshot exactly-once");
    await_commits(site);
    await_full_follower(site, STOCK);
    assert_says(
        &site.check(&site.cluster.nimbuses[OURS]).ok(),
        &[
            "is stock and follows, and holds every blob",
            "note topology snapshots must stay on stock's workers: it uses snapshot exactly-once",
            "next replace the stock followers",
        ],
    );
    let refusal = site.cluster.jstorm(&["restart", SNAPSHOTS, "--runtime", "native"]).failed();
    assert_says(&refusal, &["snapshots is left as it was", "snapshot exactly-once"]);
}

/// No daemon of ours has touched these two directories before.
fn swap_cold(site: &mut Site) {
    let (supervisors, workers) = (site.supervisors(), site.stock_workers());
    site.stop(Role::Nimbus, STOCK);
    site.stop(Role::Nimbus, OURS);
    site.stop(Role::Supervisor, 0);
    assert_says(
        &site.check(&site.cluster.nimbuses[STOCK]).ok(),
        &["next start a nimbus on the directory of the last leader"],
    );
    // One worker outlives the daemons. The other goes, and so does its code.
    let mut processes = site.cluster.sandbox().processes().into_iter();
    let lost = processes.find_map(|(pid, arguments)| {
        let id = arguments.into_iter().find(|it| it.starts_with("snapshots-"))?;
        workers.contains(&pid).then_some((pid, id))
    });
    let (lost, id) = lost.unwrap();
    signal(lost, Signal::SIGKILL);
    let code = site.cluster.supervisors[0].local_dir().join("supervisor/stormdist");
    fs::remove_dir_all(code.join(id)).unwrap();

    site.start_as(Role::Supervisor, 0, Flavor::Ours);
    site.start_as(Role::Nimbus, STOCK, Flavor::Ours);
    assert_eq!(site.supervisors(), supervisors);
    let new =
        wait_for("a new worker", || site.stock_workers().difference(&workers).next().copied());
    await_commits(site);
    site.await_beats(NAME);
    site.assert_undisturbed(
        &workers.iter().map(|pid| if *pid == lost { new } else { *pid }).collect(),
    );

    for name in [NAME, SNAPSHOTS] {
        site.cluster.jstorm(&["kill", name, "0"]).ok();
    }
    wait_until("the workers to end", || site.stock_workers().is_empty());
    assert_eq!(site.ledger.lines("stopped").len(), 2, "both bolts were cleaned up");
    wait_until("the code to go", || fs::read_dir(&code).unwrap().count() == 0);
    assert_eq!(site.run(site.state.blob_keys()).unwrap(), [""; 0]);
    site.ledger.assert_nothing_lost();
}
