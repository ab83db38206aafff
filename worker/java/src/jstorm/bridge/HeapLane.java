package jstorm.bridge;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** A lane to a Java task of this worker. Values go by reference. */
final class HeapLane extends Lane {
    private static final int TUPLES_MIN = 8;

    private final Scale scale = new Scale();
    private Block block;
    private Object[] slots;
    private int count;
    private int capacity;
    private int shipped;
    private int lastCount;
    private long tupleBytes;

    HeapLane(Outbox box, int target, boolean urgent) {
        super(box, target, urgent);
    }

    @Override
    void append(Outbox.Stream stream, List<Object> values, long root, long edge, long[] trees) {
        if (count == capacity) {
            rollOver(stream, values);
        }
        Block into = block;
        int at = count;
        slots[at] = values;
        if (root != 0) {
            if (into.edges == null) {
                into.edges = new long[2 * capacity];
            }
            into.edges[2 * at] = root;
            into.edges[2 * at + 1] = edge;
        }
        if (trees != null || stream.name != into.stream) {
            into.setUnusual(at, stream.name, trees);
        }
        into.lazySet(count = at + 1);
    }

    @Override
    boolean ship() {
        int published = block == null ? 0 : block.get();
        int tuples = published - shipped;
        if (tuples > 0) {
            overdrawn |= Native.shipHeap(handle, target, tuples, urgent, new Slice(block, shipped, published), tuples * tupleBytes);
            shipped = published;
        }
        return tuples > 0;
    }

    @Override
    void clear() {
        if (block != null) {
            lastCount = count;
        }
        block = null;
        slots = null;
        count = capacity = shipped = 0;
    }

    /** Blocks are never reused: young arrays cost the collector less than old ones that keep changing. */
    @Override
    void begin(Outbox.Stream stream, List<Object> first) {
        tupleBytes = scale.weigh(first);
        capacity = (int) Math.max(1, Math.min(Math.min(TUPLES_MAX, BYTES_MAX / tupleBytes), Math.max(TUPLES_MIN, 4 * lastCount)));
        block = new Block(stream.name, capacity);
        slots = block.values;
    }

    /** Its integer value is the number of published tuples. The arrays that few batches need are made on demand. */
    @SuppressWarnings("serial")
    private static final class Block extends AtomicInteger {
        final String stream;
        final Object[] values;
        long[] edges;
        String[] streams;
        long[][] trees;

        Block(String stream, int capacity) {
            this.stream = stream;
            values = new Object[capacity];
        }

        void setUnusual(int at, String otherStream, long[] manyTrees) {
            if (streams == null) {
                streams = new String[values.length];
                trees = new long[values.length][];
            }
            streams[at] = otherStream;
            trees[at] = manyTrees;
        }
    }

    /** The part of a block that one batch carries. */
    static final class Slice extends Tuples {
        private final Object[] lists;
        private final String stream;
        private final long[] edges;
        private final String[] streams;
        private final long[][] trees;
        private final int end;
        private int position;
        /** Keeps the compiler from dropping the loads of {@link #prefetch}. */
        private int prefetched;
        private Origins.Source source;

        private Slice(Block block, int from, int to) {
            lists = block.values;
            stream = block.stream;
            edges = block.edges;
            streams = block.streams;
            trees = block.trees;
            position = from;
            end = to;
        }

        Tuples open(Origins.Source from) {
            source = from;
            prefetch();
            return this;
        }

        /**
         * The values are still in another core's cache. In this tight loop the processor fetches
         * many at once; in the user's code it would wait for each in turn.
         */
        private void prefetch() {
            int sum = 0;
            for (int at = position; at < end; at++) {
                if (lists[at] instanceof ArrayList && !((ArrayList<?>) lists[at]).isEmpty()) {
                    Object first = ((ArrayList<?>) lists[at]).get(0);
                    sum += first instanceof String ? ((String) first).length() : 1;
                }
            }
            prefetched = sum;
        }

        @Override
        boolean advance() {
            if (position == end) {
                return false;
            }
            int at = position++;
            values = Plan.cast(lists[at]);
            if (edges != null) {
                root = edges[2 * at];
                edge = edges[2 * at + 1];
            }
            if (streams != null || origin == null) {
                origin = source.named(streams == null || streams[at] == null ? stream : streams[at]);
                anchors = trees == null ? null : trees[at];
            }
            return true;
        }
    }
}
