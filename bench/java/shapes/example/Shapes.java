package example;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.generated.GlobalStreamId;
import backtype.storm.grouping.CustomStreamGrouping;
import backtype.storm.task.WorkerTopologyContext;
import backtype.storm.topology.BoltDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseWindowedBolt;
import backtype.storm.tuple.Fields;
import java.io.Serializable;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * One spout and a chain of bolts: REPORT_FOLDER [OPTION=VALUE...].
 *
 * <pre>
 * workers=1 chain=1 tasks=2   workers, bolts, and the tasks of each bolt
 * grouping=fields             or shuffle, localOrShuffle, all, global, direct, custom
 * bytes=N or text=N           each value is this many bytes, or characters outside ASCII; else a long
 * fields=1                    values beside the key
 * skewed=1                    nine tuples of ten have the same key
 * pending=N                   track tuples, this many at most
 * threads=1                   bolts emit and ack from a thread of their own
 * window=N                    the last bolt takes tumbling windows of this many tuples
 * </pre>
 */
@SuppressWarnings({"deprecation", "serial"})
public final class Shapes implements Serializable {
    final String out;
    private final Map<String, String> options = new HashMap<>();

    private Shapes(String[] args) {
        out = args[0];
        for (int i = 1; i < args.length; i++) {
            options.put(args[i].split("=")[0], args[i].split("=")[1]);
        }
    }

    public static void main(String[] args) throws Exception {
        Shapes shape = new Shapes(args);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("0", new ShapeSpout(shape), 1);
        int chain = shape.number("chain", 1);
        for (int link = 1; link <= chain; link++) {
            BoltDeclarer bolt = link == chain && shape.has("window")
                    ? builder.setBolt("" + link, new WindowBolt(shape).withTumblingWindow(new BaseWindowedBolt.Count(shape.number("window", 0))), 1)
                    : builder.setBolt("" + link, new ShapeBolt(shape, link == chain), shape.tasks());
            shape.subscribe(bolt, "" + (link - 1));
        }
        Config conf = new Config();
        conf.setNumWorkers(shape.number("workers", 1));
        conf.setNumAckers(shape.has("pending") ? shape.number("workers", 1) : 0);
        if (shape.has("pending")) {
            conf.setMaxSpoutPending(shape.number("pending", 0));
        }
        StormSubmitter.submitTopology("shapes", conf, builder.createTopology());
    }

    boolean has(String option) {
        return options.containsKey(option);
    }

    int number(String option, int otherwise) {
        return has(option) ? Integer.parseInt(options.get(option)) : otherwise;
    }

    int tasks() {
        return number("tasks", 2);
    }

    String grouping() {
        return options.getOrDefault("grouping", "fields");
    }

    Fields fields() {
        return new Fields(IntStream.rangeClosed(0, number("fields", 1)).mapToObj(Integer::toString).toArray(String[]::new));
    }

    private void subscribe(BoltDeclarer bolt, String source) {
        switch (grouping()) {
            case "fields": bolt.fieldsGrouping(source, new Fields("0")); break;
            case "shuffle": bolt.shuffleGrouping(source); break;
            case "localOrShuffle": bolt.localOrShuffleGrouping(source); break;
            case "all": bolt.allGrouping(source); break;
            case "global": bolt.globalGrouping(source); break;
            case "direct": bolt.directGrouping(source); break;
            case "custom": bolt.customGrouping(source, new ByKey()); break;
            default: throw new IllegalArgumentException(grouping());
        }
    }

    static final class ByKey implements CustomStreamGrouping {
        private List<Integer> tasks;

        @Override
        public void prepare(WorkerTopologyContext context, GlobalStreamId stream, List<Integer> tasks) {
            this.tasks = tasks;
        }

        @Override
        public List<Integer> chooseTasks(int source, List<Object> values) {
            return Collections.singletonList(tasks.get((Integer) values.get(0) % tasks.size()));
        }
    }
}
