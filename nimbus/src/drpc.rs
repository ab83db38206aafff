//! The DRPC server. Callers wait on one port; spouts fetch their requests and bolts return the
//! results on the other.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::now_ms;
use jstorm_common::conf::Conf;
use jstorm_thrift::types::DRPCRequest;
use jstorm_thrift::{
    Drpc, DrpcInvocations, DrpcInvocationsService, DrpcService, Exception, Server,
};
use log::info;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::listen::listen;

/// `fetchRequest` waits for a request, where stock's returns at once and the spout sleeps. A
/// request is then picked up as it arrives, and an idle spout makes ten calls a second.
const IDLE_FETCH_WAIT: Duration = Duration::from_millis(100);
/// While requests are being worked on, the spout's thread also has acks and failures to handle.
const BUSY_FETCH_WAIT: Duration = Duration::from_millis(5);
/// A spout may poll several servers in turn, and waiting on one delays the others.
const SHARED_FETCH_WAIT: Duration = Duration::from_millis(1);
/// The whole server holds this many times what one function may.
const FULL_QUEUES_MAX: usize = 16;

pub struct DrpcServer {
    callers: Server,
    workers: Server,
    ports: (u16, u16),
    exchange: Exchange,
}

impl DrpcServer {
    pub fn bind(conf: &Conf) -> Result<Self> {
        // Nobody is told this address: callers dial drpc.servers, and stock's spout swaps `localhost`
        // there for whatever the host name resolves to. So only an explicit setting narrows it.
        let host = conf.string_or("storm.local.hostname", "")?;
        let frame_bytes_max = conf.int_or("drpc.max_buffer_size", 31_457_280)?;
        let (callers, port) = listen(conf, &host, "drpc.port", 4772, frame_bytes_max)?;
        let (workers, invocations_port) =
            listen(conf, &host, "drpc.invocations.port", 4773, frame_bytes_max)?;
        let limits = Limits {
            // As many callers as stock serves or queues at once.
            requests_max: conf.int_or::<usize>("drpc.worker.threads", 64)?
                + conf.int_or::<usize>("drpc.queue.size", 128)?,
            request_timeout: conf.secs_or("drpc.request.timeout.secs", 600)?,
            fetch_wait_max: if conf.strings("drpc.servers")?.len() > 1 {
                SHARED_FETCH_WAIT
            } else {
                IDLE_FETCH_WAIT
            },
        };
        // Ids start from the clock, so that a late result for an earlier process matches nothing.
        let state = State { last_id: now_ms() * 1000, ..State::default() };
        let exchange = Exchange { limits, state: Arc::new(state.into()) };
        Ok(Self { callers, workers, ports: (port, invocations_port), exchange })
    }

    pub fn port(&self) -> u16 {
        self.ports.0
    }

    pub fn invocations_port(&self) -> u16 {
        self.ports.1
    }

    pub async fn run(self, shutdown: CancellationToken) {
        info!(
            "DRPC takes calls on port {} and serves topologies on port {}",
            self.ports.0, self.ports.1
        );
        // A caller that leaves frees its place, and a spout that leaves is handed nothing.
        let (callers, workers) =
            (self.callers.cancel_on_disconnect(), self.workers.cancel_on_disconnect());
        tokio::join!(
            callers.serve(Arc::new(DrpcService(self.exchange.clone())), shutdown.clone()),
            workers.serve(Arc::new(DrpcInvocationsService(self.exchange)), shutdown),
        );
    }
}

#[derive(Clone, Copy)]
struct Limits {
    /// Unanswered requests of one function, so that a dead topology cannot starve the others.
    requests_max: usize,
    request_timeout: Duration,
    fetch_wait_max: Duration,
}

#[derive(Clone)]
struct Exchange {
    limits: Limits,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    last_id: i64,
    functions: HashMap<String, Function>,
    /// `None` fails the request.
    callers: HashMap<String, oneshot::Sender<Option<String>>>,
}

#[derive(Default)]
struct Function {
    queue: VecDeque<DRPCRequest>,
    arrival: Arc<Notify>,
    requests: usize,
    fetchers: usize,
}

/// One call's hold on a function, given up however the call ends.
struct Visit<'a> {
    exchange: &'a Exchange,
    function: &'a str,
    /// `None` for a fetch.
    request_id: Option<String>,
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let state = &mut *self.exchange.state.lock();
        let Some(function) = state.functions.get_mut(self.function) else { return };
        match &self.request_id {
            Some(id) => {
                function.requests -= 1;
                function.queue.retain(|request| request.request_id != *id);
                state.callers.remove(id);
            }
            None => function.fetchers -= 1,
        }
        if function.requests + function.fetchers == 0 {
            state.functions.remove(self.function);
        }
    }
}

impl Exchange {
    fn enqueue(
        &self,
        name: &str,
        arguments: String,
        caller: oneshot::Sender<Option<String>>,
    ) -> Option<String> {
        let state = &mut *self.state.lock();
        let waiting = state.functions.get(name).map_or(0, |function| function.requests);
        if waiting >= self.limits.requests_max
            || state.callers.len() >= self.limits.requests_max * FULL_QUEUES_MAX
        {
            return None;
        }
        state.last_id += 1;
        let id = state.last_id.to_string();
        state.callers.insert(id.clone(), caller);
        let function = state.functions.entry(name.to_owned()).or_default();
        function.requests += 1;
        function.queue.push_back(DRPCRequest::new(arguments, id.clone()));
        function.arrival.notify_one();
        Some(id)
    }

    fn answer(&self, id: &str, result: Option<String>) {
        if let Some(caller) = self.state.lock().callers.remove(id) {
            let _ = caller.send(result);
        }
    }
}

impl Drpc for Exchange {
    async fn execute(&self, function: String, arguments: String) -> jstorm_thrift::Result<String> {
        let (caller, answer) = oneshot::channel();
        let Some(id) = self.enqueue(&function, arguments, caller) else {
            return Err(Exception::DrpcExecution.with(format!(
                "too many requests are waiting for {function}; check that its topology runs, or raise drpc.queue.size"
            )));
        };
        let _visit = Visit { exchange: self, function: &function, request_id: Some(id) };
        // Callers match on stock's two texts.
        match timeout(self.limits.request_timeout, answer).await {
            Ok(Ok(Some(result))) => Ok(result),
            Ok(_) => Err(Exception::DrpcExecution.with("Request failed")),
            Err(_) => Err(Exception::DrpcExecution.with("Request timed out")),
        }
    }
}

impl DrpcInvocations for Exchange {
    async fn fetch_request(&self, name: String) -> jstorm_thrift::Result<DRPCRequest> {
        let (arrival, wait) = {
            let mut state = self.state.lock();
            let function = state.functions.entry(name.clone()).or_default();
            function.fetchers += 1;
            (
                function.arrival.clone(),
                if function.requests > 0 { BUSY_FETCH_WAIT } else { IDLE_FETCH_WAIT },
            )
        };
        let _visit = Visit { exchange: self, function: &name, request_id: None };
        let next = async {
            loop {
                if let Some(request) =
                    self.state.lock().functions.get_mut(&name).and_then(|it| it.queue.pop_front())
                {
                    return request;
                }
                arrival.notified().await;
            }
        };
        let request = timeout(wait.min(self.limits.fetch_wait_max), next).await;
        Ok(request.unwrap_or_else(|_| DRPCRequest::new(String::new(), String::new())))
    }

    async fn result(&self, id: String, result: Option<String>) -> jstorm_thrift::Result<()> {
        self.answer(&id, Some(result.unwrap_or_else(|| "null".to_owned())));
        Ok(())
    }

    async fn fail_request(&self, id: String) -> jstorm_thrift::Result<()> {
        self.answer(&id, None);
        Ok(())
    }
}
