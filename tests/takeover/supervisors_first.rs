//! The usual order, on the shipped `%JSTORM_HOME%/data` with no root set, and all the way back.

use std::collections::BTreeSet;
use std::{env, fs};

use jstorm_common::java_home::jars_in;
use jstorm_testkit::{
    Cluster, Flavor, Role, Signal, files_under, is_running, signal, wait_for, wait_until,
};

use crate::load::Ledger;
use crate::site::{NAME, Site, assert_says, stock_cluster, synced_file};

const SHIPPED_FOLDER: &str = "%JSTORM_HOME%/data";

/// Of the 2.2.1 release, or of the jars in the folder that `JSTORM_TEST_API` names.
fn as_shipped() -> Cluster {
    let mut builder = Cluster::builder().conf("storm.local.dir", SHIPPED_FOLDER);
    if let Some(folder) = env::var_os("JSTORM_TEST_API") {
        builder = builder.api_jars(jars_in(folder.as_ref()).unwrap());
        // A 2.4.0 supervisor gives classes a sixteenth of the heap, which is small here.
        builder = builder.conf("topology.worker.childopts", "-XX:MaxMetaspaceSize=128m");
    }
    stock_cluster(builder, 2)
}

#[test]
fn a_cluster_is_taken_over_converted_and_given_back() {
    let mut site = Site::start(as_shipped());
    take_over(&mut site);
    survive_unreadable_state(&mut site);
    manage(&site);
    convert_and_convert_back(&site);
    give_back(&mut site);
    site.ledger.assert_nothing_lost();
}

fn take_over(site: &mut Site) {
    let workers = site.stock_workers();
    assert_eq!(workers.len(), 2);
    let (nimbus, hosts) = (site.cluster.nimbuses[0].address(), "127.0.2.100, 127.0.2.101");
    let version = site.version.clone();
    let report = site.check(&site.cluster.supervisors[0]).ok();
    assert_says(
        &report,
        &[
            "runs here; once it stops, ours adopts its workers",
            &format!("note nimbus {nimbus} is stock {version} and leads"),
            &format!("note supervisors that are stock {version}: {hosts}"),
            "note topology ledger runs on stock's workers",
            &format!("next replace the stock supervisors, one at a time: {hosts}"),
        ],
    );
    let is_fragile = version.starts_with("2.2");
    assert_eq!(report.contains("warn do not stop the leading nimbus yet"), is_fragile, "{report}");
    assert_eq!(report.contains("next replace the leading nimbus"), !is_fragile, "{report}");

    for index in 0..2 {
        site.replace(Role::Supervisor, index, Flavor::Ours);
        let logs = || site.cluster.supervisors[index].logs();
        wait_until("the adoption", || logs().contains("adopting the worker of ledger-"));
        site.assert_undisturbed(&workers);
    }
    let refusal = site.cluster.jstorm(&["restart", NAME, "--runtime", "native"]).failed();
    assert_says(&refusal, &[&format!("stock JStorm {version}, which cannot run native workers")]);
    assert_says(
        &site.check(&site.cluster.nimbuses[0]).ok(),
        &["ours takes over", &format!("next replace the leading nimbus, {nimbus}")],
    );

    site.replace(Role::Nimbus, 0, Flavor::Ours);
    site.await_beats(NAME);
    site.assert_undisturbed(&workers);
    let listed = site.cluster.jstorm(&["list"]).json();
    assert_eq!(listed["topologies"][0]["runtime"], "jstorm");
    assert_eq!(listed["topologies"][0]["runtimeReason"], "a stock nimbus took it in");
    assert_says(
        &site.check(&site.cluster.nimbuses[0]).ok(),
        &["leads at /jstorm", "next when ready, `jstorm restart NAME --runtime native`: ledger"],
    );
    assert!(!site.cluster.zookeeper.paths().contains(&"/storm".to_owned()));
}

/// Both for daemons that knew the good state, and for ones that start on the bad.
fn survive_unreadable_state(site: &mut Site) {
    let (workers, id) = (site.stock_workers(), site.info(NAME).topology.id);
    let store = site.state.store().clone();
    let paths = ["assignments", "tasks", "taskbeats"].map(|folder| format!("/{folder}/{id}"));
    let read = |site: &Site, path| site.run(store.get(path)).unwrap().unwrap().data;
    let good = paths.each_ref().map(|path| read(site, path));
    let kept = |site: &Site| -> BTreeSet<_> {
        let code =
            site.cluster.supervisors.iter().map(|it| it.local_dir().join("supervisor/stormdist"));
        let folders = code.chain([site.cluster.nimbuses[0].local_dir().join("blobs")]);
        folders.flat_map(|folder| files_under(&folder)).collect()
    };
    let files = kept(site);
    for path in &paths {
        site.run(store.put(path, b"damaged")).unwrap();
    }
    let complaint = format!("/jstorm/assignments/{id} is unreadable");
    let complaints = |site: &Site, index: usize| {
        site.cluster.supervisors[index].logs().matches(&complaint).count()
    };
    wait_until("both supervisors to report it", || (0..2).all(|it| complaints(site, it) > 0));

    let before = complaints(site, 0);
    site.replace(Role::Supervisor, 0, Flavor::Ours);
    site.replace(Role::Nimbus, 0, Flavor::Ours);
    wait_until("the new supervisor to report it", || complaints(site, 0) > before);
    wait_until("the new nimbus to report it", || {
        site.cluster.nimbuses[0].logs().contains(&format!("{id} is unreadable"))
    });
    assert_eq!(site.info(NAME).topology.error_info.unwrap(), "Y");
    let report = site.check(&site.cluster.nimbuses[0]);
    for path in &paths {
        assert_says(&report.stdout, &[&format!("fail ZooKeeper node /jstorm{path} is unreadable")]);
    }
    report.failed();
    site.assert_undisturbed(&workers);
    assert_eq!(kept(site), files);

    for (path, bytes) in paths.iter().zip(good) {
        assert_eq!(read(site, path), b"damaged");
        site.run(store.put(path, &bytes)).unwrap();
    }
    wait_until("nimbus to read them again", || site.info(NAME).topology.num_workers == 2);
    site.await_beats(NAME);
    site.assert_undisturbed(&workers);
}

fn manage(site: &Site) {
    let (cluster, workers) = (&site.cluster, site.stock_workers());
    let spout_is = |call: &str| site.ledger.lines("spout").last().unwrap() == call;
    for verb in ["deactivate", "activate"] {
        cluster.jstorm(&[verb, NAME]).ok();
        wait_until(verb, || spout_is(verb));
    }
    site.assert_undisturbed(&workers);

    // A 2.4.0 worker crashes when a running peer gains a task, so there the number stays.
    let tasks = if site.version.starts_with("2.2") { 3 } else { 2 };
    cluster.jstorm(&["rebalance", NAME, "1", "-e", &format!("record={tasks}")]).ok();
    site.ledger.await_tasks(tasks);
    wait_until("any new task to get tuples", || {
        let files = files_under(&cluster.sandbox().dir(NAME));
        files.iter().filter(|file| file.to_string_lossy().contains("/seen-")).count() >= tasks
    });
    wait_until("the rebalance to end", || site.info(NAME).topology.status == "ACTIVE");
    site.await_beats(NAME);
    assert_eq!(site.stock_workers(), workers);

    // The spout's, since stock replays what another worker lost only after minutes.
    let info = site.info(NAME);
    let spout = info.components.iter().find(|it| it.name == "source").unwrap().task_ids[0];
    let host = &info.tasks.iter().find(|task| task.task_id == spout).unwrap().host;
    let victim = cluster.supervisors.iter().find(|it| it.host == *host).unwrap().workers()[0];
    signal(victim, Signal::SIGKILL);
    wait_for("a new worker", || site.stock_workers().difference(&workers).next().copied());
    wait_until("the spout to open", || site.ledger.opened() == 2);
    site.await_flow();
    assert_eq!(site.stock_workers().intersection(&workers).count(), 1);
}

fn convert_and_convert_back(site: &Site) {
    let restart = |arguments: &[&str], runtime: &str, stock_workers: usize| {
        let opened = site.ledger.opened();
        site.cluster.jstorm(&[&["restart", NAME], arguments].concat()).ok();
        assert_eq!(site.info(NAME).topology.runtime.unwrap(), runtime);
        wait_until("the spout to open", || site.ledger.opened() > opened);
        site.await_flow();
        wait_until("only the new workers to run", || {
            (site.cluster.workers().len(), site.stock_workers().len()) == (2, stock_workers)
        });
    };
    restart(&["--runtime", "native"], "native", 0);
    let (jar, folder) = (Ledger::jar("v2"), site.cluster.sandbox().dir(NAME));
    let [jar, folder] = [&jar, &folder].map(|path| path.to_str().unwrap());
    let upgrade = ["-c", "topology.upgrade=true", "jar", jar, "control.Ledger", NAME, folder];
    site.cluster.jstorm(&upgrade).ok();
    assert_says(
        &site.check(&site.cluster.supervisors[0]).ok(),
        &[
            "back to return to stock, first end the upgrades, whose status 2.2 cannot read: ledger",
            "note topology ledger runs on native workers",
            "back to return to stock, first `jstorm restart NAME --runtime jstorm`: ledger",
            "back to return to stock, first write storm.local.dir without %JSTORM_HOME%",
        ],
    );
    site.cluster.jstorm(&["rollback", NAME]).ok();
    wait_until("the rollback to end", || site.info(NAME).topology.status == "ACTIVE");
    restart(&[], "native", 0);
    restart(&["--runtime", "jstorm"], "jstorm", 2);
}

fn give_back(site: &mut Site) {
    let workers = site.stock_workers();
    site.replace(Role::Nimbus, 0, Flavor::Stock);
    for index in 0..2 {
        let node = site.node(Role::Supervisor, index);
        node.conf.set("storm.local.dir", node.local_dir().as_path());
        site.replace(Role::Supervisor, index, Flavor::Stock);
    }
    // A stock leader writes these at the end of each pass of its monitor.
    let id = site.info(NAME).topology.id;
    let stored_beats = || site.run(site.state.task_beats(&id)).unwrap();
    for _ in 0..2 {
        let before = stored_beats();
        wait_until("stock's monitor to pass", || stored_beats() != before);
    }
    site.await_beats(NAME);
    site.await_flow();
    assert_eq!(site.stock_workers(), workers);
    let report = site.check(&site.cluster.nimbuses[0]).ok();
    assert!(report.contains("is stock 2.") && !report.contains("is jstorm-rs"), "{report}");
}

/// The reason for the order. Stock's fault needs the shipped line in the file that it syncs, and
/// also strikes as a supervisor starts, which is why the test above leaves that file alone.
#[test]
#[ignore = "waits for several rounds of stock's conf sync"]
fn a_change_of_leader_costs_only_a_stock_supervisor_its_worker() {
    let mut cluster = as_shipped();
    for node in cluster.nimbuses.iter().chain(&cluster.supervisors) {
        fs::write(synced_file(node), format!("storm.local.dir: \"{SHIPPED_FOLDER}\"\n")).unwrap();
    }
    cluster.start_all();
    // Their second connection is for metrics, and expands the folder again.
    wait_until("the supervisors to find their folders", || {
        cluster.supervisors.iter().all(|node| node.logs().matches("masterHost").count() > 1)
    });
    let mut site = Site::load(cluster);
    let workers = site.stock_workers();
    site.replace(Role::Supervisor, 0, Flavor::Ours);
    site.assert_undisturbed(&workers);
    assert_says(
        &site.check(&site.cluster.nimbuses[0]).ok(),
        &["do not stop the leading nimbus yet", "first replace 127.0.2.101"],
    );
    let [ours, stocks] = [0, 1].map(|index| site.cluster.supervisors[index].workers()[0]);
    site.replace(Role::Nimbus, 0, Flavor::Ours);
    wait_until("stock to restart its worker", || !is_running(stocks));
    assert!(is_running(ours));
}
