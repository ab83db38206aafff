package jstorm.bridge;

import static jstorm.bridge.Reflection.call;
import static jstorm.bridge.Reflection.field;

import backtype.storm.utils.Utils;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Reads a task's counts and what it registered through {@code MetricClient}, for Rust.
 *
 * <p>The jar's own {@code flush} works only once a minute, so this reads the fields that updates
 * gather in. It goes by reflection because their types are relocated in some builds.
 */
final class UserMetrics {
    private static final String REGISTERED_GROUP = "registered";
    private static final long GAUGE_WAIT_MS = 100;
    /** A gauge is user code, which must not hold up the counts. */
    private static final ExecutorService GAUGE_THREADS = Executors.newCachedThreadPool(work -> {
        Thread thread = new Thread(work, "gauges");
        thread.setDaemon(true);
        return thread;
    });

    private final Executor task;
    private Map<String, Tracked> tracked = new HashMap<>();
    private Set<String> registeredNames = new HashSet<>();
    private final Map<String, Double> gaugeValues = new ConcurrentHashMap<>();
    private CompletableFuture<Void> gaugeRound = CompletableFuture.completedFuture(null);

    UserMetrics(Executor task) {
        this.task = task;
    }

    /** Histograms take the rate when they are made, so this comes before any user code. */
    static void configure(Map<String, Object> conf) throws ReflectiveOperationException {
        Object rate = conf.get("topology.metric.sample.rate");
        if (rate != null) {
            Class.forName("com.alibaba.jstorm.common.metric.AsmMetric").getMethod("setSampleRate", double.class)
                    .invoke(null, Math.min(1, Math.max(1e-6, Double.parseDouble(rate.toString()))));
        }
    }

    /** A JSON list of the readings that {@code metrics/java.rs} describes. */
    synchronized byte[] read(List<Counts> counts, Collection<Map<String, Double>> registered, boolean isLast)
            throws ReflectiveOperationException, InterruptedException {
        List<Object> readings = new ArrayList<>();
        for (Counts stream : counts) {
            readings.add(reading("Stream", stream.component, stream.stream, stream.emitted + stream.emittedElsewhere,
                    stream.received, stream.acked + stream.ackedElsewhere, stream.failed + stream.failedElsewhere));
        }
        readRegistered(registered, readings);
        Map<String, Object> registry = registry();
        Map<String, Tracked> before = tracked;
        tracked = new HashMap<>();
        // Names are T<kind>@<topology>@<component>@<task>@@<group>@<name>.
        String owner = "@" + task.worker.plan().get("topologyId") + "@" + task.component + "@" + task.taskId + "@@";
        registry.forEach((name, metric) -> {
            if (name.startsWith(owner, 2)) {
                Tracked known = before.remove(name);
                tracked.put(name, known != null && known.metric == metric ? known : new Tracked(name, owner, metric));
            }
        });
        before.values().forEach(gone -> readings.add(reading("Removed", gone.group, gone.name)));
        gaugeValues.keySet().retainAll(tracked.keySet());
        readGauges();
        for (Tracked metric : tracked.values()) {
            metric.readInto(readings);
        }
        if (isLast) {
            // A later task with this id registers anew, and would be handed objects that nobody reads.
            registry.keySet().removeAll(tracked.keySet());
            tracked.clear();
        }
        return Utils.to_json(Collections.singletonMap("readings", readings)).getBytes(StandardCharsets.UTF_8);
    }

    private void readRegistered(Collection<Map<String, Double>> registered, List<Object> readings) {
        Map<String, Double> values = new HashMap<>();
        registered.forEach(values::putAll);
        registeredNames.removeAll(values.keySet());
        registeredNames.forEach(gone -> readings.add(reading("Removed", REGISTERED_GROUP, gone)));
        values.forEach((name, value) -> readings.add(reading("Gauge", REGISTERED_GROUP, name, value)));
        registeredNames = values.keySet();
    }

    private void readGauges() throws InterruptedException {
        List<Tracked> gauges = new ArrayList<>(tracked.values());
        gauges.removeIf(metric -> metric.kind != 'G');
        if (gauges.isEmpty() || !gaugeRound.isDone()) {
            return;
        }
        gaugeRound = CompletableFuture.runAsync(() -> {
            Thread.currentThread().setContextClassLoader(task.worker.loader);
            gauges.forEach(Tracked::readGauge);
        }, GAUGE_THREADS);
        try {
            gaugeRound.get(GAUGE_WAIT_MS, TimeUnit.MILLISECONDS);
        } catch (ExecutionException | TimeoutException late) {
            // Its values go with a later report.
        }
    }

    private static Map<String, Object> registry() throws ReflectiveOperationException {
        Object registry = Class.forName("com.alibaba.jstorm.metric.JStormMetrics").getMethod("getTaskMetrics").invoke(null);
        return Plan.cast(call(registry, "getMetrics"));
    }

    private static Object reading(String kind, Object... parts) {
        return Collections.singletonMap(kind, Arrays.asList(parts));
    }

    private final class Tracked {
        final String fullName;
        final char kind;
        final String group;
        final String name;
        final Object metric;
        private long total;
        private boolean warned;

        Tracked(String fullName, String owner, Object metric) {
            this.fullName = fullName;
            this.metric = metric;
            kind = fullName.charAt(1);
            int nameAt = fullName.lastIndexOf('@') + 1;
            group = fullName.substring(Math.min(2 + owner.length(), nameAt - 1), nameAt - 1);
            name = fullName.substring(nameAt);
        }

        void readInto(List<Object> readings) throws ReflectiveOperationException {
            if (kind == 'C') {
                readings.add(reading("Counter", group, name, growthTo((Long) call(Reflection.read(metric, "unFlushed"), "getCount"))));
            } else if (kind == 'M') {
                // Before 2.4.0 marks move on to `meter`. Read in this order, none counts twice.
                long moved = field(metric.getClass(), "meter") == null ? 0 : (Long) call(Reflection.read(metric, "meter"), "getCount");
                long marks = moved + ((AtomicLong) Reflection.read(metric, "unflushed")).get();
                readings.add(reading("Meter", group, name, growthTo(Math.max(marks, total))));
            } else if (kind == 'H') {
                Object gathered = Reflection.read(metric, "unFlushed");
                field(metric.getClass(), "unFlushed").set(metric, call(metric, "mkInstance"));
                List<Long> values = new ArrayList<>();
                Arrays.stream((long[]) call(call(gathered, "getSnapshot"), "getValues")).forEach(values::add);
                readings.add(reading("Histogram", group, name, call(gathered, "getCount"), values));
            } else if (gaugeValues.containsKey(fullName)) {
                readings.add(reading("Gauge", group, name, gaugeValues.get(fullName)));
            }
        }

        void readGauge() {
            try {
                Field gauge = field(metric.getClass(), "gauge");
                Object value = gauge.getType().getMethod("getValue").invoke(gauge.get(metric));
                gaugeValues.put(fullName, ((Number) value).doubleValue());
            } catch (ReflectiveOperationException | RuntimeException error) {
                gaugeValues.put(fullName, Double.NaN);
                if (!warned) {
                    warned = true;
                    Native.report(task.handle, Native.WARNING, "the gauge " + name + " gave no value: " + Faults.describe(error));
                }
            }
        }

        private long growthTo(long newTotal) {
            long growth = newTotal - total;
            total = newTotal;
            return growth;
        }
    }
}
