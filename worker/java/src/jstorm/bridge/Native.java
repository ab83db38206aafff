package jstorm.bridge;

import java.nio.ByteBuffer;

/** The calls into Rust. None is made per tuple. {@code task} is the handle given to {@link Bridge#create}. */
final class Native {
    /** The kinds of event, in {@code event[0]}. */
    static final int TUPLES = 1, TICK = 2, FLUSH = 3, REPLAN = 4, ACTIVATE = 5, DEACTIVATE = 6, OUTCOMES = 7, EMIT = 8, STOP = 9;
    /** The severities of an error. */
    static final int WARNING = 0, ERROR = 1, GRAVE = 2, FATAL = 3;
    /** The length of the array that describes an event. */
    static final int EVENT_LENGTH = 5;

    private Native() {}

    /**
     * Waits for the next event, and returns its payload if it has one.
     *
     * <p>TUPLES: source task, count, time sent and a draw; a {@code byte[]} or a {@link HeapLane.Slice}.
     * OUTCOMES: a {@code long[]} of roots, negative for failures. EMIT: roots, hits and patience.
     */
    static native Object next(int task, long[] event, boolean dirty, long opened, int hits, int missesBeforeHit, boolean ranDry);

    /** As {@link #next}, between two tuples of a batch. The kind is 0 when there is nothing to do. */
    static native Object interrupt(int task, long[] event, boolean dirty);

    static native Object nextForAcker(int task, long[] event);

    static native void useTwoThreads(int task);

    /** One byte, which is not zero when Rust wants the task's thread back. */
    static native ByteBuffer attention(int task);

    /** These never block. True means that the thread must {@link #awaitCredit} once it holds no lock. */
    static native boolean shipBytes(int task, int target, int count, boolean urgent, byte[] bytes, int from, int to);

    static native boolean shipHeap(int task, int target, int count, boolean urgent, Object slice, long bytes);

    static native void shipAcks(int task, long[] records, int from, int to);

    static native void awaitCredit(int task);

    static native void flushSoon(int task);

    /** Has the task's own thread take a FLUSH, even if it is idle. */
    static native void flushNow(int task);

    /**
     * Ends a sample, whose process time is negative if it is not known yet. Returns a draw: how many
     * tuples to pass over in the low half, and the weight of the one after them in the high half.
     */
    static native long sampled(int task, long executeNanos, long processNanos, int weight);

    static native void processed(int task, long nanos, int weight);

    /** Fills the array with unused roots, and returns how many there were. */
    static native int leaseRoots(int task, long[] roots);

    /** Fills {@code picks} with the positions in {@code table} to use now, and returns how many. */
    static native int shufflePicks(int task, int[] table, int[] picks);

    /** Grows with each plan. */
    static native long planSerial(int task);

    /** A serialized map, which {@link Plan} reads. */
    static native byte[] plan(int task);

    /** The serialized {@code StormTopology}. */
    static native byte[] code(int task);

    /** The name of the topology's {@code StatusType}, or null once it is gone. */
    static native String status(int task);

    static native void report(int task, int severity, String message);

    static native void finish(int task);

    /** An instance whose constructors have not run. */
    static native Object allocate(Class<?> type);

    /** Lets every class on the class path reflect on a package of a JDK module. */
    static native void openPackage(Object module, String name);
}
