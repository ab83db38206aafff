package jstorm.bridge;

import backtype.storm.tuple.Fields;
import backtype.storm.tuple.MessageId;
import backtype.storm.tuple.TupleImplExt;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Stock's tuple, with its ack state in plain fields. Children emitted by other threads are kept in
 * the inherited ack value, under the emitter's lock.
 */
final class BridgeTuple extends TupleImplExt {
    final Origin origin;
    /** Its only tree, or 0. */
    long root;
    /** Root and edge in turn, if it is in several trees. */
    long[] anchors;
    /** The XOR of its children's edges and, with one tree, its own. */
    long edges;
    /** From now on it anchors nothing, and another ack would undo the first. */
    boolean acked;
    /** Set if it is being timed, until it is acked or failed. */
    Sample sample;
    private MessageId id;

    BridgeTuple(Origin origin, List<Object> values, TupleImplExt prototype) {
        super(origin.context, values, null, prototype);
        this.origin = origin;
    }

    BridgeTuple(Origin origin, List<Object> values) {
        super(origin.context, values, origin.sourceTask, origin.stream, null);
        this.origin = origin;
    }

    /** Built on demand, since few callers want it, and kept, since they may use it as a key. */
    @Override
    public MessageId getMessageId() {
        if (id == null) {
            id = MessageId.makeId(trees());
        }
        return id;
    }

    /** What an ack would send now, by root. */
    Map<Long, Long> trees() {
        Map<Long, Long> trees = new HashMap<>();
        if (root != 0) {
            trees.put(root, edges);
        }
        for (int i = 0; anchors != null && i < anchors.length; i += 2) {
            trees.put(anchors[i], anchors[i + 1] ^ edges);
        }
        return trees;
    }

    @Override
    public Fields getFields() {
        return origin.fields != null ? origin.fields : super.getFields();
    }

    @Override
    public String getSourceComponent() {
        return origin.component;
    }

    @Override
    public String toString() {
        return "source: " + origin.component + ":" + origin.sourceTask + ", stream: " + origin.stream + ", id: " + getMessageId() + ", " + getValues();
    }
}
