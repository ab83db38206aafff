package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;

/** A topology with the fault that {@code model.fault} names. */
@SuppressWarnings({"serial", "deprecation"})
final class Broken implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        String fault = (String) conf.get("model.fault");
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("broken-source", new Source("default(key)") {
            @Override
            void start() {
                if (fault.equals("values")) {
                    out.emit(new Values((Object) null), "null key");
                    out.emit(new Values(new Loop()), "loop");
                }
                out.emit(new Values("sound"), "sound");
            }
        });
        builder.setBolt("broken-bolt", new Bolt(), 2)
                .fieldsGrouping("broken-source", fault.equals("stream") ? "misspelt" : "default", new Fields("key"));
        builder.setBolt("broken-everywhere", Step.acking(), 2).allGrouping("broken-source");
        return builder.createTopology();
    }

    private static final class Loop {
        final Object self = this;
    }

    private static final class Bolt extends Step {
        @Override
        void prepared() {
            if (conf.get("model.fault").equals("prepare")) {
                throw new RuntimeException("a wrapper", new IllegalStateException("the database is away"));
            }
        }

        @Override
        public void execute(Tuple tuple) {
            if (conf.get("model.fault").equals("reportError")) {
                out.reportError(new IllegalStateException("reported to the collector"));
                journal.note("outlived reportError");
            }
            try {
                context.reportError("reported to the context");
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
            out.ack(tuple);
        }
    }
}
