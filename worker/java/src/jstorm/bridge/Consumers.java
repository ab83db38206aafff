package jstorm.bridge;

import backtype.storm.metric.api.IMetricsConsumer;
import backtype.storm.metric.api.IMetricsConsumer.DataPoint;
import backtype.storm.metric.api.IMetricsConsumer.TaskInfo;
import com.alibaba.jstorm.utils.NetWorkUtils;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * The topology's registered metrics consumers. Each worker has one of each, on one thread, so they
 * add no task and change no task's id. Stock never runs them, so their errors end nothing.
 */
final class Consumers {
    private static final int QUEUED_MAX = 1024;
    private static final long EXIT_WAIT_SECS = 2;
    private static Consumers instance;

    private final List<IMetricsConsumer> prepared = new ArrayList<>();
    private final ThreadPoolExecutor thread;
    private String host;

    private Consumers(Executor first, List<Map<String, Object>> registered) {
        thread = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(QUEUED_MAX), work -> {
            Thread consumers = new Thread(work, "metrics-consumers");
            consumers.setContextClassLoader(first.worker.loader);
            consumers.setDaemon(true);
            return consumers;
        });
        thread.execute(() -> {
            host = NetWorkUtils.hostname();
            registered.forEach(entry -> prepare(first, entry));
        });
        Runtime.getRuntime().addShutdownHook(new Thread(this::cleanUp));
    }

    /** Null if the topology registers none. */
    static synchronized Consumers of(Executor task) {
        List<Map<String, Object>> registered = Plan.cast(task.worker.conf.get("topology.metrics.consumer.register"));
        if (instance == null && registered != null && !registered.isEmpty()) {
            instance = new Consumers(task, registered);
        }
        return instance;
    }

    void send(Executor task, int periodSecs, List<DataPoint> points) {
        long nowSecs = System.currentTimeMillis() / 1000;
        int port = task.context.getThisWorkerPort();
        try {
            thread.execute(() -> prepared.forEach(consumer -> guarded(task, consumer.getClass().getName(), () -> {
                TaskInfo source = new TaskInfo(host, port, task.component, task.taskId, nowSecs, periodSecs);
                consumer.handleDataPoints(source, new ArrayList<>(points));
            })));
        } catch (RejectedExecutionException behind) {
            Native.report(task.handle, Native.WARNING, "a metrics consumer is " + QUEUED_MAX
                    + " calls behind, so data points are dropped; make it faster, or use longer periods");
        }
    }

    private void prepare(Executor task, Map<String, Object> entry) {
        String name = String.valueOf(entry.get("class"));
        guarded(task, name, () -> {
            IMetricsConsumer consumer = (IMetricsConsumer) load(name).getConstructor().newInstance();
            consumer.prepare(new HashMap<>(task.worker.conf), entry.get("argument"), task.context,
                    error -> Native.report(task.handle, Native.ERROR, Faults.describe(error)));
            prepared.add(consumer);
        });
    }

    /** {@code registerMetricsConsumer} stores the canonical name, which differs for a nested class. */
    private static Class<?> load(String name) throws ClassNotFoundException {
        for (String form = name; ; form = form.replaceFirst("\\.([^.]*)$", "\\$$1")) {
            try {
                return Components.load(form);
            } catch (ClassNotFoundException absent) {
                if (!form.contains(".")) {
                    throw new ClassNotFoundException(name + "; add it to the topology's jar");
                }
            }
        }
    }

    private void cleanUp() {
        try {
            thread.execute(() -> prepared.forEach(IMetricsConsumer::cleanup));
            thread.shutdown();
            thread.awaitTermination(EXIT_WAIT_SECS, TimeUnit.SECONDS);
        } catch (RejectedExecutionException | InterruptedException stuck) {
            // The worker exits all the same.
        }
    }

    private static void guarded(Executor task, String consumer, Executor.Work work) {
        try {
            work.run();
        } catch (Exception | LinkageError error) {
            Native.report(task.handle, Native.ERROR, "the metrics consumer " + consumer + " failed: " + Faults.describe(error));
        }
    }
}
