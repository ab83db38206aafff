package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Values;

/** A shuffle that is told to ignore locality reaches every task. */
@SuppressWarnings({"serial", "deprecation"})
final class Even implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.put("shuffle.enable.inter.path", false);
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("even-source", new Source("default(n)") {
            @Override
            void more() {
                out.emit(new Values(0));
                super.more();
            }
        });
        builder.setBolt("even", Groupings.reached(), 3).shuffleGrouping("even-source");
        return builder.createTopology();
    }
}
