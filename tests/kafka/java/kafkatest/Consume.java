package kafkatest;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.spout.SchemeAsMultiScheme;
import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import storm.kafka.KafkaSpout;
import storm.kafka.SpoutConfig;
import storm.kafka.StringScheme;
import storm.kafka.ZkHosts;

/** Copies a topic of numbers into files with storm-kafka's spout: ZOOKEEPER TOPIC FOLDER HELD_FROM. */
@SuppressWarnings("rawtypes")
public final class Consume {
    public static void main(String[] args) throws Exception {
        SpoutConfig source = new SpoutConfig(new ZkHosts(args[0]), args[1], "/offsets", "copy");
        source.scheme = new SchemeAsMultiScheme(new StringScheme());
        source.forceFromStart = true;
        source.stateUpdateIntervalMs = 100;

        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("kafka", new Source(source, args[2]), 1);
        builder.setBolt("store", new Store(args[2], Integer.parseInt(args[3])), 2)
                .fieldsGrouping("kafka", new Fields(StringScheme.STRING_SCHEME_KEY));
        Config conf = new Config();
        conf.setNumWorkers(2);
        conf.setMaxSpoutPending(2000);
        // No timeout helps: only the new spout can bring the held records back.
        conf.setMessageTimeoutSecs(3600);
        StormSubmitter.submitTopology("copy", conf, builder.createTopology());
    }

    static void append(String folder, String file, String line) {
        try (FileOutputStream out = new FileOutputStream(new File(folder, file), true)) {
            out.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The released spout, which also says in which process it runs. */
    static final class Source extends KafkaSpout {
        private static final long serialVersionUID = 1;
        private final String folder;

        Source(SpoutConfig source, String folder) {
            super(source);
            this.folder = folder;
        }

        @Override
        public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
            append(folder, "spout-pids", ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
            super.open(conf, context, collector);
        }
    }

    /** Stores and acks each record, except that it sits on some until the file "release" exists. */
    static final class Store extends BaseRichBolt {
        private static final long serialVersionUID = 1;
        private final String folder;
        private final int heldFrom;
        private transient OutputCollector collector;

        Store(String folder, int heldFrom) {
            this.folder = folder;
            this.heldFrom = heldFrom;
        }

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
            this.collector = collector;
        }

        @Override
        public void execute(Tuple record) {
            int number = Integer.parseInt(record.getString(0));
            if (number >= heldFrom && number % 25 == 0 && !new File(folder, "release").exists()) {
                append(folder, "held", record.getString(0));
            } else {
                append(folder, "stored", record.getString(0));
                collector.ack(record);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
