//! Sessions with Apache ZooKeeper, in the calls that versions 3.4 to 3.9 all understand.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, TryFutureExt};
use log::{info, warn};
use tokio::time::{Instant, sleep, timeout};
use zookeeper_client::{self as zk, Acl, Acls, Client, Permission, SessionInfo, SessionState};

use super::credentials::{DIGEST, digest_login};
use super::link::{Current, Keeper, Link};
use super::parent_of;
use super::session::{Access, Call, Fault, Interest, Lifetime, Node, Session, Trigger};
use crate::cluster::{Error, Result};
use crate::conf::{Conf, ConfError};

const SERVERS_KEY: &str = "storm.zookeeper.servers";
const RETRY_DELAY: Duration = Duration::from_millis(250);
const REMINDER_PERIOD: Duration = Duration::from_secs(30);
/// A close that ZooKeeper does not confirm in this time is left to the session timeout.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// ZooKeeper puts the session's login in the place of `auth`.
static PROTECTED: [Acl; 2] = [
    Acl::new_const(Permission::ALL, "auth", ""),
    Acl::new_const(Permission::READ, "world", "anyone"),
];

pub struct Ensemble {
    servers: String,
    login: Option<String>,
    session_timeout: Duration,
    connection_timeout: Duration,
}

impl Ensemble {
    pub fn from_conf(conf: &Conf) -> Result<Ensemble> {
        let port: u16 = conf.int_or("storm.zookeeper.port", 2181)?;
        let servers: Vec<_> =
            conf.comma_list(SERVERS_KEY)?.iter().map(|host| endpoint(host, port)).collect();
        if servers.is_empty() {
            return Err(ConfError::Missing { key: SERVERS_KEY.to_owned() }.into());
        }
        Ok(Ensemble {
            servers: servers.join(","),
            login: digest_login(conf)?,
            session_timeout: conf.millis_or("storm.zookeeper.session.timeout", 20_000)?,
            connection_timeout: conf.millis_or("storm.zookeeper.connection.timeout", 15_000)?,
        })
    }

    /// Tries each server once.
    pub async fn link(self) -> Result<Link> {
        match self.open(None).await {
            Ok(client) => Ok(self.keep(client)),
            Err(cause) => Err(self.unreachable(&cause)),
        }
    }

    pub async fn link_waiting(self) -> Result<Link> {
        let mut next_reminder = Instant::now();
        loop {
            match self.open(None).await.map_err(|cause| self.unreachable(&cause)) {
                Ok(client) => {
                    info!("connected to ZooKeeper at {}", self.servers);
                    return Ok(self.keep(client));
                }
                Err(error @ Error::Conf(_)) => return Err(error),
                Err(error) if Instant::now() >= next_reminder => {
                    warn!("waiting for ZooKeeper: {error}");
                    next_reminder = Instant::now() + REMINDER_PERIOD;
                }
                Err(_) => {}
            }
            sleep(RETRY_DELAY).await;
        }
    }

    fn unreachable(&self, cause: &zk::Error) -> Error {
        match cause {
            zk::Error::BadArguments(_) => Error::Conf(ConfError::WrongType {
                key: SERVERS_KEY.to_owned(),
                expected: "a list of hosts",
                found: self.servers.clone(),
            }),
            _ => Error::Unreachable { servers: self.servers.clone() },
        }
    }

    async fn open(&self, resume: Option<&SessionInfo>) -> std::result::Result<Client, zk::Error> {
        // Without the version, the client sends creates that 3.4 does not know.
        let mut connector = Client::connector()
            .with_server_version(3, 4, 0)
            .with_session_timeout(self.session_timeout)
            .with_fail_eagerly();
        if let Some(login) = &self.login {
            connector = connector.with_auth(DIGEST, login.as_bytes());
        }
        if let Some(session) = resume {
            connector = connector.with_session(session.clone());
        }
        let connecting = timeout(self.connection_timeout, connector.connect(&self.servers));
        connecting.await.unwrap_or(Err(zk::Error::Timeout))
    }

    fn session(&self, client: &Client) -> Arc<dyn Session> {
        let access = if self.login.is_some() { Access::Protected } else { Access::Open };
        Arc::new(Connection { client: client.clone(), access })
    }

    fn keep(self, client: Client) -> Link {
        let session = self.session(&client);
        let (link, keeper) = Link::new(self.servers.clone(), self.connection_timeout, session);
        tokio::spawn(async move {
            let mut client = client;
            keeper.closing.run_until_cancelled(self.stay_connected(&mut client, &keeper)).await;
            let mut states = client.state_watcher();
            keeper.disconnect();
            drop(client);
            let closed = async {
                while !states.state().is_terminated() {
                    states.changed().await;
                }
            };
            let _ = timeout(CLOSE_TIMEOUT, closed).await;
        });
        link
    }

    async fn stay_connected(&self, client: &mut Client, keeper: &Keeper) {
        loop {
            let mut states = client.state_watcher();
            let mut state = states.state();
            while !state.is_terminated() {
                self.publish((state == SessionState::SyncConnected).then_some(client), keeper);
                state = states.changed().await;
            }
            self.publish(None, keeper);
            *client = self.reopen(client.session()).await;
        }
    }

    fn publish(&self, client: Option<&Client>, keeper: &Keeper) {
        let was_connected = keeper.current.borrow().session.is_some();
        match client {
            Some(client) if !was_connected => {
                info!("connected to ZooKeeper at {} again", self.servers);
                keeper.current.send_replace(Current::connected(self.session(client)));
            }
            None if was_connected => {
                warn!("lost the connection to ZooKeeper at {}; waiting for it", self.servers);
                keeper.disconnect();
            }
            _ => {}
        }
    }

    /// The client gives a session up by its own clock, while a restarted server still keeps it
    /// and its ephemeral nodes. So only the server's refusal counts.
    async fn reopen(&self, old: &SessionInfo) -> Client {
        loop {
            if let Ok(resumed) = self.open(Some(old)).await {
                return resumed;
            }
            if let Ok(fresh) = self.open(None).await {
                // The server may have come up between the two attempts.
                return self.resume_until_refused(old).await.unwrap_or_else(|| {
                    warn!("the ZooKeeper session expired; going on with a new one");
                    fresh
                });
            }
            sleep(RETRY_DELAY).await;
        }
    }

    /// For a server that is up. Tries until it refuses the session, or that has surely timed out.
    async fn resume_until_refused(&self, old: &SessionInfo) -> Option<Client> {
        let deadline = Instant::now() + self.session_timeout;
        loop {
            match self.open(Some(old)).await {
                Ok(resumed) => return Some(resumed),
                Err(zk::Error::SessionExpired) => return None,
                Err(_) if Instant::now() >= deadline => return None,
                Err(_) => sleep(RETRY_DELAY).await,
            }
        }
    }
}

/// Stock takes bare hosts. A host with a port of its own keeps it.
fn endpoint(host: &str, port: u16) -> String {
    match host.matches(':').count() {
        0 => format!("{host}:{port}"),
        1 => host.to_owned(),
        _ if host.contains("]:") => host.to_owned(),
        _ => format!("[{}]:{port}", host.trim_matches(['[', ']'])),
    }
}

fn fault(error: zk::Error) -> Fault {
    use zk::Error as E;
    match error {
        E::NoNode => Fault::NoNode,
        E::NodeExists => Fault::NodeExists,
        E::NotEmpty => Fault::NotEmpty,
        E::BadVersion => Fault::BadVersion,
        // A socket that went silent is reported as Custom.
        E::ConnectionLoss | E::Custom(_) | E::Timeout | E::NoHosts => Fault::Interrupted,
        E::SessionExpired | E::SessionMoved | E::ClientClosed | E::Throttled => Fault::Interrupted,
        E::NoAuth => Fault::Refused(
            "it is protected; set storm.zookeeper.auth.* to the cluster's login".to_owned(),
        ),
        other => Fault::Refused(other.to_string()),
    }
}

fn acls(access: Access) -> Acls<'static> {
    match access {
        Access::Open => Acls::anyone_all(),
        Access::Protected => Acls::new(&PROTECTED),
    }
}

struct Connection {
    client: Client,
    /// `Protected` if the session has a login.
    access: Access,
}

impl Connection {
    async fn access_of(&self, path: &str) -> std::result::Result<Access, Fault> {
        let (present, _) = self.client.get_acl(path).await.map_err(fault)?;
        let opens = |acl: &Acl| acl.scheme() == "world" && acl.permission() != Permission::READ;
        Ok(if present.iter().any(opens) { Access::Open } else { Access::Protected })
    }
}

impl Session for Connection {
    fn id(&self) -> i64 {
        self.client.session_id().0
    }

    fn get<'a>(&'a self, path: &'a str) -> Call<'a, Node> {
        let node = |(data, stat): (Vec<u8>, zk::Stat)| {
            let owner = Some(stat.ephemeral_owner).filter(|owner| *owner != 0);
            Node { data, version: stat.version, owner }
        };
        self.client.get_data(path).map_ok(node).map_err(fault).boxed()
    }

    fn children<'a>(&'a self, path: &'a str) -> Call<'a, Vec<String>> {
        self.client.list_children(path).map_err(fault).boxed()
    }

    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], lifetime: Lifetime) -> Call<'a, ()> {
        let mode = match lifetime {
            Lifetime::Persistent => zk::CreateMode::Persistent,
            Lifetime::Ephemeral => zk::CreateMode::Ephemeral,
        };
        Box::pin(async move {
            // Below an open parent the node is open too, since its writers may have no login.
            let parent = parent_of(path);
            let is_open = self.access == Access::Open
                || parent != "/" && self.access_of(parent).await? == Access::Open;
            let options =
                mode.with_acls(acls(if is_open { Access::Open } else { Access::Protected }));
            self.client.create(path, data, &options).await.map(drop).map_err(fault)
        })
    }

    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: Option<i32>) -> Call<'a, ()> {
        self.client.set_data(path, data, version).map_ok(drop).map_err(fault).boxed()
    }

    fn delete<'a>(&'a self, path: &'a str) -> Call<'a, ()> {
        self.client.delete(path, None).map_err(fault).boxed()
    }

    /// Looks first, since every new leader comes by and a read costs far less than a write.
    fn set_access<'a>(&'a self, path: &'a str, access: Access) -> Call<'a, ()> {
        Box::pin(async move {
            if self.access_of(path).await? != access {
                self.client.set_acl(path, &acls(access), None).await.map_err(fault)?;
            }
            Ok(())
        })
    }

    fn watch<'a>(&'a self, path: &'a str, interest: Interest) -> Call<'a, Trigger> {
        Box::pin(async move {
            let watcher = match interest {
                Interest::Data => self.client.get_and_watch_data(path).await.map_err(fault)?.2,
                Interest::Children => {
                    self.client.list_and_watch_children(path).await.map_err(fault)?.1
                }
            };
            Ok(watcher.changed().map(drop).boxed())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_get_the_shared_port_unless_they_name_one() {
        let conf = Conf::new()
            .with("storm.zookeeper.servers", vec!["a", " b:2182, c", "::1"])
            .with("storm.zookeeper.port", "2190");
        assert_eq!(Ensemble::from_conf(&conf).unwrap().servers, "a:2190,b:2182,c:2190,[::1]:2190");
    }
}
