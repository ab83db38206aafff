package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.TupleExt;
import backtype.storm.tuple.Values;
import java.io.File;
import java.util.Arrays;
import java.util.Collections;
import java.util.Set;
import java.util.TreeSet;

/** What a task learns from its conf, its context and a tuple. */
@SuppressWarnings({"serial", "deprecation"})
final class Context implements Scenario {
    private static final String[] KEYS = {
        "model.int", "model.big", "model.float", "model.list", "model.map", "model.null", "model.layer", "model.own",
        "topology.workers", "topology.acker.executors", "topology.message.timeout.secs", "topology.debug",
        "topology.max.spout.pending", "storm.cluster.mode",
    };
    private static final String[] KEYS_THAT_VARY = {
        "local.worker.port", "local.supervisor.id", "storm.zookeeper.port", "storm.local.dir", "topology.name",
        "topology.id",
    };

    @Override
    public StormTopology build(Config conf) {
        conf.put("model.int", 7);
        conf.put("model.big", 1L << 40);
        conf.put("model.float", 2.0f);
        conf.put("model.list", Arrays.asList(1, "词🦀", 0.5, true));
        conf.put("model.map", Collections.singletonMap("inner", Collections.singletonList(3)));
        conf.put("model.null", null);
        conf.put("model.layer", "topology");
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("context-source", new Source("named(text,number)") {
            @Override
            void start() {
                out.emit("named", new Values("a", 1L));
            }
        });
        builder.setBolt("context-probe", new Probe())
                .fieldsGrouping("context-source", "named", new Fields("text"))
                .addConfiguration("model.layer", "component")
                .addConfiguration("model.own", 5);
        builder.setBolt("context-copy", new Step() {
            private int prepares;

            @Override
            void prepared() {
                Object before = conf.put("model.written", true);
                context.setTaskData("task", context.getThisTaskIndex());
                journal.note("prepare " + ++prepares + " of this object, in a conf that held " + before
                        + " and " + conf.get("model.layer") + ", with task data " + context.getTaskData("task"));
            }
        }, 2).allGrouping("context-probe", "onward");
        return builder.createTopology();
    }

    private static final class Probe extends Step {
        Probe() {
            super("onward(a,b)");
        }

        @Override
        void prepared() {
            for (String key : KEYS) {
                journal.note(key + " = " + Describe.value(conf.get(key)));
            }
            for (String key : KEYS_THAT_VARY) {
                journal.note(key + " is a " + conf.get(key).getClass().getSimpleName());
            }
            Set<String> streams = new TreeSet<>(context.getThisStreams());
            // The builder of 2.4.0 declares it for every component.
            streams.remove("WATERMARK");
            journal.note("streams " + streams + context.getThisOutputFields("onward"));
            context.getThisSources().forEach((source, grouping) -> journal.note(
                    "source " + source.get_componentId() + " " + source.get_streamId() + " " + grouping.get_fields()));
            context.getThisTargets().forEach((stream, targets) -> journal.note("target " + stream + targets.keySet()));
            journal.note("system tasks: " + context.getComponentTasks("__acker").size() + " acker, "
                    + context.getComponentTasks("__topology_master").size() + " master");
            journal.note("in its worker's tasks: " + context.getThisWorkerTasks().contains(context.getThisTaskId()));
            journal.note("port as in the conf: " + context.getThisWorkerPort().equals(conf.get("local.worker.port")));
            journal.note("id as in the conf: " + context.getStormId().equals(conf.get("topology.id")));
            journal.note("resources unpacked: " + new File(context.getCodeDir(), "child.py").isFile());
            journal.note("pid folder exists: " + new File(context.getPIDDir()).isDirectory());
            journal.note("shared executor " + context.getSharedExecutor() + ", resource " + context.getResource("any"));
            Object metric = context.registerMetric("count", new backtype.storm.metric.api.CountMetric(), 60);
            journal.note("metric registered: " + (context.getRegisteredMetricByName("count") == metric));
        }

        @Override
        public void execute(Tuple tuple) {
            journal.note("a tuple from " + tuple.getSourceComponent() + " " + tuple.getSourceStreamId()
                    + tuple.getFields() + " has " + tuple.size() + " values, number " + tuple.getLongByField("number")
                    + ", selects " + tuple.select(new Fields("number", "text")) + ", is a TupleExt: "
                    + (tuple instanceof TupleExt));
            long age = System.currentTimeMillis() - ((TupleExt) tuple).getCreationTimeStamp();
            journal.note("the tuple knows when it was made: " + (age >= 0 && age < 600_000));
        }
    }
}
