// JStorm's wire API. Names, field numbers and types are those of JStorm 2.4.0, so one
// definition serves 2.1, 2.2 and 2.4 clients. What jstorm-rs adds is marked "Added";
// added fields are numbered from 100, and other clients skip them.
//
// After changing a type, run ./regenerate.sh. Calls are listed again in src/services.rs.

namespace java backtype.storm.generated

// ---- The graph that a client submits

struct NullStruct {}

union JavaObjectArg {
  1: i32 int_arg
  2: i64 long_arg
  3: string string_arg
  4: bool bool_arg
  5: binary binary_arg
  6: double double_arg
}

struct JavaObject {
  1: required string full_class_name
  2: required list<JavaObjectArg> args_list
}

struct ShellComponent {
  1: string execution_command
  2: string script
}

union ComponentObject {
  1: binary serialized_java
  2: ShellComponent shell
  3: JavaObject java_object
}

struct GlobalStreamId {
  1: required string componentId
  2: required string streamId
}

// With no field names, `fields` is the global grouping.
union Grouping {
  1: list<string> fields
  2: NullStruct shuffle
  3: NullStruct all
  4: NullStruct none
  5: NullStruct direct
  6: JavaObject custom_object
  7: binary custom_serialized
  8: NullStruct local_or_shuffle
  9: NullStruct localFirst
}

struct StreamInfo {
  1: required list<string> output_fields
  2: required bool direct
}

struct ComponentCommon {
  1: required map<GlobalStreamId, Grouping> inputs
  2: required map<string, StreamInfo> streams
  3: optional i32 parallelism_hint
  4: optional string json_conf
}

struct SpoutSpec {
  1: required ComponentObject spout_object
  2: required ComponentCommon common
}

struct Bolt {
  1: required ComponentObject bolt_object
  2: required ComponentCommon common
}

struct StateSpoutSpec {
  1: required ComponentObject state_spout_object
  2: required ComponentCommon common
}

struct StormTopology {
  1: required map<string, SpoutSpec> spouts
  2: required map<string, Bolt> bolts
  3: required map<string, StateSpoutSpec> state_spouts
}

// ---- Options of the life-cycle calls

enum TopologyInitialStatus { ACTIVE = 1, INACTIVE = 2 }

struct Credentials { 1: required map<string, string> creds }

struct SubmitOptions {
  1: required TopologyInitialStatus initial_status
  2: optional Credentials creds
}

struct KillOptions { 1: optional i32 wait_secs }

struct RebalanceOptions {
  1: optional i32 wait_secs
  2: optional bool reassign
  3: optional string conf
}

struct MonitorOptions { 1: optional bool isEnable }

// ---- Metrics

struct MetricWindow { 1: required map<i32, double> metricWindow }

struct MetricSnapshot {
  1: required i64 metricId
  2: required i64 ts
  3: required i32 metricType
  4: optional i64 longValue
  5: optional double doubleValue
  6: optional double m1
  7: optional double m5
  8: optional double m15
  9: optional double mean
  10: optional i64 min
  11: optional i64 max
  12: optional double p50
  13: optional double p75
  14: optional double p95
  15: optional double p98
  16: optional double p99
  17: optional double p999
  18: optional double stddev
  19: optional binary points
  20: optional i32 pointSize
}

// Keyed by metric name, then by the window's length in seconds.
struct MetricInfo { 1: optional map<string, map<i32, MetricSnapshot>> metrics }

struct TopologyMetric {
  1: required MetricInfo topologyMetric
  2: required MetricInfo componentMetric
  3: required MetricInfo workerMetric
  4: required MetricInfo taskMetric
  5: required MetricInfo streamMetric
  6: required MetricInfo nettyMetric
  7: optional MetricInfo compStreamMetric
}

struct WorkerUploadMetrics {
  1: required string topologyId
  2: required string supervisorId
  3: required i32 port
  4: required MetricInfo allMetrics
}

// Added: what a native worker measures. Counts run from the start of a task, so a report that is
// lost or repeated changes no total.

// `counts` maps a value, rounded to its bucket, to how often it was seen.
struct Distribution {
  1: required double sum
  2: required map<i64, i64> counts
}

union MetricValue {
  1: i64 counter
  2: double gauge
  3: i64 meter
  4: Distribution histogram
}

struct MetricSample {
  1: required string group
  2: required string name
  3: required MetricValue value
  4: optional string stream
  // The component that the stream comes from, when it is an input.
  5: optional string source
  // The task's uptime when this metric began to count, if that was not at its start.
  6: optional i64 beganMs
}

// How a task spends its time, and what waits for it.
struct TaskLoad {
  1: required i64 busyMicros
  // Waiting for a receiver to have room.
  2: required i64 blockedMicros
  // Waiting at topology.max.spout.pending.
  3: required i64 throttledMicros
  4: required double queueFill
  5: required double controlQueueFill
  6: required i64 queuedTuples
  // Only spouts have this.
  7: optional i64 openTrees
  // Latencies run from the last report, which keeps them short. A spout's process time is that of
  // its trees.
  8: optional Distribution executeNanos
  9: optional Distribution processNanos
  10: optional Distribution waitNanos
}

struct JvmLoad {
  1: required i64 heapUsedBytes
  2: required i64 heapMaxBytes
  3: required i64 gcCount
  4: required i64 fullGcCount
  5: required i64 gcMs
}

struct ProcessLoad {
  // The host's IP address, by which stock names a worker's rows.
  1: required string address
  2: required i64 incarnation
  3: required i64 uptimeMs
  4: required i64 cpuMs
  5: required i64 residentBytes
  6: required i64 sentBytes
  7: required i64 receivedBytes
  8: optional JvmLoad jvm
}

struct TaskSamples {
  1: required i32 taskId
  2: required string component
  // Differs each time the task starts, which is when its counts return to zero.
  3: required i64 incarnation
  4: required i64 uptimeMs
  5: required list<MetricSample> samples
  6: optional TaskLoad load
}

struct WorkerReport {
  1: required string topologyId
  2: required string host
  3: required i32 port
  4: required list<TaskSamples> tasks
  5: optional ProcessLoad process
}

// ---- Views of the cluster

struct TopologySummary {
  1: required string id
  2: required string name
  3: required string status
  4: required i32 uptimeSecs
  5: required i32 numTasks
  6: required i32 numWorkers
  7: optional string errorInfo
  // Added: `native` or `jstorm`, and why it is not the default.
  100: optional string runtime
  101: optional string runtimeReason
}

struct SupervisorSummary {
  1: required string host
  2: required string supervisorId
  3: required i32 uptimeSecs
  4: required i32 numWorkers
  5: required i32 numUsedWorkers
  6: optional string version
  7: optional string buildTs
  8: optional i32 port
  9: optional string errorMessage
}

struct NimbusStat {
  1: required string host
  2: required string uptimeSecs
}

struct NimbusSummary {
  1: required NimbusStat nimbusMaster
  2: required list<NimbusStat> nimbusSlaves
  3: required i32 supervisorNum
  4: required i32 totalPortNum
  5: required i32 usedPortNum
  6: required i32 freePortNum
  7: required string version
}

struct ClusterSummary {
  1: required NimbusSummary nimbus
  2: required list<SupervisorSummary> supervisors
  3: required list<TopologySummary> topologies
}

struct TaskComponent {
  1: required i32 taskId
  2: required string component
}

struct WorkerSummary {
  1: required i32 port
  2: required i32 uptime
  3: required string topology
  4: required list<TaskComponent> tasks
}

struct SupervisorWorkers {
  1: required SupervisorSummary supervisor
  2: required list<WorkerSummary> workers
  3: required map<string, MetricInfo> workerMetric
}

struct ErrorInfo {
  1: required string error
  2: required i32 errorTimeSecs
  3: required string errorLevel
  4: required i32 errorCode
}

struct ComponentSummary {
  1: required string name
  2: required i32 parallel
  3: required string type
  4: required list<i32> taskIds
  5: optional list<ErrorInfo> errors
}

struct TaskSummary {
  1: required i32 taskId
  2: required i32 uptime
  3: required string status
  4: required string host
  5: required i32 port
  6: optional list<ErrorInfo> errors
}

struct TopologyInfo {
  1: required TopologySummary topology
  2: required list<ComponentSummary> components
  3: required list<TaskSummary> tasks
  4: required TopologyMetric metrics
}

// ---- Liveness

struct TaskHeartbeat {
  1: required i32 time
  2: required i32 uptime
}

struct TopologyTaskHbInfo {
  1: required string topologyId
  2: required i32 topologyMasterId
  3: optional map<i32, TaskHeartbeat> taskHbs
}

// ---- Blobs

struct SettableBlobMeta { 1: optional i32 replication_factor }

struct ReadableBlobMeta {
  1: required SettableBlobMeta settable
  2: required i64 version
}

struct ListBlobsResult {
  1: required list<string> keys
  2: required string session
}

struct BeginDownloadResult {
  1: required i64 version
  2: required string session
  3: optional i64 data_size
}

// ---- DRPC

struct DRPCRequest {
  1: required string func_args
  2: required string request_id
}

// ---- Exceptions and services. regenerate.sh stops at this line.

exception AlreadyAliveException { 1: required string msg }
exception NotAliveException { 1: required string msg }
exception AuthorizationException { 1: required string msg }
exception InvalidTopologyException { 1: required string msg }
exception TopologyAssignException { 1: required string msg }
exception KeyNotFoundException { 1: required string msg }
exception KeyAlreadyExistsException { 1: required string msg }
exception DRPCExecutionException { 1: required string msg }

service Nimbus {
  // Life cycle
  string submitTopology(1: string name, 2: string uploadedJarLocation, 3: string jsonConf, 4: StormTopology topology)
    throws (1: AlreadyAliveException e, 2: InvalidTopologyException ite, 3: TopologyAssignException tae)
  string submitTopologyWithOpts(1: string name, 2: string uploadedJarLocation, 3: string jsonConf, 4: StormTopology topology, 5: SubmitOptions options)
    throws (1: AlreadyAliveException e, 2: InvalidTopologyException ite, 3: TopologyAssignException tae)
  void killTopology(1: string name) throws (1: NotAliveException e)
  void killTopologyWithOpts(1: string name, 2: KillOptions options) throws (1: NotAliveException e)
  void activate(1: string name) throws (1: NotAliveException e)
  void deactivate(1: string name) throws (1: NotAliveException e)
  void rebalance(1: string name, 2: RebalanceOptions options)
    throws (1: NotAliveException e, 2: InvalidTopologyException ite)
  void restart(1: string name, 2: string jsonConf)
    throws (1: NotAliveException e, 2: InvalidTopologyException ite, 3: TopologyAssignException tae)
  void updateTopology(1: string name, 2: string uploadedLocation, 3: string updateConf)
    throws (1: NotAliveException e, 2: InvalidTopologyException ite)
  void metricMonitor(1: string name, 2: MonitorOptions options) throws (1: NotAliveException e)
  void grayUpgrade(1: string topologyName, 2: string component, 3: list<string> workers, 4: i32 workerNum)
  void rollbackTopology(1: string topologyName)
  void completeUpgrade(1: string topologyName)

  // Reports from workers
  void updateTaskHeartbeat(1: TopologyTaskHbInfo taskHbs)
  void notifyThisTopologyTasksIsDead(1: string topologyId)
  // Added: returns how many of the samples were left out because a limit was reached.
  i32 reportWorkerMetrics(1: WorkerReport report)

  // Hosts
  void setHostInBlackList(1: string host)
  void removeHostOutBlackList(1: string host)
  // Added: blacklists the host and moves its workers. Returns the ids of the topologies moved.
  list<string> drainHost(1: string host) throws (1: NotAliveException e, 2: TopologyAssignException tae)

  // Files in the inbox
  string beginFileUpload()
  void beginLibUpload(1: string libName)
  void uploadChunk(1: string location, 2: binary chunk)
  void finishFileUpload(1: string location)
  string beginFileDownload(1: string file)
  binary downloadChunk(1: string id)
  void finishFileDownload(1: string id)

  // Blobs
  string beginCreateBlob(1: string key, 2: SettableBlobMeta meta) throws (1: KeyAlreadyExistsException kae)
  string beginUpdateBlob(1: string key) throws (1: KeyNotFoundException knf)
  void uploadBlobChunk(1: string session, 2: binary chunk)
  void finishBlobUpload(1: string session)
  void cancelBlobUpload(1: string session)
  void createStateInZookeeper(1: string key)
  ReadableBlobMeta getBlobMeta(1: string key) throws (1: KeyNotFoundException knf)
  void setBlobMeta(1: string key, 2: SettableBlobMeta meta) throws (1: KeyNotFoundException knf)
  BeginDownloadResult beginBlobDownload(1: string key) throws (1: KeyNotFoundException knf)
  binary downloadBlobChunk(1: string session)
  void deleteBlob(1: string key) throws (1: KeyNotFoundException knf)
  ListBlobsResult listBlobs(1: string session)
  i32 getBlobReplication(1: string key) throws (1: KeyNotFoundException knf)
  i32 updateBlobReplication(1: string key, 2: i32 replication) throws (1: KeyNotFoundException knf)

  // Configuration, as JSON except for getStormRawConf
  string getVersion()
  string getNimbusConf()
  string getStormRawConf()
  string getSupervisorConf(1: string id)
  string getTopologyConf(1: string id) throws (1: NotAliveException e)

  // Views
  ClusterSummary getClusterInfo()
  SupervisorWorkers getSupervisorWorkers(1: string host) throws (1: NotAliveException e)
  SupervisorWorkers getSupervisorWorkersById(1: string id) throws (1: NotAliveException e)
  string getTopologyId(1: string topologyName) throws (1: NotAliveException e)
  TopologyInfo getTopologyInfo(1: string id) throws (1: NotAliveException e)
  TopologyInfo getTopologyInfoByName(1: string topologyName) throws (1: NotAliveException e)
  map<i32, string> getTopologyTasksToSupervisorIds(1: string topologyName) throws (1: NotAliveException e)
  map<string, map<string, string>> getTopologyWorkersToSupervisorIds(1: string topologyName) throws (1: NotAliveException e)
  StormTopology getTopology(1: string id) throws (1: NotAliveException e)
  StormTopology getUserTopology(1: string id) throws (1: NotAliveException e)

  // Metrics
  map<string, i64> registerMetrics(1: string topologyId, 2: set<string> metrics)
  void uploadTopologyMetrics(1: string topologyId, 2: TopologyMetric topologyMetrics)
  void deleteMetricMeta(1: string topologyId, 2: i32 metaType, 3: list<string> idList)
  TopologyMetric getTopologyMetrics(1: string topologyId)
  list<MetricInfo> getMetrics(1: string topologyId, 2: i32 type)
  list<MetricInfo> getSummarizedTopologyMetrics(1: string topologyId)
  MetricInfo getTaskMetrics(1: string topologyId, 2: string component)
  list<MetricInfo> getTaskAndStreamMetrics(1: string topologyId, 2: i32 taskId)
  MetricInfo getNettyMetrics(1: string topologyId)
  MetricInfo getNettyMetricsByHost(1: string topologyId, 2: string host)
  MetricInfo getPagingNettyMetrics(1: string topologyId, 2: string host, 3: i32 page)
  i32 getNettyMetricSizeByHost(1: string topologyId, 2: string host)
}

service DistributedRPC {
  string execute(1: string functionName, 2: string funcArgs)
    throws (1: DRPCExecutionException e, 2: AuthorizationException aze)
}

service DistributedRPCInvocations {
  DRPCRequest fetchRequest(1: string functionName) throws (1: AuthorizationException aze)
  void result(1: string id, 2: string result) throws (1: AuthorizationException aze)
  void failRequest(1: string id) throws (1: AuthorizationException aze)
}
