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
import java.io.File;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * An unpaced spout, a quick bolt and a last bolt that is slow while a file named "slow" exists:
 * NAME REPORT_FOLDER WORKERS ACKERS small|bytes|bean SLOW_MILLIS.
 */
@SuppressWarnings({"rawtypes", "serial"})
public final class Flood {
    private static final int LARGE_BYTES = 1 << 20;

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Source(args[1], args[4]));
        builder.setBolt("pass", new Pass()).globalGrouping("source");
        builder.setBolt("drain", new Drain(args[1], Integer.parseInt(args[5]))).globalGrouping("pass")
                .addConfiguration("topology.tick.tuple.freq.ms", 100);
        Config conf = new Config();
        conf.setNumWorkers(Integer.parseInt(args[2]));
        conf.setNumAckers(Integer.parseInt(args[3]));
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }

    public static final class Document {
        String title = "scan";
        List<byte[]> pages = new ArrayList<>(Collections.singleton(new byte[LARGE_BYTES]));
    }

    static final class Source extends BaseRichSpout {
        private final String out;
        private final String payload;
        private SpoutOutputCollector collector;
        private Report.Counter emitted, acked, failed;

        Source(String out, String payload) {
            this.out = out;
            this.payload = payload;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            Report report = new Report(out, context);
            emitted = report.counter("emitted");
            acked = report.counter("acked");
            failed = report.counter("failed");
            report.start();
        }

        @Override
        public void nextTuple() {
            Object value = payload.equals("bean") ? new Document() : payload.equals("bytes") ? new byte[LARGE_BYTES] : "word";
            collector.emit(new Values(value), emitted.get());
            emitted.add(1);
        }

        @Override
        public void ack(Object id) {
            acked.add(1);
        }

        @Override
        public void fail(Object id) {
            failed.add(1);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    static final class Pass extends BaseRichBolt {
        private OutputCollector collector;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void execute(Tuple input) {
            collector.emit(input, input.getValues());
            collector.ack(input);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }

    static final class Drain extends BaseRichBolt {
        private final String out;
        private final int slowMillis;
        private OutputCollector collector;
        private Report.Counter executed, ticks;
        private boolean isSlow;

        Drain(String out, int slowMillis) {
            this.out = out;
            this.slowMillis = slowMillis;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            isSlow = new File(out, "slow").exists();
            Report report = new Report(out, context);
            executed = report.counter("executed");
            ticks = report.counter("ticks");
            report.start();
        }

        @Override
        public void execute(Tuple input) {
            if (input.getSourceStreamId().equals("__tick")) {
                isSlow = new File(out, "slow").exists();
                ticks.add(1);
                return;
            }
            if (isSlow) {
                Utils.sleep(slowMillis);
            }
            executed.add(1);
            collector.ack(input);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
