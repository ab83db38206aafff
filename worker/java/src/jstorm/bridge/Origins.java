package jstorm.bridge;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Finds the {@link Origin} of each tuple that a bolt task receives. */
final class Origins {
    private static final int SYSTEM_TASK = -1;

    final ValueReader reader;
    /** By component, then stream. */
    final Map<String, Map<String, Counts>> counts = new ConcurrentHashMap<>();
    private final Executor receiver;
    private final Map<Integer, Source> sources = new HashMap<>();

    Origins(Executor receiver) {
        this.receiver = receiver;
        reader = new ValueReader(new KryoValues(receiver.worker));
    }

    /** The source of a batch that was sent at the given time. */
    Source source(int task, long sentMs) {
        Source source = sources.computeIfAbsent(task, Source::new);
        source.sentMs = sentMs;
        source.last = null;
        return source;
    }

    /** A rescale may give a task id to another component. */
    void forgetSources() {
        sources.clear();
    }

    BridgeTuple tick() {
        long now = System.currentTimeMillis();
        List<Object> values = new ArrayList<>();
        // The field is named rate_secs, but stock puts the time in it.
        values.add((int) (now / 1000));
        return source(SYSTEM_TASK, now).named(Origin.TICK_STREAM).tuple(values, 0, 0, null);
    }

    final class Source {
        private final int task;
        private final String component;
        private final Map<String, Origin> byName = new HashMap<>();
        private long sentMs;
        private Origin last;
        private String lastName;
        private int lastIndex;

        private Source(int task) {
            this.task = task;
            component = task == SYSTEM_TASK ? Origin.SYSTEM_COMPONENT : receiver.worker.componentOf(task);
        }

        /** An emitter passes the same string for every tuple of a stream. */
        Origin named(String stream) {
            return last != null && stream == lastName ? last : find(stream, -1);
        }

        Origin indexed(int index) {
            return last != null && index == lastIndex ? last
                    : find((String) receiver.worker.plan().streams(component).get(index).get("name"), index);
        }

        private Origin find(String stream, int index) {
            last = byName.computeIfAbsent(stream, this::newOrigin);
            last.setTime(sentMs);
            lastName = stream;
            lastIndex = index;
            return last;
        }

        private Origin newOrigin(String stream) {
            Counts streamCounts = counts.computeIfAbsent(component, name -> new ConcurrentHashMap<>())
                    .computeIfAbsent(stream, name -> new Counts(component, stream));
            return new Origin(receiver, task, component, stream, receiver.worker.fieldsOf(component, stream), streamCounts);
        }
    }
}
