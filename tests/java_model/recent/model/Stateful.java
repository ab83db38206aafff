package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.state.KeyValueState;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseStatefulBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.Map;

/** Stateful bolts, whose inputs are acked once a checkpoint holds them. */
@SuppressWarnings({"serial", "rawtypes", "deprecation"})
final class Stateful implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.put(Config.TOPOLOGY_STATE_CHECKPOINT_INTERVAL, 200);
        // The jar's default names a class that it does not have.
        conf.put(Config.TOPOLOGY_STATE_PROVIDER, "backtype.storm.state.InMemoryKeyValueStateProvider");
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("stateful-source", new Source("default(word)") {
            @Override
            void start() {
                String[] words = {"a", "b", "a", "c", "a"};
                for (int n = 0; n < words.length; n++) {
                    out.emit(new Values(words[n]), n);
                }
            }
        });
        builder.setBolt("stateful-count", new Counting(), 2).fieldsGrouping("stateful-source", new Fields("word"));
        builder.setBolt("stateful-sink", new Step()).globalGrouping("stateful-count");
        return builder.createTopology();
    }

    private static final class Counting extends BaseStatefulBolt<KeyValueState<String, Integer>> {
        private transient Journal journal;
        private transient OutputCollector out;
        private transient KeyValueState<String, Integer> counts;
        private boolean committed;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            this.journal = new Journal(conf, Journal.name(context, context.getThisTaskId()));
            this.out = out;
        }

        @Override
        public void initState(KeyValueState<String, Integer> counts) {
            this.counts = counts;
            journal.note("initState");
        }

        @Override
        public void execute(Tuple tuple) {
            String word = tuple.getString(0);
            counts.put(word, counts.get(word, 0) + 1);
            out.emit(tuple, new Values(word, counts.get(word)));
            out.ack(tuple);
        }

        @Override
        public void preCommit(long checkpoint) {
            if (!committed) {
                journal.note("commit");
            }
            committed = true;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("word", "count"));
        }
    }
}
