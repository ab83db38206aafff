package metered;

import backtype.storm.metric.api.IMetricsConsumer;
import backtype.storm.task.IErrorReporter;
import backtype.storm.task.TopologyContext;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collection;
import java.util.Map;

/** A metrics consumer that writes "component name value" lines to a file in the folder it is given. */
@SuppressWarnings("rawtypes")
public final class Ledger implements IMetricsConsumer {
    private PrintStream out;

    @Override
    public void prepare(Map conf, Object folder, TopologyContext context, IErrorReporter errors) {
        try {
            out = new PrintStream(Files.createTempFile(Paths.get((String) folder), "points", "").toFile());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    @Override
    public void handleDataPoints(TaskInfo task, Collection<DataPoint> points) {
        for (DataPoint point : points) {
            String source = task.srcComponentId + " " + point.name;
            if (point.value instanceof Map) {
                ((Map<?, ?>) point.value).forEach((key, value) -> out.println(source + "/" + key + " " + value));
            } else {
                out.println(source + " " + point.value);
            }
        }
    }

    @Override
    public void cleanup() {
        out.println("worker cleanups 1");
    }
}
