package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Values;
import java.util.concurrent.locks.LockSupport;

/** A spout that never returns from {@code nextTuple}. */
@SuppressWarnings("serial")
final class Looping implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("looping-source", new Source("default(n)") {
            @Override
            void start() {
                journal.note("started");
                for (int n = 0; !Thread.interrupted(); n++) {
                    out.emit(new Values(n));
                    LockSupport.parkNanos(5_000_000);
                }
            }

            @Override
            public void close() {
                journal.note("close");
            }
        });
        builder.setBolt("looping-sink", Groupings.reached(), 2).fieldsGrouping("looping-source", new Fields("n"));
        return builder.createTopology();
    }
}
