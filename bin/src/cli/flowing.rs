//! `jar --wait`: follows what was just submitted until all its tasks run or one fails.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use jstorm_common::conf::Conf;
use jstorm_thrift::{Exception, NimbusClient};

use super::{list, session, terminal};

const TAG_KEY: &str = "topology.submit.tag";
const POLL: Duration = Duration::from_millis(200);

/// The class picks its topologies' names, so a mark in their settings finds them.
pub struct Tag(String);

impl Tag {
    pub fn new() -> Tag {
        Tag(format!("jar-{}", uuid::Uuid::new_v4()))
    }

    pub fn option(&self) -> String {
        format!("{TAG_KEY}={}", self.0)
    }
}

pub async fn wait(tag: &Tag, limit: Duration, conf: &Conf) -> Result<()> {
    let deadline = Instant::now() + limit;
    let mut nimbus = session::leader(conf).await?;
    let mut found = false;
    for topology in nimbus.get_cluster_info().await?.topologies {
        let stored = match nimbus.get_topology_conf(&topology.id).await {
            Err(error) if error.is(Exception::NotAlive) => continue,
            stored => Conf::from_json(&stored?)?,
        };
        if stored.string(TAG_KEY)?.as_ref() == Some(&tag.0) {
            found = true;
            follow(&mut nimbus, &topology.name, deadline).await?;
        }
    }
    ensure!(found, "the class left no topology running, so there is nothing to wait for");
    Ok(())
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
