package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.topology.BasicOutputCollector;
import backtype.storm.topology.FailedException;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseBasicBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.client.spout.IAckValueSpout;
import com.alibaba.jstorm.client.spout.IFailValueSpout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** When a tuple tree is acked and when it fails. */
@SuppressWarnings({"serial", "deprecation"})
final class Trees implements Scenario {
    /** Stock drops a fail that reaches the acker before the spout's own message. */
    static final int FAIL_DELAY_MS = 300;

    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        fanOut(builder);
        join(builder);
        cycle(builder);
        builder.setSpout("trees-values", new WithValues());
        builder.setBolt("trees-basic", new Basic(), 2).shuffleGrouping("trees-values");
        return builder.createTopology();
    }

    private static void fanOut(TopologyBuilder builder) {
        builder.setSpout("trees-root", new Source("default(fate)", "unheard(fate)") {
            private final Queue<Object> replays = new ConcurrentLinkedQueue<>();

            @Override
            void start() {
                for (String fate : new String[] {"acked", "one leaf fails", "unanchored leaf fails"}) {
                    out.emit(new Values(fate), fate);
                }
                out.emit("unheard", new Values("unheard"), "with no subscriber");
            }

            @Override
            void more() {
                if ("one leaf fails".equals(replays.poll())) {
                    out.emit(new Values("replayed"), "replayed");
                }
                super.more();
            }

            @Override
            public void ack(Object id) {
                boolean slow = id.equals("acked");
                super.ack(slow ? id + ", after its slowest leaf: " + journal.has("trees-leaf: slow ack") : id);
            }

            @Override
            public void fail(Object id) {
                super.fail(id);
                replays.add(id);
            }
        });
        builder.setBolt("trees-branch", new Step("default(fate,leaf)") {
            @Override
            public void execute(Tuple tuple) {
                String fate = tuple.getString(0);
                for (int leaf = 0; leaf < 3; leaf++) {
                    if (fate.startsWith("unanchored")) {
                        out.emit(new Values(fate, leaf));
                    } else {
                        out.emit(tuple, new Values(fate, leaf));
                    }
                }
                out.ack(tuple);
            }
        }, 2).fieldsGrouping("trees-root", new Fields("fate"));
        builder.setBolt("trees-leaf", new Step() {
            @Override
            public void execute(Tuple tuple) {
                boolean last = tuple.getInteger(1) == 2;
                if (last) {
                    Utils.sleep(FAIL_DELAY_MS);
                    anyTask.note(tuple.getString(0) + " has roots: " + roots(tuple));
                }
                if (last && tuple.getString(0).equals("acked")) {
                    anyTask.note("slow ack");
                }
                if (last && tuple.getString(0).endsWith("fails")) {
                    out.fail(tuple);
                } else {
                    out.ack(tuple);
                }
            }
        }, 3).fieldsGrouping("trees-branch", new Fields("leaf"));
    }

    /** Each joined tuple has four anchors: two from each of two roots. */
    private static void join(TopologyBuilder builder) {
        builder.setSpout("trees-pair", new Source("default(fate)") {
            @Override
            void start() {
                out.emit(new Values("acked"), "acked");
                out.emit(new Values("fails"), "fails");
            }
        }, 2);
        builder.setBolt("trees-twice", new Step("default(fate)") {
            @Override
            public void execute(Tuple tuple) {
                out.emit(tuple, new Values(tuple.getValue(0)));
                out.ack(tuple);
            }
        }, 2).allGrouping("trees-pair");
        builder.setBolt("trees-join", new Step("default(fate)") {
            private final Map<String, List<Tuple>> waiting = new HashMap<>();

            @Override
            public void execute(Tuple tuple) {
                List<Tuple> anchors = waiting.computeIfAbsent(tuple.getString(0), fate -> new ArrayList<>());
                anchors.add(tuple);
                if (anchors.size() == 4) {
                    out.emit(anchors, new Values(tuple.getValue(0)));
                    anchors.forEach(out::ack);
                }
            }
        }).globalGrouping("trees-twice");
        builder.setBolt("trees-joined", new Step() {
            @Override
            public void execute(Tuple tuple) {
                journal.note(tuple.getString(0) + " has roots: " + roots(tuple) + ", in one message id: "
                        + (tuple.getMessageId() == tuple.getMessageId()));
                Utils.sleep(FAIL_DELAY_MS);
                if (tuple.getString(0).equals("fails") && context.getThisTaskIndex() == 1) {
                    out.fail(tuple);
                } else {
                    out.ack(tuple);
                }
            }
        }, 2).allGrouping("trees-join");
    }

    private static void cycle(TopologyBuilder builder) {
        builder.setSpout("trees-lap", new Source("default(left)") {
            @Override
            void start() {
                out.emit(new Values(50), "lap");
            }

            @Override
            public void ack(Object id) {
                super.ack(id + ", after the last: " + journal.has("trees-cycle: finished"));
            }
        });
        builder.setBolt("trees-cycle", new Step("default(left)") {
            @Override
            public void execute(Tuple tuple) {
                if (tuple.getInteger(0) == 0) {
                    anyTask.note("finished");
                } else {
                    out.emit(tuple, new Values(tuple.getInteger(0) - 1));
                }
                out.ack(tuple);
            }
        }, 3).shuffleGrouping("trees-lap").fieldsGrouping("trees-cycle", new Fields("left"));
    }

    private static int roots(Tuple tuple) {
        return tuple.getMessageId() == null ? 0 : tuple.getMessageId().getAnchors().size();
    }

    private static final class WithValues extends Source implements IAckValueSpout, IFailValueSpout {
        private transient Object id;

        WithValues() {
            super("default(fate,n)");
        }

        @Override
        void start() {
            id = new Object();
            out.emit(new Values("acked", 1), id);
            out.emit(new Values("fails", 2), id);
        }

        @Override
        public void ack(Object id, List<Object> values) {
            journal.note("ack with " + values + ", the same id object: " + (id == this.id));
        }

        @Override
        public void fail(Object id, List<Object> values) {
            journal.note("fail with " + values + ", the same id object: " + (id == this.id));
        }
    }

    private static final class Basic extends BaseBasicBolt {
        @Override
        public void execute(Tuple tuple, BasicOutputCollector out) {
            if (tuple.getString(0).equals("fails")) {
                Utils.sleep(FAIL_DELAY_MS);
                throw new FailedException();
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
