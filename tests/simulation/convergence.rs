//! What the cluster must come to once the faults stop.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jstorm_common::cluster::{Status, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::java_serial;
use jstorm_common::local::{LocalDir, files};
use tokio::time::sleep;

use crate::daemons::{self, NIMBUSES, SUPERVISORS};
use crate::operator::{self, Operator, TRUTH};
use crate::workers::{self, Code, Worker};
use crate::world::Host;

/// Longer than a worker may stay silent before nimbus moves it.
const DEADLINE: Duration = Duration::from_secs(400);
const POLL: Duration = Duration::from_secs(1);

type Blobs = BTreeMap<String, Vec<u8>>;

/// Waits, in simulated time, until `condition` holds.
pub async fn eventually<T, Check: Future<Output = Result<T>>>(
    mut condition: impl FnMut() -> Check,
) -> T {
    let began = Instant::now();
    loop {
        match condition().await {
            Ok(value) => return value,
            Err(flaw) => assert!(began.elapsed() < DEADLINE, "no convergence: {flaw:#}"),
        }
        sleep(POLL).await;
    }
}

/// Waits until the cluster runs what the operators may expect, and holds nothing else. An upgrade
/// may be left waiting for its operator.
pub async fn converge(operators: &[&Operator]) {
    let began = Instant::now();
    eventually(|| check(operators, began)).await;
    log::info!("CONVERGED after {:?}", began.elapsed());
}

async fn check(operators: &[&Operator], began: Instant) -> Result<()> {
    // The cheapest first, since this is what most polls fail on.
    for operator in operators {
        if let (Some(id), true) =
            (operator.id().await, operator.status().await.is_some_and(Status::runs_tasks))
        {
            let flows = |worker: &Worker| {
                worker.spout.lock().as_ref().is_some_and(|it| it.last_ack > Some(began))
            };
            let flows =
                workers::alive().iter().any(|(it, _)| it.launch.topology_id == id && flows(it));
            ensure!(flows, "no tuple of {id} is acked");
        }
    }
    let nimbuses = daemons::alive(&NIMBUSES);
    let mut present = vec![TRUTH.leader().await?.context("no nimbus leads")?];
    present.extend(TRUTH.followers().await?.into_iter().map(|follower| follower.address));
    present.sort();
    ensure!(
        present == Vec::from_iter(nimbuses.iter().copied().map(daemons::address)),
        "{present:?}"
    );
    let supervisors = daemons::alive(&SUPERVISORS);
    ensure!(
        TRUTH.supervisor_ids().await?.len() == supervisors.len(),
        "a supervisor is not registered"
    );

    let mut ids = BTreeSet::new();
    for operator in operators {
        let id = operator.id().await;
        let name = operator.name;
        ensure!(operator.possible.running.contains(&id.is_some()), "{name} is {id:?}");
        if let Some(id) = id {
            check_placement(operator, &id).await.with_context(|| id.clone())?;
            ids.insert(id);
        }
    }
    let known = TRUTH.known_ids().await?;
    ensure!(known == ids, "ZooKeeper has nodes of {known:?}");
    for (worker, process) in workers::alive() {
        let launch = &worker.launch;
        let assignment = TRUTH.assignment(&launch.topology_id).await?.unwrap_or_default();
        ensure!(
            assignment.worker(&launch.supervisor_id, launch.port).is_some(),
            "{} is astray",
            process.name
        );
    }
    for host in supervisors {
        let held = files::names(&LocalDir::new(daemons::folder(host)).topologies())?;
        ensure!(held.iter().all(|id| ids.contains(id)), "{host} keeps the files of {held:?}");
    }

    let blobs = blobs_on(nimbuses[0])?;
    for host in &nimbuses[1..] {
        ensure!(blobs_on(*host)? == blobs, "{host} and {} hold different blobs", nimbuses[0]);
    }
    let mut wanted = BTreeSet::new();
    for operator in operators {
        let Some(id) = operator.id().await else { continue };
        let keys = [blob_key::jar(&id), blob_key::conf(&id), blob_key::code(&id)];
        if operator.status().await == Some(Status::Upgrading) {
            wanted.extend(keys.iter().map(|key| format!("{key}.bak")));
        } else {
            check_code(operator, &id, &blobs).with_context(|| id.clone())?;
        }
        wanted.extend(keys);
    }
    let listed = TRUTH.blob_keys().await?;
    ensure!(listed.iter().eq(&wanted), "ZooKeeper lists the blobs {listed:?}");
    let numbered = TRUTH.store().children("/blobstoremaxkeysequencenumber").await?;
    ensure!(numbered == listed, "ZooKeeper has versions of {numbered:?}");
    ensure!(blobs.keys().eq(&wanted), "the nimbuses hold {:?}", blobs.keys());
    check_list(&ids).await
}

async fn check_placement(operator: &Operator, id: &str) -> Result<()> {
    let status = TRUTH.storm_base(id).await?.context("no base")?.status;
    let is_settled = matches!(status, Status::Active | Status::Inactive | Status::Upgrading);
    ensure!(
        is_settled && operator.possible.active.contains(&status.runs_tasks()),
        "it is {status}"
    );
    let pending = TRUTH.pending_request::<serde_json::Value>(id).await?;
    ensure!(pending.is_none(), "{pending:?} is pending");
    let assignment = TRUTH.assignment(id).await?.context("no assignment")?;
    let count = assignment.workers.len();
    ensure!(operator.possible.workers.contains(&count), "it has {count} workers");
    let mut placed = Vec::from_iter(assignment.workers.iter().flat_map(|worker| &worker.tasks));
    placed.sort();
    let tasks = TRUTH.tasks(id).await?.context("no tasks")?;
    ensure!(placed.into_iter().eq(tasks.keys()), "the assignment does not place each task once");
    for slot in &assignment.workers {
        let place = format!("{}:{}", slot.hostname, slot.port);
        let worker = workers::at(Host::of(&slot.hostname), slot.port);
        let (worker, _) = worker.with_context(|| format!("no worker is on {place}"))?;
        let is_current = worker.plan().is_some_and(|plan| plan.assignment == assignment);
        ensure!(is_current && worker.launch.topology_id == id, "{place} runs something else");
    }
    Ok(())
}

/// Every worker runs what the nimbuses hold, and would do so after a restart too.
fn check_code(operator: &Operator, id: &str, blobs: &Blobs) -> Result<()> {
    let blob = |key: String| blobs.get(&key).with_context(|| format!("no nimbus holds {key}"));
    let mut jar = zip::ZipArchive::new(std::io::Cursor::new(blob(blob_key::jar(id))?))?;
    let jar = std::io::read_to_string(jar.by_index(0)?)?.parse()?;
    let conf: Conf = java_serial::from_bytes(blob(blob_key::conf(id))?)?;
    let code = Code { jar, conf: conf.require("version", Conf::int)? };
    let possible = &operator.possible;
    ensure!(
        possible.jars.contains(&code.jar) && possible.confs.contains(&code.conf),
        "nimbus holds {code:?}, and the answers allow {possible:?}"
    );
    for (worker, process) in workers::alive().iter().filter(|(it, _)| it.launch.topology_id == id) {
        let (runs, has) = (worker.plan().context("no plan")?.code, worker.read_code()?);
        ensure!(runs == code, "{} runs {runs:?}, and nimbus holds {code:?}", process.name);
        ensure!(has == code, "{} has {has:?} on disk, and nimbus holds {code:?}", process.name);
    }
    Ok(())
}

/// The leader's memory agrees with the store, and its drivers have no complaint left.
async fn check_list(ids: &BTreeSet<String>) -> Result<()> {
    let mut leader = operator::leader().await?;
    let listed = leader.get_cluster_info().await?.topologies;
    ensure!(listed.iter().map(|it| &it.id).eq(ids), "the leader lists {listed:?}");
    for topology in listed {
        let (id, status) = (&topology.id, &topology.status);
        let stored = TRUTH.storm_base(id).await?.context("no base")?.status;
        ensure!(status.eq_ignore_ascii_case(stored.as_str()), "the leader takes {id} for {status}");
        let stored = Vec::from_iter(TRUTH.task_errors(id).await?.into_values().flatten());
        for task in leader.get_topology_info(id).await?.tasks {
            ensure!(task.status == "ACTIVE", "task {} of {id} is {}", task.task_id, task.status);
            for shown in task.errors.iter().flatten() {
                ensure!(stored.iter().any(|it| it.message == shown.error), "{id}: {}", shown.error);
            }
        }
    }
    Ok(())
}

/// The files of a nimbus's blobs, by key.
pub fn blob_files(nimbus: Host) -> Result<BTreeMap<String, std::path::PathBuf>> {
    let (root, mut found) = (daemons::folder(nimbus).join("blobs"), BTreeMap::new());
    for bucket in files::names(&root)? {
        for name in files::names(&root.join(&bucket))? {
            if let Some(key) = name.strip_prefix("data_") {
                found.insert(key.to_owned(), root.join(&bucket).join(&name).join("data"));
            }
        }
    }
    Ok(found)
}

fn blobs_on(nimbus: Host) -> Result<Blobs> {
    blob_files(nimbus)?.into_iter().map(|(key, path)| Ok((key, fs::read(path)?))).collect()
}
