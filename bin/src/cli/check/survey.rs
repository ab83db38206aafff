//! Reads who is in a cluster and what it runs. Nothing is written, and only the leader is called.

use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::{self, ClusterState, Status, SupervisorInfo, topology_name};
use jstorm_common::conf::{Conf, Document};
use jstorm_common::launch::{PROGRAM_KEY, Runtime};
use jstorm_common::nimbus_client;
use jstorm_thrift::NimbusClient;

/// A frozen leader must not hold up the rest of the report.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Survey {
    pub root: String,
    /// The leader first.
    pub nimbuses: Vec<Nimbus>,
    pub supervisors: Vec<SupervisorInfo>,
    pub topologies: Vec<Topology>,
    pub has_blobs: bool,
    /// The settings of a stock leader, and its `storm.yaml` as written, which its supervisors copy.
    pub stock_leader_conf: Conf,
    pub stock_leader_file: Conf,
    /// Whatever could not be read, each as a sentence.
    pub unreadable: Vec<String>,
}

#[derive(Default)]
pub struct Nimbus {
    pub address: String,
    pub leads: bool,
    /// `None` for a leader that does not answer.
    pub is_stock: Option<bool>,
    /// Only a leader is asked.
    pub version: Option<String>,
    /// `None` while a follower has not counted.
    pub missing_blobs: Option<i32>,
}

pub struct Topology {
    pub name: String,
    /// `None` if its node is unreadable.
    pub status: Option<Status>,
    /// `None` if no leader tells.
    pub workers: Option<Workers>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Workers {
    Native,
    /// Native, with no other choice.
    Rust,
    Jstorm,
    /// Stock's, for this reason.
    JstormOnly(&'static str),
}

impl Nimbus {
    pub fn host(&self) -> &str {
        self.address.rsplit_once(':').map_or(&self.address, |(host, _)| host)
    }

    pub fn is_stock(&self) -> bool {
        self.is_stock == Some(true)
    }
}

impl Survey {
    pub async fn take(cluster: &ClusterState, conf: &Conf) -> Result<Survey> {
        let mut survey = Survey { root: cluster.root().to_owned(), ..Survey::default() };
        let mut leader = None;
        if let Some(address) = survey.readable(cluster.leader().await)?.flatten() {
            let mut nimbus = Nimbus { address, leads: true, ..Nimbus::default() };
            match survey.question(&mut nimbus, conf).await {
                Ok(client) => leader = Some(client),
                Err(error) => survey.unreadable.push(format!(
                    "the leading nimbus does not answer: {error:#}; check again once one does"
                )),
            }
            survey.nimbuses.push(nimbus);
        }
        for follower in cluster.followers().await? {
            // Stock is listed as both for its first seconds as the leader.
            if survey.nimbuses.iter().all(|nimbus| nimbus.address != follower.address) {
                survey.nimbuses.push(Nimbus {
                    address: follower.address,
                    is_stock: Some(!follower.native),
                    missing_blobs: follower.missing_blobs,
                    ..Nimbus::default()
                });
            }
        }
        for (_, info) in cluster.supervisors().await? {
            let info = survey.readable(info)?;
            survey.supervisors.extend(info);
        }
        survey.supervisors.sort_by(|a, b| a.host.cmp(&b.host));
        survey.readable(cluster.blacklist().await)?;
        survey.has_blobs = !cluster.blob_keys().await?.is_empty();
        for id in cluster.topology_ids().await? {
            survey.add_topology(cluster, &mut leader, &id, conf).await?;
        }
        Ok(survey)
    }

    pub fn leader(&self) -> Option<&Nimbus> {
        self.nimbuses.first().filter(|nimbus| nimbus.leads)
    }

    pub fn stock_nimbuses(&self) -> impl Iterator<Item = &Nimbus> {
        self.nimbuses.iter().filter(|nimbus| nimbus.is_stock())
    }

    pub fn stock_supervisors(&self) -> impl Iterator<Item = &SupervisorInfo> {
        self.supervisors.iter().filter(|supervisor| !supervisor.runs_native())
    }

    /// The names of the topologies that run in this way.
    pub fn running(&self, workers: Workers) -> Vec<&str> {
        let alike = self.topologies.iter().filter(|it| it.workers.as_ref() == Some(&workers));
        alike.map(|topology| topology.name.as_str()).collect()
    }

    async fn question(&mut self, leader: &mut Nimbus, conf: &Conf) -> Result<NimbusClient> {
        let mut client = connect(&leader.address, conf).await?;
        let version = client.get_version().await?;
        leader.is_stock = Some(nimbus_client::is_stock_version(&version));
        leader.version = Some(version);
        if leader.is_stock() {
            self.stock_leader_conf = Conf::from_json(&client.get_nimbus_conf().await?)?;
            // Stock fails here when its file is in $JSTORM_CONF_DIR alone, and then syncs nothing.
            let text = client.get_storm_raw_conf().await.unwrap_or_default();
            let file = Document::parse(text.as_bytes(), "the leader's storm.yaml");
            self.stock_leader_file = file.map(|file| file.conf).unwrap_or_default();
            // That failure also closes the connection.
            client = connect(&leader.address, conf).await?;
        }
        Ok(client)
    }

    async fn add_topology(
        &mut self,
        cluster: &ClusterState,
        leader: &mut Option<NimbusClient>,
        id: &str,
        conf: &Conf,
    ) -> Result<()> {
        let (base, assignment, tasks, beats) = tokio::join!(
            cluster.storm_base(id),
            cluster.assignment(id),
            cluster.tasks(id),
            cluster.task_beats(id)
        );
        let status = self.readable(base)?.flatten().map(|base| base.status);
        self.readable(assignment)?;
        self.readable(tasks)?;
        self.readable(beats)?;
        let mut workers = None;
        if let Some(client) = leader {
            match Workers::of(client, id, conf).await {
                Ok(found) => workers = Some(found),
                // Its blobs go before its node does.
                Err(_) if status == Some(Status::Killed) => {}
                Err(error) => {
                    self.unreadable.push(format!("the leader cannot show {id}: {error:#}"));
                    let is_gone =
                        error.downcast_ref().is_some_and(jstorm_thrift::Error::is_transport);
                    leader.take_if(|_| is_gone);
                }
            }
        }
        self.topologies.push(Topology { name: topology_name(id).to_owned(), status, workers });
        Ok(())
    }

    /// Notes a node that cannot be decoded, and goes on. Any other error ends the survey.
    fn readable<T>(&mut self, read: cluster::Result<T>) -> Result<Option<T>> {
        match read {
            Err(error @ cluster::Error::Unreadable { .. }) => {
                self.unreadable.push(format!(
                    "{error}; our daemons leave what it describes alone, but stock's take it for \
                     absent, so restore the node or kill its topology"
                ));
                Ok(None)
            }
            read => Ok(Some(read?)),
        }
    }
}

async fn connect(address: &str, conf: &Conf) -> Result<NimbusClient> {
    let mut client = nimbus_client::connect_to(address, conf).await?;
    client.options_mut().call_timeout = CALL_TIMEOUT;
    Ok(client)
}

impl Workers {
    async fn of(leader: &mut NimbusClient, id: &str, conf: &Conf) -> Result<Workers> {
        let stored = Conf::from_json(&leader.get_topology_conf(id).await?)?;
        Ok(match Runtime::of(&stored)? {
            Runtime::Native if stored.get(PROGRAM_KEY).is_some() => Workers::Rust,
            Runtime::Native => Workers::Native,
            // The 2.2.1 nimbus fails on getUserTopology.
            Runtime::Jstorm => jstorm_nimbus::stock_feature(
                &conf.overlaid(&stored),
                &leader.get_topology(id).await?,
            )?
            .map_or(Workers::Jstorm, Workers::JstormOnly),
        })
    }
}
