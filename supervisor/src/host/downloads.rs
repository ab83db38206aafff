//! The host's topology files: starting downloads, hearing how they ended, and removing files.

use std::time::Instant;

use anyhow::Result;
use jstorm_common::blocking::blocking;
use jstorm_common::cluster::ErrorKind;
use jstorm_common::local::files;
use jstorm_http::timeline::Kind;
use log::{info, warn};

use super::plan::{Code, Edition};
use super::{Event, Host};
use crate::code::{self, Sources};
use crate::keeper;
use crate::report::Failure;

/// A download can fail once or twice while a leader changes, which is not worth an error.
const DOWNLOAD_FAILURES_REPORTED: u32 = 4;

impl Host {
    /// Takes over files that an earlier supervisor left. Damaged ones are downloaded again, since
    /// even a running worker rereads them at its next assignment.
    pub(super) fn inherit_code(&mut self, id: String) {
        let directory = self.context.local.topology(&id);
        let timestamp =
            code::check_files(&directory).ok().and_then(|_| directory.read_timestamp().ok()?);
        let installed = timestamp.map(|timestamp_ms| Edition { timestamp_ms, ticket: 0 });
        self.note_cleanup_timeout(&id);
        self.actual.code.insert(id, Code { installed, inherited: true, ..Code::default() });
    }

    pub(super) fn download(&mut self, edition: Edition, topology_id: String) {
        self.actual.code.entry(topology_id.clone()).or_default().downloading = true;
        let stop = self.download_stops.entry(topology_id.clone()).or_default().clone();
        let known = self.sources.remove(&topology_id).unwrap_or_default();
        let context = self.context.clone();
        self.events.spawn(async move {
            let outcome =
                code::refresh(&context, &topology_id, edition.timestamp_ms, known, &stop).await;
            Event::Downloaded { topology_id, edition, outcome }
        });
    }

    pub(super) fn remove_code(&mut self, id: &str) {
        info!("removing the files of {id}");
        self.actual.code.remove(id);
        self.sources.remove(id);
        self.cleanup_timeout_secs.remove(id);
        self.reports.retain(|(reported, _), _| reported != id);
        // The rename frees the name at once, for a topology that comes straight back.
        let directory = self.context.local.topology(id);
        let trash = self.context.local.supervisor_tmp().join(uuid::Uuid::new_v4().to_string());
        if let Err(cause) = files::if_present(std::fs::rename(directory.path(), &trash)) {
            return warn!("cannot remove {}: {cause}", directory.path().display());
        }
        self.events.spawn(async {
            if let Err(cause) = blocking(move || Ok(files::remove(&trash)?)).await {
                warn!("cannot remove {cause}");
            }
            Event::Tidied
        });
    }

    pub(super) fn download_ended(
        &mut self,
        id: String,
        edition: Edition,
        outcome: Result<Sources>,
    ) {
        let cancelled = self.download_stops.remove(&id).is_some_and(|stop| stop.is_cancelled());
        let code = self.actual.code.entry(id.clone()).or_default();
        if outcome.as_ref().is_err_and(code::blames_jar) {
            code.jar_was_bad(edition, Instant::now());
        } else {
            code.download_ended(outcome.is_ok().then_some(edition), Instant::now());
        }
        let failures = code.downloads.failures;
        match outcome {
            Ok(sources) => {
                info!("the files of {id} are up to date");
                self.note_cleanup_timeout(&id);
                self.sources.insert(id, sources);
            }
            // Spaced out, so that a long outage fills neither the log nor ZooKeeper.
            Err(cause) if !cancelled && failures.is_power_of_two() => {
                let host = &self.context.options.host;
                let text = format!("{host} cannot download {id}, and will try again: {cause:#}");
                self.context.timeline.record(Kind::Warning, &id, text);
                if failures >= DOWNLOAD_FAILURES_REPORTED {
                    self.report_missing_code(&id, &cause);
                }
            }
            Err(_) => {}
        }
    }

    fn report_missing_code(&mut self, id: &str, cause: &anyhow::Error) {
        let Some(share) = self.wanted.as_ref().and_then(|wanted| wanted.topologies.get(id)) else {
            return;
        };
        for port in Vec::from_iter(share.slots.keys().copied()) {
            let what = format!("cannot get its code: {cause:#}");
            self.report(id, port, Failure::new(ErrorKind::LaunchFailed, what));
        }
    }

    fn note_cleanup_timeout(&mut self, id: &str) {
        let secs = keeper::cleanup_timeout(&self.context, id).as_secs();
        self.cleanup_timeout_secs.insert(id.to_owned(), secs.try_into().unwrap_or(i32::MAX));
    }
}
