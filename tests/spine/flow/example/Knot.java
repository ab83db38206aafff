package example;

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
import backtype.storm.utils.Utils;
import java.util.Map;

/**
 * All that invites a deadlock, at once: the smallest queues, a cycle, and a spout that blocks for
 * ever in nextTuple and goes on emitting only from ack and fail. Takes REPORT_FOLDER IDS.
 */
@SuppressWarnings({"rawtypes", "serial"})
public final class Knot {
    private static final int CHAINS = 100;
    private static final int LAPS = 3;

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("chains", new Chains(args[0], Integer.parseInt(args[1])));
        Fields id = new Fields("id");
        builder.setBolt("out", new Lap(), 2).fieldsGrouping("chains", id).fieldsGrouping("back", id);
        builder.setBolt("back", new Lap(), 2).allGrouping("out");
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.put("topology.executor.receive.buffer.size", 1);
        conf.setMessageTimeoutSecs(600);
        StormSubmitter.submitTopology("knot", conf, builder.createTopology());
    }

    static final class Chains extends BaseRichSpout {
        private final String out;
        private final int ids;
        private SpoutOutputCollector collector;
        private Report.Counter acked, failed;

        Chains(String out, int ids) {
            this.out = out;
            this.ids = ids;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            Report report = new Report(out, context);
            acked = report.counter("acked");
            failed = report.counter("failed");
            report.start();
        }

        @Override
        public void nextTuple() {
            for (int id = 0; id < CHAINS; id++) {
                emit(id, true);
            }
            Utils.sleep(Long.MAX_VALUE);
        }

        @Override
        public void ack(Object id) {
            acked.add(1);
            emit((Integer) id + CHAINS, true);
        }

        @Override
        public void fail(Object id) {
            failed.add(1);
            emit((Integer) id, false);
        }

        private void emit(int id, boolean isFirstTry) {
            if (id < ids) {
                collector.emit(new Values(id, isFirstTry && id % 10 == 0 ? -1 : 2 * LAPS), id);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "hops"));
        }
    }

    static final class Lap extends BaseRichBolt {
        private OutputCollector collector;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void execute(Tuple input) {
            int hops = input.getInteger(1);
            if (hops < 0) {
                collector.fail(input);
                return;
            }
            if (hops > 0) {
                collector.emit(input, new Values(input.getValue(0), hops - 1));
            }
            collector.ack(input);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id", "hops"));
        }
    }
}
