//! Sends requests for one topology over Thrift, and keeps what the answers allow it to be.

use std::collections::BTreeSet;
use std::io::{Cursor, Write};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::cluster::{ClusterState, Status};
use jstorm_common::conf::Conf;
use jstorm_common::nimbus_client;
use jstorm_thrift::types::*;
use jstorm_thrift::{Exception, NimbusClient};
use tokio::time::sleep;
use zip::write::SimpleFileOptions;

use crate::invariants::ACCEPTED;
use crate::tuples::MESSAGE_TIMEOUT;
use crate::world::{dice, network, store};

/// The store as it is, with no network in between.
pub static TRUTH: LazyLock<ClusterState> =
    LazyLock::new(|| ClusterState::in_memory(&store::MEMORY));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Submit {
        workers: usize,
    },
    HotDeploy {
        workers: usize,
    },
    Kill {
        wait_secs: i32,
    },
    Activate,
    Deactivate,
    Rebalance {
        workers: usize,
        wait_secs: i32,
    },
    Restart,
    Update,
    /// With one worker in the first batch.
    Upgrade,
    UpgradeAnother,
    CompleteUpgrade,
    Rollback,
}

/// A request that succeeds leaves one value in a set. One that fails may have taken effect or not.
#[derive(Clone, Debug, Default)]
pub struct Possible {
    pub running: BTreeSet<bool>,
    pub active: BTreeSet<bool>,
    pub workers: BTreeSet<usize>,
    pub jars: BTreeSet<u32>,
    pub confs: BTreeSet<u32>,
}

pub struct Operator {
    pub name: &'static str,
    pub possible: Possible,
    /// What a rollback leads to, where that is known.
    before_upgrade: Option<Possible>,
    /// Marks the jar and the conf of the last request.
    version: u32,
}

pub async fn leader() -> Result<NimbusClient> {
    let address = TRUTH.leader().await?.context("no nimbus leads")?;
    nimbus_client::connect_to(&address, &Conf::new()).await
}

impl Operator {
    pub fn of(name: &'static str) -> Operator {
        let possible = Possible { running: [false].into(), ..Possible::default() };
        Operator { name, possible, before_upgrade: None, version: 0 }
    }

    pub async fn id(&self) -> Option<String> {
        let ids = TRUTH.topology_ids().await.unwrap();
        ids.into_iter().find(|id| jstorm_common::cluster::topology_name(id) == self.name)
    }

    pub async fn status(&self) -> Option<Status> {
        Some(TRUTH.storm_base(&self.id().await?).await.ok()??.status)
    }

    pub async fn must(&mut self, request: Request) {
        self.ask(request).await.unwrap_or_else(|error| panic!("{request:?} failed: {error:#}"));
    }

    pub async fn ask(&mut self, request: Request) -> Result<()> {
        use Request::*;
        self.version += 1;
        let mut nimbus = leader().await?;
        let mut location = None;
        if matches!(request, Submit { .. } | HotDeploy { .. } | Update | Upgrade) {
            location =
                Some(nimbus_client::upload(&mut nimbus, &self.jar()?[..], &[], |_| {}).await?);
        }
        if let Kill { .. } = request {
            ACCEPTED.lock().remove(self.name);
        }
        log::info!("REQUEST {} of {}: {request:?}", self.version, self.name);
        let answer = self.send(&mut nimbus, request, location.as_deref()).await;
        log::info!("ANSWER {} of {}: {answer:?}", self.version, self.name);
        match &answer {
            Ok(()) => self.note(request, true),
            Err(error) if error.is(Exception::NotAlive) => {
                assert!(!ACCEPTED.lock().contains(self.name), "accepted topology lost: {error}")
            }
            Err(error) if error.is(Exception::AlreadyAlive) => {}
            Err(_) => {
                self.note(request, false);
                // A frozen nimbus may still hold the request, and act on it after a later one.
                while network::has_open_requests() {
                    sleep(Duration::from_millis(500)).await;
                }
            }
        }
        Ok(answer?)
    }

    async fn send(
        &self,
        nimbus: &mut NimbusClient,
        request: Request,
        location: Option<&str>,
    ) -> jstorm_thrift::Result<()> {
        let (name, code) = (self.name, code());
        let conf = Conf::new()
            .with("version", i64::from(self.version))
            .with("topology.message.timeout.secs", MESSAGE_TIMEOUT.as_secs() as i64);
        let sized = |workers| conf.clone().with("topology.workers", workers as i64);
        let conf = match request {
            Request::Submit { workers } => sized(workers),
            Request::HotDeploy { workers } => {
                sized(workers).with("topology.hot.deploy.enable", true)
            }
            Request::Upgrade => {
                conf.with("topology.upgrade", true).with("topology.upgrade.worker.num", 1)
            }
            Request::Kill { wait_secs } => {
                return nimbus
                    .kill_topology_with_opts(name, Some(&KillOptions::new(wait_secs)))
                    .await;
            }
            Request::Rebalance { workers, wait_secs } => {
                let (bolts, reassign) = dice(|it| (it.u8(2..6), it.bool()));
                let conf = format!(
                    r#"{{"topology.workers": {workers}, "topology.bolt.parallelism": {{"count": {bolts}}}}}"#
                );
                let options = RebalanceOptions::new(wait_secs, reassign, conf);
                return nimbus.rebalance(name, Some(&options)).await;
            }
            Request::Activate => return nimbus.activate(name).await,
            Request::Deactivate => return nimbus.deactivate(name).await,
            Request::Restart => return nimbus.restart(name, Some(&conf.to_json())).await,
            Request::Update => {
                return nimbus.update_topology(name, location, Some(&conf.to_json())).await;
            }
            Request::UpgradeAnother => return nimbus.gray_upgrade(name, None, None, Some(1)).await,
            Request::CompleteUpgrade => return nimbus.complete_upgrade(name).await,
            Request::Rollback => return nimbus.rollback_topology(name).await,
        };
        nimbus.submit_topology(name, location, &conf.to_json(), &code).await.map(drop)
    }

    fn note(&mut self, request: Request, done: bool) {
        fn set<T: Ord>(values: &mut BTreeSet<T>, value: T, only: bool) {
            values.retain(|_| !only);
            values.insert(value);
        }
        let (possible, version) = (&mut self.possible, self.version);
        match request {
            Request::Submit { workers } | Request::HotDeploy { workers } => {
                set(&mut possible.running, true, done);
                set(&mut possible.active, true, done);
                set(&mut possible.workers, workers, done);
                set(&mut possible.jars, version, done);
                set(&mut possible.confs, version, done);
                if done {
                    ACCEPTED.lock().insert(self.name.to_owned());
                }
            }
            Request::Kill { .. } => set(&mut possible.running, false, done),
            Request::Activate => set(&mut possible.active, true, done),
            Request::Deactivate => set(&mut possible.active, false, done),
            // After a wait, it is called off if its slots have gone.
            Request::Rebalance { workers, wait_secs } => {
                set(&mut possible.workers, workers, done && wait_secs == 0)
            }
            Request::Restart => {
                set(&mut possible.active, true, done);
                set(&mut possible.confs, version, done);
            }
            Request::Update => {
                set(&mut possible.jars, version, done);
                set(&mut possible.confs, version, done);
            }
            // Nimbus rolls it back by itself if a worker falls silent.
            Request::Upgrade => {
                self.before_upgrade = done.then(|| possible.clone());
                possible.jars.insert(version);
                possible.confs.insert(version);
            }
            Request::Rollback => {
                if let Some(before) = self.before_upgrade.take_if(|_| done) {
                    (possible.jars, possible.confs) = (before.jars, before.confs);
                }
            }
            Request::UpgradeAnother | Request::CompleteUpgrade => {}
        }
    }

    fn jar(&self) -> Result<Vec<u8>> {
        let mut jar = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        jar.start_file("resources/version", stored)?;
        write!(jar, "{}", self.version)?;
        Ok(jar.finish()?.into_inner())
    }
}

/// The spout `words` feeds the bolt `count`.
fn code() -> StormTopology {
    let streams = [("default".to_owned(), StreamInfo::new(vec!["word".to_owned()], false))];
    let source = GlobalStreamId::new("words".to_owned(), "default".to_owned());
    let inputs = [(source, Grouping::Shuffle(NullStruct {}))];
    let object = || ComponentObject::SerializedJava(Vec::new());
    let spout = SpoutSpec::new(object(), ComponentCommon::new([].into(), streams.into(), 1, None));
    let bolt = Bolt::new(object(), ComponentCommon::new(inputs.into(), [].into(), 3, None));
    StormTopology::new([("words".into(), spout)].into(), [("count".into(), bolt)].into(), [].into())
}
