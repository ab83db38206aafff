//! A cluster, with a Thrift client and a ZooKeeper session to drive and inspect it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jstorm_common::cluster::{Assignment, ClusterState, SupervisorInfo, now_secs};
use jstorm_common::nimbus_client;
use jstorm_testkit::{Cluster, ClusterBuilder, files_under, wait_for};
use jstorm_thrift::types::*;
use jstorm_thrift::{NimbusClient, Result};
use tokio::runtime::Runtime;

/// Makes one Thrift call to the leader.
macro_rules! call {
    ($rig:expr, $($call:tt)*) => {{
        let mut leader = $rig.leader();
        $rig.run(leader.$($call)*)
    }};
}

pub struct Rig {
    pub state: ClusterState,
    pub cluster: Cluster,
    runtime: Runtime,
}

impl Rig {
    pub fn new(builder: ClusterBuilder) -> Self {
        let (cluster, runtime) = (builder.start(), Runtime::new().unwrap());
        let state = runtime.block_on(ClusterState::connect(&cluster.conf())).unwrap();
        Self { state, cluster, runtime }
    }

    /// With supervisors `s0`, `s1`... on 127.0.9.0, 127.0.9.1... that start nothing.
    pub fn without_workers(builder: ClusterBuilder, supervisors: usize, slots: u16) -> Self {
        let rig = Self::new(builder.supervisors(0).conf("nimbus.supervisor.timeout.secs", 3600));
        (0..supervisors).for_each(|index| rig.register_supervisor(index, slots, true));
        rig
    }

    pub fn register_supervisor(&self, index: usize, slots: u16, native: bool) {
        let mut info = SupervisorInfo {
            id: format!("s{index}"),
            host: format!("127.{}.9.{}", index / 256, index % 256),
            ports: (6900..6900 + slots).collect(),
            time_secs: now_secs(),
            conf: self.cluster.conf(),
            ..SupervisorInfo::default()
        };
        info.conf.set("rack", "r1");
        if native {
            info.advertise_native(true);
        }
        self.run(self.state.register_supervisor(&info)).unwrap();
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn leader(&self) -> NimbusClient {
        wait_for("a leader", || {
            self.run(nimbus_client::connect(&self.state, &self.cluster.conf())).ok()
        })
    }

    pub fn client_of(&self, nimbus: usize) -> NimbusClient {
        let address = self.cluster.nimbuses[nimbus].address();
        self.run(nimbus_client::connect_to(&address, &self.cluster.conf())).unwrap()
    }

    /// Submits [`two_steps`] with a small jar.
    pub fn submit(&self, name: &str, conf: &str) -> Result<String> {
        self.run(submit(&mut self.leader(), name, conf, &two_steps(4)))
    }

    pub fn kill(&self, name: &str, wait_secs: i32) {
        call!(self, kill_topology_with_opts(name, Some(&KillOptions::new(wait_secs)))).unwrap();
    }

    pub fn rebalance(&self, name: &str, wait_secs: i32, conf: &str) -> Result<()> {
        call!(
            self,
            rebalance(name, Some(&RebalanceOptions::new(wait_secs, false, conf.to_owned())))
        )
    }

    pub fn info(&self, name: &str) -> TopologyInfo {
        call!(self, get_topology_info_by_name(name)).unwrap()
    }

    pub fn status(&self, name: &str) -> String {
        self.info(name).topology.status
    }

    pub fn assignment(&self, id: &str) -> Assignment {
        self.run(self.state.assignment(id)).unwrap().unwrap()
    }

    /// The supervisor of each worker, sorted.
    pub fn nodes_of(&self, id: &str) -> Vec<String> {
        let mut nodes: Vec<_> =
            self.assignment(id).workers.into_iter().map(|worker| worker.node_id).collect();
        nodes.sort();
        nodes
    }

    pub fn blob(&self, nimbus: usize, key: &str) -> anyhow::Result<Vec<u8>> {
        let target = self.cluster.sandbox().dir("downloads").join(key);
        self.run(nimbus_client::receive_blob(&mut self.client_of(nimbus), key, &target))?;
        Ok(std::fs::read(target)?)
    }

    /// Every node and every file of a nimbus, except folders made on first use and what a kill keeps.
    pub fn footprint(&self) -> BTreeSet<PathBuf> {
        let nodes = self.cluster.zookeeper.paths().into_iter();
        let nodes = nodes
            .filter(|path| path.matches('/').count() > 2 && !path.contains("/assignments_bak/"));
        let files =
            self.cluster.nimbuses.iter().flat_map(|nimbus| files_under(&nimbus.local_dir()));
        nodes.map(PathBuf::from).chain(files).collect()
    }
}

pub async fn submit(
    nimbus: &mut NimbusClient,
    name: &str,
    conf: &str,
    code: &StormTopology,
) -> Result<String> {
    let jar = format!("jar of {name}");
    let location = nimbus_client::upload(nimbus, jar.as_bytes(), &[], |_| {}).await.unwrap();
    nimbus.submit_topology(name, Some(&location), conf, code).await
}

/// One task of the spout `words`, feeding some of the bolt `count`.
pub fn two_steps(counters: i32) -> StormTopology {
    let streams = [("default".to_owned(), StreamInfo::new(vec!["word".to_owned()], false))];
    let input = (
        GlobalStreamId::new("words".to_owned(), "default".to_owned()),
        Grouping::Shuffle(NullStruct {}),
    );
    let object = || ComponentObject::SerializedJava(Vec::new());
    let spout = SpoutSpec::new(object(), ComponentCommon::new([].into(), streams.into(), 1, None));
    let bolt = Bolt::new(object(), ComponentCommon::new([input].into(), [].into(), counters, None));
    StormTopology::new(
        [("words".to_owned(), spout)].into(),
        [("count".to_owned(), bolt)].into(),
        [].into(),
    )
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(
        !error.is_transport() && error.to_string().contains(words),
        "expected {words:?} in: {error}"
    );
}
