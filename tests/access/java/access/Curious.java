package access;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseRichSpout;
import com.alibaba.jstorm.cluster.Cluster;
import com.alibaba.jstorm.cluster.StormClusterState;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Map;
import storm.trident.topology.state.TransactionalState;

/** Uses ZooKeeper from inside a worker in each way that jars do, and writes down what it saw. */
@SuppressWarnings({"rawtypes", "serial"})
public final class Curious extends BaseRichSpout {
    private final String out;

    Curious(String out) {
        this.out = out;
    }

    public static void main(String[] arguments) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("spout", new Curious(arguments[0]));
        Config conf = new Config();
        conf.put("topology.worker.runtime", arguments.length > 1 ? arguments[1] : "native");
        StormSubmitter.submitTopology("curious", conf, builder.createTopology());
    }

    @Override
    public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
        new Thread(() -> {
            try {
                byte[] seen = look(conf, context).getBytes(StandardCharsets.UTF_8);
                Files.move(Files.write(Paths.get(out + ".draft"), seen), Paths.get(out));
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }).start();
    }

    private static String look(Map conf, TopologyContext context) throws Exception {
        String id = context.getTopologyId();
        StormClusterState cluster = Cluster.mk_storm_cluster_state(conf);
        String seen = "workers " + cluster.assignment_info(id, null).getWorkers().size()
                + ", supervisors " + cluster.supervisors(null).size();

        TransactionalState state = TransactionalState.newUserState(conf, "curious");
        state.setData("key", "kept");
        seen += ", state " + state.getData("key");
        state.close();

        context.reportError("on purpose");
        while (cluster.task_errors(id, context.getThisTaskId()).isEmpty()) {
            Thread.sleep(50);
        }
        seen += ", error stored";
        try {
            cluster.set_storm_monitor(id, false);
        } catch (Exception refused) {
            seen += refused.toString().contains("NoAuth") ? ", change refused" : ", " + refused;
        }
        cluster.disconnect();
        return seen;
    }

    @Override
    public void nextTuple() {}

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
}
