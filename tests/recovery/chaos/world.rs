//! Three ZooKeeper servers, two nimbuses and three supervisors, each a host of its own.

use std::ops::Range;
use std::process::Command;
use std::time::Duration;

use jstorm_testkit::{
    Cluster, Daemon, Jdk, Node, QUICK_JVM, Sandbox, ZOOKEEPER_3_9, ZooKeeper, class_path, run,
    wait_for_up_to, wait_until,
};

use super::network::Network;
use crate::audit::{Flow, Language};
use crate::rig::{is_whole, workers_of};

pub const ZOOKEEPERS: Range<usize> = 0..3;
pub const NIMBUSES: Range<usize> = 3..5;
pub const SUPERVISORS: Range<usize> = 5..8;
pub const HOSTS: Range<usize> = 0..8;
const WORKERS: usize = 3;
/// Three JVMs have to start and hold an election, on a machine that other scenarios keep busy.
const MENDING_DEADLINE: Duration = Duration::from_secs(300);

pub struct World {
    pub flows: Vec<Flow>,
    /// Without it, the hosts are addresses on loopback.
    pub network: Option<Network>,
    servers: Vec<Option<Daemon>>,
    cluster: Cluster,
    /// Of the ZooKeeper servers and the network.
    pub sandbox: Sandbox,
}

impl World {
    pub fn start(in_namespaces: bool, session_timeout_ms: i32) -> World {
        let sandbox = Sandbox::new();
        let network = in_namespaces.then(|| Network::new(&sandbox, HOSTS.len()));
        let address = |host| match in_namespaces {
            true => Network::address(host),
            false => format!("127.0.4.{}", 100 + host),
        };
        let [port, quorum, election] = [(); 3].map(|()| sandbox.port());
        let member = |host| {
            let (id, address) = (host + 1, address(host));
            format!("server.{id}={address}:{quorum}:{election};{address}:{port}\n")
        };
        let members: String = ZOOKEEPERS.map(member).collect();
        for host in ZOOKEEPERS {
            let tick_ms = session_timeout_ms / 10;
            let settings = format!(
                "dataDir=zk{host}\ntickTime={tick_ms}\ninitLimit=20\nsyncLimit=5\nforceSync=no\n\
                 preAllocSize=1024\nmaxClientCnxns=0\nadmin.enableServer=false\n{members}"
            );
            sandbox.write(&format!("zk{host}/zoo.cfg"), settings);
            sandbox.write(&format!("zk{host}/myid"), (host + 1).to_string());
        }
        let cluster = Cluster::builder()
            .nimbuses(NIMBUSES.len())
            .supervisors(SUPERVISORS.len())
            .conf("storm.zookeeper.servers", Vec::from_iter(ZOOKEEPERS.map(address)))
            .conf("storm.zookeeper.port", port)
            .conf("storm.zookeeper.session.timeout", session_timeout_ms)
            .prepare();
        let servers = ZOOKEEPERS.map(|_| None).collect();
        let mut world = World { flows: Vec::new(), network, servers, cluster, sandbox };
        for host in HOSTS {
            if in_namespaces && !ZOOKEEPERS.contains(&host) {
                let wrapper = world.wrapper(Some(host));
                let node = world.node(host);
                (node.host, node.wrapper) = (address(host), wrapper);
                node.conf.set("storm.local.hostname", address(host));
            }
            world.spawn(host);
        }
        world.check();
        for (name, language) in [("java", Language::Java), ("rust", Language::Rust)] {
            let flow = Flow::new(&world.cluster, name, language);
            // With a short session, a busy machine can cost the leader its place meanwhile.
            wait_until("the submit to be accepted", || {
                let submitted = run(world.jstorm().args(flow.submission(WORKERS, 0)));
                if !submitted.status.success() {
                    eprintln!("{}", submitted.stderr);
                }
                run(world.jstorm().args(["list", name])).status.success()
            });
            world.flows.push(flow);
        }
        world.check();
        world
    }

    /// Asserts that the cluster mends itself, and that the guarantees have held.
    pub fn check(&mut self) {
        wait_for_up_to(MENDING_DEADLINE, "every daemon and topology to be listed", || {
            for host in HOSTS {
                let daemon = self.daemon(host);
                assert!(!daemon.has_exited(), "host {host} has exited:\n{}", daemon.output());
            }
            let listed = run(self.jstorm().arg("list"));
            let listed = listed.status.success().then(|| listed.json())?;
            let all_run = listed["topologies"].as_array().unwrap().len() == self.flows.len();
            (all_run && is_whole(&listed, NIMBUSES.len(), SUPERVISORS.len())).then_some(())
        });
        wait_until("each worker to run once", || {
            SUPERVISORS.flat_map(|host| self.workers(host)).count() == WORKERS * self.flows.len()
        });
        for flow in &mut self.flows {
            flow.check();
        }
    }

    pub fn spawn(&mut self, host: usize) {
        if !ZOOKEEPERS.contains(&host) {
            self.node(host).spawn();
            return;
        }
        let mut java = self.sandbox.wrapped(&self.wrapper(Some(host)), Jdk::installed().java());
        java.args(QUICK_JVM.split(' ')).args(["-Xmx128m", "-cp"]);
        java.arg(class_path(&ZooKeeper::jars(ZOOKEEPER_3_9)));
        java.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain")
            .arg(format!("zk{host}/zoo.cfg"));
        let output = self.sandbox.path().join(format!("zk{host}/output.txt"));
        self.servers[host] = Some(Daemon::start(&mut java, &output));
    }

    pub fn daemon(&mut self, host: usize) -> &mut Daemon {
        if ZOOKEEPERS.contains(&host) {
            return self.servers[host].as_mut().unwrap();
        }
        self.node(host).daemon()
    }

    pub fn workers(&self, host: usize) -> Vec<u32> {
        let node = host.checked_sub(SUPERVISORS.start).map(|at| &self.cluster.supervisors[at]);
        let of_flow = |flow: &Flow| node.map(|node| workers_of(node, &flow.name));
        self.flows.iter().filter_map(of_flow).flatten().collect()
    }

    /// A client that reaches every host.
    pub fn jstorm(&self) -> Command {
        let sandbox = self.cluster.sandbox();
        let mut command = sandbox.wrapped(&self.wrapper(None), sandbox.binary());
        command.env("JSTORM_HOME", self.cluster.client_home()).env("STORM_JAR_JVM_OPTS", QUICK_JVM);
        command
    }

    fn node(&mut self, host: usize) -> &mut Node {
        let Cluster { nimbuses, supervisors, .. } = &mut self.cluster;
        nimbuses.iter_mut().chain(supervisors).nth(host - NIMBUSES.start).unwrap()
    }

    fn wrapper(&self, host: Option<usize>) -> Vec<String> {
        self.network.as_ref().map_or(Vec::new(), |network| network.wrapper(host))
    }
}
