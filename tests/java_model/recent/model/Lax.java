package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Values;

/** Emits that break their declarations, as those of working jars do. The tuples of 2.1.1 refuse them. */
@SuppressWarnings("serial")
final class Lax implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("lax-source", new Source("default(a,b)") {
            @Override
            void start() {
                out.emit(new Values("too few"));
                out.emit(new Values("too", "many", "values"));
                out.emitDirect(context.getComponentTasks("lax").get(1), new Values("not", "direct"));
                out.emit("undeclared", new Values("dropped"));
            }
        });
        builder.setBolt("lax", new Step(), 2).globalGrouping("lax-source");
        return builder.createTopology();
    }
}
