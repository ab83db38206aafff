package libraries;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Sends registered beans to the other worker, whose progress is the beans checked: PROGRESS_FILE. */
@SuppressWarnings("rawtypes")
public final class KryoBeans {
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("orders", new Orders(), 1);
        builder.setBolt("check", new Check(args[0]), 2).directGrouping("orders");
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setNumAckers(0);
        conf.registerSerialization(Order.class);
        conf.registerSerialization(Item.class);
        StormSubmitter.submitTopology("beans", conf, builder.createTopology());
    }

    public static final class Order {
        long id;
        String customer;
        List<Item> items = new ArrayList<>();
    }

    public static final class Item {
        String product;
        int quantity;
        double price;
    }

    static final class Orders extends BaseRichSpout {
        private static final long serialVersionUID = 1;
        private transient SpoutOutputCollector collector;
        private int remoteTask;
        private long next;

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            List<Integer> targets = new ArrayList<>(context.getComponentTasks("check"));
            targets.removeAll(context.getThisWorkerTasks());
            remoteTask = targets.get(0);
        }

        @Override
        public void nextTuple() {
            Order order = new Order();
            order.id = next++;
            order.customer = "a regular customer";
            for (int line = 0; line < 3; line++) {
                Item item = new Item();
                item.product = "a product";
                item.quantity = (int) (order.id % 100) + line;
                item.price = 9.5;
                order.items.add(item);
            }
            collector.emitDirect(remoteTask, new Values(order));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(true, new Fields("order"));
        }
    }

    static final class Check extends BaseRichBolt {
        private static final long serialVersionUID = 1;
        private final String file;
        private transient Progress progress;
        private long checked;

        Check(String file) {
            this.file = file;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            progress = new Progress(file);
        }

        @Override
        public void execute(Tuple input) {
            Order order = (Order) input.getValue(0);
            if (order.items.get(2).quantity != order.id % 100 + 2) {
                throw new IllegalStateException("order " + order.id + " changed on its way");
            }
            if (++checked % 1024 == 0) {
                progress.reached(checked);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
