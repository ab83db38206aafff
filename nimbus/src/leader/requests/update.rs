//! `update_topology`: a new jar or conf for workers that keep running.
//!
//! Blobs are replaced one at a time, and a new jar must never run with the old conf. So an update
//! that is interrupted before the last blob is undone, and one that is interrupted later is finished.

use anyhow::{Context, Result, ensure};
use jstorm_common::cluster::AssignmentKind;
use jstorm_common::conf::Conf;
use jstorm_http::timeline::Kind;

use crate::blobs::{Upload, keys};
use crate::leader::Leader;
use crate::leader::code::FOLLOWER_WAIT;
use crate::leader::running::{Pending, Running};
use crate::leader::status::Event;
use crate::topology::conf::{self, Profile};

impl Leader {
    /// Replaces the jar and libraries that were uploaded and merges the conf, for the running workers.
    pub async fn update(&self, name: &str, upload: Upload, changes: Conf) -> Result<()> {
        let topology = self.hold(name).await?;
        let (id, state) = (&topology.id, topology.state());
        topology.after(Event::Update)?;
        ensure!(
            !state.assignment.workers.is_empty(),
            "{name} has no workers yet; update it once it has"
        );
        self.settle_code(&topology).await?;
        let stored = self.data.blobs.read_conf(id).await?;
        let conf = conf::for_running_workers(&stored, conf::overlay(&stored, &changes))?;
        self.check_conf(&topology, &conf).await?;
        self.check_libs(id, &conf, &upload)?;
        let updating = async {
            if upload.jar.is_some() || !upload.libs.is_empty() {
                self.back_up_blobs(id, &stored).await?;
                self.set_pending(&topology, Some(Pending::UndoUpdate)).await?;
                self.store_upload(id, &upload).await?;
                self.store_code(id, &conf, None, FOLLOWER_WAIT).await?;
                self.set_pending(&topology, Some(Pending::Update)).await?;
            } else {
                self.set_pending(&topology, Some(Pending::Update)).await?;
                self.store_code(id, &conf, None, FOLLOWER_WAIT).await?;
            }
            self.finish_update(&topology).await
        };
        updating.await.with_context(|| {
            format!("the update of {name} failed, and takes effect whole or not at all; repeat it")
        })
    }

    /// Comes before any change that builds on the stored blobs, and ends an interrupted update.
    pub(super) async fn settle_code(&self, topology: &Running) -> Result<()> {
        if topology.state().pending == Some(Pending::UndoUpdate) {
            self.undo_update(topology).await?;
        }
        self.refuse_stale(topology).await?;
        let state = topology.state();
        if state.pending == Some(Pending::Update) && !state.damaged {
            self.resume_update(topology).await?;
        }
        Ok(())
    }

    /// A host may have fetched some of the new blobs, so the workers still have to be told.
    pub(in crate::leader) async fn undo_update(&self, topology: &Running) -> Result<()> {
        let id = &topology.id;
        self.restore_blobs(id).await.context("cannot yet undo an interrupted update")?;
        self.data.timeline.record(
            Kind::Warning,
            id,
            format!("undid an interrupted update of {id}"),
        );
        self.set_pending(topology, Some(Pending::Update)).await
    }

    pub(in crate::leader) async fn resume_update(&self, topology: &Running) -> Result<()> {
        let conf = self.data.blobs.read_conf(&topology.id).await?;
        self.publish(&keys::of_topology(&topology.id, &conf)?, FOLLOWER_WAIT).await?;
        self.finish_update(topology).await
    }

    async fn finish_update(&self, topology: &Running) -> Result<()> {
        let workers = topology.state().assignment.workers.clone();
        self.assign(topology, workers, Some(AssignmentKind::UpdateTopology)).await?;
        let text = format!("updated the code or conf of {}", topology.id);
        self.data.timeline.record(Kind::Status, &topology.id, text);
        self.set_pending(topology, None).await
    }

    /// Refuses a conf that nimbus would later fail on, when it has to move a worker.
    pub(super) async fn check_conf(&self, topology: &Running, conf: &Conf) -> Result<()> {
        Profile::read(&self.data.conf, conf)?;
        let (code, tasks) =
            (self.data.blobs.read_code(&topology.id).await?, topology.state().tasks);
        self.plan(conf, &code, (*tasks).clone()).await.map(drop)
    }
}
