package control;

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
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.Scanner;
import java.util.TreeSet;

/** Numbers flow from a source that can replay to bolts that write them down: NAME FOLDER [KEY=VALUE...]. */
@SuppressWarnings({"rawtypes", "serial"})
public final class Ledger {
    private Ledger() {}

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Source(new File(args[1])), 1);
        builder.setBolt("record", new Recorder(new File(args[1])), 10).fieldsGrouping("source", new Fields("id"));
        Config conf = new Config();
        conf.setMaxSpoutPending(1000);
        conf.put("spout.single.thread", true);
        for (int i = 2; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            conf.put(pair[0], Utils.from_json(pair[1]));
        }
        StormSubmitter.submitTopology(args[0], conf, builder.createTopology());
    }

    /** Unbuffered, so that a line survives the death of its worker. */
    static void append(File folder, String name, Object line) {
        try (FileOutputStream out = new FileOutputStream(new File(folder, name), true)) {
            out.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Like a log with a committed offset: after a restart it goes on from the lowest id not acked. */
    static final class Source extends BaseRichSpout {
        private final File folder;
        private final TreeSet<Long> open = new TreeSet<>();
        private final Queue<Long> replays = new ArrayDeque<>();
        private SpoutOutputCollector collector;
        private long next;
        private long committedAt;
        /** After every ten tuples. */
        private int pauseMs;

        Source(File folder) {
            this.folder = folder;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            pauseMs = Utils.getInt(conf.get("ledger.pause.ms"), 1);
            append(folder, "acked", "0 0");
            try {
                for (String line : Files.readAllLines(new File(folder, "acked").toPath())) {
                    next = Math.max(next, Long.parseLong(line.split(" ")[0]));
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void nextTuple() {
            long id = replays.isEmpty() ? next++ : replays.remove();
            open.add(id);
            collector.emit(new Values(id), id);
            if (id % 10 == 0) {
                Utils.sleep(pauseMs);
            }
        }

        @Override
        public void ack(Object id) {
            open.remove(id);
            long now = System.currentTimeMillis();
            if (now - committedAt >= 20) {
                committedAt = now;
                append(folder, "acked", (open.isEmpty() ? next : open.first()) + " " + now);
            }
        }

        @Override
        public void fail(Object id) {
            append(folder, "failed", id);
            replays.add((Long) id);
        }

        @Override
        public void activate() {
            append(folder, "spout", "activate");
        }

        @Override
        public void deactivate() {
            append(folder, "spout", "deactivate");
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("id"));
        }
    }

    static final class Recorder extends BaseRichBolt {
        private final File folder;
        private OutputCollector collector;
        private int task;

        Recorder(File folder) {
            this.folder = folder;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
            task = context.getThisTaskId();
            String pid = ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
            try (Scanner version = new Scanner(Ledger.class.getResourceAsStream("/version.txt"), "UTF-8")) {
                append(folder, "started", pid + " " + version.next());
            }
        }

        @Override
        public void execute(Tuple tuple) {
            append(folder, "seen-" + task, tuple.getLong(0));
            collector.ack(tuple);
        }

        @Override
        public void cleanup() {
            append(folder, "stopped", task);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
