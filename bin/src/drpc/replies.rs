//! Sends answers back to the server that each call came from.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Context as _;
use jstorm_thrift::{ClientOptions, DrpcInvocationsClient};
use serde::{Deserialize, Serialize};

use crate::blocking::Blocking;
use crate::{Bolt, Output, Result, TopologyContext, Tuple, bolt};

/// The field `return-info`, which is this as JSON, as JStorm's `DRPCSpout` writes it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ReturnInfo {
    pub id: String,
    pub host: String,
    pub port: u16,
}

/// A bolt that ends a DRPC call. Its input has two fields: the answer, as text, and the
/// `return-info` of the call.
#[derive(Debug)]
pub struct ReturnResults {
    servers: HashMap<(String, u16), DrpcInvocationsClient>,
    options: ClientOptions,
    runtime: Blocking,
}

impl ReturnResults {
    /// Makes the bolt: `builder.set_bolt("return", ReturnResults::new)`.
    pub fn new(context: &TopologyContext) -> Result<Self> {
        let options = super::worker_options(context.config())?;
        Ok(Self { servers: HashMap::new(), options, runtime: Blocking::new()? })
    }

    /// Without an answer, the call fails.
    pub(super) fn reply(&mut self, call: &ReturnInfo, answer: Option<&str>) -> Result<()> {
        let sent = self.runtime.run(async {
            let server = match self.servers.entry((call.host.clone(), call.port)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(
                    DrpcInvocationsClient::connect(&address(&call.host, call.port), self.options)
                        .await?,
                ),
            };
            match send(server, &call.id, answer).await {
                // The server may have restarted since the last reply. A repeated one is ignored.
                Err(error) if error.is_transport() => send(server, &call.id, answer).await,
                sent => sent,
            }
        });
        sent.context("cannot reply to the DRPC server")
    }
}

impl Bolt for ReturnResults {
    fn execute(&mut self, input: &Tuple<'_>, _: &mut Output) -> Result<()> {
        let (answer, info) = input.values()?;
        self.reply(&parse(info)?, Some(answer))
    }
}

/// A bolt that answers what a DRPC spout emits.
pub(crate) fn function<F: FnMut(&str) -> Result<String>>(
    context: &TopologyContext,
    mut answer: F,
) -> Result<impl Bolt + use<F>> {
    let mut results = ReturnResults::new(context)?;
    Ok(bolt::from_fn(move |input, out| {
        let (args, info) = input.values()?;
        let answer = answer(args).map_err(|error| out.report_error(error));
        results.reply(&parse(info)?, answer.ok().as_deref())
    }))
}

pub(super) fn address(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

async fn send(
    server: &mut DrpcInvocationsClient,
    id: &str,
    answer: Option<&str>,
) -> jstorm_thrift::Result<()> {
    match answer {
        Some(answer) => server.result(id, Some(answer)).await,
        None => server.fail_request(id).await,
    }
}

fn parse(info: &str) -> Result<ReturnInfo> {
    serde_json::from_str(info).context("the second field must be the DRPC spout's return-info")
}
