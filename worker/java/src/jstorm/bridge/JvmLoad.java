package jstorm.bridge;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.regex.Pattern;

/** The heap and the collectors' work. */
final class JvmLoad {
    private static final Pattern FULL = Pattern.compile("MarkSweep|Old|Major");
    /** ZGC and Shenandoah list their concurrent cycles beside the pauses within them. */
    private static final Pattern CONCURRENT = Pattern.compile("Cycles");

    private JvmLoad() {}

    /** The fields of Thrift's {@code JvmLoad}, in order. */
    static long[] read() {
        long collections = 0;
        long full = 0;
        long ms = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            if (!CONCURRENT.matcher(collector.getName()).find()) {
                long count = Math.max(0, collector.getCollectionCount());
                collections += count;
                full += FULL.matcher(collector.getName()).find() ? count : 0;
                ms += Math.max(0, collector.getCollectionTime());
            }
        }
        Runtime runtime = Runtime.getRuntime();
        return new long[] {runtime.totalMemory() - runtime.freeMemory(), runtime.maxMemory(), collections, full, ms};
    }
}
