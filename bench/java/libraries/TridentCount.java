package libraries;

import backtype.storm.Config;
import backtype.storm.StormSubmitter;
import backtype.storm.task.TopologyContext;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Values;
import java.util.Map;
import java.util.Random;
import storm.trident.TridentTopology;
import storm.trident.operation.BaseFilter;
import storm.trident.operation.BaseFunction;
import storm.trident.operation.TridentCollector;
import storm.trident.operation.TridentOperationContext;
import storm.trident.operation.builtin.Count;
import storm.trident.spout.IBatchSpout;
import storm.trident.testing.MemoryMapState;
import storm.trident.tuple.TridentTuple;

/** An exactly-once word count, whose progress is the words committed: PROGRESS_FILE WORKERS. */
@SuppressWarnings("rawtypes")
public final class TridentCount {
    private static final int SENTENCES_PER_BATCH = 5000;
    private static final int WORDS_PER_SENTENCE = 10;
    /** Begins every sentence, so its count is known after each batch. */
    private static final String MARKER = "marker";

    public static void main(String[] args) throws Exception {
        TridentTopology trident = new TridentTopology();
        trident.newStream("sentences", new Sentences())
                .shuffle()
                .each(new Fields("sentence"), new Split(), new Fields("word"))
                .parallelismHint(2)
                .groupBy(new Fields("word"))
                .persistentAggregate(new MemoryMapState.Factory(), new Count(), new Fields("count"))
                .parallelismHint(2)
                .newValuesStream()
                .each(new Fields("word", "count"), new Check(args[0]));
        Config conf = new Config();
        conf.setNumWorkers(Integer.parseInt(args[1]));
        conf.setMaxSpoutPending(8);
        conf.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 1);
        StormSubmitter.submitTopology("trident", conf, trident.build());
    }

    static final class Sentences implements IBatchSpout {
        private static final long serialVersionUID = 1;
        private transient String[] sentences;

        @Override
        public void open(Map conf, TopologyContext context) {
            Random dice = new Random(7);
            sentences = new String[SENTENCES_PER_BATCH];
            for (int i = 0; i < sentences.length; i++) {
                StringBuilder sentence = new StringBuilder(MARKER);
                for (int word = 1; word < WORDS_PER_SENTENCE; word++) {
                    sentence.append(" w").append((int) Math.pow(50_000, dice.nextDouble()));
                }
                sentences[i] = sentence.toString();
            }
        }

        @Override
        public void emitBatch(long batch, TridentCollector collector) {
            for (String sentence : sentences) {
                collector.emit(new Values(sentence));
            }
        }

        @Override
        public void ack(long batch) {}

        @Override
        public void close() {}

        @Override
        public Map getComponentConfiguration() {
            return null;
        }

        @Override
        public Fields getOutputFields() {
            return new Fields("sentence");
        }
    }

    static final class Split extends BaseFunction {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(TridentTuple input, TridentCollector collector) {
            for (String word : input.getString(0).split(" ")) {
                collector.emit(new Values(word));
            }
        }
    }

    static final class Check extends BaseFilter {
        private static final long serialVersionUID = 1;
        private final String file;
        private transient Progress progress;
        private long markers;

        Check(String file) {
            this.file = file;
        }

        @Override
        public void prepare(Map conf, TridentOperationContext context) {
            progress = new Progress(file);
        }

        @Override
        public boolean isKeep(TridentTuple counted) {
            // A replayed commit shows the same count again.
            if (counted.getString(0).equals(MARKER) && counted.getLong(1) != markers) {
                markers += SENTENCES_PER_BATCH;
                if (counted.getLong(1) != markers) {
                    throw new IllegalStateException("counted " + counted + ", not " + markers);
                }
                progress.reached(markers * WORDS_PER_SENTENCE);
            }
            return false;
        }
    }
}
