//! Submit, hot deploy and restart. A new topology is checked, placed and stored before anything
//! that runs is touched, so a refusal leaves the cluster as it was.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use jstorm_common::cluster::{
    AssignmentKind, Status, StormBase, Tasks, WorkerSlot, blob_key, now_secs,
};
use jstorm_common::conf::Conf;
use jstorm_common::launch::{RUNTIME_KEY, Runtime};
use jstorm_http::timeline::Kind;
use jstorm_thrift::Exception;
use jstorm_thrift::types::StormTopology;
use log::warn;
use tokio::time::sleep;

use super::assign::{self, Plan};
use super::running::{Running, State, Successor, Timer};
use super::{Held, Leader};
use crate::blobs::{Source, keys};
use crate::errors::invalid;
use crate::inbox::Upload;
use crate::scheduler::Keep;
use crate::status::Event;
use crate::topology::conf::{self, HOT_DEPLOY, Profile, UPGRADE};
use crate::topology::runtime::{self, REASON_KEY};
use crate::topology::{graph, tasks};

/// A frozen follower stays registered for a ZooKeeper session, and must not hold requests longer.
pub const FOLLOWER_WAIT: Duration = Duration::from_secs(20);

pub struct Submission {
    pub name: String,
    pub conf: Conf,
    pub code: StormTopology,
    pub inactive: bool,
}

/// Where a topology's jar and libraries come from.
enum Files {
    Uploaded(Upload),
    OfTopology(String),
}

/// A topology whose slots are claimed and whose blobs and tasks are stored.
pub struct Staged {
    pub workers: Vec<WorkerSlot>,
    pub tasks: Tasks,
    pub profile: Profile,
}

impl Leader {
    pub async fn submit(
        self: &Arc<Self>,
        submission: Submission,
        upload: Upload,
    ) -> Result<String> {
        let name = submission.name.clone();
        graph::check_name(&name)?;
        graph::check(&submission.code)?;
        for (key, is_upgrade) in [(UPGRADE, true), (HOT_DEPLOY, false)] {
            if submission.conf.bool_or(key, false)? {
                let old = self.hold(&name).await.map_err(|error| match self.by_name(&name) {
                    Ok(_) => error,
                    Err(_) => invalid(format!("{key} is set, but no topology {name} is running")),
                })?;
                return match is_upgrade {
                    true => self.begin_upgrade(&old, submission, upload).await,
                    false => {
                        self.replace(&old, submission, Files::Uploaded(upload), Duration::ZERO)
                            .await
                    }
                };
            }
        }
        let _name = self.lock_name(&name).await?;
        if let Ok(holder) = self.by_name(&name) {
            let advice = match holder.status() {
                Status::Killed => "is killed but still in its wait; submit again when it is gone",
                _ => "is running already; kill it first, or choose another name",
            };
            return Err(Exception::AlreadyAlive.with(format!("{name} {advice}")).into());
        }
        let id = self.data.next_id(&name);
        let submitted = async {
            let (successor, staged) =
                self.stage(&id, submission, Files::Uploaded(upload), None).await?;
            self.launch(&name, &successor, Some(staged)).await
        };
        if let Err(error) = submitted.await {
            self.discard(&id).await;
            return Err(error.context(format!("cannot submit {name}")));
        }
        Ok(id)
    }

    pub async fn restart(self: &Arc<Self>, name: &str, changes: Conf) -> Result<()> {
        let old = self.hold(name).await?;
        let (blobs, profile) = (&self.data.blobs, old.profile()?);
        self.refuse_stale(&old).await?;
        let stored = blobs.read_conf(&old.id).await?;
        let mut conf = conf::overlay(&stored, &changes);
        if conf.get(RUNTIME_KEY).is_none() {
            conf.set(RUNTIME_KEY, profile.runtime.as_str());
        }
        let unchanged = Runtime::of(&conf)? == profile.runtime;
        conf.set(REASON_KEY, profile.runtime_reason.filter(|_| unchanged));
        let submission = Submission {
            name: name.to_owned(),
            conf,
            code: blobs.read_code(&old.id).await?,
            inactive: false,
        };
        let drain = self.restart_wait(&old, &stored)?;
        self.replace(&old, submission, Files::OfTopology(old.id.clone()), drain).await.map(drop)
    }

    async fn replace(
        self: &Arc<Self>,
        old: &Held,
        submission: Submission,
        files: Files,
        drain: Duration,
    ) -> Result<String> {
        old.after(Event::Replace)?;
        let id = self.data.next_id(&old.name);
        let (successor, staged) = match self.stage(&id, submission, files, Some(old)).await {
            Ok(staged) => staged,
            Err(error) => {
                self.discard(&id).await;
                return Err(error.context(format!("{} is left as it was", old.name)));
            }
        };
        // Once the request is recorded, this leader or the next sees it through.
        let handover = async {
            self.record_kill(old, Timer::after(drain), Some(successor.clone())).await?;
            sleep(drain).await;
            self.remove(old, Some(&successor), Some(staged)).await
        };
        if let Err(error) = handover.await {
            // If the request was recorded, the sweep spares it and the driver starts it.
            if self.by_id(&id).is_err() {
                self.abandon(&id).await;
            }
            return Err(error.context(format!(
                "replacing {} was interrupted; `jstorm list` shows the outcome",
                old.name
            )));
        }
        Ok(id)
    }

    async fn stage(
        &self,
        id: &str,
        submission: Submission,
        files: Files,
        old: Option<&Running>,
    ) -> Result<(Successor, Staged)> {
        let Submission { name, conf: submitted, mut code, inactive } = submission;
        let mut conf = conf::normalize(&self.data.conf, &submitted, &code, id, &name)?;
        graph::settle_parallelism(&mut code, &conf)?;
        let (plan, workers) = self.choose_runtime(id, &name, &mut conf, &code, old).await?;
        if let (Files::OfTopology(_), Some(reason)) = (&files, submitted.get(REASON_KEY)) {
            conf.set(REASON_KEY, reason.clone());
        }
        let profile = Profile::read(&self.data.conf, &conf)?;

        let (blobs, fenced) = (&self.data.blobs, &self.cluster);
        match files {
            Files::Uploaded(upload) => {
                self.check_libs(id, &conf, &upload)?;
                if upload.is_empty() && runtime::needs_java(&code) {
                    return Err(invalid("the upload holds no jar; send one before submitting"));
                }
                if upload.jar.is_none() {
                    blobs.put(fenced, &blob_key::jar(id), Source::Bytes(Vec::new()), None).await?;
                }
                self.store_upload(id, &upload).await?;
            }
            Files::OfTopology(old) => {
                blobs.copy(fenced, &blob_key::jar(&old), &blob_key::jar(id)).await?;
                for lib in conf.strings(keys::LIB_NAMES_KEY)? {
                    blobs
                        .copy(fenced, &blob_key::lib(&old, &lib), &blob_key::lib(id, &lib))
                        .await?;
                }
            }
        }
        self.store_code(id, &conf, Some(&code), FOLLOWER_WAIT).await?;
        fenced.set_tasks(id, &plan.request.tasks).await.context("cannot store the tasks")?;
        fenced.create_task_errors(id).await?;
        if profile.runtime == Runtime::Jstorm {
            fenced.open_task_errors(id).await?;
        }
        let successor = Successor { id: id.to_owned(), inactive, group: plan.group };
        Ok((successor, Staged { workers, tasks: plan.request.tasks, profile }))
    }

    /// Settles `conf`'s runtime as the first that fits, and claims its slots.
    async fn choose_runtime(
        &self,
        id: &str,
        name: &str,
        conf: &mut Conf,
        code: &StormTopology,
        old: Option<&Running>,
    ) -> Result<(Plan, Vec<WorkerSlot>)> {
        let tasks = tasks::number(code, conf, &Tasks::new())?;
        let stock_nimbus = self.cluster.followers().await?.iter().any(|follower| !follower.native);
        let mut first_refusal = None;
        for choice in runtime::choices(&self.data.conf, conf, code, stock_nimbus)? {
            choice.apply(conf);
            let mut plan = self.plan(conf, code, tasks.clone()).await?;
            // In its predecessor's slots, each new worker starts only after the old one has stopped.
            let earlier = match old.map(Running::state) {
                Some(state) => Some(assign::backup((*state.assignment).clone(), &state.tasks)),
                None if plan.use_old => self.cluster.assignment_backup(name).await?,
                None => None,
            };
            if let Some(earlier) = earlier {
                plan.request
                    .inherit(&earlier, if plan.use_old { Keep::Everything } else { Keep::Slots });
            }
            match self.reserve(id, old.map(|old| old.id.as_str()), &plan).await {
                Ok(workers) => return Ok((plan, workers)),
                Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
            }
        }
        Err(first_refusal.expect("there is always a choice"))
    }

    /// A supervisor downloads every library that the conf names.
    pub(super) fn check_libs(&self, id: &str, conf: &Conf, upload: &Upload) -> Result<()> {
        let is_there = |lib: &String| {
            upload.libs.iter().any(|(name, _)| name == lib)
                || self.data.blobs.holds(&blob_key::lib(id, lib))
        };
        match conf.strings(keys::LIB_NAMES_KEY)?.iter().find(|lib| !is_there(lib)) {
            Some(lib) => {
                Err(invalid(format!("{} names {lib}, which was not uploaded", keys::LIB_NAMES_KEY)))
            }
            None => Ok(()),
        }
    }

    pub(super) async fn store_upload(&self, id: &str, upload: &Upload) -> Result<()> {
        let libs = upload.libs.iter().map(|(name, path)| (blob_key::lib(id, name), path));
        let files: Vec<_> =
            libs.chain(upload.jar.iter().map(|path| (blob_key::jar(id), path))).collect();
        for (key, path) in files {
            self.data.blobs.put(&self.cluster, &key, Source::Move(path.clone()), None).await?;
        }
        Ok(())
    }

    /// Also waits for the followers to hold all of the topology's blobs.
    pub(super) async fn store_code(
        &self,
        id: &str,
        conf: &Conf,
        code: Option<&StormTopology>,
        follower_wait: Duration,
    ) -> Result<()> {
        self.data.blobs.write_conf(&self.cluster, id, conf).await?;
        if let Some(code) = code {
            self.data.blobs.write_code(&self.cluster, id, code).await?;
        }
        self.publish(&keys::of_topology(id, conf)?, follower_wait).await
    }

    /// Makes this nimbus's versions of the blobs the ones that count.
    pub(super) async fn publish(&self, keys: &[String], follower_wait: Duration) -> Result<()> {
        let (blobs, fenced) = (&self.data.blobs, &self.cluster);
        try_join_all(keys.iter().map(|key| blobs.outnumber_lost_change(fenced, key))).await?;
        blobs.await_copies(keys, &self.data.settings, follower_wait).await?;
        try_join_all(keys.iter().map(|key| blobs.confirm(fenced, key))).await.map(drop)
    }

    /// Makes a stored topology run. Without `staged`, as after a change of leader, its driver
    /// finds it slots.
    pub(super) async fn launch(
        self: &Arc<Self>,
        name: &str,
        new: &Successor,
        staged: Option<Staged>,
    ) -> Result<()> {
        let base = StormBase {
            name: name.to_owned(),
            launch_secs: now_secs(),
            status: if new.inactive { Status::Inactive } else { Status::Active },
            delay_secs: 0,
            enable_monitor: true,
            group: new.group.clone(),
        };
        let topology = Running::new(&new.id, State::new(base.clone()));
        let resumed = staged.is_none();
        if let Some(Staged { workers, tasks, profile }) = staged {
            *topology.state.lock() = State {
                tasks: Arc::new(tasks),
                profile: Some(profile),
                ..State::new(base.clone())
            };
            self.assign(&topology, workers, Some(AssignmentKind::Assign)).await?;
        }
        self.cluster.set_storm_base(&new.id, &base).await?;
        if resumed {
            // Claims its slots before the predecessor lets go of them.
            self.reload_nodes(&topology).await?;
        }
        self.topologies.lock().insert(new.id.clone(), topology.clone());
        self.spawn_driver(topology);
        self.data.timeline.record(Kind::Submitted, &new.id, format!("started {}", new.id));
        Ok(())
    }

    /// Undoes a submit that failed. What cannot be undone now is left to the cleaner.
    async fn discard(&self, id: &str) {
        // Nothing is written before the slots are claimed.
        let claimed = self.claims.lock().await.contains_key(id);
        if claimed && let Err(error) = self.erase(id).await {
            warn!("cannot yet remove what the failed submit of {id} left: {error:#}");
            self.abandon(id).await;
        }
    }
}
