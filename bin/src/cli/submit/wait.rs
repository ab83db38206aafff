//! `--wait`: follows what was just submitted until all its tasks run or one fails.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use jstorm_common::conf::Conf;
use jstorm_thrift::{Exception, NimbusClient};
use uuid::Uuid;

use crate::cli::inspect::list;
use crate::cli::{session, terminal};

const TAG_KEY: &str = "topology.submit.tag";
const POLL: Duration = Duration::from_millis(200);

#[derive(Args, Default)]
pub struct Wait {
    /// Wait until the topology is flowing or has failed, for at most this long
    #[arg(id = "wait", long = "wait", value_name = "SECONDS", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "240")]
    seconds: Option<u32>,
    /// A jar's class picks the names of its topologies, so they are found by this instead.
    #[arg(skip = format!("jar-{}", Uuid::new_v4()))]
    tag: String,
}

impl Wait {
    /// The settings to submit with, so that `until_flowing` finds the topology.
    pub fn marks(&self) -> Conf {
        match self.seconds {
            Some(_) => Conf::new().with(TAG_KEY, &self.tag),
            None => Conf::new(),
        }
    }

    /// Returns at once if no wait was asked for.
    pub async fn until_flowing(&self, conf: &Conf) -> Result<()> {
        let Some(seconds) = self.seconds else { return Ok(()) };
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        let mut nimbus = session::leader(conf).await?;
        let mut found = false;
        for topology in nimbus.get_cluster_info().await?.topologies {
            let stored = match nimbus.get_topology_conf(&topology.id).await {
                Err(error) if error.is(Exception::NotAlive) => continue,
                stored => Conf::from_json(&stored?)?,
            };
            if stored.string(TAG_KEY)?.as_ref() == Some(&self.tag) {
                found = true;
                follow(&mut nimbus, &topology.name, deadline).await?;
            }
        }
        ensure!(found, "the class left no topology running, so there is nothing to wait for");
        Ok(())
    }
}

async fn follow(nimbus: &mut NimbusClient, name: &str, deadline: Instant) -> Result<()> {
    loop {
        let info = nimbus.get_topology_info_by_name(name).await?;
        let fatal = list::errors(&info, |error| error.error_level == "fatal");
        if !fatal.is_empty() {
            terminal::note(fatal.join("\n"));
            bail!("{name} has failed and is being retried; `jstorm kill {name} 0` removes it");
        }
        let starting = info.tasks.iter().filter(|task| task.status != "ACTIVE").count();
        if starting == 0 && !info.tasks.is_empty() {
            let state =
                if info.topology.status == "INACTIVE" { "ready but inactive" } else { "flowing" };
            let runtime = terminal::harmless(&list::runtime(&info.topology));
            return terminal::print(format_args!("{name} is {state}; its runtime is {runtime}"));
        }
        ensure!(
            Instant::now() < deadline,
            "{starting} tasks of {name} have not started yet; `jstorm list {name}` shows which"
        );
        tokio::time::sleep(POLL).await;
    }
}
