package formats;

import backtype.storm.generated.*;
import backtype.storm.nimbus.NimbusInfo;
import backtype.storm.utils.LocalState;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.cluster.StormBase;
import com.alibaba.jstorm.cluster.StormConfig;
import com.alibaba.jstorm.cluster.StormStatus;
import com.alibaba.jstorm.cluster.StormZkClusterState;
import com.alibaba.jstorm.daemon.nimbus.StatusType;
import com.alibaba.jstorm.daemon.supervisor.SupervisorInfo;
import com.alibaba.jstorm.daemon.worker.LocalAssignment;
import com.alibaba.jstorm.daemon.worker.WorkerHeartbeat;
import com.alibaba.jstorm.schedule.Assignment;
import com.alibaba.jstorm.schedule.AssignmentBak;
import com.alibaba.jstorm.schedule.default_assign.ResourceWorkerSlot;
import com.alibaba.jstorm.task.TaskInfo;
import java.io.File;
import java.lang.reflect.Field;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;

/**
 * Writes a sample cluster under /theirs and theirs/ with stock's classes, describes it and the
 * one under /ours and ours/ as stock's classes read them, and stays to keep its ephemeral nodes.
 */
public final class Stock {
    private static final String ID = "re-lay-1-1700000000";
    private static final String KEY = ID + "-stormjar.jar";
    private static final String FOLLOWER = "127.0.0.2:8627";
    private static final String TEXT = "\0 é 中文 😀";

    private Stock() {}

    public static void main(String[] args) throws Exception {
        for (String side : Arrays.asList("theirs", "ours")) {
            Map<Object, Object> conf = new HashMap<>();
            for (Object entry : Utils.readDefaultConfig().entrySet()) {
                conf.put(((Map.Entry<?, ?>) entry).getKey(), ((Map.Entry<?, ?>) entry).getValue());
            }
            conf.put("storm.zookeeper.servers", Arrays.asList("127.0.0.1"));
            conf.put("storm.zookeeper.port", Integer.valueOf(args[0]));
            conf.put("storm.zookeeper.root", "/" + side);
            conf.put("storm.local.dir", new File(side).getAbsolutePath());
            StormZkClusterState cluster = new StormZkClusterState(conf);
            if (side.equals("theirs")) {
                writeNodes(cluster);
                writeFiles(conf);
            }
            Files.write(Paths.get(side + ".txt"), read(cluster, conf), StandardCharsets.UTF_8);
        }
        Files.write(Paths.get("yaml-types.ser"), Utils.serialize(yamlTypes()));
        System.out.println("described both");
        Thread.sleep(Long.MAX_VALUE);
    }

    private static void writeNodes(StormZkClusterState cluster) throws Exception {
        Assignment assignment = assignment();
        cluster.set_assignment(ID, assignment);
        List<Integer> tasks = new ArrayList<>(Arrays.asList(1, 300));
        cluster.backup_assignment("re-lay", new AssignmentBak(map("split", tasks), assignment));
        StormStatus killed = new StormStatus(30, StatusType.killed);
        cluster.activate_storm(ID, new StormBase("re-lay", 1700000000, killed, null));
        Map<Integer, TaskInfo> infos = new TreeMap<>();
        infos.put(1, new TaskInfo("split", "bolt"));
        infos.put(300, new TaskInfo("source", "spout"));
        cluster.set_task(ID, infos);

        TopologyTaskHbInfo beats = new TopologyTaskHbInfo(ID, 2);
        for (int task = 1; task <= 300; task++) {
            beats.put_to_taskHbs(task, new TaskHeartbeat(1700000000 + task, task));
        }
        cluster.topology_heartbeat(ID, beats);
        cluster.report_task_error(ID, 300, TEXT);
        cluster.set_topology_metric(ID, 258);

        Map<Object, Object> conf = Stock.<Object, Object>map("nimbus.thrift.port", 8627);
        SupervisorInfo supervisor = new SupervisorInfo("127.0.0.3", "s1", set(6800, 6801), conf);
        supervisor.setTimeSecs(1700000001);
        supervisor.setUptimeSecs(61);
        supervisor.setPort(8622);
        supervisor.setVersion("2.2.1");
        supervisor.setBuildTs("today");
        cluster.supervisor_heartbeat("s1", supervisor);
        cluster.set_in_blacklist("worn-out");

        cluster.try_to_be_leader("/nimbus_master", "127.0.0.1:8627", null);
        cluster.update_nimbus_slave(FOLLOWER, 42);
        cluster.update_nimbus_detail(FOLLOWER, map("nimbus.differ.count.zk", 3));
        cluster.setup_blobstore(KEY, new NimbusInfo("a-host", 8627, false), 7);
    }

    private static Assignment assignment() throws Exception {
        Set<ResourceWorkerSlot> workers = new HashSet<>();
        for (int port : new int[] {6800, 6801}) {
            ResourceWorkerSlot worker = new ResourceWorkerSlot("s1", port);
            worker.setHostname("127.0.0.3");
            worker.setMemSize(3L << 30);
            worker.setCpu(2);
            worker.setJvm(port == 6800 ? null : "-Dx=1");
            worker.setTasks(port == 6800 ? set(1, 2) : set(300));
            workers.add(worker);
        }
        Map<Integer, Integer> starts = new TreeMap<>(map(300, 1700000002));
        starts.put(1, 1700000001);
        Assignment assignment = new Assignment("/data", workers, map("s1", "127.0.0.3"), starts);
        assignment.setAssignmentType(Assignment.AssignmentType.ScaleTopology);
        Field timeStamp = Assignment.class.getDeclaredField("timeStamp");
        timeStamp.setAccessible(true);
        timeStamp.setLong(assignment, 1700000000123L);
        return assignment;
    }

    private static void writeFiles(Map<Object, Object> conf) throws Exception {
        LocalState state = StormConfig.supervisorState(conf);
        state.put("supervisor-id", "s1");
        LocalAssignment local =
                new LocalAssignment(ID, set(1, 2), "re-lay", 3L << 30, 2, null, 1700000000123L);
        state.put("local-assignments", map(6800, local));
        StormConfig.worker_state(conf, "w1")
                .put("worker-heartbeat", new WorkerHeartbeat(1700000003, ID, set(1, 2), 6800));

        StormConfig.write_supervisor_topology_timestamp(conf, ID, 1700000000123L);
        String dir = StormConfig.supervisor_stormdist_root(conf, ID);
        Map<Object, Object> stored = new HashMap<>((Map<?, ?>) Utils.from_json(
                "{\"long\": 1, \"list\": [3.5, null, \"two\"], \"map\": {\"k\": true}}"));
        stored.put("int", 1);
        stored.put("text", TEXT);
        stored.put("long text", String.join("", Collections.nCopies(10_000, TEXT)));
        Files.write(Paths.get(dir, "stormconf.ser"), Utils.serialize(stored));
        Files.write(Paths.get(dir, "stormcode.ser"), Utils.serialize(topology()));
    }

    private static StormTopology topology() {
        ComponentCommon common = new ComponentCommon(
                map(new GlobalStreamId("source", "default"), Grouping.fields(Arrays.asList("a"))),
                map("out", new StreamInfo(Arrays.asList("a", "b"), true)));
        common.set_parallelism_hint(2);
        List<JavaObjectArg> arguments =
                Arrays.asList(JavaObjectArg.double_arg(0.1), JavaObjectArg.bool_arg(false));
        Bolt bolt = new Bolt(ComponentObject.java_object(new JavaObject("Split", arguments)), common);
        SpoutSpec spout = new SpoutSpec(ComponentObject.serialized_java(new byte[3000]),
                new ComponentCommon(new HashMap<>(), new HashMap<>()));
        return new StormTopology(map("source", spout), map("split", bolt), new HashMap<>());
    }

    private static List<String> read(StormZkClusterState cluster, Map<Object, Object> conf)
            throws Exception {
        List<Object> read = Arrays.asList(
                cluster.assignment_info(ID, null),
                cluster.assignment_bak("re-lay"),
                cluster.storm_base(ID, null),
                cluster.task_all_info(ID),
                cluster.topology_heartbeat(ID),
                cluster.task_errors(ID, 300),
                cluster.topo_lastErr_time(ID).keySet().toArray()[0],
                cluster.get_topology_metric(ID),
                cluster.supervisor_info("s1"),
                cluster.get_blacklist(),
                cluster.get_leader_host(),
                cluster.get_nimbus_slave_time(FOLLOWER),
                cluster.get_nimbus_detail(FOLLOWER, false).get("nimbus.differ.count.zk"),
                cluster.blobstoreInfo(KEY),
                StormConfig.supervisorState(conf).snapshot(),
                StormConfig.worker_state(conf, "w1").get("worker-heartbeat"),
                StormConfig.read_supervisor_topology_timestamp(conf, ID),
                StormConfig.read_supervisor_topology_conf(conf, ID),
                StormConfig.read_supervisor_topology_code(conf, ID));
        List<String> lines = new ArrayList<>();
        for (Object value : read) {
            // Stock takes what it cannot read for absent.
            lines.add(Description.of(Objects.requireNonNull(value, "item " + lines.size())));
        }
        return lines;
    }

    /** What only stock's YAML parser puts into a conf. */
    private static Map<Object, Object> yamlTypes() {
        Map<Object, Object> values = new LinkedHashMap<>();
        values.put("date", new Date(86_400_000));
        values.put("big", BigInteger.ONE.shiftLeft(70).negate());
        values.put("binary", new byte[] {1, -1});
        values.put("set", new LinkedHashSet<>(Arrays.asList("a")));
        values.put(7, new TreeSet<>(Arrays.asList(1.5f)));
        return values;
    }

    private static <K, V> Map<K, V> map(K key, V value) {
        return new HashMap<>(Collections.singletonMap(key, value));
    }

    private static Set<Integer> set(Integer... items) {
        return new HashSet<>(Arrays.asList(items));
    }
}
