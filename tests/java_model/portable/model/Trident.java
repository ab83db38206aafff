package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.FailedException;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import java.util.Map;
import storm.trident.Stream;
import storm.trident.TridentTopology;
import storm.trident.operation.BaseFilter;
import storm.trident.operation.TridentCollector;
import storm.trident.operation.builtin.Count;
import storm.trident.operation.builtin.Sum;
import storm.trident.spout.IBatchSpout;
import storm.trident.testing.MemoryMapState;
import storm.trident.testing.Split;
import storm.trident.tuple.TridentTuple;

/** Counts words exactly once, though the second batch fails at its first attempt. */
@SuppressWarnings({"serial", "rawtypes"})
final class Trident implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TridentTopology topology = new TridentTopology();
        Stream words = topology.newStream("trident", new Sentences("trident", "a b a|c a", "b b|fail c", "c|a d"))
                .shuffle()
                .each(new Fields("sentence"), new Split(), new Fields("word"))
                .parallelismHint(2)
                .partitionBy(new Fields("word"))
                .each(new Fields("word"), new FailOnce())
                .parallelismHint(3);
        words.groupBy(new Fields("word"))
                .persistentAggregate(new MemoryMapState.Factory(), new Count(), new Fields("count"))
                .parallelismHint(3)
                .newValuesStream()
                .each(new Fields("word", "count"), new Noting("trident", "total"));
        words.groupBy(new Fields("word"))
                .persistentAggregate(new MemoryMapState.Factory(), new Count(), new Fields("count"))
                .newValuesStream()
                .aggregate(new Fields("count"), new Sum(), new Fields("sum"))
                .each(new Fields("sum"), new Noting("trident", "sum of the totals that a batch changed"));
        return topology.build();
    }

    static final class Sentences implements IBatchSpout {
        private final Journal journal;
        private final String[] batches;

        Sentences(String author, String... batches) {
            this.journal = new Journal(author);
            this.batches = batches;
        }

        @Override
        public void open(Map conf, TopologyContext context) {}

        @Override
        public void emitBatch(long batch, TridentCollector out) {
            if (batch <= batches.length) {
                journal.note("emit batch " + batch);
                for (String sentence : batches[(int) batch - 1].split("\\|")) {
                    out.emit(new Values(sentence));
                }
            }
        }

        @Override
        public void ack(long batch) {
            if (batch <= batches.length) {
                journal.note("ack batch " + batch);
            }
        }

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

    private static final class FailOnce extends BaseFilter {
        private boolean failed;

        @Override
        public boolean isKeep(TridentTuple tuple) {
            if (tuple.getString(0).equals("fail") && !failed) {
                failed = true;
                Utils.sleep(Trees.FAIL_DELAY_MS);
                throw new FailedException();
            }
            return true;
        }
    }

    static final class Noting extends BaseFilter {
        private final Journal journal;
        private final String what;

        Noting(String author, String what) {
            this.journal = new Journal(author);
            this.what = what;
        }

        @Override
        public boolean isKeep(TridentTuple tuple) {
            // Batches go on after the sentences end, and sum to nothing.
            if (!tuple.getValue(0).toString().equals("0")) {
                journal.note(what + " " + tuple.getValues());
            }
            return true;
        }
    }
}
