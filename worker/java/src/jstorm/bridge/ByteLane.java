package jstorm.bridge;

import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** A lane to a task in another worker or another language. Values are encoded as they are emitted. */
final class ByteLane extends Lane {
    private final ValueWriter out;
    /** The tuple count in the high half, the byte count in the low. */
    private final AtomicLong published = new AtomicLong();
    private int count;
    private int length;
    private int lengthMax;
    private int shippedCount;
    private int shippedLength;

    /** Without Kryo, only values that every language knows can be sent. */
    ByteLane(Outbox box, int target, boolean urgent, KryoValues kryo) {
        super(box, target, urgent);
        out = new ValueWriter(kryo);
    }

    @Override
    void append(Outbox.Stream stream, List<Object> values, long root, long edge, long[] trees) {
        if (length >= lengthMax || count == TUPLES_MAX) {
            rollOver(stream, values);
        }
        // Starting from the last whole tuple drops whatever a failed one left behind.
        out.beginTuple(length);
        out.writeVarint(stream.index + 1);
        if (stream.index < 0) {
            out.writeText(stream.name);
        }
        if (trees != null) {
            out.writeVarint(trees.length / 2);
            for (long half : trees) {
                out.writeLong(half);
            }
        } else if (root != 0) {
            out.writeVarint(1);
            out.writeLong(root);
            out.writeLong(edge);
        } else {
            out.writeVarint(0);
        }
        out.writeValues(values);
        length = out.endTuple(length);
        published.lazySet((long) ++count << 32 | length);
    }

    @Override
    boolean ship() {
        long progress = published.get();
        int tuples = (int) (progress >>> 32) - shippedCount;
        if (tuples > 0) {
            overdrawn |= Native.shipBytes(handle, target, tuples, urgent, out.visibleBytes(), shippedLength, (int) progress);
            shippedCount += tuples;
            shippedLength = (int) progress;
        }
        return tuples > 0;
    }

    @Override
    void clear() {
        published.lazySet(0);
        count = length = lengthMax = shippedCount = shippedLength = 0;
        out.shrinkBeyond(4 * BYTES_MAX);
    }

    @Override
    void begin(Outbox.Stream stream, List<Object> first) {
        lengthMax = BYTES_MAX;
    }
}
