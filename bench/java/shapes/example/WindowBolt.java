package example;

import backtype.storm.task.OutputCollector;
import backtype.storm.task.TopologyContext;
import backtype.storm.topology.base.BaseWindowedBolt;
import backtype.storm.windowing.TupleWindow;
import java.util.Map;

/** Counts the tuples of its windows. */
@SuppressWarnings({"rawtypes", "serial"})
final class WindowBolt extends BaseWindowedBolt {
    private final Shapes shape;
    private Report.Counter arrived;

    WindowBolt(Shapes shape) {
        this.shape = shape;
    }

    @Override
    public void prepare(Map conf, TopologyContext context, OutputCollector collector) {
        Report report = new Report(shape.out, context);
        arrived = report.counter("arrived");
        report.start();
    }

    @Override
    public void execute(TupleWindow window) {
        arrived.add(window.get().size());
    }
}
