package metered;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.metric.api.CountMetric;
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
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.common.metric.AsmCounter;
import com.alibaba.jstorm.common.metric.AsmHistogram;
import com.alibaba.jstorm.common.metric.AsmMeter;
import com.alibaba.jstorm.metric.MetricClient;
import com.alibaba.jstorm.metric.MetricType;
import java.util.Map;

/** A finite run whose every count is known: NAME WORKERS [FOLDER FOR A CONSUMER]. */
@SuppressWarnings("rawtypes")
public final class Metered {
    static final int NUMBERS = 10_000;

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Numbers(), 1);
        builder.setBolt("judge", new Judge(), 2).fieldsGrouping("numbers", new Fields("n"));
        builder.setBolt("audit", new Audit(), 2).allGrouping("judge", "odd");
        Config conf = new Config();
        conf.setNumWorkers(Integer.parseInt(args[1]));
        conf.setMaxSpoutPending(500);
        conf.setMessageTimeoutSecs(3600);
        if (args.length > 2) {
            conf.registerMetricsConsumer(Ledger.class, args[2], 1);
            conf.put(Config.TOPOLOGY_BUILTIN_METRICS_BUCKET_SIZE_SECS, 1);
        }
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }

    static final class Numbers extends BaseRichSpout {
        private static final long serialVersionUID = 1;
        private transient SpoutOutputCollector collector;
        private volatile int next;

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            new MetricClient(context).registerGauge("position", () -> (double) next);
        }

        @Override
        public void nextTuple() {
            if (next < NUMBERS) {
                collector.emit(new Values(next), next);
                next++;
            } else {
                Utils.sleep(50);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("n"));
        }
    }

    /** Fails each tenth number, and passes the odd ones on. */
    static final class Judge extends BaseRichBolt {
        private static final long serialVersionUID = 1;
        private transient OutputCollector collector;
        private transient AsmCounter sum;
        private transient AsmCounter cleanups;
        private transient AsmMeter pace;
        private transient AsmHistogram size;
        private transient CountMetric judged;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            MetricClient metrics = new MetricClient(context);
            sum = metrics.registerCounter("sum");
            cleanups = metrics.registerCounter("cleanups", "life");
            pace = metrics.registerMeter("pace");
            size = metrics.registerHistogram("size");
            judged = context.registerMetric("judged", new CountMetric(), 1);
            context.registerMetric("answer", () -> 42, 1);
            metrics.registerCounter("a \"quoted\" \\ name\n").inc();
            metrics.registerCounter("withdrawn").inc();
            metrics.unregister("withdrawn", MetricType.COUNTER);
        }

        @Override
        public void execute(Tuple input) {
            int number = input.getInteger(0);
            sum.update(number);
            pace.mark();
            judged.incr();
            size.update(42);
            if (number % 2 == 1) {
                collector.emit("odd", input, new Values(number));
            }
            if (number % 10 == 0) {
                collector.fail(input);
            } else {
                collector.ack(input);
            }
        }

        @Override
        public void cleanup() {
            cleanups.inc();
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declareStream("odd", new Fields("n"));
        }
    }

    /** Takes a millisecond for each fifth tuple. With "metered.unruly" set, its gauges throw or never return and it invents names. */
    static final class Audit extends BaseRichBolt {
        private static final long serialVersionUID = 1;
        private transient OutputCollector collector;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            if (conf.containsKey("metered.unruly")) {
                misbehave(new MetricClient(context), context.getThisTaskIndex());
            }
        }

        private static void misbehave(MetricClient metrics, int index) {
            if (index == 0) {
                metrics.registerGauge("broken", () -> {
                    throw new IllegalStateException("no reading");
                });
                return;
            }
            metrics.registerGauge("stuck", () -> {
                Utils.sleep(Integer.MAX_VALUE);
                return 0.0;
            });
            for (int name = 0; name < 1100; name++) {
                metrics.registerCounter("key-" + name, "invented");
            }
        }

        @Override
        public void execute(Tuple input) {
            if (input.getInteger(0) % 10 == 1) {
                Utils.sleep(1);
            }
            collector.ack(input);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
