//! A ZooKeeper and daemons as real processes, and the clients that talk to them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use jstorm_common::conf::{Conf, Value};

use crate::{
    Flavor, Jdk, Node, Outcome, QUICK_JVM, Role, Sandbox, ZOOKEEPER_3_4, ZooKeeper, class_path,
    release, run, stock, wait_until,
};

const WORKER_HEAP_BYTES: i64 = 256 << 20;

pub struct ClusterBuilder {
    flavor: Flavor,
    zookeeper: &'static str,
    nimbuses: usize,
    supervisors: usize,
    slots: usize,
    drpc: bool,
    jdk: Option<Jdk>,
    api_jars: Option<Vec<PathBuf>>,
    conf: Conf,
}

impl ClusterBuilder {
    /// Runs stock's daemons, with their timers shortened, instead of ours.
    pub fn stock(self) -> Self {
        self.flavor(Flavor::Stock)
    }

    /// Stock's supervisors poll at their default pace. At the quick one they now and then launch
    /// a starting worker twice, which a test that counts workers or tuples cannot bear.
    pub fn patient_supervisors(self) -> Self {
        self.conf("supervisor.monitor.frequency.secs", 10)
    }

    /// Slows the flush timers of stock's workers, which halves the CPU of one with little to do.
    pub fn calm_stock_workers(self) -> Self {
        self.conf("task.msg.batch.flush.interval.millis", 25)
            .conf("disruptor.buffer.interval.millis", 25)
            .conf("topology.disruptor.wait.timeout", 50)
    }

    pub fn flavor(self, flavor: Flavor) -> Self {
        Self { flavor, ..self }
    }

    pub fn zookeeper(self, version: &'static str) -> Self {
        Self { zookeeper: version, ..self }
    }

    pub fn nimbuses(self, nimbuses: usize) -> Self {
        Self { nimbuses, ..self }
    }

    pub fn supervisors(self, supervisors: usize) -> Self {
        Self { supervisors, ..self }
    }

    /// The slots of each supervisor.
    pub fn slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    pub fn drpc(self) -> Self {
        Self { drpc: true, ..self }
    }

    /// The workers' JDK. Unless set, ours get the installed one and stock gets the oldest.
    pub fn jdk(self, jdk: Jdk) -> Self {
        Self { jdk: Some(jdk), ..self }
    }

    /// The jars of every home, in place of the 2.2.1 release.
    pub fn api_jars(self, jars: Vec<PathBuf>) -> Self {
        Self { api_jars: Some(jars), ..self }
    }

    /// A setting for every daemon and client.
    pub fn conf(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.conf.set(key, value);
        self
    }

    /// Starts everything, and waits until a topology can be submitted.
    pub fn start(self) -> Cluster {
        let mut cluster = self.prepare();
        cluster.start_all();
        cluster
    }

    /// Lays everything out and starts nothing, not even ZooKeeper.
    pub fn prepare(self) -> Cluster {
        let sandbox = Arc::new(Sandbox::new());
        let zookeeper = ZooKeeper::stopped(self.zookeeper);
        let mut conf = zookeeper.conf();
        conf.set("worker.memory.size", WORKER_HEAP_BYTES);
        conf.set("topology.worker.childopts", QUICK_JVM);
        conf.set("drpc.servers", vec![host(Role::Drpc, 0)]);
        conf.set("drpc.port", sandbox.port());
        conf.set("drpc.invocations.port", sandbox.port());
        if self.flavor == Flavor::Stock {
            conf.set("storm.zookeeper.root", "/jstorm");
        }
        conf.overlay(&self.conf);
        let api_jars = self.api_jars.unwrap_or_else(release::jars);
        release::lay_out_home(&sandbox.dir("client"), &api_jars);
        sandbox.write("client/conf/storm.yaml", conf.to_yaml());
        sandbox
            .write("client/conf/client_logback.xml", include_str!("../assets/client_logback.xml"));
        let mut cluster = Cluster {
            nimbuses: Vec::new(),
            supervisors: Vec::new(),
            drpc: Vec::new(),
            zookeeper,
            flavor: self.flavor,
            conf,
            slots: self.slots,
            jdk: self.jdk,
            api_jars,
            sandbox,
        };
        let counts = [self.nimbuses, self.supervisors, self.drpc.into()];
        for (role, count) in [Role::Nimbus, Role::Supervisor, Role::Drpc].into_iter().zip(counts) {
            for _ in 0..count {
                cluster.add(role, self.flavor);
            }
        }
        cluster
    }
}

pub struct Cluster {
    pub nimbuses: Vec<Node>,
    pub supervisors: Vec<Node>,
    pub drpc: Vec<Node>,
    pub zookeeper: ZooKeeper,
    pub flavor: Flavor,
    conf: Conf,
    slots: usize,
    jdk: Option<Jdk>,
    api_jars: Vec<PathBuf>,
    sandbox: Arc<Sandbox>,
}

impl Cluster {
    /// One nimbus and one supervisor of ours, with four slots, on ZooKeeper 3.4.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder {
            flavor: Flavor::Ours,
            zookeeper: ZOOKEEPER_3_4,
            nimbuses: 1,
            supervisors: 1,
            slots: 4,
            drpc: false,
            jdk: None,
            api_jars: None,
            conf: Conf::new(),
        }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// A client's settings, defaults included.
    pub fn conf(&self) -> Conf {
        Conf::defaults().overlaid(&self.conf)
    }

    /// The `JSTORM_HOME` of clients.
    pub fn client_home(&self) -> PathBuf {
        self.sandbox.dir("client")
    }

    /// Lays out one more node, and returns its index for [`Self::start`].
    pub fn add(&mut self, role: Role, flavor: Flavor) -> usize {
        let index = self.nodes(role).len();
        let (host, sandbox) = (host(role, index), self.sandbox.clone());
        let home = sandbox.dir(&format!("{}{index}", role.verb()));
        release::lay_out_home(&home, &self.api_jars);
        let mut conf = Conf::new();
        if flavor == Flavor::Stock {
            stock::furnish_home(&home);
            conf = stock::quick_timers();
        }
        conf.set("storm.local.hostname", &host);
        conf.set("storm.local.dir", home.join("data").as_path());
        conf.set("nimbus.thrift.port", sandbox.port());
        conf.set(format!("{}.deamon.logview.port", role.verb()), sandbox.port());
        if role == Role::Supervisor {
            let ports: Vec<_> = (0..self.slots).map(|_| sandbox.port()).collect();
            conf.set("supervisor.slots.ports", ports);
        }
        conf.overlay(&self.conf);
        let usual_jdk = if flavor == Flavor::Stock { Jdk::oldest } else { Jdk::installed };
        let jdk = self.jdk.clone().unwrap_or_else(usual_jdk);
        self.nodes(role).push(Node {
            role,
            flavor,
            host,
            conf,
            jdk,
            home,
            wrapper: Vec::new(),
            daemon: None,
            sandbox,
        });
        index
    }

    /// Starts a cluster that was only prepared.
    pub fn start_all(&mut self) {
        self.zookeeper.resume();
        // Two nimbuses that start together race, and the first should lead.
        let leaders = self.nimbuses.len().min(1);
        (0..leaders).for_each(|index| self.start(Role::Nimbus, index));
        let mut others: Vec<_> =
            (leaders..self.nimbuses.len()).map(|n| (Role::Nimbus, n)).collect();
        others.extend((0..self.supervisors.len()).map(|index| (Role::Supervisor, index)));
        others.extend((0..self.drpc.len()).map(|index| (Role::Drpc, index)));
        for (role, index) in &others {
            self.nodes(*role)[*index].spawn();
        }
        others.into_iter().for_each(|(role, index)| self.wait_until_up(role, index));
        if let Some(leader) = self.nimbuses.first().filter(|node| node.flavor == Flavor::Stock) {
            // Stock takes calls for five seconds before it can serve them.
            wait_until("stock's nimbus to lead", || leader.logs().contains(stock::LEADING));
        }
    }

    /// Starts a node, or starts it again, and waits until the cluster knows it.
    pub fn start(&mut self, role: Role, index: usize) {
        self.nodes(role)[index].spawn();
        self.wait_until_up(role, index);
    }

    pub fn wait_until_up(&mut self, role: Role, index: usize) {
        let Cluster { nimbuses, supervisors, drpc, zookeeper, .. } = self;
        let (node, folders) = match role {
            Role::Drpc => return drpc[index].wait_until_listening(),
            Role::Nimbus => (&mut nimbuses[index], &["/nimbus_master", "/nimbus_slave/"][..]),
            Role::Supervisor => (&mut supervisors[index], &["/supervisors/"][..]),
        };
        let host = node.host.clone();
        let names_host = |path: &String| {
            let data =
                || String::from_utf8_lossy(&zookeeper.read(path).unwrap_or_default()).into_owned();
            folders.iter().any(|folder| path.contains(folder))
                && (path.clone() + &data()).contains(&host)
        };
        node.daemon().wait_until(&format!("{host} to register"), |_| {
            zookeeper.paths().iter().any(names_host)
        });
        if role == Role::Nimbus {
            node.wait_until_listening();
        }
    }

    fn nodes(&mut self, role: Role) -> &mut Vec<Node> {
        match role {
            Role::Nimbus => &mut self.nimbuses,
            Role::Supervisor => &mut self.supervisors,
            Role::Drpc => &mut self.drpc,
        }
    }

    /// The pids of all live workers.
    pub fn workers(&self) -> Vec<u32> {
        self.supervisors.iter().flat_map(Node::workers).collect()
    }

    /// A program with a client's environment.
    pub fn client(&self, program: &Path) -> Command {
        let mut command = self.sandbox.command(program);
        command.env("JSTORM_HOME", self.client_home()).env("STORM_JAR_JVM_OPTS", QUICK_JVM);
        command
    }

    /// Runs a verb of our binary.
    #[track_caller]
    pub fn jstorm(&self, arguments: &[&str]) -> Outcome {
        run(self.client(&self.sandbox.binary()).args(arguments))
    }

    /// The released client on plain `java -cp`, up to the class name. `jar` is what it submits.
    pub fn java_command(&self, jar: Option<&Path>) -> Command {
        let home = self.client_home();
        let jdk = if self.flavor == Flavor::Stock { Jdk::oldest() } else { Jdk::installed() };
        let mut path = [jar.map(PathBuf::from).as_slice(), &self.api_jars].concat();
        path.push(home.join("conf"));
        let mut java = self.client(&jdk.java());
        java.args(QUICK_JVM.split(' ')).arg("-Xmx256m");
        java.args(jar.map(|jar| format!("-Dstorm.jar={}", jar.display())));
        java.arg(format!("-Dlogback.configurationFile={}/conf/client_logback.xml", home.display()));
        java.arg("-cp").arg(class_path(&path));
        java
    }

    /// Runs a class of `jar` with the released client.
    #[track_caller]
    pub fn java(&self, jar: &Path, class: &str, arguments: &[&str]) -> Outcome {
        run(self.java_command(Some(jar)).arg(class).args(arguments))
    }

    /// Submits as the cluster's own users would: with `jstorm jar`, or with stock's client.
    #[track_caller]
    pub fn submit(&self, jar: &Path, class: &str, arguments: &[&str]) -> Outcome {
        match self.flavor {
            Flavor::Ours => {
                self.jstorm(&[&["jar", jar.to_str().unwrap(), class], arguments].concat())
            }
            Flavor::Stock => self.java(jar, class, arguments),
        }
    }

    /// Kills a topology with no delay. Its workers may still be closing on return.
    #[track_caller]
    pub fn kill(&self, name: &str) {
        match self.flavor {
            Flavor::Ours => self.jstorm(&["kill", name, "0"]).ok(),
            Flavor::Stock => {
                let arguments = ["backtype.storm.command.kill_topology", name, "0"];
                run(self.java_command(None).args(arguments)).ok()
            }
        };
    }
}

/// All have the same length, since stock compares hosts by substring.
fn host(role: Role, index: usize) -> String {
    format!("127.0.{}.{}", role as usize + 1, 100 + index)
}
