//! Everything on the supervisor's HTTP port.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::routing::get;
use jstorm_common::local::files;
use jstorm_http::threads::{Process, Workers};
use jstorm_http::{Failure, logs};

use crate::context::Context;
use crate::launcher::ProcessLauncher;

pub const PORT_KEY: &str = "supervisor.deamon.logview.port";

pub fn routes(context: &Arc<Context>) -> Result<Router> {
    let routes = Router::new().route("/ready", get(ready)).with_state(context.clone());
    Ok(routes.merge(context.timeline.routes()).merge(logs::routes(&context.conf, context.clone())?))
}

impl Workers for Context {
    fn on_port(&self, port: u16) -> Option<Process> {
        let on_port = |worker_id: &String| {
            let directory = self.local.worker(worker_id);
            // A worker that is a task lists this process as its own.
            let is_task = directory.pids().join(Process::current().pid.to_string()).exists();
            let (pid, its_port) = match ProcessLauncher::pid_and_port(worker_id, &directory) {
                None if is_task => (Process::current().pid, directory.read_heartbeat().ok()??.port),
                found => found?,
            };
            (its_port == port).then_some(Process { pid })
        };
        files::names(&self.local.workers()).ok()?.iter().find_map(on_port)
    }
}

async fn ready(State(context): State<Arc<Context>>) -> Result<&'static str, Failure> {
    if !context.cluster.is_connected() {
        return Err(Failure::unavailable("not connected to ZooKeeper"));
    }
    match context.cluster.supervisor(&context.id).await {
        Ok(Some(_)) => Ok("registered\n"),
        Ok(None) => Err(Failure::unavailable("not registered in ZooKeeper")),
        Err(error) => Err(Failure::unavailable(error.to_string())),
    }
}
