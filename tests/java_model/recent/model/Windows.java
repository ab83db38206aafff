package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.topology.base.BaseWindowedBolt;
import backtype.storm.tuple.Fields;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import backtype.storm.windowing.TupleWindow;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Windows by count, and by event time, which fire on a timer thread. */
@SuppressWarnings({"serial", "rawtypes", "deprecation"})
final class Windows implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("windows-counted", numbers(8));
        BaseWindowedBolt sliding = new Listing().withWindow(count(4), count(2));
        builder.setBolt("windows-sliding", sliding, 1).shuffleGrouping("windows-counted");

        builder.setSpout("windows-stamped", numbers(8));
        BaseWindowedBolt stamped = new Listing().withTumblingWindow(millis(3000)).withTimestampField("time");
        builder.setBolt("windows-event", stamped.withWatermarkInterval(millis(200)), 1)
                .shuffleGrouping("windows-stamped");

        builder.setBolt("windows-sink", new Step() {
            @Override
            public void execute(Tuple tuple) {
                journal.note(tuple.getSourceComponent() + " " + tuple.getValue(0));
                out.ack(tuple);
            }
        }).globalGrouping("windows-sliding").globalGrouping("windows-event");
        return builder.createTopology();
    }

    private static BaseWindowedBolt.Count count(int tuples) {
        return new BaseWindowedBolt.Count(tuples);
    }

    private static BaseWindowedBolt.Duration millis(int millis) {
        return new BaseWindowedBolt.Duration(millis, TimeUnit.MILLISECONDS);
    }

    private static Source numbers(int count) {
        return new Source("default(n,time)") {
            @Override
            void start() {
                for (int n = 1; n <= count; n++) {
                    out.emit(new Values(n, n * 1000L + 500), n);
                }
            }

            /** Tuples that never leave their window time out, if the run is slow enough. */
            @Override
            public void fail(Object id) {}
        };
    }

    private static final class Listing extends BaseWindowedBolt {
        private transient OutputCollector out;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            this.out = out;
        }

        @Override
        public void execute(TupleWindow window) {
            if (!window.get().isEmpty()) {
                out.emit(new Values(Arrays.toString(window.get().stream().map(tuple -> tuple.getValue(0)).toArray())));
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("window"));
        }
    }
}
