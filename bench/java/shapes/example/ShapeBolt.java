package example;

import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichBolt;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.Values;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Passes a tuple on under a new key or, at the end of the chain, counts it. */
@SuppressWarnings({"rawtypes", "serial"})
final class ShapeBolt extends BaseRichBolt {
    private final Shapes shape;
    private final boolean isLast;
    private final boolean tracked;
    private OutputCollector collector;
    private ExecutorService thread;
    private Report.Counter arrived;

    ShapeBolt(Shapes shape, boolean isLast) {
        this.shape = shape;
        this.isLast = isLast;
        tracked = shape.has("pending");
    }

    @Override
    public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
        this.collector = collector;
        thread = shape.has("threads") ? Executors.newSingleThreadExecutor() : null;
        if (isLast) {
            Report report = new Report(shape.out, context);
            arrived = report.counter("arrived");
            report.start();
        }
    }

    @Override
    public void execute(Tuple input) {
        if (thread == null) {
            handle(input);
        } else {
            thread.execute(() -> handle(input));
        }
    }

    private void handle(Tuple input) {
        if (isLast) {
            arrived.add(1);
        } else {
            collector.emit(input, new Values(input.getInteger(0) * 0x9E3779B1 >>> 12, input.getValue(1)));
        }
        if (tracked) {
            collector.ack(input);
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(shape.fields());
    }
}
