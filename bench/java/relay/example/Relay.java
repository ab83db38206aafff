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
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.LongStream;

/** Paces acked tuples through two hops on two workers: REPORT_FOLDER TUPLES_PER_SECOND. */
@SuppressWarnings({"rawtypes", "serial"})
public final class Relay {
    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("clock", new Clock(args[0], Long.parseLong(args[1])), 1);
        builder.setBolt("hop", new Hop(), 2).fieldsGrouping("clock", new Fields("key"));
        builder.setBolt("end", new End(args[0]), 2).fieldsGrouping("hop", new Fields("key"));
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setNumAckers(2);
        StormSubmitter.submitTopology("relay", conf, builder.createTopology());
    }

    static final class Clock extends BaseRichSpout {
        private final String out;
        private final long rate;
        private SpoutOutputCollector collector;
        private Report report;
        private Report.Counter polled, emitted, exhausted, acked, failed, firstAck;
        private long start;

        Clock(String out, long rate) {
            this.out = out;
            this.rate = rate;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            report = new Report(out, context);
            polled = report.counter("polled");
            emitted = report.counter("emitted");
            exhausted = report.counter("exhausted");
            acked = report.counter("acked");
            failed = report.counter("failed");
            firstAck = report.counter("first_ack_millis");
            report.start();
        }

        @Override
        public void nextTuple() {
            if (polled.get() == 0) {
                polled.set(1);
                start = System.nanoTime();
                if (rate == 0) {
                    // Its file writes would cost more than an idle worker does.
                    report.close();
                }
            }
            if (report.stopRequested()) {
                exhausted.set(1);
            } else if (rate > 0) {
                long id = emitted.get();
                long due = start + id * 1_000_000_000L / rate;
                if (System.nanoTime() >= due) {
                    collector.emit(new Values(id, due), id);
                    emitted.add(1);
                }
            }
        }

        @Override
        public void ack(Object id) {
            if (acked.get() == 0) {
                firstAck.set(System.currentTimeMillis());
            }
            acked.add(1);
        }

        @Override
        public void fail(Object id) {
            failed.add(1);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key", "due"));
        }
    }

    static final class Hop extends BaseRichBolt {
        private OutputCollector collector;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void execute(Tuple input) {
            // A new key, so that half of the tuples change workers here too.
            collector.emit(input, new Values(input.getLong(0) / 2, input.getLong(1)));
            collector.ack(input);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("key", "due"));
        }
    }

    /** Times each tuple from when it was due. On Linux, all processes share the nanosecond clock. */
    static final class End extends BaseRichBolt {
        private final String out;
        private final Map<Long, LongStream.Builder> latenciesBySecond = new HashMap<>();
        private OutputCollector collector;
        private Report report;

        End(String out) {
            this.out = out;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            report = new Report(out, context);
            new Thread(this::reportAtTheEnd).start();
        }

        @Override
        public synchronized void execute(Tuple input) {
            long latency = System.nanoTime() - input.getLong(1);
            latenciesBySecond.computeIfAbsent(System.currentTimeMillis() / 1000, first -> LongStream.builder()).add(latency);
            collector.ack(input);
        }

        private void reportAtTheEnd() {
            while (!Files.exists(Paths.get(out, "stop"))) {
                Utils.sleep(500);
            }
            reportPercentiles();
        }

        private synchronized void reportPercentiles() {
            StringBuilder p50 = new StringBuilder();
            StringBuilder p99 = new StringBuilder();
            latenciesBySecond.forEach((second, latencies) -> {
                long[] sorted = latencies.build().toArray();
                Arrays.sort(sorted);
                p50.append(second + " " + sorted[sorted.length / 2] + "\n");
                p99.append(second + " " + sorted[sorted.length * 99 / 100] + "\n");
            });
            latenciesBySecond.clear();
            report.write("p50", p50);
            report.write("p99", p99);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
