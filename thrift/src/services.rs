//! The calls of `storm.thrift`, one row each. A row gives a client method, a handler method and
//! the dispatch between them. Exceptions are listed in the order of their field numbers.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::BoxFuture;
use thrift::protocol::TMessageType;

use crate::client::Connection;
use crate::message::{self, Call};
use crate::types::*;
use crate::wire::Field;
use crate::{ClientOptions, Error, Exception, Result, Service};

macro_rules! service {
    ($handler:ident, $service:ident, $client:ident: $(
        $name:literal $method:ident($($id:literal $argument:ident: $type:ty),*) -> $result:ty
        $([$($exception:ident),*])?;
    )*) => {
        /// The server's side. A method that is left out answers "unknown method".
        #[allow(unused_variables)]
        pub trait $handler: Send + Sync + 'static {$(
            #[doc = concat!("`", $name, "`")]
            fn $method(&self $(, $argument: $type)*) -> impl Future<Output = Result<$result>> + Send {
                std::future::ready(Err(Error::UnknownMethod($name.to_owned())))
            }
        )*}

        #[doc = concat!("Makes a [`Service`] of a [`", stringify!($handler), "`].")]
        pub struct $service<H>(pub H);

        impl<H: $handler> Service for $service<H> {
            #[allow(unused_variables)]
            fn dispatch(&self, mut call: Call) -> BoxFuture<'_, Vec<u8>> {
                match call.name.as_str() {
                    $($name => Box::pin(async move {
                        let outcome = async {
                            $(let mut $argument = None;)*
                            call.read_arguments(&mut |field_id, kind, input| {
                                $(if field_id == $id {
                                    return message::read_into(&mut $argument, kind, input);
                                })*
                                Ok(false)
                            })?;
                            self.0.$method($(call.require::<$type>(stringify!($argument), $argument)?),*).await
                        };
                        let outcome = outcome.await;
                        call.reply(&[$($(Exception::$exception),*)?], outcome)
                    }),)*
                    name => Box::pin(std::future::ready(call.refuse(&Error::UnknownMethod(name.to_owned())))),
                }
            }
        }

        /// A connection to one server. After a transport error the next call dials it again.
        #[derive(Debug)]
        pub struct $client(Connection);

        impl $client {
            /// `address` is `host:port`.
            pub async fn connect(address: &str, options: ClientOptions) -> Result<Self> {
                Connection::open(address, options).await.map(Self)
            }

            pub fn address(&self) -> &str {
                &self.0.address
            }

            pub fn options_mut(&mut self) -> &mut ClientOptions {
                &mut self.0.options
            }

            $(
                #[doc = concat!("`", $name, "`")]
                #[allow(unused_variables)]
                pub async fn $method(&mut self $(, $argument: <$type as Field>::Ref<'_>)*) -> Result<$result> {
                    // One call is in flight at a time, so the sequence number has no work to do.
                    let request = message::encode($name, TMessageType::Call, 1, &|output| {
                        $(<$type>::write_field($id, $argument, output)?;)*
                        Ok(())
                    });
                    let reply = self.0.exchange(request).await?;
                    message::decode_reply(&reply, $name, &[$($(Exception::$exception),*)?])
                }
            )*
        }
    };
}

service! { Nimbus, NimbusService, NimbusClient:
    "submitTopology" submit_topology(1 name: String, 2 location: Option<String>, 3 json_conf: String,
        4 topology: StormTopology) -> String [AlreadyAlive, InvalidTopology, TopologyAssign];
    "submitTopologyWithOpts" submit_topology_with_opts(1 name: String, 2 location: Option<String>, 3 json_conf: String,
        4 topology: StormTopology, 5 options: Option<SubmitOptions>)
        -> String [AlreadyAlive, InvalidTopology, TopologyAssign];
    "killTopology" kill_topology(1 name: String) -> () [NotAlive];
    "killTopologyWithOpts" kill_topology_with_opts(1 name: String, 2 options: Option<KillOptions>) -> () [NotAlive];
    "activate" activate(1 name: String) -> () [NotAlive];
    "deactivate" deactivate(1 name: String) -> () [NotAlive];
    "rebalance" rebalance(1 name: String, 2 options: Option<RebalanceOptions>) -> () [NotAlive, InvalidTopology];
    "restart" restart(1 name: String, 2 json_conf: Option<String>) -> () [NotAlive, InvalidTopology, TopologyAssign];
    "updateTopology" update_topology(1 name: String, 2 location: Option<String>, 3 json_conf: Option<String>)
        -> () [NotAlive, InvalidTopology];
    "metricMonitor" metric_monitor(1 name: String, 2 options: MonitorOptions) -> () [NotAlive];
    "grayUpgrade" gray_upgrade(1 name: String, 2 component: Option<String>, 3 workers: Option<Vec<String>>,
        4 worker_num: Option<i32>) -> ();
    "rollbackTopology" rollback_topology(1 name: String) -> ();
    "completeUpgrade" complete_upgrade(1 name: String) -> ();

    "updateTaskHeartbeat" update_task_heartbeat(1 beats: TopologyTaskHbInfo) -> ();
    "notifyThisTopologyTasksIsDead" notify_this_topology_tasks_is_dead(1 id: String) -> ();
    "reportWorkerMetrics" report_worker_metrics(1 report: WorkerReport) -> i32;

    "setHostInBlackList" set_host_in_black_list(1 host: String) -> ();
    "removeHostOutBlackList" remove_host_out_black_list(1 host: String) -> ();
    "drainHost" drain_host(1 host: String) -> Vec<String> [NotAlive, TopologyAssign];

    "beginFileUpload" begin_file_upload() -> String;
    "beginLibUpload" begin_lib_upload(1 location: String) -> ();
    "uploadChunk" upload_chunk(1 location: String, 2 chunk: Vec<u8>) -> ();
    "finishFileUpload" finish_file_upload(1 location: String) -> ();
    "beginFileDownload" begin_file_download(1 file: String) -> String;
    "downloadChunk" download_chunk(1 session: String) -> Vec<u8>;
    "finishFileDownload" finish_file_download(1 session: String) -> ();

    "beginCreateBlob" begin_create_blob(1 key: String, 2 meta: Option<SettableBlobMeta>) -> String [KeyAlreadyExists];
    "beginUpdateBlob" begin_update_blob(1 key: String) -> String [KeyNotFound];
    "uploadBlobChunk" upload_blob_chunk(1 session: String, 2 chunk: Vec<u8>) -> ();
    "finishBlobUpload" finish_blob_upload(1 session: String) -> ();
    "cancelBlobUpload" cancel_blob_upload(1 session: String) -> ();
    "createStateInZookeeper" create_state_in_zookeeper(1 key: String) -> ();
    "getBlobMeta" get_blob_meta(1 key: String) -> ReadableBlobMeta [KeyNotFound];
    "setBlobMeta" set_blob_meta(1 key: String, 2 meta: SettableBlobMeta) -> () [KeyNotFound];
    "beginBlobDownload" begin_blob_download(1 key: String) -> BeginDownloadResult [KeyNotFound];
    "downloadBlobChunk" download_blob_chunk(1 session: String) -> Vec<u8>;
    "deleteBlob" delete_blob(1 key: String) -> () [KeyNotFound];
    "listBlobs" list_blobs(1 session: Option<String>) -> ListBlobsResult;
    "getBlobReplication" get_blob_replication(1 key: String) -> i32 [KeyNotFound];
    "updateBlobReplication" update_blob_replication(1 key: String, 2 replication: i32) -> i32 [KeyNotFound];

    "getVersion" get_version() -> String;
    "getNimbusConf" get_nimbus_conf() -> String;
    "getStormRawConf" get_storm_raw_conf() -> String;
    "getSupervisorConf" get_supervisor_conf(1 id: String) -> String;
    "getTopologyConf" get_topology_conf(1 id: String) -> String [NotAlive];

    "getClusterInfo" get_cluster_info() -> ClusterSummary;
    "getSupervisorWorkers" get_supervisor_workers(1 host: String) -> SupervisorWorkers [NotAlive];
    "getSupervisorWorkersById" get_supervisor_workers_by_id(1 id: String) -> SupervisorWorkers [NotAlive];
    "getTopologyId" get_topology_id(1 name: String) -> String [NotAlive];
    "getTopologyInfo" get_topology_info(1 id: String) -> TopologyInfo [NotAlive];
    "getTopologyInfoByName" get_topology_info_by_name(1 name: String) -> TopologyInfo [NotAlive];
    "getTopologyTasksToSupervisorIds" get_topology_tasks_to_supervisor_ids(1 name: String)
        -> BTreeMap<i32, String> [NotAlive];
    "getTopologyWorkersToSupervisorIds" get_topology_workers_to_supervisor_ids(1 name: String)
        -> BTreeMap<String, BTreeMap<String, String>> [NotAlive];
    "getTopology" get_topology(1 id: String) -> StormTopology [NotAlive];
    "getUserTopology" get_user_topology(1 id: String) -> StormTopology [NotAlive];

    "registerMetrics" register_metrics(1 id: String, 2 names: BTreeSet<String>) -> BTreeMap<String, i64>;
    "uploadTopologyMetrics" upload_topology_metrics(1 id: String, 2 metrics: TopologyMetric) -> ();
    "deleteMetricMeta" delete_metric_meta(1 id: String, 2 scope: i32, 3 metric_ids: Vec<String>) -> ();
    "getTopologyMetrics" get_topology_metrics(1 id: String) -> TopologyMetric;
    "getMetrics" get_metrics(1 id: String, 2 scope: i32) -> Vec<MetricInfo>;
    "getSummarizedTopologyMetrics" get_summarized_topology_metrics(1 id: String) -> Vec<MetricInfo>;
    "getTaskMetrics" get_task_metrics(1 id: String, 2 component: String) -> MetricInfo;
    "getTaskAndStreamMetrics" get_task_and_stream_metrics(1 id: String, 2 task: i32) -> Vec<MetricInfo>;
    "getNettyMetrics" get_netty_metrics(1 id: String) -> MetricInfo;
    "getNettyMetricsByHost" get_netty_metrics_by_host(1 id: String, 2 host: String) -> MetricInfo;
    "getPagingNettyMetrics" get_paging_netty_metrics(1 id: String, 2 host: String, 3 page: i32) -> MetricInfo;
    "getNettyMetricSizeByHost" get_netty_metric_size_by_host(1 id: String, 2 host: String) -> i32;
}

service! { Drpc, DrpcService, DrpcClient:
    "execute" execute(1 function: String, 2 arguments: String) -> String [DrpcExecution, Authorization];
}

service! { DrpcInvocations, DrpcInvocationsService, DrpcInvocationsClient:
    "fetchRequest" fetch_request(1 function: String) -> DRPCRequest [Authorization];
    "result" result(1 id: String, 2 result: Option<String>) -> () [Authorization];
    "failRequest" fail_request(1 id: String) -> () [Authorization];
}
