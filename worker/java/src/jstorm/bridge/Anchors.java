package jstorm.bridge;

import backtype.storm.tuple.MessageId;
import backtype.storm.tuple.Tuple;
import backtype.storm.tuple.TupleImpl;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/**
 * The XOR arithmetic of acking. Tuples that user code built around a message id, as batch bolts do,
 * take part through that id.
 */
final class Anchors {
    private Anchors() {}

    static void addChildren(Outbox box, Tuple parent, long edges) {
        if (parent instanceof BridgeTuple && box.isOwn) {
            ((BridgeTuple) parent).edges ^= edges;
        } else {
            ((TupleImpl) parent).updateAckVal(edges);
        }
    }

    /** Gives a child one new edge from each anchor. Returns its roots and edges in turn, or null. */
    static long[] newChild(Outbox box, Collection<Tuple> anchors) {
        Map<Long, Long> child = new HashMap<>();
        for (Tuple anchor : anchors) {
            if (anchor instanceof TupleImpl) {
                long edge = box.newEdge();
                trees(anchor).keySet().forEach(root -> child.merge(root, edge, (a, b) -> a ^ b));
                addChildren(box, anchor, edge);
            }
        }
        long[] pairs = new long[2 * child.size()];
        int i = 0;
        for (Map.Entry<Long, Long> tree : child.entrySet()) {
            pairs[i++] = tree.getKey();
            pairs[i++] = tree.getValue();
        }
        return i == 0 ? null : pairs;
    }

    static void ack(Outbox box, Tuple input) {
        if (!(input instanceof BridgeTuple)) {
            ackTrees(box, input);
            return;
        }
        BridgeTuple tuple = (BridgeTuple) input;
        endSample(box, tuple);
        if (box.isOwn) {
            tuple.origin.counts.acked++;
        } else {
            tuple.origin.counts.ackedElsewhere++;
        }
        if (!tuple.acked && tuple.root != 0) {
            box.acks.ack(tuple.root, tuple.edges ^ tuple.getAckVal());
        } else if (!tuple.acked && tuple.anchors != null) {
            ackTrees(box, tuple);
        }
        tuple.acked = true;
    }

    static void fail(Outbox box, Tuple input) {
        if (input instanceof BridgeTuple && box.isOwn) {
            ((BridgeTuple) input).origin.counts.failed++;
        } else if (input instanceof BridgeTuple) {
            ((BridgeTuple) input).origin.counts.failedElsewhere++;
        }
        if (input instanceof BridgeTuple) {
            endSample(box, (BridgeTuple) input);
        }
        failTrees(box, input);
    }

    static void failTrees(Outbox box, Tuple tuple) {
        trees(tuple).keySet().forEach(box.acks::fail);
    }

    private static void endSample(Outbox box, BridgeTuple tuple) {
        Sample sample = tuple.sample;
        if (sample != null) {
            tuple.sample = null;
            sample.answered(box.isOwn);
        }
    }

    private static void ackTrees(Outbox box, Tuple tuple) {
        long children = tuple instanceof TupleImpl ? ((TupleImpl) tuple).getAckVal() : 0;
        trees(tuple).forEach((root, edge) -> box.acks.ack(root, edge ^ children));
    }

    private static Map<Long, Long> trees(Tuple tuple) {
        if (tuple instanceof BridgeTuple) {
            return ((BridgeTuple) tuple).acked ? Collections.emptyMap() : ((BridgeTuple) tuple).trees();
        }
        MessageId id = tuple == null ? null : tuple.getMessageId();
        return id == null || id.getAnchorsToIds() == null ? Collections.emptyMap() : id.getAnchorsToIds();
    }
}
