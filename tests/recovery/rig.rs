//! Two nimbuses and two supervisors on default settings, with the audited topology in both
//! languages. Each has one worker, with one source task, on each supervisor.

use std::collections::BTreeSet;
use std::fs;
use std::panic::resume_unwind;
use std::thread;
use std::time::Duration;

use jstorm_common::cluster::{ClusterState, topology_name};
use jstorm_common::launch::Launch;
use jstorm_common::local::{LocalDir, files};
use jstorm_common::submit::{self, Submission};
use jstorm_testkit::{Cluster, ClusterBuilder, Node, Outcome, is_running, wait_for, wait_until};
use jstorm_thrift::types::*;
use tokio::runtime::Runtime;

use super::audit::{Flow, Language};
use super::program::now_ms;

/// On default settings, nimbus has judged every worker this long after it could hear again.
pub const JUDGED_AFTER: Duration = Duration::from_secs(33);

pub struct Rig {
    pub flows: Vec<Flow>,
    pub cluster: Cluster,
}

/// Equal before and after, if no worker was moved or restarted.
#[derive(Debug, PartialEq)]
pub struct Placement {
    pids: BTreeSet<u32>,
    slots: Vec<(String, String, u16)>,
}

impl Rig {
    pub fn builder() -> ClusterBuilder {
        Cluster::builder().nimbuses(2).supervisors(2)
    }

    pub fn start() -> Rig {
        Rig::start_with(Rig::builder())
    }

    /// Each nimbus shares its address with the supervisor of its number.
    pub fn start_with(builder: ClusterBuilder) -> Rig {
        let mut cluster = builder.prepare();
        for (nimbus, supervisor) in cluster.nimbuses.iter_mut().zip(&cluster.supervisors) {
            nimbus.host = supervisor.host.clone();
            nimbus.conf.set("storm.local.hostname", &supervisor.host);
        }
        cluster.start_all();
        Rig::on(cluster)
    }

    pub fn on(cluster: Cluster) -> Rig {
        let mut rig = Rig { flows: Vec::new(), cluster };
        for (name, language) in [("java", Language::Java), ("rust", Language::Rust)] {
            let flow = Flow::new(&rig.cluster, name, language);
            rig.submit(&flow, 2, 0);
            rig.flows.push(flow);
        }
        rig.check();
        rig
    }

    #[track_caller]
    pub fn submit(&self, flow: &Flow, workers: usize, flooded: usize) {
        self.try_submit(flow, workers, flooded).ok();
    }

    pub fn try_submit(&self, flow: &Flow, workers: usize, flooded: usize) -> Outcome {
        let words = flow.submission(workers, flooded);
        self.cluster.jstorm(&Vec::from_iter(words.iter().map(String::as_str)))
    }

    #[track_caller]
    pub fn check(&mut self) {
        for flow in &mut self.flows {
            flow.check();
        }
    }

    /// Lets a fault last, and returns once the records of that time have been acked.
    #[track_caller]
    pub fn flow_for(&mut self, time: Duration) {
        thread::sleep(time);
        self.check();
    }

    /// The live worker of a topology on a supervisor.
    #[track_caller]
    pub fn worker(&self, name: &str, supervisor: usize) -> u32 {
        let node = &self.cluster.supervisors[supervisor];
        wait_for(&format!("a worker of {name}"), || workers_of(node, name).pop())
    }

    /// Covers the topologies that are assigned, since a killed one's worker may still be ending.
    pub fn placement(&self) -> Placement {
        let slots = self.ask(async |state| {
            let mut slots = Vec::new();
            for id in state.assignment_ids().await? {
                let workers = state.assignment(&id).await?.unwrap_or_default().workers;
                slots.extend(workers.into_iter().map(|it| (id.clone(), it.node_id, it.port)));
            }
            Ok(slots)
        });
        let mut pids = BTreeSet::new();
        for node in &self.cluster.supervisors {
            pids.extend(slots.iter().flat_map(|(id, ..)| workers_of(node, topology_name(id))));
        }
        Placement { pids, slots }
    }

    /// Waits until `jstorm list` shows an error of the topology that holds `cause`.
    #[track_caller]
    pub fn wait_for_cause(&self, name: &str, cause: &str) {
        wait_until(&format!("{name} to show {cause:?}"), || {
            self.cluster.jstorm(&["list", name]).ok().contains(cause)
        });
    }

    /// Waits until a supervisor that was started again has taken up a worker of each topology.
    #[track_caller]
    pub fn wait_for_adoption(&mut self, supervisor: usize) {
        let workers = self.flows.len();
        self.cluster.supervisors[supervisor]
            .daemon()
            .wait_until("the workers to be adopted", |it| {
                it.output().matches("adopting").count() == workers
            });
    }

    /// The index of the nimbus that leads.
    pub fn leader(&self) -> usize {
        wait_for("a leader", || {
            let address = self.ask(async |state| Ok(state.leader().await?))?;
            self.cluster.nimbuses.iter().position(|node| node.address() == address)
        })
    }

    /// Waits until the cluster is whole, as `jstorm list` shows it.
    #[track_caller]
    pub fn wait_until_whole(&self) {
        let Cluster { nimbuses, supervisors, .. } = &self.cluster;
        wait_until("every daemon to be listed", || {
            let listed = self.cluster.jstorm(&["list"]);
            listed.status.success() && is_whole(&listed.json(), nimbuses.len(), supervisors.len())
        });
    }

    /// Runs `fault`, and returns how long it then takes until a submit is accepted.
    pub fn time_to_submit(&self, fault: impl FnOnce()) -> Duration {
        let (runtime, conf) = (Runtime::new().unwrap(), self.cluster.conf());
        let state = runtime.block_on(ClusterState::connect_waiting(&conf)).unwrap();
        let fault_ms = now_ms();
        fault();
        let mut names = (0..).map(|attempt| format!("probe-{fault_ms}-{attempt}"));
        wait_for("a submit to be accepted", || {
            runtime.block_on(submit::submit(&state, &conf, &idle(names.next()?))).ok()
        });
        let taken = Duration::from_millis(now_ms() - fault_ms);
        // One that was interrupted may have been stored too.
        for id in runtime.block_on(state.assignment_ids()).unwrap() {
            if id.starts_with("probe-") {
                self.cluster.kill(topology_name(&id));
            }
        }
        wait_until("the probe's worker to go", || {
            self.cluster.workers().len() == 2 * self.flows.len()
        });
        taken
    }

    fn ask<T>(&self, question: impl AsyncFn(&ClusterState) -> anyhow::Result<T>) -> T {
        let (runtime, conf) = (Runtime::new().unwrap(), self.cluster.conf());
        let state = runtime.block_on(ClusterState::connect_waiting(&conf)).unwrap();
        let answer = wait_for("ZooKeeper to answer", || runtime.block_on(question(&state)).ok());
        runtime.block_on(state.close());
        answer
    }
}

pub fn is_whole(listed: &serde_json::Value, nimbuses: usize, supervisors: usize) -> bool {
    listed["nimbus"]["nimbusSlaves"].as_array().unwrap().len() == nimbuses - 1
        && listed["supervisors"].as_array().unwrap().len() == supervisors
        && listed["topologies"].as_array().unwrap().iter().all(|it| it["status"] == "ACTIVE")
}

/// Those that have been launched, however far they have come.
pub fn workers_of(supervisor: &Node, name: &str) -> Vec<u32> {
    let local = LocalDir::new(supervisor.local_dir());
    let pid = |id: String| {
        let folder = local.worker(&id);
        let launch = Launch::read(&folder.launch_file()).ok()?;
        let pid = fs::read_to_string(folder.path().join("launched.pid")).ok()?.parse().ok()?;
        (topology_name(&launch.topology_id) == name && is_running(pid)).then_some(pid)
    };
    files::names(&local.workers()).unwrap().into_iter().filter_map(pid).collect()
}

/// A topology that is quick to submit, and does nothing.
pub fn idle(name: String) -> Submission {
    let shell = ComponentObject::Shell(ShellComponent::new("sleep".to_owned(), "600".to_owned()));
    let common = ComponentCommon::new(Default::default(), Default::default(), 1, None);
    let spouts = [("idle".to_owned(), SpoutSpec::new(shell, common))].into();
    let topology = StormTopology::new(spouts, Default::default(), Default::default());
    Submission { name, topology, conf: Default::default(), resources: Vec::new() }
}

/// Runs scenarios that mostly wait, each on a thread of its name.
pub fn side_by_side<T: Send>(scenarios: &[(&str, &(dyn Fn() -> T + Sync))]) -> Vec<T> {
    let only = std::env::var("JSTORM_TEST_SCENARIO").unwrap_or_default();
    thread::scope(|scope| {
        let chosen = scenarios.iter().filter(|(name, _)| name.contains(&only));
        let running: Vec<_> = chosen
            .map(|(name, run)| {
                thread::Builder::new().name(name.to_string()).spawn_scoped(scope, run)
            })
            .collect();
        let joined = running.into_iter().map(|thread| thread.unwrap().join());
        joined.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
