package model;

import backtype.storm.Config;
import backtype.storm.generated.StormTopology;
import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.TopologyBuilder;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import com.alibaba.jstorm.window.BaseWindowedBolt;
import com.alibaba.jstorm.window.PeriodicWatermarkGenerator;
import com.alibaba.jstorm.window.Time;
import com.alibaba.jstorm.window.TimeWindow;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The windows of 2.4.0, which need a tuple's emit time, and a worker that passes watermarks on. */
@SuppressWarnings({"serial", "rawtypes", "unchecked", "deprecation"})
final class Watermarks implements Scenario {
    @Override
    public StormTopology build(Config conf) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("watermarks-source", new Source("default(time)", "once(time)") {
            @Override
            void start() {
                for (long time : new long[] {1000, 2000, 4000, 9000}) {
                    out.emit(new Values(time));
                }
                out.emit("once", new Values(0L));
            }
        });
        BaseWindowedBolt<Tuple> byEvent = new Listing()
                .eventTimeWindow(Time.seconds(3))
                .withTimestampExtractor(tuple -> tuple.getLong(0))
                .withWatermarkGenerator(new PeriodicWatermarkGenerator(Time.milliseconds(1), Time.milliseconds(200)));
        builder.setBolt("watermarks-event", byEvent, 1).shuffleGrouping("watermarks-source");
        builder.setBolt("watermarks-ingestion", new Listing().ingestionTimeWindow(Time.milliseconds(500)), 1)
                .shuffleGrouping("watermarks-source", "once");
        builder.setBolt("watermarks-relay", Step.acking(), 1).allGrouping("watermarks-event", "WATERMARK");
        builder.setBolt("watermarks-behind", Groupings.reached(), 3).allGrouping("watermarks-relay", "WATERMARK");
        return builder.createTopology();
    }

    private static final class Listing extends BaseWindowedBolt<Tuple> {
        private transient Journal journal;

        @Override
        public void prepare(Map conf, TopologyContext context, OutputCollector out) {
            journal = new Journal(conf, context.getThisComponentId());
        }

        @Override
        public Object initWindowState(TimeWindow window) {
            return new ArrayList<>();
        }

        @Override
        public void execute(Tuple tuple, Object state, TimeWindow window) {
            ((List) state).add(tuple.getValue(0));
        }

        @Override
        public void purgeWindow(Object state, TimeWindow window) {
            // The last tuple only moves the watermark.
            if (!((List) state).contains(9000L)) {
                journal.note("window " + state);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }
    }
}
