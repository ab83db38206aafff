//! Starts one nimbus, and runs its servers and its duties until it is stopped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jstorm_common::address;
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::{ClusterState, Error};
use jstorm_common::conf::Conf;
use jstorm_common::local::{ContainerHeartbeat, LocalDir, PidFile};
use jstorm_http::timeline::Timeline;
use jstorm_thrift::{Relay, Server, Service};
use log::{info, warn};
use tokio::time::interval;
use tokio_util::sync::CancellationToken;

use crate::blobs::{BlobStore, Inbox, Transfers};
use crate::data::NimbusData;
use crate::follower::Election;
use crate::http::Token;
use crate::listen::listen;
use crate::scheduler::quota::Quotas;
use crate::scheduler::{EvenScheduler, Scheduler};
use crate::service::Router;
use crate::settings::Settings;
use crate::{http, timeline};

const EXPIRY_PERIOD: Duration = Duration::from_secs(5);

/// One nimbus, leader or follower.
pub struct NimbusServer {
    data: Arc<NimbusData>,
    thrift: Server,
    http: Option<(jstorm_http::Server, axum::Router)>,
    election: Election,
    container: Option<ContainerHeartbeat>,
    _pid: PidFile,
}

impl NimbusServer {
    /// Takes the port and the data directory, and stands for election once.
    pub async fn start(conf: Conf, cluster: ClusterState) -> Result<Self> {
        Self::start_with(conf, cluster, Box::new(EvenScheduler)).await
    }

    pub async fn start_with(
        conf: Conf,
        cluster: ClusterState,
        scheduler: Box<dyn Scheduler>,
    ) -> Result<Self> {
        let settings = Settings::read(&conf)?;
        if let Some(path) = &settings.group_file {
            Quotas::read(path)?;
        }
        let host = address::advertised_by("nimbus", &conf)?;
        let (thrift, port) =
            listen(&conf, &host, "nimbus.thrift.port", 8627, settings.thrift.frame_bytes_max)?;
        let (address, local) = (format!("{host}:{port}"), LocalDir::from_conf(&conf)?);
        let pid = PidFile::acquire(local.nimbus_pids())?;
        let http = jstorm_http::Server::bind(&conf, &host, http::PORT_KEY, 8621).await?;
        // Clients learn the port from `getNimbusConf`.
        let conf = conf.with(http::PORT_KEY, http.port());
        let container = ContainerHeartbeat::for_nimbus(&conf, &local)?;
        let blob_folder =
            conf.path("blobstore.dir")?.unwrap_or_else(|| local.root().to_owned()).join("blobs");
        let blobs = Arc::new(BlobStore::open(
            blob_folder,
            cluster.clone(),
            address.clone(),
            settings.thrift,
        )?);
        let data = Arc::new(NimbusData {
            transfers: Transfers::new(blobs.clone()),
            inbox: Inbox::open(local.inbox())?,
            relay: Relay::new(settings.thrift),
            term: Default::default(),
            http_address: format!("{host}:{}", http.port()),
            token: Token::read_or_make(&local)?,
            timeline: Timeline::open(
                local.nimbus().join("timeline.jsonl"),
                format!("nimbus {address}"),
            ),
            started: Instant::now(),
            submitted: 0.into(),
            conf,
            settings,
            address,
            local,
            cluster,
            scheduler,
            blobs,
        });
        info!("nimbus listens at {}, and at http://{}", data.address, data.http_address);
        let http = Some((http, http::routes(&data)?));
        let mut election = Election::new(data.clone());
        if let Err(error) = election.stand().await {
            election.leave().await;
            // An outage ends no daemon, and `run` stands again.
            if !matches!(error.downcast_ref(), Some(Error::Unavailable { .. } | Error::Fenced)) {
                return Err(error);
            }
        }
        Ok(Self { data, thrift, http, election, container, _pid: pid })
    }

    /// `host:port`, as clients dial it.
    pub fn address(&self) -> &str {
        &self.data.address
    }

    /// `host:port` of the web UI.
    pub fn http_address(&self) -> &str {
        &self.data.http_address
    }

    /// The web UI's address with the token in it, for the terminal of whoever started a local run.
    pub fn web_ui_url(&self) -> String {
        format!("http://{}/#token={}", self.data.http_address, self.data.token.reveal())
    }

    /// What changes through HTTP need, on the nimbus of this host that runs with `conf`.
    pub fn token(conf: &Conf) -> Result<String> {
        Ok(Token::read(&LocalDir::from_conf(conf)?)?.reveal().to_owned())
    }

    /// What answers its Thrift calls, for a simulation that carries them itself.
    #[doc(hidden)]
    pub fn service(&self) -> Arc<dyn Service> {
        Arc::new(Router::new(self.data.clone()))
    }

    /// For a simulation, which has no sockets.
    #[doc(hidden)]
    pub fn without_http(self) -> Self {
        Self { http: None, ..self }
    }

    /// Serves until `shutdown`, and then hands the leadership over at once.
    pub async fn run(mut self, shutdown: CancellationToken) -> Result<()> {
        let service = self.service();
        let container = async {
            match self.container {
                Some(container) => container.run().await,
                None => std::future::pending().await,
            }
        };
        let http = async {
            match self.http {
                Some((server, routes)) => {
                    tokio::join!(server.serve(routes), timeline::collect(&self.data)).0
                }
                None => std::future::pending().await,
            }
        };
        let duties = async {
            tokio::join!(self.election.run(), self.data.blobs.replicate(), keep_house(&self.data))
        };
        let outcome = tokio::select! {
            () = self.thrift.serve(service, shutdown) => Ok(()),
            never = http => match never {},
            error = container => Err(error),
            _ = duties => unreachable!("a nimbus's duties have no end"),
        };
        self.election.leave().await;
        info!("nimbus has stopped");
        outcome
    }
}

/// Gives up idle transfers and connections, and uploads that were never submitted.
async fn keep_house(data: &Arc<NimbusData>) {
    let settings = &data.settings;
    let (mut sessions, mut inbox) =
        (interval(EXPIRY_PERIOD.min(settings.session_expiry)), interval(settings.cleaner_period));
    loop {
        tokio::select! {
            _ = sessions.tick() => {
                data.inbox.expire_transfers(settings.session_expiry);
                data.transfers.expire(settings.session_expiry);
                data.relay.close_idle();
            }
            _ = inbox.tick() => {
                let data = data.clone();
                if let Err(error) = blocking(move || data.inbox.remove_older_than(data.settings.inbox_expiry)).await {
                    warn!("cannot clean the inbox: {error:#}");
                }
            }
        }
    }
}
