//! The in-memory store as a server across the network, with ZooKeeper's sessions.
//!
//! A connection's calls arrive in order. One that is under way lands even if its caller has died,
//! and a broken connection leaves the caller not knowing whether it did.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use jstorm_common::cluster::backend::{
    Call, Current, Fault, Interest, Keeper, Lifetime, Link, Node, Session, Trigger,
};
use jstorm_common::cluster::{ClusterState, MemoryStore, Store};
use jstorm_common::conf::Conf;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::kernel::{self, Process};
use super::{Host, Plant, dice, is_planted, network};
use crate::invariants;

const SESSION_TIMEOUT: Duration = Duration::from_secs(20);
pub const PATIENCE: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_secs(1);

pub static MEMORY: LazyLock<MemoryStore> = LazyLock::new(MemoryStore::new);
static CLIENTS: Mutex<Vec<Arc<Client>>> = Mutex::new(Vec::new());
pub static TRAP: Mutex<Option<Trap>> = Mutex::new(None);

/// Goes off at one of the leader's writes.
pub struct Trap {
    pub writes_to_pass: usize,
    /// Whether that write still takes effect. It gets no answer either way.
    pub lands: bool,
    pub spring: Box<dyn FnOnce(Arc<Process>) + Send>,
}

/// One session, as the server knows it.
struct Client {
    id: i64,
    process: Arc<Process>,
    session: Mutex<Arc<dyn Session>>,
    heard: Mutex<Instant>,
    expired: CancellationToken,
}

/// Times sessions out, from now on.
pub fn keep_time() {
    // An ensemble that is down times nobody out.
    let is_down = network::is_isolated(Host::ZOOKEEPER);
    for client in CLIENTS.lock().iter() {
        if is_down || client.process.runs() && client.is_in_reach() {
            *client.heard.lock() = Instant::now();
        }
    }
    expire_if(|client| client.heard.lock().elapsed() > SESSION_TIMEOUT);
    kernel::after(TICK, keep_time);
}

pub fn expire_sessions_of(process: &Arc<Process>) {
    expire_if(|client| Arc::ptr_eq(&client.process, process));
}

fn expire_if(is_due: impl Fn(&Client) -> bool) {
    let due: Vec<_> = CLIENTS.lock().extract_if(.., |client| is_due(client)).collect();
    for client in due {
        if client.process.is_alive() {
            log::info!("the session of {} expires", client.process.name);
        }
        MEMORY.expire(client.id);
        if is_planted(Plant::NoFence) {
            *client.session.lock() = MEMORY.session();
        } else {
            client.expired.cancel();
        }
    }
}

/// Opens a session for the running process, as a daemon does at its start.
pub async fn connect(conf: &Conf) -> ClusterState {
    let process = kernel::current();
    network::travel(process.host, Host::ZOOKEEPER).await;
    let connection = Connection::open(Client::register(process));
    let (link, keeper) = Link::new("the simulation".to_owned(), PATIENCE, connection.clone());
    tokio::spawn(stay_connected(connection, keeper));
    let store = Store::over(link);
    loop {
        if let Ok(cluster) = ClusterState::settle(&store, conf).await {
            return cluster;
        }
    }
}

async fn stay_connected(mut connection: Arc<Connection>, keeper: Keeper) {
    loop {
        let client = connection.client.clone();
        let host = client.process.host;
        let silence = async {
            network::until(false, host, Host::ZOOKEEPER).await;
            // A reset is noticed at once, and silence after two thirds of the timeout.
            sleep((SESSION_TIMEOUT * 2 / 3).mul_f64(dice(|it| it.f64()))).await;
        };
        connection.broken.run_until_cancelled(silence).await;
        connection.broken.cancel();
        connection.jobs.lock().clear();
        keeper.disconnect();
        network::travel(host, Host::ZOOKEEPER).await;
        let is_expired = client.expired.is_cancelled();
        let client = if is_expired { Client::register(client.process.clone()) } else { client };
        connection = Connection::open(client);
        keeper.current.send_replace(Current::connected(connection.clone()));
    }
}

impl Client {
    fn register(process: Arc<Process>) -> Arc<Client> {
        let session = MEMORY.session();
        let (id, heard, expired) = (session.id(), Instant::now().into(), CancellationToken::new());
        let client = Arc::new(Client { id, process, session: session.into(), heard, expired });
        CLIENTS.lock().push(client.clone());
        client
    }

    fn is_in_reach(&self) -> bool {
        network::connects(self.process.host, Host::ZOOKEEPER)
    }
}

type Job = Box<dyn FnOnce() + Send>;

struct Connection {
    client: Arc<Client>,
    jobs: Arc<Mutex<VecDeque<Job>>>,
    broken: CancellationToken,
}

/// Some call has crossed the network, so the oldest has.
fn arrive(client: Arc<Client>, jobs: Arc<Mutex<VecDeque<Job>>>, broken: CancellationToken) {
    if broken.is_cancelled() {
        return;
    }
    if !client.is_in_reach() {
        return kernel::after(network::RESEND_DELAY, || arrive(client, jobs, broken));
    }
    let oldest = jobs.lock().pop_front();
    oldest.expect("each call arrives once")();
}

impl Connection {
    fn open(client: Arc<Client>) -> Arc<Connection> {
        let broken = client.expired.child_token();
        Arc::new(Connection { client, jobs: Arc::default(), broken })
    }

    fn call<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&dyn Session, &str) -> Result<T, Fault> + Send + 'static,
    ) -> Call<'static, T> {
        let (client, path, (reply, answer)) =
            (self.client.clone(), path.to_owned(), oneshot::channel());
        let latency = network::latency(client.process.host, Host::ZOOKEEPER);
        let job = move || {
            let session = client.session.lock().clone();
            let _ = reply.send(work(&*session, &path));
        };
        if !self.broken.is_cancelled() {
            self.jobs.lock().push_back(Box::new(job));
            let (client, jobs, broken) =
                (self.client.clone(), self.jobs.clone(), self.broken.clone());
            kernel::after(latency, || arrive(client, jobs, broken));
        }
        Box::pin(async { answer.await.unwrap_or(Err(Fault::Interrupted)) })
    }

    /// `would_change` tells from the node as it is whether the write can succeed.
    fn write(
        &self,
        verb: &'static str,
        path: &str,
        would_change: fn(bool) -> bool,
        write: impl FnOnce(&dyn Session, &str) -> Result<(), Fault> + Send + 'static,
    ) -> Call<'static, ()> {
        let (client, broken) = (self.client.clone(), self.broken.clone());
        self.call(path, move |session, path| {
            let leader = at_once(session.get("/storm/nimbus_master")).ok();
            let leads = leader.is_some_and(|node| node.owner == Some(client.id));
            let counts = leads && would_change(at_once(session.get(path)).is_ok());
            let trap = TRAP.lock().take_if(|trap| {
                let is_due = counts && trap.writes_to_pass == 0;
                trap.writes_to_pass = trap.writes_to_pass.saturating_sub(counts.into());
                is_due
            });
            let mut outcome = Err(Fault::Interrupted);
            if trap.as_ref().is_none_or(|trap| trap.lands) {
                outcome = write(session, path);
            }
            if outcome.is_ok() {
                log::info!("{} {verb} {path}", client.process.name);
                invariants::after_write(
                    &client.process,
                    leads,
                    path,
                    at_once(session.get(path)).ok(),
                );
            }
            let Some(trap) = trap else { return outcome };
            log::info!("FAULT: {} is interrupted as it {verb} {path}", client.process.name);
            broken.cancel();
            (trap.spring)(client.process.clone());
            Err(Fault::Interrupted)
        })
    }
}

/// The in-memory store answers as it is asked.
fn at_once<T>(mut call: Call<'_, T>) -> Result<T, Fault> {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    let std::task::Poll::Ready(answer) = call.as_mut().poll(&mut context) else { unreachable!() };
    answer
}

impl Session for Connection {
    fn id(&self) -> i64 {
        self.client.id
    }

    fn get<'a>(&'a self, path: &'a str) -> Call<'a, Node> {
        self.call(path, |session, path| at_once(session.get(path)))
    }

    fn children<'a>(&'a self, path: &'a str) -> Call<'a, Vec<String>> {
        self.call(path, |session, path| at_once(session.children(path)))
    }

    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], lifetime: Lifetime) -> Call<'a, ()> {
        if is_planted(Plant::LostWrite) && path.starts_with("/storm/topology/") {
            return self.call(path, |_, _| Ok(()));
        }
        let data = data.to_vec();
        self.write(
            "creates",
            path,
            |exists| !exists,
            move |session, path| at_once(session.create(path, &data, lifetime)),
        )
    }

    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: Option<i32>) -> Call<'a, ()> {
        let data = data.to_vec();
        self.write(
            "sets",
            path,
            |exists| exists,
            move |session, path| at_once(session.set(path, &data, version)),
        )
    }

    fn delete<'a>(&'a self, path: &'a str) -> Call<'a, ()> {
        self.write("deletes", path, |exists| exists, |session, path| at_once(session.delete(path)))
    }

    fn watch<'a>(&'a self, path: &'a str, interest: Interest) -> Call<'a, Trigger> {
        let host = self.client.process.host;
        self.call(path, move |session, path| {
            let trigger = at_once(session.watch(path, interest))?;
            if is_planted(Plant::DeafWatch) && path.starts_with("/storm/assignments/")
                || is_planted(Plant::NoFence) && path == "/storm/nimbus_master"
            {
                return Ok(Box::pin(std::future::pending()) as Trigger);
            }
            Ok(Box::pin(async move {
                trigger.await;
                network::travel(Host::ZOOKEEPER, host).await;
            }))
        })
    }
}
