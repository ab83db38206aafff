package jstorm.bridge;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

/** Ack records for any spout task, published as a {@link Lane} is. Rust combines and sorts them. */
final class AckLane {
    private static final int LONGS_MIN = 32;
    private static final int LONGS_MAX = 4 * Lane.TUPLES_MAX;

    private final Emitter emitter;
    private final AtomicInteger published = new AtomicInteger();
    private long[] records = new long[LONGS_MIN];
    private int length;
    private int shipped;

    AckLane(Emitter emitter) {
        this.emitter = emitter;
    }

    void open(long root, long edges) {
        add(root | Long.MIN_VALUE, edges);
    }

    void ack(long root, long edges) {
        if (edges != 0) {
            add(root, edges);
        }
    }

    /** Ships at once, or an ack from the other outbox could overtake it and complete the tree. */
    void fail(long root) {
        add(root, 0);
        emitter.locked(this::ship);
    }

    boolean isEmpty() {
        return length == 0;
    }

    /** Call with the lock held. Tells whether there was anything to ship. */
    boolean ship() {
        int from = shipped;
        shipped = published.get();
        if (shipped > from) {
            Native.shipAcks(emitter.handle, records, from, shipped);
        }
        return shipped > from;
    }

    /** Call as the writer, with the lock held. */
    void flush() {
        ship();
        published.lazySet(length = shipped = 0);
    }

    private void add(long root, long edges) {
        if (length == records.length) {
            makeRoom();
        }
        records[length] = root;
        records[length + 1] = edges;
        published.lazySet(length += 2);
    }

    private void makeRoom() {
        emitter.lock.lock();
        try {
            if (records.length < LONGS_MAX) {
                records = Arrays.copyOf(records, 2 * records.length);
            } else {
                flush();
            }
        } finally {
            emitter.lock.unlock();
        }
    }
}
