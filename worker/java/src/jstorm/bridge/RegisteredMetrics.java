package jstorm.bridge;

import backtype.storm.metric.api.IMetric;
import backtype.storm.metric.api.IMetricsConsumer.DataPoint;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;

/**
 * What one task gave to {@code registerMetric}. These have no locks, so they are read on the task's
 * own thread, as in Apache Storm. Reading resets them, so without a consumer they are left alone.
 */
final class RegisteredMetrics {
    private static final ScheduledExecutorService TIMER = Executors.newSingleThreadScheduledExecutor(work -> {
        Thread thread = new Thread(work, "metrics-timer");
        thread.setDaemon(true);
        return thread;
    });

    /** By period in seconds, task and name. The context fills it. */
    final Map<Integer, Map<Integer, Map<String, IMetric>>> table = new ConcurrentHashMap<>();
    /** The numbers in each metric's last value, by name or {@code name.key}. */
    final Map<String, Map<String, Double>> numbers = new ConcurrentHashMap<>();
    private final Executor task;
    private final Map<Integer, Future<?>> timers = new ConcurrentHashMap<>();
    private final Set<Integer> due = ConcurrentHashMap.newKeySet();
    private final Map<String, Map<String, Long>> lastCounts = new HashMap<>();
    private volatile Consumers consumers;
    private int countsPeriod;

    RegisteredMetrics(Executor task) {
        this.task = task;
    }

    /** Call once the component is prepared. */
    void start() {
        Object period = task.conf.get("topology.builtin.metrics.bucket.size.secs");
        countsPeriod = period instanceof Number ? Math.max(1, ((Number) period).intValue()) : 60;
        consumers = Consumers.of(task);
        schedule();
    }

    /** Starts the timer of each new period, since stock lets a task register at any time. */
    synchronized void schedule() {
        if (consumers != null) {
            List<Integer> periods = new ArrayList<>(table.keySet());
            periods.add(countsPeriod);
            periods.forEach(period -> timers.computeIfAbsent(period, secs -> TIMER.scheduleAtFixedRate(() -> {
                due.add(secs);
                Native.flushNow(task.handle);
            }, secs, secs, TimeUnit.SECONDS)));
        }
    }

    /** Call on the task's own thread, at each flush. */
    void pollDue() {
        if (!due.isEmpty()) {
            new ArrayList<>(due).forEach(this::poll);
        }
    }

    /** Hands over the periods that are still running. */
    synchronized void stop() {
        schedule();
        timers.values().forEach(timer -> timer.cancel(false));
        timers.keySet().forEach(this::poll);
        consumers = null;
    }

    private void poll(int period) {
        due.remove(period);
        List<DataPoint> points = new ArrayList<>();
        Map<Integer, Map<String, IMetric>> byTask = table.getOrDefault(period, Collections.emptyMap());
        new HashMap<>(byTask.getOrDefault(task.taskId, Collections.emptyMap())).forEach((name, metric) -> {
            Object value = read(name, metric);
            if (value != null) {
                points.add(new DataPoint(name, value));
            }
        });
        if (period == countsPeriod) {
            addCounts(points);
        }
        Consumers receivers = consumers;
        if (receivers != null && !points.isEmpty()) {
            receivers.send(task, period, points);
        }
    }

    private Object read(String name, IMetric metric) {
        try {
            Object value = metric.getValueAndReset();
            numbers.put(name, numbersIn(name, value));
            return value;
        } catch (Exception | LinkageError | AssertionError error) {
            numbers.remove(name);
            Native.report(task.handle, Native.WARNING, "the metric " + name + " gave no value: " + Faults.describe(error));
            return null;
        }
    }

    private static Map<String, Double> numbersIn(String name, Object value) {
        Map<String, Double> found = new HashMap<>();
        if (value instanceof Number) {
            found.put(name, ((Number) value).doubleValue());
        } else if (value instanceof Map) {
            ((Map<?, ?>) value).forEach((key, part) -> {
                if (part instanceof Number) {
                    found.put(name + "." + key, ((Number) part).doubleValue());
                }
            });
        }
        return found;
    }

    /** Storm's built-in counts. A bolt's inputs are named {@code component:stream}. */
    private void addCounts(List<DataPoint> points) {
        boolean isBolt = task instanceof BoltExecutor;
        points.add(growth("__emit-count", false, it -> it.emitted + it.emittedElsewhere));
        points.add(growth("__ack-count", isBolt, it -> it.acked + it.ackedElsewhere));
        points.add(growth("__fail-count", isBolt, it -> it.failed + it.failedElsewhere));
        if (isBolt) {
            points.add(growth("__execute-count", true, it -> it.received));
        }
    }

    private DataPoint growth(String name, boolean ofInputs, ToLongFunction<Counts> count) {
        Map<String, Long> last = lastCounts.computeIfAbsent(name, key -> new HashMap<>());
        Map<String, Long> growth = new HashMap<>();
        for (Counts stream : task.counts()) {
            long total = count.applyAsLong(stream);
            if (total > 0) {
                String key = ofInputs ? stream.component + ":" + stream.stream : stream.stream;
                growth.put(key, total - last.getOrDefault(key, 0L));
                last.put(key, total);
            }
        }
        return new DataPoint(name, growth);
    }
}
