//! A stock cluster under steady load, and what an operator does to it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use jstorm_common::cluster::{ClusterState, ROOT_KEY};
use jstorm_common::nimbus_client;
use jstorm_testkit::{
    Cluster, ClusterBuilder, Conf, Flavor, Node, Outcome, Role, Signal, run, wait_for, wait_until,
};
use jstorm_thrift::types::TopologyInfo;
use tokio::runtime::Runtime;

use crate::load::Ledger;

pub const NAME: &str = "ledger";
const STOCK_WORKER: &str = "com.alibaba.jstorm.daemon.worker.Worker";

pub struct Site {
    /// Of stock's daemons.
    pub version: String,
    pub ledger: Ledger,
    pub state: ClusterState,
    pub cluster: Cluster,
    runtime: Runtime,
}

/// Stock's daemons on `hosts` hosts, laid out but not started, with the root left to the jar.
pub fn stock_cluster(builder: ClusterBuilder, hosts: usize) -> Cluster {
    let builder = builder.stock().patient_supervisors().calm_stock_workers();
    let mut cluster = builder.supervisors(hosts).slots(3).prepare();
    for node in cluster.nimbuses.iter_mut().chain(&mut cluster.supervisors) {
        node.conf.remove(ROOT_KEY);
    }
    let client = fs::read_to_string(cluster.client_home().join("conf/storm.yaml")).unwrap();
    let kept: String = client.split_inclusive('\n').filter(|it| !it.contains(ROOT_KEY)).collect();
    cluster.sandbox().write("client/conf/storm.yaml", kept);
    cluster
}

/// The file that stock's conf sync reads and overwrites. The test kit keeps it apart from the
/// one that a daemon starts with.
pub fn synced_file(node: &Node) -> PathBuf {
    node.home.join("conf/storm.yaml")
}

impl Site {
    pub fn start(mut cluster: Cluster) -> Site {
        cluster.start_all();
        Site::load(cluster)
    }

    /// Submits an acked topology with a worker on each host.
    pub fn load(cluster: Cluster) -> Site {
        let (runtime, ledger) = (Runtime::new().unwrap(), Ledger::new(&cluster, NAME));
        let state = runtime.block_on(ClusterState::connect(&cluster.conf())).unwrap();
        let workers = format!("topology.workers={}", cluster.supervisors.len());
        let settings =
            [&workers, r#"topology.bolt.parallelism={"record":2}"#, "ledger.pause.ms=50"];
        ledger.submit(&cluster, "v1", &settings).ok();
        let supervisor = runtime.block_on(state.supervisors()).unwrap().remove(0).1.unwrap();
        let site = Site { version: supervisor.version.unwrap(), ledger, state, cluster, runtime };
        wait_until("one worker on each host, and no other", || {
            let mut processes = site.cluster.sandbox().processes();
            processes.retain(|(_, arguments)| arguments.iter().any(|it| it == STOCK_WORKER));
            let hosts = site.cluster.supervisors.len();
            site.ledger.acked() > 0 && [processes.len(), site.stock_workers().len()] == [hosts; 2]
        });
        site.await_flow();
        site
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// A tuple that is lost stops this, since it leaves a gap.
    #[track_caller]
    pub fn await_flow(&self) {
        self.ledger.await_acks(100);
    }

    pub fn node(&mut self, role: Role, index: usize) -> &mut Node {
        let Cluster { nimbuses, supervisors, .. } = &mut self.cluster;
        &mut (if role == Role::Nimbus { nimbuses } else { supervisors })[index]
    }

    /// Stops a daemon, and waits until ZooKeeper no longer shows it.
    pub fn stop(&mut self, role: Role, index: usize) {
        let node = self.node(role, index);
        node.stop(Signal::SIGTERM);
        let host = node.host.clone();
        wait_until("the daemon's nodes to go", || {
            let leader = self.run(self.state.leader()).unwrap();
            let followers = self.run(self.state.followers()).unwrap();
            let mut nimbuses = followers.into_iter().map(|it| it.address).chain(leader);
            !nimbuses.any(|address| address.starts_with(&host))
                && self.supervisors().iter().all(|(_, other)| *other != host)
        });
    }

    pub fn start_as(&mut self, role: Role, index: usize, flavor: Flavor) {
        self.node(role, index).flavor = flavor;
        self.cluster.start(role, index);
    }

    /// On the same directory, settings and ports.
    pub fn replace(&mut self, role: Role, index: usize, flavor: Flavor) {
        let supervisors = self.supervisors();
        self.stop(role, index);
        self.start_as(role, index, flavor);
        assert_eq!(self.supervisors(), supervisors, "every supervisor keeps its id");
    }

    /// The id and host of each.
    pub fn supervisors(&self) -> BTreeSet<(String, String)> {
        let all = self.run(self.state.supervisors()).unwrap().into_iter();
        all.map(|(id, info)| (id, info.unwrap().host)).collect()
    }

    /// By their pid files too, since a child that a worker has just forked shows its arguments.
    pub fn stock_workers(&self) -> BTreeSet<u32> {
        let listed = self.cluster.workers();
        let is_stocks = |(pid, arguments): &(u32, Vec<String>)| {
            listed.contains(pid) && arguments.iter().any(|it| it == STOCK_WORKER)
        };
        self.cluster.sandbox().processes().into_iter().filter(is_stocks).map(|it| it.0).collect()
    }

    /// These workers still run, and no tuple has failed.
    #[track_caller]
    pub fn assert_undisturbed(&self, workers: &BTreeSet<u32>) {
        self.await_flow();
        assert_eq!(&self.stock_workers(), workers);
        assert_eq!(self.ledger.lines("failed"), [""; 0]);
    }

    pub fn info(&self, name: &str) -> TopologyInfo {
        wait_for("the leader to show the topology", || {
            self.run(async {
                let leader = nimbus_client::connect(&self.state, &Conf::new()).await;
                leader.ok()?.get_topology_info_by_name(name).await.ok()
            })
        })
    }

    /// Waits until the leader has had a new beat from every task.
    #[track_caller]
    pub fn await_beats(&self, name: &str) {
        let before = self.info(name).tasks;
        wait_until("every task to report", || {
            let mut pairs = self.info(name).tasks.into_iter().zip(&before);
            pairs.all(|(now, then)| now.status == "ACTIVE" && now.uptime != then.uptime)
        });
    }

    /// `jstorm check`, on a node's host.
    pub fn check(&self, node: &Node) -> Outcome {
        let mut command = self.cluster.client(&self.cluster.sandbox().binary());
        command.env("JSTORM_HOME", &node.home).env("JSTORM_CONF_DIR", node.conf_dir());
        run(command.args(["check", node.role.verb()]))
    }
}

#[track_caller]
pub fn assert_says(report: &str, sentences: &[&str]) {
    for sentence in sentences {
        assert!(report.contains(sentence), "expected {sentence:?} in:\n{report}");
    }
}
