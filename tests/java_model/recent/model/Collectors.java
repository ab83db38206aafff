package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.ICollectorCallback;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.ControlOutputCollector;
import backtype.storm.topology.ControlSpoutOutputCollector;
import backtype.storm.topology.IControlBolt;
import backtype.storm.topology.IControlSpout;
import backtype.storm.topology.IRichBatchBolt;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseComponent;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.TupleExt;
import backtype.storm.tuple.Values;
import backtype.storm.utils.Utils;
import com.alibaba.jstorm.utils.Pair;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Supplier;

/** What {@code emit} returns, callbacks, control tuples, batch bolts and partial keys. */
@SuppressWarnings({"serial", "rawtypes", "deprecation"})
final class Collectors implements Scenario {
    private static final int BATCHED = 200;

    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("collectors-source", new Source("default(n)", "unheard(n)", "many(n)", "skewed(key)") {
            @Override
            void start() {
                Callback callback = new Callback(journal, context);
                callback.around(() -> out.emit("default", new Values(1), callback));
                callback.around(() -> out.emit("unheard", new Values(2), callback));
                for (int n = 0; n < BATCHED; n++) {
                    out.emit("many", new Values(n));
                }
                for (String key : "hot hot cold hot hot".split(" ")) {
                    out.emit("skewed", new Values(key));
                }
            }
        });
        builder.setBolt("collectors-bolt", new Step("default(n)", "direct aimed(n)") {
            @Override
            public void execute(Tuple tuple) {
                Callback callback = new Callback(journal, context);
                callback.around(() -> out.emit("default", tuple, new Values(3), callback));
                out.emitDirect(context.getComponentTasks("collectors-sink").get(1), "aimed", new Values(4), callback);
                out.flush();
            }
        }).shuffleGrouping("collectors-source");
        builder.setBolt("collectors-sink", Step.acking(), 2)
                .allGrouping("collectors-bolt")
                .directGrouping("collectors-bolt", "aimed");
        builder.setBolt("collectors-batches", new Batches()).shuffleGrouping("collectors-source", "many");
        builder.setBolt("collectors-partial", new Step(), 4)
                .partialKeyGrouping("collectors-source", "skewed", new Fields("key"));

        builder.setSpout("collectors-control-spout", new ControlSpout());
        builder.setBolt("collectors-control-bolt", new ControlBolt()).allGrouping("collectors-control-spout");
        builder.setBolt("collectors-controlled", new Step(), 2).allGrouping("collectors-control-bolt");
        return builder.createTopology();
    }

    private static final class Callback implements ICollectorCallback {
        private final Journal journal;
        private final TopologyContext context;

        Callback(Journal journal, TopologyContext context) {
            this.journal = journal;
            this.context = context;
        }

        void around(Supplier<List<Integer>> emit) {
            journal.note("emit returns " + names(emit.get()));
        }

        @Override
        public void execute(String stream, List<Integer> tasks, List values) {
            journal.note("callback for " + stream + " " + values + " with " + names(tasks));
        }

        private String names(List<Integer> tasks) {
            return tasks == null ? null : Arrays.toString(tasks.stream().map(t -> Journal.name(context, t)).toArray());
        }
    }

    private static final class Batches extends Step implements IRichBatchBolt {
        private final Set<String> shapes = new TreeSet<>();
        private int next;

        @Override
        public void execute(Tuple tuple) {
            if (((TupleExt) tuple).isBatchTuple()) {
                shapes.add("batches of pairs");
                tuple.getValues().forEach(item -> take((List<?>) ((Pair<?, ?>) item).getSecond()));
            } else {
                shapes.add("single tuples");
                take(tuple.getValues());
            }
        }

        private void take(List<?> values) {
            if (!values.get(0).equals(next)) {
                journal.note(values + " is out of order");
            }
            if (++next == BATCHED) {
                journal.note(next + " came as " + shapes);
            }
        }
    }

    private static final class ControlSpout extends BaseComponent implements IControlSpout {
        private final Journal journal = new Journal("collectors-control-spout");
        private transient ControlSpoutOutputCollector out;
        private boolean emitted;

        @Override
        public void open(Map conf, TopologyContext context, ControlSpoutOutputCollector out) {
            this.out = out;
        }

        @Override
        public void nextTuple() {
            if (!emitted) {
                emitted = true;
                journal.note("emitCtrl reaches " + out.emitCtrl(new Values("control"), "control").size());
                out.emit(new Values("data"), "data");
            }
            Utils.sleep(20);
        }

        @Override
        public void ack(Object id) {
            journal.note("ack " + id);
        }

        @Override
        public void fail(Object id) {
            journal.note("fail " + id);
        }

        @Override
        public void activate() {}

        @Override
        public void deactivate() {}

        @Override
        public void close() {}

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("kind"));
        }
    }

    private static final class ControlBolt extends BaseComponent implements IControlBolt {
        private transient ControlOutputCollector out;
        private int target;

        @Override
        public void prepare(Map conf, TopologyContext context, ControlOutputCollector out) {
            this.out = out;
            this.target = context.getComponentTasks("collectors-controlled").get(1);
        }

        @Override
        public void execute(Tuple tuple) {
            out.emitCtrl(tuple, new Values(tuple.getValue(0)));
            out.emitDirectCtrl(target, new Values("direct " + tuple.getValue(0)));
            out.ack(tuple);
        }

        @Override
        public void cleanup() {}

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("kind"));
        }
    }
}
