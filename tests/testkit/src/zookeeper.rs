//! A real Apache ZooKeeper server on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use jstorm_common::conf::Conf;
use zookeeper_client::{Client, Error};

use crate::{Daemon, Jdk, QUICK_JVM, Sandbox, class_path, maven, wait_for};

pub const ZOOKEEPER_3_4: &str = "3.4.14";
pub const ZOOKEEPER_3_9: &str = "3.9.6";

pub struct ZooKeeper {
    pub port: u16,
    jars: Vec<PathBuf>,
    daemon: Option<Daemon>,
    sandbox: Sandbox,
}

impl ZooKeeper {
    pub fn start(version: &str) -> ZooKeeper {
        let mut zookeeper = ZooKeeper::stopped(version);
        zookeeper.resume();
        zookeeper
    }

    /// A server's class path.
    pub fn jars(version: &str) -> Vec<PathBuf> {
        let server = format!("org.apache.zookeeper:zookeeper:{version}");
        if version.starts_with("3.4") {
            maven::fetch(&[&server])
        } else {
            let metrics = "io.dropwizard.metrics:metrics-core:4.1.12.1";
            maven::fetch(&[&server, metrics, "org.xerial.snappy:snappy-java:1.1.10.5"])
        }
    }

    /// A server that has its port but does not run until [`Self::resume`].
    pub fn stopped(version: &str) -> ZooKeeper {
        let (jars, sandbox) = (ZooKeeper::jars(version), Sandbox::new());
        let port = sandbox.port();
        let settings = format!(
            "clientPort={port}\nclientPortAddress=127.0.0.1\ndataDir=data\nmaxClientCnxns=0\n\
             tickTime=250\nmaxSessionTimeout=60000\nforceSync=no\npreAllocSize=1024\n\
             admin.enableServer=false\n4lw.commands.whitelist=*\n"
        );
        sandbox.write("zoo.cfg", settings);
        ZooKeeper { port, jars, daemon: None, sandbox }
    }

    /// Starts the server, with the data and sessions it had, and waits until it serves.
    pub fn resume(&mut self) {
        let mut java = self.sandbox.command(Jdk::installed().java());
        java.args(QUICK_JVM.split(' ')).args(["-Xmx256m", "-Dzookeeper.jmx.log4j.disable=true"]);
        java.arg("-cp").arg(class_path(&self.jars));
        java.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"]);
        // Not named like a log: its debug lines would bury those of a failing test.
        let mut daemon = Daemon::start(&mut java, &self.sandbox.path().join("output.txt"));
        daemon.wait_until("ZooKeeper to serve", |_| {
            self.four_letters("srvr").is_ok_and(|reply| reply.contains("Mode:"))
        });
        self.daemon = Some(daemon);
    }

    /// Kills the server.
    pub fn stop(&mut self) {
        self.daemon = None;
    }

    pub fn pid(&self) -> u32 {
        self.daemon.as_ref().expect("ZooKeeper is stopped").pid()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The settings that point at this server.
    pub fn conf(&self) -> Conf {
        let conf = Conf::new().with("storm.zookeeper.servers", vec!["127.0.0.1"]);
        conf.with("storm.zookeeper.port", self.port)
    }

    /// Sends an admin command such as `srvr`.
    fn four_letters(&self, word: &str) -> std::io::Result<String> {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        socket.set_read_timeout(Some(Duration::from_secs(2)))?;
        socket.write_all(word.as_bytes())?;
        let mut reply = String::new();
        socket.read_to_string(&mut reply).map(|_| reply)
    }

    /// The path of every node, sorted.
    pub fn paths(&self) -> Vec<String> {
        self.with_client(async |client| {
            let (mut paths, mut unvisited) = (Vec::new(), vec![String::new()]);
            while let Some(path) = unvisited.pop() {
                match client.list_children(if path.is_empty() { "/" } else { &path }).await {
                    Ok(names) => {
                        unvisited.extend(names.iter().map(|name| format!("{path}/{name}")))
                    }
                    Err(Error::NoNode) => continue,
                    Err(error) => return Err(error),
                }
                paths.push(path);
            }
            paths.sort();
            Ok(paths.split_off(1))
        })
    }

    /// A node's bytes, if it exists.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.with_client(async |client| match client.get_data(path).await {
            Err(Error::NoNode) => Ok(None),
            read => read.map(|(bytes, _)| Some(bytes)),
        })
    }

    /// Runs on a thread of its own, so that async tests may call it too.
    fn with_client<T: Send>(&self, call: impl AsyncFn(&Client) -> Result<T, Error> + Sync) -> T {
        let address = self.address();
        let attempt = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let connector = Client::connector().with_server_version(3, 4, 0);
                call(&connector.connect(&address).await?).await
            })
        };
        let answer = || wait_for("ZooKeeper to answer", || attempt().ok());
        std::thread::scope(|scope| scope.spawn(answer).join().unwrap())
    }
}
