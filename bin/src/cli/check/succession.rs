//! Whether a daemon of ours, started on this host, would carry on from the one that runs here.

use anyhow::Result;
use jstorm_common::conf::Conf;
use jstorm_common::local::LocalDir;

use super::survey::Survey;
use super::{Daemon, Finding, Level};

/// `None` if the cluster has no such daemon on `host`.
pub(super) fn examine(
    daemon: Daemon,
    host: &str,
    survey: &Survey,
    conf: &Conf,
) -> Result<Option<Finding>> {
    let local = LocalDir::from_conf(conf)?;
    match daemon {
        Daemon::Nimbus => nimbus(host, &local, survey, conf),
        Daemon::Supervisor => supervisor(host, &local, survey),
        Daemon::Drpc => Ok(None),
    }
}

fn nimbus(host: &str, local: &LocalDir, survey: &Survey, conf: &Conf) -> Result<Option<Finding>> {
    let Some(running) = survey.nimbuses.iter().find(|nimbus| nimbus.host() == host) else {
        return Ok(None);
    };
    let blobs = conf.path("blobstore.dir")?.unwrap_or_else(|| local.root().into()).join("blobs");
    let (address, shown) = (&running.address, blobs.display());
    Ok(Some(if blobs.is_dir() || !survey.has_blobs {
        let next = if running.is_stock() { "ours" } else { "the next one" };
        (Level::Ok, format!("nimbus {address} runs here; once it stops, {next} takes over {shown}"))
    } else {
        let advice = "set JSTORM_HOME or storm.local.dir as that nimbus has it";
        (Level::Fail, format!("nimbus {address} runs here, but there is no {shown}; {advice}"))
    }))
}

fn supervisor(host: &str, local: &LocalDir, survey: &Survey) -> Result<Option<Finding>> {
    let (id, folder) = (local.supervisor_id()?, local.root().display());
    let own = survey.supervisors.iter().find(|it| Some(&it.id) == id.as_ref());
    Ok(match (own, survey.supervisors.iter().find(|it| it.host == host)) {
        (Some(own), _) if own.host == host => {
            let (id, next) = (&own.id, if own.runs_native() { "the next one" } else { "ours" });
            let text =
                format!("supervisor {id} runs here; once it stops, {next} adopts its workers");
            Some((Level::Ok, text))
        }
        (Some(own), _) => Some((
            Level::Fail,
            format!(
                "the supervisor of {folder} is known as {}, but ours would be {host}; \
                 set storm.local.hostname",
                own.host
            ),
        )),
        (None, Some(other)) => Some((
            Level::Fail,
            format!(
                "supervisor {} runs here, but not from {folder}, so ours would not adopt its \
                 workers; set JSTORM_HOME or storm.local.dir as that supervisor has it",
                other.id
            ),
        )),
        (None, None) => None,
    })
}
