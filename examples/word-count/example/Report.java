package example;

import backtype.storm.task.TopologyContext;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Keeps a task's counters in "COMPONENT-TASK.progress", or prints them if there is no folder. */
final class Report {
    /** A number that one thread changes cheaply and the reporting thread reads. */
    static final class Counter {
        private final AtomicLong value = new AtomicLong();

        long get() {
            return value.get();
        }

        void set(long number) {
            value.lazySet(number);
        }

        void add(long amount) {
            set(get() + amount);
        }
    }

    private final Path folder;
    private final String task;
    private final Map<String, Counter> counters = new LinkedHashMap<>();
    private final Counter closed = counter("closed");
    private volatile boolean stopRequested;

    Report(String folder, TopologyContext context) {
        this(folder, context.getThisComponentId() + "-" + context.getThisTaskId());
    }

    Report(String folder, String task) {
        this.folder = folder == null ? null : Paths.get(folder);
        this.task = task;
    }

    Counter counter(String name) {
        return counters.computeIfAbsent(name, unused -> new Counter());
    }

    boolean stopRequested() {
        return stopRequested;
    }

    void start() {
        Thread thread = new Thread(this::publishUntilClosed, task + "-report");
        thread.setDaemon(true);
        thread.start();
    }

    void close() {
        closed.set(1);
        publish();
    }

    private void publishUntilClosed() {
        while (closed.get() == 0) {
            stopRequested = folder != null && Files.exists(folder.resolve("stop"));
            publish();
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(folder == null ? 5000 : 200));
        }
    }

    private synchronized void publish() {
        StringBuilder text = new StringBuilder("millis " + System.currentTimeMillis() + "\n");
        counters.forEach((name, counter) -> text.append(name + " " + counter.get() + "\n"));
        write("progress", text);
    }

    void writeCounts(Map<String, long[]> counts) {
        StringBuilder table = new StringBuilder();
        counts.forEach((word, count) -> table.append(word).append(' ').append(count[0]).append('\n'));
        write("counts", table);
    }

    /** Replaces one of the task's files whole, so that a reader never sees half of it. */
    void write(String kind, CharSequence lines) {
        if (folder == null) {
            System.out.println(task + ": " + lines.toString().trim().replace("\n", ", "));
            return;
        }
        try {
            Path draft = Files.createDirectories(folder).resolve(task + "." + kind + ".draft");
            Files.write(draft, lines.toString().getBytes(StandardCharsets.UTF_8));
            Files.move(draft, folder.resolve(task + "." + kind), StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
