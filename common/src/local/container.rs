//! Heartbeats between a daemon and the container that runs it, as under YARN.
//!
//! Each side creates empty files, named by the time in seconds, in a directory of its own.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::LocalDir;
use super::files::{self, At};
use crate::cluster::now_ms;
use crate::conf::Conf;

const SUPERVISOR_VARIABLE: &str = "container.supervisor.heartbeat";
const BEATS_KEPT: usize = 10;
/// How often the container may have no fresh beat before its first one.
const MISSES_MAX: u32 = 30;

#[derive(Debug)]
pub struct ContainerHeartbeat {
    ours: Option<PathBuf>,
    theirs: Option<PathBuf>,
    period: Duration,
    timeout: Duration,
    heard: bool,
    misses: u32,
    /// Their newest beat, and for how many of our periods it has not changed.
    newest: Option<(i64, u32)>,
}

impl ContainerHeartbeat {
    /// `None` unless the variable `container.nimbus.heartbeat` names a directory.
    pub fn for_nimbus(conf: &Conf, local: &LocalDir) -> Result<Option<ContainerHeartbeat>> {
        let Some(theirs) = variable("container.nimbus.heartbeat") else { return Ok(None) };
        ContainerHeartbeat::new(conf, Some(local.nimbus_heartbeat()), Some(theirs)).map(Some)
    }

    /// A supervisor always beats, because any topology can ask its workers to follow it.
    pub fn for_supervisor(conf: &Conf, local: &LocalDir) -> Result<ContainerHeartbeat> {
        let theirs = variable(SUPERVISOR_VARIABLE);
        ContainerHeartbeat::new(conf, Some(local.supervisor_heartbeat()), theirs)
    }

    /// A worker follows its supervisor when that is in a container, or when the conf asks for it.
    pub fn for_worker(conf: &Conf, local: &LocalDir) -> Result<Option<ContainerHeartbeat>> {
        let follows = conf.bool_or("worker.stop.without.supervisor", false)?
            || variable(SUPERVISOR_VARIABLE).is_some();
        let theirs = Some(local.supervisor_heartbeat());
        follows.then(|| ContainerHeartbeat::new(conf, None, theirs)).transpose()
    }

    fn new(
        conf: &Conf,
        ours: Option<PathBuf>,
        theirs: Option<PathBuf>,
    ) -> Result<ContainerHeartbeat> {
        let period = conf.secs_or("container.heartbeat.frequence", 10)?;
        Ok(ContainerHeartbeat {
            ours,
            theirs,
            period: period.max(Duration::from_millis(10)),
            timeout: conf.secs_or("container.heartbeat.timeout.seconds", 240)?,
            heard: false,
            misses: 0,
            newest: None,
        })
    }

    /// Returns only when the container is gone and the daemon must stop.
    pub async fn run(mut self) -> anyhow::Error {
        loop {
            let now_secs = now_ms() / 1000;
            if let Err(error) = self.beat(now_secs) {
                log::warn!("cannot write the heartbeat: {error}");
            }
            if let Err(error) = self.listen(now_secs) {
                return error;
            }
            tokio::time::sleep(self.period).await;
        }
    }

    fn beat(&self, now_secs: i64) -> io::Result<()> {
        let Some(ours) = &self.ours else { return Ok(()) };
        files::create_dir(ours)?;
        let path = ours.join(now_secs.to_string());
        File::create(&path).at(&path)?;
        let beats: Vec<i64> = files::numbers(ours)?;
        // Beats from before the clock was set back would pass for the newest.
        let (past, future) = beats.split_at(beats.partition_point(|beat| *beat <= now_secs));
        let mut old = past.iter().rev().skip(BEATS_KEPT).chain(future);
        old.try_for_each(|beat| files::remove(&ours.join(beat.to_string())))
    }

    fn listen(&mut self, now_secs: i64) -> Result<()> {
        let Some(theirs) = &self.theirs else { return Ok(()) };
        // One failed listing, as when descriptors run out, is a miss and no more.
        let beats = files::numbers::<i64>(theirs).inspect_err(|it| log::warn!("cannot list {it}"));
        let beat = beats.unwrap_or_default().pop();
        self.newest = beat.map(|beat| match self.newest {
            Some((known, periods)) if known == beat => (beat, periods.saturating_add(1)),
            _ => (beat, 0),
        });
        let age = beat.map(|beat| now_secs.saturating_sub(beat));
        // A step of the clock ages every beat at once, so we must have seen it stand still too.
        let seen_lately = self.newest.is_some_and(|(_, periods)| {
            self.heard && self.period.saturating_mul(periods) <= self.timeout
        });
        if seen_lately || age.is_some_and(|age| age <= self.timeout.as_secs().cast_signed()) {
            (self.heard, self.misses) = (true, 0);
            return Ok(());
        }
        self.misses += 1;
        if self.misses >= MISSES_MAX || (self.heard && age.is_some()) {
            bail!("the heartbeat in {} has stopped", theirs.display());
        }
        Ok(())
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heartbeat(root: &std::path::Path) -> ContainerHeartbeat {
        ContainerHeartbeat::new(&Conf::new(), Some(root.join("ours")), Some(root.to_owned()))
            .unwrap()
    }

    #[test]
    fn keeps_its_last_ten_beats() {
        let root = tempfile::tempdir().unwrap();
        let heartbeat = heartbeat(root.path());
        (95..110).for_each(|now| heartbeat.beat(now).unwrap());
        assert_eq!(
            files::numbers::<i64>(&root.path().join("ours")).unwrap(),
            Vec::from_iter(100..110)
        );
    }

    #[test]
    fn stops_when_a_container_that_was_heard_goes_silent() {
        let root = tempfile::tempdir().unwrap();
        let mut heartbeat = heartbeat(root.path());
        File::create(root.path().join("1000")).unwrap();
        (1000..=1240).step_by(10).for_each(|now| heartbeat.listen(now).unwrap());
        assert!(heartbeat.listen(1250).unwrap_err().to_string().contains("has stopped"));
    }

    #[test]
    fn a_step_of_the_clock_stops_nobody() {
        let root = tempfile::tempdir().unwrap();
        let (supervisor, mut worker) =
            (heartbeat(root.path()), heartbeat(&root.path().join("ours")));
        supervisor.beat(50_000).unwrap();
        for start in [50_000, 90_000, 1000] {
            for now in (start..start + 600).step_by(10) {
                worker.listen(now).unwrap();
                supervisor.beat(now).unwrap();
            }
        }
        assert_eq!(worker.newest.unwrap().0, 1580);
    }

    #[test]
    fn gives_a_new_container_thirty_chances() {
        let root = tempfile::tempdir().unwrap();
        let mut heartbeat = heartbeat(root.path());
        File::create(root.path().join("1")).unwrap();
        assert_eq!((1..100).find(|_| heartbeat.listen(1000).is_err()), Some(30));
    }
}
