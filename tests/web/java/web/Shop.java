package web;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.BoltDeclarer;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.common.metric.AsmCounter;
import com.alibaba.jstorm.metric.MetricClient;
import java.io.File;
import java.util.Map;
import java.util.Random;
import org.slf4j.LoggerFactory;

/**
 * Paced topologies to look at. The arguments are a name, a shape, the number of workers, and
 * perhaps a file: while that exists, the error is thrown.
 *
 * <p>The shapes: {@code plain} has three components, of which one is slow and one has an error;
 * {@code markup} is the same with markup wherever users' text goes; {@code maze} has 60 components
 * and cycles; {@code wide} has 2,000 tasks.
 */
@SuppressWarnings({"rawtypes", "serial"})
public final class Shop {
    private static final String FUSE = "shop.fuse";
    private static final String MARKUP = "<img src=x onerror=\"document.title='ran'\"> \033[31mred\033[0m";

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        switch (args[1]) {
            case "plain":
                chain(builder, "check-fraud", "order 4711 has no shipping address");
                break;
            case "markup":
                chain(builder, "<b>slow</b>", MARKUP + " can't reach db://ann:hunter2@shop with {\"password\": \"hunter2\"}");
                break;
            case "maze":
                maze(builder);
                break;
            case "wide":
                builder.setSpout("orders", new Orders(2), 1);
                builder.setBolt("price", new Step(0, null, true), 1000).noneGrouping("orders");
                builder.setBolt("store", new Step(0, "the store is full", false), 999)
                        .fieldsGrouping("price", new Fields("order"));
                break;
            default:
                throw new IllegalArgumentException("no such shape: " + args[1]);
        }
        Config conf = new Config();
        conf.setNumWorkers(Integer.parseInt(args[2]));
        conf.setMaxSpoutPending(100);
        conf.put("shop.password", "hunter2");
        conf.put("shop.motto", MARKUP);
        if (args.length > 3) {
            conf.put(FUSE, args[3]);
        }
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }

    private static void chain(TopologyBuilder builder, String slow, String error) {
        builder.setSpout("orders", new Orders(0), 1);
        builder.setBolt(slow, new Step(12, null, true), 2).noneGrouping("orders");
        builder.setBolt("store", new Step(0, error, false), 2).fieldsGrouping(slow, new Fields("order"));
    }

    /** Each bolt reads one of the layer before it, and some have a second input that stays idle. */
    private static void maze(TopologyBuilder builder) {
        String[] layers = {"source", "decode", "validate", "enrich", "join", "score", "aggregate", "format", "write"};
        int[] sizes = {3, 6, 8, 9, 8, 9, 7, 6, 4};
        Random random = new Random(7);
        for (int index = 0; index < sizes[0]; index++) {
            builder.setSpout("source-" + index, new Orders(20), 1);
        }
        for (int layer = 1; layer < layers.length; layer++) {
            for (int index = 0; index < sizes[layer]; index++) {
                String name = layers[layer] + "-" + index;
                Step step = new Step(name.equals("score-4") ? 60 : 0, name.equals("write-1") ? "disk full" : null, true);
                BoltDeclarer bolt = builder.setBolt(name, step, 1);
                bolt.noneGrouping(layers[layer - 1] + "-" + index * sizes[layer - 1] / sizes[layer]);
                if (random.nextInt(3) == 0) {
                    int from = Math.max(0, layer - 1 - random.nextInt(2));
                    bolt.noneGrouping(layers[from] + "-" + random.nextInt(sizes[from]), "retry");
                }
                if (name.equals("validate-2") || name.equals("join-6")) {
                    bolt.noneGrouping(name.equals("join-6") ? name : "score-1", "retry");
                }
            }
        }
    }

    private static void declare(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("order"));
        declarer.declareStream("retry", new Fields("order"));
    }

    private static final class Orders extends BaseRichSpout {
        private final int pauseMillis;
        private transient SpoutOutputCollector out;
        private long next;

        Orders(int pauseMillis) {
            this.pauseMillis = pauseMillis;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector out) {
            this.out = out;
        }

        @Override
        public void nextTuple() {
            out.emit(new Values(next), next++);
            Utils.sleep(pauseMillis);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declare(declarer);
        }
    }

    private static final class Step extends BaseRichBolt {
        private final int workMillis;
        private final boolean passesOn;
        private String error;
        private transient OutputCollector out;
        private transient TopologyContext context;
        private transient File fuse;
        private transient AsmCounter handled;

        Step(int workMillis, String error, boolean passesOn) {
            this.workMillis = workMillis;
            this.error = error;
            this.passesOn = passesOn;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            this.out = out;
            this.context = context;
            fuse = conf.get(FUSE) == null ? null : new File((String) conf.get(FUSE));
            handled = new MetricClient(context).registerCounter("handled");
        }

        @Override
        public void execute(Tuple input) {
            if (workMillis > 0) {
                Utils.sleep(workMillis);
            }
            if (error != null) {
                refuse();
            }
            handled.inc();
            if (passesOn) {
                out.emit(input, input.getValues());
            }
            out.ack(input);
        }

        /** With a fuse, the task that takes it ends its worker. Without, each reports and goes on. */
        private void refuse() {
            LoggerFactory.getLogger(Shop.class).warn("about to refuse: {}", error);
            if (fuse != null && fuse.delete()) {
                throw new IllegalStateException(error);
            }
            try {
                if (fuse == null) {
                    context.reportError(error);
                }
            } catch (Exception cause) {
                throw new IllegalStateException(cause);
            }
            error = null;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declare(declarer);
        }
    }
}
