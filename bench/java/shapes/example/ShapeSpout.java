package example;

import backtype.storm.spout.SpoutOutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.OutputFieldsDeclarer;
import backtype.storm.topology.base.BaseRichSpout;
import backtype.storm.tuple.Values;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** Emits as fast as it may. "sent" counts the tuples that must reach the end of the chain. */
@SuppressWarnings({"rawtypes", "serial"})
final class ShapeSpout extends BaseRichSpout {
    private final Shapes shape;
    private SpoutOutputCollector collector;
    private Report report;
    private Report.Counter sent, exhausted, failed;
    private List<Integer> directTargets;
    private Object value;
    private int fields, copies, wholeWindow;
    private boolean skewed, tracked;
    private long turn;

    ShapeSpout(Shapes shape) {
        this.shape = shape;
    }

    @Override
    public void open(Map conf, TopologyContext context, SpoutOutputCollector collector) {
        this.collector = collector;
        directTargets = shape.grouping().equals("direct") ? context.getComponentTasks("1") : null;
        value = shape.has("bytes") ? new byte[shape.number("bytes", 0)]
                : shape.has("text") ? String.join("", Collections.nCopies(shape.number("text", 0) / 2, "流é")) : (Object) 1234567L;
        fields = shape.number("fields", 1);
        copies = shape.grouping().equals("all") ? shape.tasks() : 1;
        wholeWindow = shape.number("window", 1);
        skewed = shape.has("skewed");
        tracked = shape.has("pending");
        report = new Report(shape.out, context);
        sent = report.counter("sent");
        exhausted = report.counter("exhausted");
        failed = report.counter("failed");
        report.start();
    }

    @Override
    public void nextTuple() {
        if (report.stopRequested() && turn % wholeWindow == 0) {
            exhausted.set(1);
            return;
        }
        int key = skewed && turn % 10 != 0 ? 0 : (int) (turn * 0x9E3779B97F4A7C15L >>> 44);
        Values values = new Values(key);
        for (int field = 0; field < fields; field++) {
            values.add(value);
        }
        if (directTargets != null) {
            collector.emitDirect(directTargets.get(key % directTargets.size()), values);
        } else if (tracked) {
            collector.emit(values, turn);
        } else {
            collector.emit(values);
        }
        turn++;
        sent.add(copies);
    }

    @Override
    public void fail(Object id) {
        failed.add(1);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(shape.grouping().equals("direct"), shape.fields());
    }
}
