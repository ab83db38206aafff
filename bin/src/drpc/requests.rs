//! The spout that fetches calls from the DRPC servers.

use std::task::{self, Poll, Waker};
use std::thread;
use std::time::Duration;

use anyhow::ensure;
use jstorm_thrift::{ClientOptions, DrpcInvocationsClient};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::replies::{ReturnInfo, ReturnResults, address};
use crate::blocking::Blocking;
use crate::{Next, Result, Spout, SpoutOutput, TopologyContext};

/// Our server holds a fetch until a call comes. JStorm's answers at once, so it is asked this often.
const FETCH_GAP: Duration = Duration::from_millis(2);
const RETRY_GAP: Duration = Duration::from_secs(1);

type Call = (String, ReturnInfo);

pub(crate) struct Requests {
    calls: mpsc::Receiver<Call>,
    active: watch::Sender<bool>,
    waker: Waker,
    results: ReturnResults,
}

/// Fetches from one server, on a thread that ends with the spout.
struct Fetcher {
    host: String,
    port: u16,
    function: String,
    options: ClientOptions,
    calls: mpsc::Sender<Call>,
    active: watch::Receiver<bool>,
    context: TopologyContext,
}

impl Requests {
    pub fn new(context: &TopologyContext, function: &str) -> Result<Self> {
        let config = context.config();
        let hosts = config
            .get("drpc.servers")
            .or_else(|_| config.get("drpc.servers").map(|one| one.map(|one| vec![one])));
        let hosts: Vec<String> = hosts?.unwrap_or_default();
        ensure!(!hosts.is_empty(), "drpc.servers is empty; list the DRPC servers in storm.yaml");
        let (port, options) =
            (config.require("drpc.invocations.port")?, super::worker_options(config)?);
        let ((sender, calls), active) = (mpsc::channel(hosts.len()), watch::Sender::new(false));
        for host in hosts {
            let (function, calls, context) = (function.to_owned(), sender.clone(), context.clone());
            let fetcher = Fetcher {
                host,
                port,
                function,
                options,
                calls,
                active: active.subscribe(),
                context,
            };
            let runtime = Blocking::new()?;
            thread::Builder::new()
                .name("drpc-fetch".into())
                .spawn(move || runtime.run(fetcher.run()))?;
        }
        Ok(Self { calls, active, waker: context.waker(), results: ReturnResults::new(context)? })
    }
}

impl Spout for Requests {
    type Id = ReturnInfo;

    fn next_tuple(&mut self, out: &mut SpoutOutput<ReturnInfo>) -> Result<Next> {
        let Poll::Ready(Some((args, info))) =
            self.calls.poll_recv(&mut task::Context::from_waker(&self.waker))
        else {
            return Ok(Next::Wait);
        };
        out.emit_with_id((args, serde_json::to_string(&info)?), info);
        Ok(Next::Continue)
    }

    fn fail(&mut self, call: ReturnInfo) -> Result<()> {
        self.results.reply(&call, None)
    }

    fn activate(&mut self) -> Result<()> {
        self.active.send_replace(true);
        Ok(())
    }

    fn deactivate(&mut self) -> Result<()> {
        self.active.send_replace(false);
        while let Ok((_, call)) = self.calls.try_recv() {
            self.results.reply(&call, None)?;
        }
        Ok(())
    }
}

impl Drop for Requests {
    /// The server times out a call that cannot be failed here.
    fn drop(&mut self) {
        let _ = self.deactivate();
    }
}

impl Fetcher {
    async fn run(mut self) {
        let mut reported = false;
        while let Err(error) = self.fetch(&mut reported).await {
            if self.calls.is_closed() {
                return;
            }
            if !std::mem::replace(&mut reported, true) {
                self.context.report_error(format_args!(
                    "cannot fetch DRPC calls, {error}; check drpc.servers"
                ));
            }
            sleep(RETRY_GAP).await;
        }
    }

    /// Returns `Ok` once the spout is gone.
    async fn fetch(&mut self, reported: &mut bool) -> jstorm_thrift::Result<()> {
        let mut server = None;
        while self.active.wait_for(|&active| active).await.is_ok() {
            // A call is taken only when there is room for it, so that other tasks can have it.
            let Ok(room) = self.calls.reserve().await else { break };
            let server = match &mut server {
                Some(server) => server,
                None => server.insert(
                    DrpcInvocationsClient::connect(&address(&self.host, self.port), self.options)
                        .await?,
                ),
            };
            let asked = Instant::now();
            let request = server.fetch_request(&self.function).await?;
            *reported = false;
            if request.request_id.is_empty() {
                sleep_until(asked + FETCH_GAP).await;
                continue;
            }
            let id = request.request_id;
            // The spout may have stopped during the fetch. While this is borrowed it cannot.
            if let Some(_active) = Some(self.active.borrow()).filter(|active| **active) {
                room.send((
                    request.func_args,
                    ReturnInfo { id, host: self.host.clone(), port: self.port },
                ));
                continue;
            }
            server.fail_request(&id).await?;
        }
        Ok(())
    }
}
