package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.hooks.BaseTaskHook;
import backtype.storm.hooks.info.BoltExecuteInfo;
import backtype.storm.hooks.info.EmitInfo;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.IDynamicComponent;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.Collections;
import java.util.Map;

/** The calls that a topology gets when it is activated, deactivated, updated and killed. */
@SuppressWarnings({"serial", "deprecation", "rawtypes"})
final class Life implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        conf.put("model.inactive", true);
        conf.put("model.setting", "old");
        conf.put(Config.TOPOLOGY_AUTO_TASK_HOOKS, Collections.singletonList(Hook.class.getName()));
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("life-spout", new Spout());
        builder.setBolt("life-bolt", new Bolt())
                .shuffleGrouping("life-spout")
                .addConfiguration("topology.tick.tuple.freq.ms", 100);
        builder.setBolt("life-dynamic", new Dynamic()).shuffleGrouping("life-spout", "silent");
        return builder.createTopology();
    }

    private static final class Spout extends Source {
        private int calls;
        private String last = "";

        Spout() {
            super("default(n)", "silent(n)");
        }

        /** Stock repeats some calls, and may let one more {@code nextTuple} slip past a pause. */
        private synchronized void called(String method) {
            if (!method.equals(last) && (!method.equals("nextTuple") || last.equals("activate"))) {
                journal.note("call " + ++calls + " is " + method);
                last = method;
            }
        }

        @Override
        void opened() {
            called("open");
            journal.note("opened after its hook: " + journal.has("life-spout hook: prepare"));
        }

        @Override
        void start() {
            out.emit(new Values(0), "while paused");
        }

        @Override
        void more() {
            called("nextTuple");
            super.more();
        }

        @Override
        public void activate() {
            called("activate");
        }

        @Override
        public void deactivate() {
            called("deactivate");
        }

        @Override
        public void close() {
            journal.note("close, after its hook: " + journal.has("life-spout hook: cleanup"));
        }
    }

    private static final class Bolt extends Step {
        private transient Tuple held;
        private boolean updated;

        @Override
        void prepared() {
            context.addTaskHook(new BaseTaskHook() {
                @Override
                public void cleanup() {
                    journal.note("cleanup of an added hook");
                }
            });
        }

        @Override
        public void execute(Tuple tuple) {
            if (!isTick(tuple)) {
                held = tuple;
            } else if (held != null && journal.has("call 5 is deactivate")) {
                out.ack(held);
                held = null;
            } else if (!updated && "new".equals(conf.get("model.setting"))) {
                updated = true;
                journal.note("its conf changed, with " + Describe.value(conf.get("model.added")));
            }
        }

        @Override
        public void cleanup() {
            journal.note("cleanup");
        }
    }

    private static final class Dynamic extends Step implements IDynamicComponent {
        @Override
        public void update(Map update) {
            journal.note("update to " + update.get("model.setting") + " and " + Describe.value(update.get("model.added"))
                    + ", while its own conf stays " + conf.get("model.setting"));
        }
    }

    public static final class Hook extends BaseTaskHook {
        private Journal journal;

        @Override
        public void prepare(Map conf, TopologyContext context) {
            if (context.getThisComponentId().startsWith("life")) {
                journal = new Journal(conf, context.getThisComponentId() + " hook");
            }
            note("prepare");
        }

        @Override
        public void emit(EmitInfo info) {
            note("emit");
        }

        @Override
        public void boltExecute(BoltExecuteInfo info) {
            note("boltExecute");
        }

        @Override
        public void cleanup() {
            note("cleanup");
        }

        private void note(String call) {
            if (journal != null) {
                journal.note(call);
            }
        }
    }
}
