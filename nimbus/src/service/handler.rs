//! The `Nimbus` service, as a table: each call is handed to the part that does its work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Context;
use jstorm_common::cluster::now_ms;
use jstorm_thrift::types::*;
use jstorm_thrift::{Exception, Nimbus, Result};
use log::warn;

use super::views;
use crate::VERSION;
use crate::data::NimbusData;
use crate::errors::to_thrift;
use crate::leader::{Batch, Leader, Submission};
use crate::metrics::{self, Scope};
use crate::topology::conf;

pub struct ServiceHandler {
    data: Arc<NimbusData>,
}

/// Answers with `work`'s outcome, in which `?` takes any error. One of no declared kind becomes
/// the exception given, or else an application exception.
macro_rules! answer {
    ($work:expr) => {
        async { anyhow::Ok($work) }.await.map_err(|error| to_thrift(error, None))
    };
    ($work:expr, or $exception:ident) => {
        async { anyhow::Ok($work) }.await.map_err(|error| {
            warn!("{error:#}");
            to_thrift(error, Some(Exception::$exception))
        })
    };
}

impl ServiceHandler {
    pub fn new(data: Arc<NimbusData>) -> Self {
        Self { data }
    }

    fn leader(&self) -> anyhow::Result<Arc<Leader>> {
        self.data.leader().context("this nimbus has just lost the leadership; try again")
    }

    /// The leader, if it keeps metrics under this id. A killed topology's workers still report.
    fn measured(&self, id: &str) -> anyhow::Result<Option<Arc<Leader>>> {
        Ok(Some(self.leader()?)
            .filter(|leader| metrics::is_daemon_id(id) || leader.by_id(id).is_ok()))
    }
}

impl Nimbus for ServiceHandler {
    // Changes to topologies

    async fn submit_topology(
        &self,
        name: String,
        location: Option<String>,
        json_conf: String,
        code: StormTopology,
    ) -> Result<String> {
        self.submit_topology_with_opts(name, location, json_conf, code, None).await
    }

    async fn submit_topology_with_opts(
        &self,
        name: String,
        location: Option<String>,
        json_conf: String,
        code: StormTopology,
        options: Option<SubmitOptions>,
    ) -> Result<String> {
        let inactive = options
            .is_some_and(|options| options.initial_status == TopologyInitialStatus::INACTIVE);
        answer!(
            {
                let upload = self.data.inbox.take(location.as_deref())?.checked().await?;
                let conf = conf::parse(Some(&json_conf))?;
                self.leader()?.submit(Submission { name, conf, code, inactive }, upload).await?
            },
            or TopologyAssign
        )
    }

    async fn kill_topology(&self, name: String) -> Result<()> {
        self.kill_topology_with_opts(name, None).await
    }

    async fn kill_topology_with_opts(
        &self,
        name: String,
        options: Option<KillOptions>,
    ) -> Result<()> {
        answer!(self.leader()?.kill(&name, options.and_then(|options| options.wait_secs)).await?)
    }

    async fn activate(&self, name: String) -> Result<()> {
        answer!(self.leader()?.set_active(&name, true).await?)
    }

    async fn deactivate(&self, name: String) -> Result<()> {
        answer!(self.leader()?.set_active(&name, false).await?)
    }

    async fn rebalance(&self, name: String, options: Option<RebalanceOptions>) -> Result<()> {
        answer!(self.leader()?.rebalance(&name, options.unwrap_or_default()).await?, or InvalidTopology)
    }

    async fn restart(&self, name: String, json_conf: Option<String>) -> Result<()> {
        answer!(self.leader()?.restart(&name, conf::parse(json_conf.as_deref())?).await?, or TopologyAssign)
    }

    async fn update_topology(
        &self,
        name: String,
        location: Option<String>,
        json_conf: Option<String>,
    ) -> Result<()> {
        answer!(
            {
                let upload = self.data.inbox.take(location.as_deref())?.checked().await?;
                self.leader()?.update(&name, upload, conf::parse(json_conf.as_deref())?).await?
            },
            or InvalidTopology
        )
    }

    async fn metric_monitor(&self, name: String, options: MonitorOptions) -> Result<()> {
        answer!(self.leader()?.set_monitored(&name, options.is_enable.unwrap_or(false)).await?)
    }

    async fn gray_upgrade(
        &self,
        name: String,
        component: Option<String>,
        workers: Option<Vec<String>>,
        count: Option<i32>,
    ) -> Result<()> {
        let batch = Batch {
            workers: workers.into_iter().flatten().collect(),
            component,
            count: count.unwrap_or(0),
        };
        answer!(self.leader()?.release_batch(&name, batch).await?)
    }

    async fn rollback_topology(&self, name: String) -> Result<()> {
        answer!(self.leader()?.rollback(&name).await?)
    }

    async fn complete_upgrade(&self, name: String) -> Result<()> {
        answer!(self.leader()?.complete_upgrade(&name).await?)
    }

    // Liveness and hosts

    async fn update_task_heartbeat(&self, beats: TopologyTaskHbInfo) -> Result<()> {
        answer!(self.leader()?.record_beats(beats)?)
    }

    async fn notify_this_topology_tasks_is_dead(&self, id: String) -> Result<()> {
        answer!(self.leader()?.note_tasks_stopped(&id))
    }

    async fn set_host_in_black_list(&self, host: String) -> Result<()> {
        answer!(self.leader()?.add_to_blacklist(&host).await?)
    }

    async fn remove_host_out_black_list(&self, host: String) -> Result<()> {
        answer!(self.leader()?.remove_from_blacklist(&host).await?)
    }

    async fn drain_host(&self, host: String) -> Result<Vec<String>> {
        answer!(self.leader()?.drain(&host).await?, or TopologyAssign)
    }

    // The inbox

    async fn begin_file_upload(&self) -> Result<String> {
        answer!(self.data.inbox.begin()?)
    }

    async fn begin_lib_upload(&self, location: String) -> Result<()> {
        answer!(self.data.inbox.begin_lib(&location)?)
    }

    async fn upload_chunk(&self, location: String, chunk: Vec<u8>) -> Result<()> {
        answer!(self.data.inbox.append(&location, chunk).await?)
    }

    async fn finish_file_upload(&self, location: String) -> Result<()> {
        answer!(self.data.inbox.finish(&location)?)
    }

    async fn begin_file_download(&self, file: String) -> Result<String> {
        answer!(self.data.transfers.begin_sending(self.data.inbox.read(&file)?)?)
    }

    async fn download_chunk(&self, session: String) -> Result<Vec<u8>> {
        self.download_blob_chunk(session).await
    }

    async fn finish_file_download(&self, session: String) -> Result<()> {
        answer!(self.data.transfers.end_download(&session))
    }

    // Blobs

    async fn begin_create_blob(
        &self,
        key: String,
        meta: Option<SettableBlobMeta>,
    ) -> Result<String> {
        answer!(self.data.transfers.begin_create(key, meta.unwrap_or_default()).await?)
    }

    async fn begin_update_blob(&self, key: String) -> Result<String> {
        answer!({
            self.leader()?.refuse_blob_in_use(&key).await?;
            self.data.transfers.begin_update(key).await?
        })
    }

    async fn upload_blob_chunk(&self, session: String, chunk: Vec<u8>) -> Result<()> {
        answer!(self.data.transfers.append(&session, chunk).await?)
    }

    async fn finish_blob_upload(&self, session: String) -> Result<()> {
        answer!({
            let (leader, transfers) = (self.leader()?, &self.data.transfers);
            leader.refuse_blob_in_use(&transfers.key_of_upload(&session).await?).await?;
            transfers.finish(&leader.cluster, &session).await?
        })
    }

    async fn cancel_blob_upload(&self, session: String) -> Result<()> {
        answer!(self.data.transfers.cancel(&session)?)
    }

    /// `finishBlobUpload` has done the work, so a client that stops in between leaves no stray blob.
    async fn create_state_in_zookeeper(&self, key: String) -> Result<()> {
        answer!(drop(self.data.blobs.path(&key).await?))
    }

    async fn get_blob_meta(&self, key: String) -> Result<ReadableBlobMeta> {
        answer!(self.data.transfers.meta(&key).await?)
    }

    async fn set_blob_meta(&self, key: String, meta: SettableBlobMeta) -> Result<()> {
        answer!(self.data.transfers.set_meta(&self.leader()?.cluster, &key, meta).await?)
    }

    async fn begin_blob_download(&self, key: String) -> Result<BeginDownloadResult> {
        answer!(self.data.transfers.begin_download(&key).await?)
    }

    async fn download_blob_chunk(&self, session: String) -> Result<Vec<u8>> {
        answer!(self.data.transfers.next_chunk(&session).await?)
    }

    async fn delete_blob(&self, key: String) -> Result<()> {
        answer!({
            let leader = self.leader()?;
            leader.refuse_blob_in_use(&key).await?;
            self.data.transfers.delete(&leader.cluster, &key).await?
        })
    }

    async fn list_blobs(&self, session: Option<String>) -> Result<ListBlobsResult> {
        answer!(self.data.transfers.list(session).await?)
    }

    async fn get_blob_replication(&self, key: String) -> Result<i32> {
        answer!(self.data.transfers.copies(&key).await?)
    }

    /// Every nimbus holds every blob, so the factor is only recorded.
    async fn update_blob_replication(&self, key: String, replication: i32) -> Result<i32> {
        self.set_blob_meta(key.clone(), SettableBlobMeta::new(replication)).await?;
        self.get_blob_replication(key).await
    }

    // Views

    async fn get_version(&self) -> Result<String> {
        Ok(VERSION.to_owned())
    }

    async fn get_nimbus_conf(&self) -> Result<String> {
        Ok(self.data.conf.masked().to_json())
    }

    /// A stock supervisor overwrites its own `storm.yaml` with any text but the empty one.
    async fn get_storm_raw_conf(&self) -> Result<String> {
        Ok(String::new())
    }

    async fn get_supervisor_conf(&self, id: String) -> Result<String> {
        answer!(views::supervisor_conf(&self.data, &id).await?)
    }

    async fn get_topology_conf(&self, id: String) -> Result<String> {
        answer!(views::topology_conf(&*self.leader()?, &id).await?)
    }

    async fn get_cluster_info(&self) -> Result<ClusterSummary> {
        answer!(views::cluster(&*self.leader()?).await?)
    }

    async fn get_supervisor_workers(&self, host: String) -> Result<SupervisorWorkers> {
        answer!(views::workers_on_host(&*self.leader()?, &host).await?)
    }

    async fn get_supervisor_workers_by_id(&self, id: String) -> Result<SupervisorWorkers> {
        answer!(views::workers_of_supervisor(&*self.leader()?, &id).await?)
    }

    async fn get_topology_id(&self, name: String) -> Result<String> {
        answer!(self.leader()?.by_name(&name)?.id.clone())
    }

    async fn get_topology_info(&self, id: String) -> Result<TopologyInfo> {
        answer!(views::topology(&*self.leader()?, &id).await?)
    }

    async fn get_topology_info_by_name(&self, name: String) -> Result<TopologyInfo> {
        self.get_topology_info(self.get_topology_id(name).await?).await
    }

    async fn get_topology_tasks_to_supervisor_ids(
        &self,
        name: String,
    ) -> Result<BTreeMap<i32, String>> {
        answer!(views::supervisors_by_task(&*self.leader()?.by_name(&name)?))
    }

    async fn get_topology_workers_to_supervisor_ids(
        &self,
        name: String,
    ) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
        answer!(views::supervisors_by_host_and_port(&*self.leader()?.by_name(&name)?))
    }

    async fn get_topology(&self, id: String) -> Result<StormTopology> {
        answer!(views::whole_graph(&*self.leader()?, &id).await?)
    }

    async fn get_user_topology(&self, id: String) -> Result<StormTopology> {
        answer!(views::user_graph(&*self.leader()?, &id).await?)
    }

    // Metrics

    async fn report_worker_metrics(&self, report: WorkerReport) -> Result<i32> {
        answer!({
            let leader = self.measured(&report.topology_id)?;
            leader.map_or(0, |leader| leader.metrics.report(report, now_ms()) as i32)
        })
    }

    async fn register_metrics(
        &self,
        id: String,
        names: BTreeSet<String>,
    ) -> Result<BTreeMap<String, i64>> {
        answer!(self.measured(&id)?.map(|_| metrics::metric_ids(names)).unwrap_or_default())
    }

    async fn upload_topology_metrics(&self, id: String, upload: TopologyMetric) -> Result<()> {
        answer!(if let Some(leader) = self.measured(&id)? {
            leader.metrics.upload(&id, upload, now_ms());
        })
    }

    async fn delete_metric_meta(
        &self,
        id: String,
        scope: i32,
        metric_ids: Vec<String>,
    ) -> Result<()> {
        answer!(self.leader()?.metrics.delete(&id, Scope::numbered(scope)?, &metric_ids))
    }

    async fn get_topology_metrics(&self, id: String) -> Result<TopologyMetric> {
        answer!(self.leader()?.metrics.summary(&id, now_ms()))
    }

    async fn get_metrics(&self, id: String, scope: i32) -> Result<Vec<MetricInfo>> {
        answer!(self.leader()?.metrics.of_scope(&id, Scope::numbered(scope)?, now_ms()))
    }

    async fn get_summarized_topology_metrics(&self, id: String) -> Result<Vec<MetricInfo>> {
        self.get_metrics(id, Scope::Topology as i32).await
    }

    async fn get_task_metrics(&self, id: String, component: String) -> Result<MetricInfo> {
        answer!(self.leader()?.metrics.of_component_tasks(&id, &component, now_ms()))
    }

    async fn get_task_and_stream_metrics(&self, id: String, task: i32) -> Result<Vec<MetricInfo>> {
        answer!(self.leader()?.metrics.of_task(&id, task, now_ms()))
    }

    async fn get_netty_metrics(&self, id: String) -> Result<MetricInfo> {
        self.get_netty_metrics_by_host(id, String::new()).await
    }

    async fn get_netty_metrics_by_host(&self, id: String, host: String) -> Result<MetricInfo> {
        answer!(self.leader()?.metrics.of_connections(&id, &host, None, now_ms()))
    }

    async fn get_paging_netty_metrics(
        &self,
        id: String,
        host: String,
        page: i32,
    ) -> Result<MetricInfo> {
        answer!(self.leader()?.metrics.of_connections(&id, &host, Some(page), now_ms()))
    }

    async fn get_netty_metric_size_by_host(&self, id: String, host: String) -> Result<i32> {
        let rows = self.get_netty_metrics_by_host(id, host).await?.metrics;
        Ok(rows.map_or(0, |rows| rows.len() as i32))
    }
}
