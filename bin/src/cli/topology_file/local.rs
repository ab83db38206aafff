//! `local topology.yaml`: the daemons and the workers inside this process, with no JVM.

use std::path::Path;
use std::thread;

use anyhow::Result;
use jstorm::LocalCluster;
use jstorm_common::conf::Conf;
use jstorm_common::logging;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::terminal;

/// Runs until `stop`, or until a component cannot start.
pub async fn run(file: &Path, options: &Conf, stop: CancellationToken) -> Result<()> {
    let mut submission = super::load(file)?;
    submission.conf.overlay(options);
    logging::children_to_stderr();
    let runtime = Handle::current();
    let work = tokio::task::spawn_blocking(move || {
        let cluster = LocalCluster::start()?;
        let running = cluster.submit_packaged(&submission)?;
        terminal::note(format_args!("{} runs on this machine. Ctrl-C stops it.", submission.name));
        thread::scope(|scope| {
            scope.spawn(|| {
                runtime.block_on(stop.cancelled());
                running.interrupt();
            });
            let _when_done = stop.clone().drop_guard();
            running.wait().or_else(|error| if stop.is_cancelled() { Ok(()) } else { Err(error) })
        })
    });
    work.await?
}
