//! Starts the real nimbuses and supervisors, each on a host with a folder of its own.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use jstorm_common::cluster::WorkerSlot;
use jstorm_common::conf::Conf;
use jstorm_nimbus::NimbusServer;
use jstorm_nimbus::scheduler::{EvenScheduler, Node, Request, ScheduleError, Scheduler};
use jstorm_supervisor::{Supervisor, SupervisorOptions};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::workers::StandIns;
use crate::world::kernel::{self, Process};
use crate::world::{Host, Plant, is_planted, network, store};

pub const NIMBUSES: [Host; 3] = [Host(11), Host(12), Host(13)];
pub const SUPERVISORS: [Host; 3] = [Host(21), Host(22), Host(23)];
const THRIFT_PORT: u16 = 18627;
const SLOTS: [u16; 3] = [16900, 16901, 16902];

static DAEMONS: Mutex<BTreeMap<Host, Daemon>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub struct Daemon {
    pub process: Arc<Process>,
    /// As SIGTERM.
    pub stop: CancellationToken,
}

/// The daemon that was last started there.
pub fn on(host: Host) -> Daemon {
    DAEMONS.lock()[&host].clone()
}

pub fn alive(hosts: &[Host]) -> Vec<Host> {
    let is_alive = |host: &Host| DAEMONS.lock().get(host).is_some_and(|it| it.process.is_alive());
    hosts.iter().copied().filter(is_alive).collect()
}

/// Relative to the run's own folder.
pub fn folder(host: Host) -> PathBuf {
    host.to_string().into()
}

/// Does nothing while the host's daemon is alive.
pub fn start(host: Host) {
    if !alive(&[host]).is_empty() {
        return;
    }
    let stop = CancellationToken::new();
    let process = if NIMBUSES.contains(&host) {
        kernel::spawn(format!("nimbus-{}", host.0), host, nimbus(host, stop.clone()))
    } else {
        kernel::spawn(format!("supervisor-{}", host.0), host, supervisor(host, stop.clone()))
    };
    DAEMONS.lock().insert(host, Daemon { process, stop });
}

async fn nimbus(host: Host, stop: CancellationToken) {
    let conf = conf(host);
    let cluster = store::connect(&conf).await;
    let scheduler: Box<dyn Scheduler> =
        if is_planted(Plant::BlindScheduler) { Box::new(Blind) } else { Box::new(EvenScheduler) };
    let server = NimbusServer::start_with(conf, cluster, scheduler).await;
    let server = server.unwrap_or_else(|error| panic!("nimbus exits: {error:#}")).without_http();
    let service = server.service();
    network::listen(server.address(), &service);
    server.run(stop).await.unwrap();
    store::expire_sessions_of(&kernel::current());
}

async fn supervisor(host: Host, stop: CancellationToken) {
    let conf = conf(host);
    let cluster = store::connect(&conf).await;
    let options = SupervisorOptions { host: host.to_string(), ..SupervisorOptions::default() };
    let supervisor = Supervisor::start(conf, cluster, Arc::new(StandIns), options).await;
    let supervisor = supervisor.unwrap_or_else(|error| panic!("the supervisor exits: {error:#}"));
    supervisor.run(stop).await.unwrap();
    store::expire_sessions_of(&kernel::current());
}

/// Every timeout has its default.
fn conf(host: Host) -> Conf {
    // The daemons bind their ports, although no call arrives there. Runs side by side must not clash.
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let bound = Ipv4Addr::new(127, 128 | high, middle, low);
    static DEFAULTS: LazyLock<Conf> = LazyLock::new(Conf::defaults);
    DEFAULTS
        .clone()
        .with("storm.zookeeper.root", "/storm")
        .with("storm.local.dir", folder(host).as_path())
        .with("storm.local.hostname", host.to_string())
        .with("storm.bind.address", bound.to_string())
        .with("nimbus.thrift.port", THRIFT_PORT + u16::from(host.0))
        .with("nimbus.deamon.logview.port", THRIFT_PORT + 100 + u16::from(host.0))
        .with("supervisor.deamon.logview.port", THRIFT_PORT + 100 + u16::from(host.0))
        .with("supervisor.slots.ports", SLOTS.to_vec())
        .with("nimbus.cleanup.inbox.freq.secs", 30)
}

pub fn address(nimbus: Host) -> String {
    format!("{nimbus}:{}", THRIFT_PORT + u16::from(nimbus.0))
}

struct Blind;

impl Scheduler for Blind {
    fn schedule(
        &self,
        request: &Request,
        nodes: Vec<Node>,
    ) -> Result<Vec<WorkerSlot>, ScheduleError> {
        let emptied = |node| Node { free_ports: SLOTS.into(), used: 0, ..node };
        EvenScheduler.schedule(request, nodes.into_iter().map(emptied).collect())
    }

    fn relocate(&self, request: &Request, nodes: Vec<Node>, evicted: &[usize]) -> Vec<WorkerSlot> {
        EvenScheduler.relocate(request, nodes, evicted)
    }
}
