package model;

import backtype.storm.Config;
import backtype.storm.generated.GlobalStreamId;
import backtype.storm.generated.StormTopology;
import backtype.storm.grouping.CustomStreamGrouping;
import backtype.storm.task.WorkerTopologyContext;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Which task gets which tuple. */
@SuppressWarnings({"serial", "deprecation"})
final class Groupings implements Scenario {
    private static final String SOURCE = "groupings-source";
    private static final Object[] KEYS = {
        "the", "nature", "", "词语🦀", -7, -7L, Integer.MIN_VALUE, Long.MAX_VALUE, 2.5, 2.5f, true, 'x', (byte) -3,
        (short) -300, new BigDecimal("1.50"), new ArrayList<>(Arrays.asList("a", 1)),
    };

    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout(SOURCE, source());
        builder.setBolt("groupings-field", new Step(), 5).fieldsGrouping(SOURCE, "keys", new Fields("key"));
        builder.setBolt("groupings-fields", new Step(), 5).fieldsGrouping(SOURCE, "pairs", new Fields("b", "a"));
        builder.setBolt("groupings-global", new Step(), 3).globalGrouping(SOURCE, "few");
        builder.setBolt("groupings-all", new Step(), 3).allGrouping(SOURCE, "few");
        builder.setBolt("groupings-direct", new Step(), 3).directGrouping(SOURCE, "aimed");
        builder.setBolt("groupings-custom", new Step(), 3).customGrouping(SOURCE, "few", new FirstTasks());
        builder.setBolt("groupings-shuffle", nearby(), 3).shuffleGrouping(SOURCE, "few");
        builder.setBolt("groupings-local-or-shuffle", nearby(), 3).localOrShuffleGrouping(SOURCE, "few");
        builder.setBolt("groupings-local-first", nearby(), 3).localFirstGrouping(SOURCE, "few");
        builder.setBolt("groupings-none", reached(), 3).noneGrouping(SOURCE, "endless");

        builder.setSpout("groupings-range-source", ranged())
                .addConfiguration("enable.key.range.field.group", true)
                .addConfiguration("key.range.num", 4);
        builder.setBolt("groupings-range", new Step(), 3).fieldsGrouping("groupings-range-source", new Fields("n"));
        return builder.createTopology();
    }

    private static Source source() {
        return new Source("keys(pad,key)", "pairs(a,b)", "few(n)", "direct aimed(n)", "endless(n)") {
            @Override
            void start() {
                for (Object key : KEYS) {
                    out.emit("keys", new Values(key.getClass().getSimpleName(), key));
                }
                for (Object key : new Object[] {"the", "nature", -7L, null}) {
                    out.emit("pairs", new Values("z", key));
                }
                for (int n = 0; n < 3; n++) {
                    out.emit("few", new Values(n));
                    out.emitDirect(context.getComponentTasks("groupings-direct").get(2 - n), "aimed", new Values(n));
                    // A shuffle leaves its worker when the task there falls behind, so none may.
                    for (String near : new String[] {"shuffle", "local-or-shuffle", "local-first"}) {
                        journal.await("groupings-" + near + ": [" + n + "]");
                    }
                }
            }

            @Override
            void more() {
                out.emit("endless", new Values(0));
                super.more();
            }
        };
    }

    private static Source ranged() {
        return new Source("default(n)") {
            @Override
            void start() {
                for (int n : new int[] {2, 3, 4, -5}) {
                    out.emit(new Values(n));
                }
            }
        };
    }

    private static Step nearby() {
        return new Step() {
            @Override
            public void execute(Tuple tuple) {
                anyTask.note(tuple.getValues() + " stayed in its worker: " + isLocal(tuple));
            }
        };
    }

    static Step reached() {
        return new Step() {
            private boolean noted;

            @Override
            public void execute(Tuple tuple) {
                if (!noted) {
                    journal.note("reached");
                }
                noted = true;
            }
        };
    }

    /** Sends tuple n to the first n tasks. */
    private static final class FirstTasks implements CustomStreamGrouping {
        private final Journal journal = new Journal("groupings-custom");
        private List<Integer> targets;
        private WorkerTopologyContext context;

        @Override
        public void prepare(WorkerTopologyContext context, GlobalStreamId stream, List<Integer> targets) {
            this.targets = targets;
            this.context = context;
            boolean sorted = targets.equals(context.getComponentTasks("groupings-custom"));
            journal.note("prepared for " + stream.get_componentId() + " " + stream.get_streamId()
                    + context.getComponentOutputFields(stream) + ", targets in order: " + sorted);
        }

        @Override
        public List<Integer> chooseTasks(int source, List<Object> values) {
            journal.note("asked by " + context.getComponentId(source) + " about " + values);
            return new ArrayList<>(targets.subList(0, (Integer) values.get(0)));
        }
    }
}
