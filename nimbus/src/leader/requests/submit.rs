//! A submit, in three steps: `submit` checks it, `stage` places and stores it, and `launch` writes
//! the assignment that supervisors act on. A refusal at any step leaves the cluster as it was.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jstorm_common::cluster::{
    AssignmentKind, Status, StormBase, Tasks, WorkerSlot, blob_key, now_secs,
};
use jstorm_common::conf::Conf;
use jstorm_common::launch::Runtime;
use jstorm_http::timeline::Kind;
use jstorm_thrift::Exception;
use jstorm_thrift::types::StormTopology;

use crate::blobs::{Source, Upload, keys};
use crate::errors::invalid;
use crate::leader::code::FOLLOWER_WAIT;
use crate::leader::placement::{self, Plan};
use crate::leader::running::{Running, State, Successor};
use crate::leader::{Held, Leader};
use crate::scheduler::Keep;
use crate::topology::check::{check_graph, check_name};
use crate::topology::conf::{self, HOT_DEPLOY, Profile, UPGRADE};
use crate::topology::runtime::{self, REASON_KEY};
use crate::topology::{graph, tasks};

pub struct Submission {
    pub name: String,
    pub conf: Conf,
    pub code: StormTopology,
    pub inactive: bool,
}

/// Where a topology's jar and libraries come from.
pub enum Files {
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
        check_name(&name)?;
        check_graph(&submission.code)?;
        if submission.conf.bool_or(UPGRADE, false)? {
            let old = self.hold_predecessor(&name, UPGRADE).await?;
            return self.begin_upgrade(&old, submission, upload).await;
        }
        let files = Files::Uploaded(upload);
        if submission.conf.bool_or(HOT_DEPLOY, false)? {
            let old = self.hold_predecessor(&name, HOT_DEPLOY).await?;
            return self.replace(&old, submission, files, Duration::ZERO).await;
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
            let (successor, staged) = self.stage(&id, submission, files, None).await?;
            self.launch(&name, &successor, Some(staged)).await
        };
        if let Err(error) = submitted.await {
            self.discard(&id).await;
            return Err(error.context(format!("cannot submit {name}")));
        }
        Ok(id)
    }

    /// `key` is the setting by which a submit asks for the running topology of its name.
    async fn hold_predecessor(&self, name: &str, key: &str) -> Result<Held> {
        self.hold(name).await.map_err(|error| match self.by_name(name) {
            Ok(_) => error,
            Err(_) => invalid(format!("{key} is set, but no topology {name} is running")),
        })
    }

    /// Claims the slots of a new topology and stores it. Nothing runs until [`Self::launch`].
    pub(super) async fn stage(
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

        let fenced = &self.cluster;
        self.store_files(id, files, &conf, &code).await?;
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
                Some(state) => Some(placement::backup((*state.assignment).clone(), &state.tasks)),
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

    async fn store_files(
        &self,
        id: &str,
        files: Files,
        conf: &Conf,
        code: &StormTopology,
    ) -> Result<()> {
        let (blobs, fenced) = (&self.data.blobs, &self.cluster);
        match files {
            Files::Uploaded(upload) => {
                self.check_libs(id, conf, &upload)?;
                if upload.is_empty() && runtime::needs_java(code) {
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
        Ok(())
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
}
