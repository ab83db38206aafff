package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;

/** Message ids in a topology with no ackers. */
@SuppressWarnings({"serial", "deprecation"})
final class Unacked implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.setNumAckers(0);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("unacked-source", new Source("default(n)") {
            private int emitted;
            private boolean emitting;

            @Override
            void more() {
                if (emitted < 4) {
                    emitting = true;
                    out.emit(new Values(emitted), emitted++);
                    emitting = false;
                }
                super.more();
            }

            @Override
            public void ack(Object id) {
                super.ack(id + " inside emit: " + emitting);
            }
        }).setMaxSpoutPending(2);
        builder.setBolt("unacked-sink", new Step() {
            @Override
            public void execute(Tuple tuple) {
                boolean anchored = tuple.getMessageId() != null && !tuple.getMessageId().getAnchors().isEmpty();
                journal.note(tuple.getValues() + " anchored: " + anchored);
                out.fail(tuple);
            }
        }).shuffleGrouping("unacked-source");
        return builder.createTopology();
    }
}
