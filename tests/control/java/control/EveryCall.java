package control;

import backtype.storm.generated.Bolt;
import backtype.storm.generated.KeyAlreadyExistsException;
import backtype.storm.generated.KeyNotFoundException;
import backtype.storm.generated.KillOptions;
import backtype.storm.generated.MonitorOptions;
import backtype.storm.generated.Nimbus;
import backtype.storm.generated.NotAliveException;
import backtype.storm.generated.RebalanceOptions;
import backtype.storm.generated.SettableBlobMeta;
import backtype.storm.generated.StormTopology;
import backtype.storm.generated.SubmitOptions;
import backtype.storm.generated.TaskHeartbeat;
import backtype.storm.generated.TopologyInitialStatus;
import backtype.storm.generated.TopologyTaskHbInfo;
import backtype.storm.task.IBolt;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.utils.NimbusClient;
import backtype.storm.utils.Utils;
import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;

/** Makes every call of the released client, metrics aside, on a cluster with the one supervisor s0. */
public final class EveryCall {
    private static final String HOST = "127.0.9.0";

    private EveryCall() {}

    public static void main(String[] args) throws Exception {
        Set<String> uncalled = new TreeSet<>();
        for (Method method : Nimbus.Iface.class.getMethods()) {
            uncalled.add(method.getName());
        }
        uncalled.removeIf(name -> name.contains("Metric"));
        Nimbus.Iface client = NimbusClient.getConfiguredClient(Utils.readStormConfig()).getClient();
        Nimbus.Iface nimbus = (Nimbus.Iface) Proxy.newProxyInstance(
                EveryCall.class.getClassLoader(), new Class<?>[] {Nimbus.Iface.class}, (proxy, method, values) -> {
                    uncalled.remove(method.getName());
                    try {
                        return method.invoke(client, values);
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                });
        cluster(nimbus);
        blobs(nimbus);
        topologies(nimbus);
        expect(Collections.emptySet(), uncalled);
        System.exit(0);
    }

    private static void cluster(Nimbus.Iface nimbus) throws Exception {
        expect(nimbus.getVersion(), nimbus.getClusterInfo().get_nimbus().get_version());
        expect(true, nimbus.getNimbusConf().contains("\"nimbus.thrift.port\""));
        expect(true, nimbus.getSupervisorConf("s0").contains("\"rack\":\"r1\""));
        expect("", nimbus.getStormRawConf());
        nimbus.setHostInBlackList(HOST);
        expect(0, nimbus.getClusterInfo().get_supervisors_size());
        nimbus.removeHostOutBlackList(HOST);
        expect(1, nimbus.getClusterInfo().get_supervisors_size());
    }

    private static void blobs(Nimbus.Iface nimbus) throws Exception {
        String session = nimbus.beginCreateBlob("key", new SettableBlobMeta());
        nimbus.uploadBlobChunk(session, bytes("blob"));
        nimbus.finishBlobUpload(session);
        nimbus.createStateInZookeeper("key");
        expectThrown(KeyAlreadyExistsException.class, () -> nimbus.beginCreateBlob("key", null));
        nimbus.cancelBlobUpload(nimbus.beginUpdateBlob("key"));
        expect(bytes("blob"), nimbus.downloadBlobChunk(nimbus.beginBlobDownload("key").get_session()));
        nimbus.setBlobMeta("key", new SettableBlobMeta());
        expect(nimbus.getBlobReplication("key"), nimbus.updateBlobReplication("key", 2));
        expect(2, nimbus.getBlobMeta("key").get_settable().get_replication_factor());
        expect(true, nimbus.listBlobs("").get_keys().contains("key"));
        nimbus.deleteBlob("key");
        expectThrown(KeyNotFoundException.class, () -> nimbus.getBlobMeta("key"));
    }

    private static void topologies(Nimbus.Iface nimbus) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Ledger.Source(new File(".")), 1);
        builder.setBolt("record", new Ledger.Recorder(new File(".")), 2).fieldsGrouping("source", new Fields("id"));
        StormTopology code = builder.createTopology();
        SubmitOptions inactive = new SubmitOptions(TopologyInitialStatus.INACTIVE);
        String id = nimbus.submitTopologyWithOpts("java", upload(nimbus), "{}", code, inactive);
        expect(id, nimbus.getTopologyId("java"));
        expect("INACTIVE", nimbus.getTopologyInfo(id).get_topology().get_status());
        nimbus.activate("java");
        expect("ACTIVE", nimbus.getTopologyInfoByName("java").get_topology().get_status());
        expect(code.get_bolts().keySet(), nimbus.getUserTopology(id).get_bolts().keySet());
        for (Bolt bolt : nimbus.getTopology(id).get_bolts().values()) {
            expect(true, Utils.javaDeserialize(bolt.get_bolt_object().get_serialized_java()) instanceof IBolt);
        }
        expect("s0", nimbus.getTopologyTasksToSupervisorIds("java").get(5));
        expect(id, nimbus.getSupervisorWorkers(HOST).get_workers().get(0).get_topology());
        expect(5, nimbus.getSupervisorWorkersById("s0").get_workers().get(0).get_tasks_size());

        TopologyTaskHbInfo beats = new TopologyTaskHbInfo(id, 1);
        beats.put_to_taskHbs(1, new TaskHeartbeat(1, 7));
        nimbus.updateTaskHeartbeat(beats);
        expect(7, nimbus.getTopologyInfo(id).get_tasks().get(0).get_uptime());
        nimbus.metricMonitor("java", new MonitorOptions());
        nimbus.updateTopology("java", null, "{\"colour\":\"red\"}");
        RebalanceOptions wider = new RebalanceOptions();
        wider.set_wait_secs(0);
        wider.set_conf("{\"topology.workers\":2}");
        nimbus.rebalance("java", wider);
        nimbus.deactivate("java");
        nimbus.restart("java", null);
        expect(true, nimbus.getTopologyConf(nimbus.getTopologyId("java")).contains("\"colour\":\"red\""));
        expect(2, nimbus.getTopologyInfoByName("java").get_topology().get_numWorkers());
        nimbus.notifyThisTopologyTasksIsDead(id);
        expectThrown(NotAliveException.class, () -> nimbus.getTopologyInfo(id));

        nimbus.killTopology("java");
        expect("KILLED", nimbus.getTopologyInfoByName("java").get_topology().get_status());
        KillOptions now = new KillOptions();
        now.set_wait_secs(0);
        nimbus.killTopologyWithOpts("java", now);
        expect(true, nimbus.submitTopology("java", upload(nimbus), "{}", code).startsWith("java-"));
        nimbus.killTopologyWithOpts("java", now);
    }

    private static String upload(Nimbus.Iface nimbus) throws Exception {
        String folder = nimbus.beginFileUpload();
        String lib = folder + "/lib/a.jar";
        nimbus.beginLibUpload(lib);
        nimbus.uploadChunk(lib, bytes("lib"));
        nimbus.finishFileUpload(lib);
        String download = nimbus.beginFileDownload(lib);
        expect(bytes("lib"), nimbus.downloadChunk(download));
        nimbus.finishFileDownload(download);
        return folder;
    }

    private static ByteBuffer bytes(String text) {
        return ByteBuffer.wrap(text.getBytes(StandardCharsets.UTF_8));
    }

    private static void expect(Object expected, Object actual) {
        if (!expected.equals(actual)) {
            throw new AssertionError("expected " + expected + " but got " + actual);
        }
    }

    private static void expectThrown(Class<?> expected, Callable<?> call) {
        try {
            expect(expected, call.call());
        } catch (Exception e) {
            expect(expected, e.getClass());
        }
    }
}
